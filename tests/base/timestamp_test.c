#include <eddy/timestamp.h>

#include "unit.h"

#include <time.h>

static void assert_formats(eddy_timestamp time, int decimals, const char *expected)
{
    eddy_buffer out = {0};
    eddy_buffer_append_timestamp(&out, time, decimals);
    assert_string_equal(eddy_buffer_text(&out), expected);
    eddy_buffer_free(&out);
}

static void agrees_with_the_c_library(void **state)
{
    (void)state;
    for (time_t second = -3000000000; second < 33000000000; second += 29 * 86400 + 3607) {
        char expected[32];
        struct tm parts;
        strftime(expected, sizeof(expected), "%FT%TZ", gmtime_r(&second, &parts));
        assert_formats(second * 1000000, 0, expected);
        eddy_timestamp parsed;
        assert_true(eddy_timestamp_parse(eddy_slice_of(expected), &parsed));
        assert_int_equal(parsed, second * 1000000);
    }
}

static void keeps_fractions_offsets_and_far_years(void **state)
{
    (void)state;
    eddy_timestamp time;
    assert_true(eddy_timestamp_parse(EDDY_LITERAL("2024-03-01T00:10:00.123456789+01:30"), &time));
    assert_formats(time, 6, "2024-02-29T22:40:00.123456Z");
    assert_formats(-1, 3, "1969-12-31T23:59:59.999Z");
    assert_formats(INT64_MAX, 0, "+294247-01-10T04:00:54Z");
    assert_formats(INT64_MIN, 0, "-290308-12-21T19:59:05Z");
}

static void refuses_what_is_not_rfc_3339(void **state)
{
    (void)state;
    const char *cases[] = {
        "2025-02-29T00:00:00Z",      "2025-13-01T00:00:00Z",  "2025-01-01T24:00:00Z",
        "2025-01-01T00:60:00Z",      "2025-01-01T23:59:60Z",  "2025-01-01t00:00:00Z",
        "2025-01-01T00:00:00",       "2025-01-01T00:00:00.Z", "2025-01-01T00:00:00.1234567890Z",
        "2025-01-01T00:00:00+24:00", "2025-01-01T00:00:00Z ", "2025-01-01",
    };
    eddy_timestamp time;
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
        assert_false(eddy_timestamp_parse(eddy_slice_of(cases[i]), &time));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_c_library),
        cmocka_unit_test(keeps_fractions_offsets_and_far_years),
        cmocka_unit_test(refuses_what_is_not_rfc_3339),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
