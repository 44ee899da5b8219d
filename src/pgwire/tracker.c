#include "pgwire/tracker.h"

static bool ends_with_ready(char type)
{
    return type == 'S' || type == 'Q' || type == 'F';
}

void eddy__pg_tracker_sent(eddy__pg_tracker *tracker, eddy__pg_request request)
{
    eddy_buffer_append(&tracker->requests, (eddy_slice){(const char *)&request, sizeof(request)});
    tracker->unsynced = tracker->unflushed = !ends_with_ready(request.type);
    tracker->skipping = false;
}

void eddy__pg_tracker_sent_copy_end(eddy__pg_tracker *tracker)
{
    tracker->copying_in = false;
    tracker->unflushed = tracker->unsynced; /* the copy swallowed any Flush */
}

bool eddy__pg_tracker_allows(const eddy__pg_tracker *tracker, char reply)
{
    const eddy__pg_request *oldest = eddy__pg_tracker_oldest(tracker);
    char type = oldest ? oldest->type : '\0';
    switch (reply) {
    case 'E':
    case 'N':
    case 'A':
    case 'S':
        return true;
    case 'Z':
        return ends_with_ready(type);
    case '1':
        return type == 'P';
    case '2':
        return type == 'B';
    case '3':
        return type == 'C';
    case 't':
    case 'n':
        return type == 'D';
    case 'T':
        return type == 'D' || type == 'Q';
    case 'V':
        return type == 'F';
    case 'D':
    case 'C':
    case 'I':
    case 's':
    case 'G':
    case 'H':
    case 'd':
    case 'c':
        return type == 'E' || type == 'Q';
    default:
        return false;
    }
}

static eddy__pg_request take_oldest(eddy__pg_tracker *tracker)
{
    eddy__pg_request request = *eddy__pg_tracker_oldest(tracker);
    eddy_buffer_consume(&tracker->requests, sizeof(request));
    return request;
}

static void fail_until_sync(eddy__pg_tracker *tracker, eddy__pg_request_end ended, void *arg)
{
    eddy__pg_outcome outcome = EDDY__PG_FAILED;
    for (const eddy__pg_request *oldest; (oldest = eddy__pg_tracker_oldest(tracker)) != NULL;) {
        if (oldest->type == 'S')
            return;
        ended(arg, take_oldest(tracker), outcome);
        outcome = EDDY__PG_SKIPPED;
    }
    tracker->skipping = tracker->unsynced = true;
    tracker->unflushed = false;
}

void eddy__pg_tracker_received(eddy__pg_tracker *tracker, char reply, eddy_slice body,
                               eddy__pg_request_end ended, void *arg)
{
    const eddy__pg_request *oldest = eddy__pg_tracker_oldest(tracker);
    if (oldest == NULL)
        return;
    switch (reply) {
    case 'G':
        tracker->copying_in = true;
        break;
    case 'E':
        tracker->copying_in = false;
        if (!ends_with_ready(oldest->type))
            fail_until_sync(tracker, ended, arg);
        break;
    case 'Z':
        tracker->transaction = body.len == 1 ? body.data[0] : 'E';
        ended(arg, take_oldest(tracker), EDDY__PG_ANSWERED);
        break;
    case '1':
    case '2':
    case '3':
    case 'n':
    case 'T':
    case 'C':
    case 'I':
    case 's':
        tracker->copying_in = false;
        if (oldest->type != 'Q')
            ended(arg, take_oldest(tracker), EDDY__PG_ANSWERED);
        break;
    default:
        break;
    }
}

void eddy__pg_tracker_free(eddy__pg_tracker *tracker, eddy__pg_request_end ended, void *arg)
{
    while (eddy__pg_tracker_count(tracker) > 0)
        ended(arg, take_oldest(tracker), EDDY__PG_SKIPPED);
    eddy_buffer_free(&tracker->requests);
}
