#include <eddy/env.h>

#include "unit.h"

#include <stdlib.h>

static eddy_arena *arena;
static int64_t number;

static eddy_status read_as(eddy_setting setting, const char *value)
{
    setting.name = "EDDY_TEST";
    setenv(setting.name, value, true);
    return eddy_env_read(arena, (eddy_setting[]){setting, {0}});
}

static void assert_reads(eddy_setting setting, const char *value, int64_t expected)
{
    assert_int_equal(read_as(setting, value), EDDY_OK);
    assert_int_equal(number, expected);
}

static void assert_refuses(eddy_setting setting, const char *value, const char *message)
{
    assert_int_equal(read_as(setting, value), EDDY_EINVAL);
    assert_memory_equal(eddy_last_error(), "EDDY_TEST ", 10);
    assert_non_null(strstr(eddy_last_error(), message));
}

static void numbers_have_units_and_bounds(void **state)
{
    (void)state;
    const eddy_setting integer = {.fallback = "3", .integer = &number, .min = -1, .max = 5};
    assert_reads(integer, " -1\r", -1);
    assert_reads(integer, "", 3);
    assert_refuses(integer, "6", "from -1 to 5");
    assert_refuses(integer, "1.0", "whole number");

    const eddy_setting duration = {.duration = &number};
    assert_reads(duration, "2", EDDY_SECONDS(2));
    assert_reads(duration, "0.002", EDDY_MILLISECONDS(2));
    assert_reads(duration, "1.5 M", EDDY_SECONDS(90));
    assert_refuses(duration, "-1s", "duration");
    assert_refuses(duration, "1 week", "duration");
    assert_refuses(duration, "9999999999h", "duration");
    assert_reads((eddy_setting){.bytes = &number}, "1.5GiB", INT64_C(3) << 29);
}

static void words_ignore_case(void **state)
{
    (void)state;
    bool flag = false;
    assert_int_equal(read_as((eddy_setting){.flag = &flag}, "Yes"), EDDY_OK);
    assert_true(flag);
    assert_refuses((eddy_setting){.flag = &flag}, "maybe", "true or false");
    int index = 0;
    const eddy_setting choice = {.choice = &index, .one_of = (const char *[]){"a", "b", NULL}};
    assert_int_equal(read_as(choice, "B"), EDDY_OK);
    assert_int_equal(index, 1);
    assert_refuses(choice, "c", "one of a, b");
}

static const char *refuse_x(const char *text)
{
    return *text == 'x' ? "must not begin with x" : NULL;
}

static void texts_and_lists_are_checked_and_never_shown(void **state)
{
    (void)state;
    const char *text = NULL;
    const eddy_setting secret = {.required = true, .text = &text, .min = 8};
    assert_refuses(secret, "", "is required");
    assert_refuses(secret, "hunter2", "at least 8 bytes");
    assert_null(strstr(eddy_last_error(), "hunter2"));

    const char *const *items = NULL;
    const eddy_setting list = {.list = &items, .check = refuse_x};
    assert_int_equal(read_as(list, " a ,,b c,"), EDDY_OK);
    assert_string_equal(items[0], "a");
    assert_string_equal(items[1], "b c");
    assert_null(items[2]);
    assert_refuses(list, "a,x", "must not begin with x");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_units_and_bounds),
        cmocka_unit_test(words_ignore_case),
        cmocka_unit_test(texts_and_lists_are_checked_and_never_shown),
    };
    arena = eddy_arena_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    eddy_arena_free(arena);
    return failed;
}
