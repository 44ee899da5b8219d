#include <eddy/log.h>

#include "unit.h"

#include <stdio.h>
#include <unistd.h>

static void a_message_stays_one_line_of_text(void **state)
{
    (void)state;
    FILE *capture = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    eddy_log(EDDY_LOG_INFO, "no user %s", "é\nERROR \x1b[2J\xc2\x9b\xff");
    dup2(saved, STDERR_FILENO);
    close(saved);

    char line[80] = "";
    assert_true(pread(fileno(capture), line, sizeof(line) - 1, 0) > 0);
    fclose(capture);
    assert_string_equal(line, "INFO no user é\\x0aERROR \\x1b[2J\\xc2\\x9b\\xff\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_stays_one_line_of_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
