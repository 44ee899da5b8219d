/* Any order of requests and allowed replies ends each request once, oldest first. The input is
 * pairs of a direction, '>' for a request, and a message's type. */
#include "fuzz.h"

#include "pgwire/tracker.h"

static void ended(void *arg, eddy__pg_request request, eddy__pg_outcome outcome)
{
    uint32_t *count = arg;
    REQUIRE(request.number == (*count)++);
    REQUIRE(outcome != EDDY__PG_FAILED || strchr("SQF", request.type) == NULL);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    (void)arena;
    eddy__pg_tracker tracker = EDDY__PG_TRACKER_IDLE;
    uint32_t sent = 0, done = 0;
    while (input.len >= 2) {
        bool is_request = fuzz_choice(&input) == '>';
        char type = (char)fuzz_choice(&input);
        if (!is_request && eddy__pg_tracker_allows(&tracker, type))
            eddy__pg_tracker_received(&tracker, type, eddy_slice_first(input, 1), ended, &done);
        else if (is_request && type == 'c')
            eddy__pg_tracker_sent_copy_end(&tracker);
        else if (is_request && type != '\0' && strchr(tracker.skipping ? "S" : "PBDECSQF", type))
            eddy__pg_tracker_sent(&tracker, (eddy__pg_request){.type = type, .number = sent++});
        REQUIRE(eddy__pg_tracker_count(&tracker) == sent - done);
        REQUIRE(!tracker.skipping || (sent == done && !eddy__pg_tracker_is_quiet(&tracker)));
    }
    eddy__pg_tracker_free(&tracker, ended, &done);
    REQUIRE(sent == done);
}
