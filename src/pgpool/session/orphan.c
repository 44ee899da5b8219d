/* A client has gone while it held a server. What it started is stopped and rolled back, so that the
 * server can be kept. */
#include "pgpool/session/state.h"

/* Most queries end by themselves sooner than a cancel, which costs the server a process. */
#define FIRST_CANCEL_AFTER EDDY_MILLISECONDS(20)
#define NEXT_CANCEL_AFTER EDDY_MILLISECONDS(250)
#define GIVE_UP_AFTER EDDY_SECONDS(3)

static void on_alarm(eddy__alarm *alarm)
{
    eddy__session *session = EDDY__OWNER(alarm, eddy__session, alarm);
    eddy_instant now = eddy__session_now(session);
    if (session->loan != NULL && now - session->active_at >= GIVE_UP_AFTER) {
        eddy__loan_lose(session, "server does not answer a cancel", true);
    } else if (session->loan != NULL) {
        if (session->phase == EDDY__PHASE_RELAYING &&
            eddy__pg_tracker_count(&session->loan->tracker) > 0)
            eddy__loan_cancel(session);
        eddy__alarm_set(session->desk->local->loop, alarm, now + NEXT_CANCEL_AFTER, on_alarm);
    }
    eddy__session_advance(session);
}

static void rolled_back(void *holder, const eddy__errand_result *result)
{
    eddy__session *session = holder;
    if (result->lost) {
        eddy__loan_lose(session, result->message, result->host_fault);
    } else {
        session->loan->tracker.transaction = 'I';
        eddy__loan_listen(session);
    }
    eddy__session_advance(session);
}

void eddy__orphan_advance(eddy__session *session)
{
    static const eddy__errand_handler handler = {.done = rolled_back};
    eddy__loan *loan = session->loan;
    eddy__pg_tracker *tracker = &loan->tracker;
    if (session->alarm.ring != on_alarm)
        eddy__alarm_set(session->desk->local->loop, &session->alarm,
                        session->active_at + FIRST_CANCEL_AFTER, on_alarm);
    if (session->phase == EDDY__PHASE_ERRAND)
        return;

    if (loan->said_goodbye || (session->request_left > 0 && !session->dropping)) {
        eddy__loan_lose(session, "client disconnect while server was not ready", false);
    } else if (tracker->copying_in) {
        eddy__pg_put_message(eddy__loan_output(loan), 'f', (eddy_slice){"client has gone", 16});
        eddy__pg_tracker_sent_copy_end(tracker);
        eddy__loan_flush(loan);
    } else if (eddy__pg_tracker_count(tracker) > 0 || loan->canceling) {
        eddy__loan_flush(loan);
    } else if (tracker->unsynced) {
        /* A Sync alone would commit what the client never asked to commit. */
        if (!tracker->skipping)
            eddy__loan_refuse(loan, EDDY__REFUSE_ORPHAN, NULL);
        eddy__loan_sync(loan);
    } else if (tracker->transaction != 'I') {
        eddy__loan_errand_begins(session);
        eddy__backend_roll_back(loan->backend, &handler);
    } else {
        eddy__loan_release(session);
    }
}
