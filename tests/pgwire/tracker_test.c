#include "unit.h"

#include "pgwire/tracker.h"

static void note_end(void *log, eddy__pg_request request, eddy__pg_outcome outcome)
{
    eddy_buffer_printf(log, "%c%c", request.type, "+!-"[outcome]);
}

static void send_all(eddy__pg_tracker *tracker, const char *types)
{
    for (; *types != '\0'; types++)
        eddy__pg_tracker_sent(tracker, (eddy__pg_request){.type = *types});
}

/* `ended` lists the requests that the replies end: + answered, ! failed, - skipped. */
static void expect(eddy__pg_tracker *tracker, const char *replies, const char *ended)
{
    eddy_buffer log = {0};
    for (; *replies != '\0'; replies++) {
        assert_true(eddy__pg_tracker_allows(tracker, *replies));
        eddy__pg_tracker_received(tracker, *replies, EDDY_LITERAL("I"), note_end, &log);
    }
    assert_string_equal(eddy_buffer_text(&log), ended);
    eddy_buffer_free(&log);
}

static void a_pipeline_is_quiet_only_after_its_last_sync(void **state)
{
    (void)state;
    eddy__pg_tracker tracker = EDDY__PG_TRACKER_IDLE;
    send_all(&tracker, "PDBESQ");
    expect(&tracker, "1tT2DDCZ", "P+D+B+E+S+");
    assert_false(eddy__pg_tracker_is_quiet(&tracker));
    assert_false(eddy__pg_tracker_allows(&tracker, '2'));
    expect(&tracker, "TDCEZ", "Q+");
    assert_true(eddy__pg_tracker_is_quiet(&tracker));
    assert_false(eddy__pg_tracker_allows(&tracker, 'Z'));
    eddy__pg_tracker_free(&tracker, note_end, NULL);
}

static void an_error_skips_even_a_query_until_a_sync(void **state)
{
    (void)state;
    eddy__pg_tracker tracker = EDDY__PG_TRACKER_IDLE;
    send_all(&tracker, "PBQSPQ");
    expect(&tracker, "EZE", "P!B-Q-S+P!Q-");
    assert_true(tracker.skipping);
    assert_false(eddy__pg_tracker_is_quiet(&tracker));
    send_all(&tracker, "S");
    expect(&tracker, "Z", "S+");
    assert_true(eddy__pg_tracker_is_quiet(&tracker));
    eddy__pg_tracker_free(&tracker, note_end, NULL);
}

static void a_copy_swallows_the_flush(void **state)
{
    (void)state;
    eddy__pg_tracker tracker = EDDY__PG_TRACKER_IDLE;
    send_all(&tracker, "E");
    tracker.unflushed = false;
    expect(&tracker, "G", "");
    assert_true(tracker.copying_in);
    eddy__pg_tracker_sent_copy_end(&tracker);
    assert_true(tracker.unflushed && !tracker.copying_in);
    expect(&tracker, "C", "E+");
    eddy__pg_tracker_free(&tracker, note_end, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pipeline_is_quiet_only_after_its_last_sync),
        cmocka_unit_test(an_error_skips_even_a_query_until_a_sync),
        cmocka_unit_test(a_copy_swallows_the_flush),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
