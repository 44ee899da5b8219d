/* Runs sort(1) on some input. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status sort_fruit(void *arg)
{
    (void)arg;
    eddy_process_options sort = {.argv = EDDY_ARGV("sort", "--unique")};
    eddy_process_result result;
    EDDY_TRY(
        eddy_process_run(&sort, EDDY_LITERAL("pear\nfig\npear\n"), eddy_task_arena(), &result));
    if (result.exit.code != 0)
        return eddy_fail(EDDY_ESYSTEM, "sort failed: %s", result.errors.data);
    fputs(result.output.data, stdout);
    return EDDY_OK;
}

int main(void)
{
    return eddy_main(sort_fruit, NULL);
}
