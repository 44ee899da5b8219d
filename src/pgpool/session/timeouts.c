/* A session has one alarm. It is only ever moved closer, and looks again when it rings, so a busy
 * session does no timer work. */
#include "pgpool/session/state.h"

/* How long a login, and a Parse that nothing follows, wait for a server before going on without. */
#define GREETING_PATIENCE EDDY_MILLISECONDS(100)
#define PARSE_PATIENCE EDDY_MILLISECONDS(250)
#define FAST_CLOSE_PERIOD EDDY_MILLISECONDS(250)

typedef struct {
    eddy_instant due;
    void (*act)(eddy__session *session);
    const char *error; /* if there is no action, the session ends with this */
} deadline;

static void guess_greeting(eddy__session *session)
{
    eddy__waiter_leave(&session->waiter);
    session->phase = EDDY__PHASE_IDLE;
    eddy__greeting_guess(session);
}

/* A program that prepares synchronously on one connection while its others hold every server, as
 * pgbench does, would wait for ever. Its statement is checked when it is first bound instead. */
static void skip_parse(eddy__session *session)
{
    eddy__waiter_leave(&session->waiter);
    session->phase = EDDY__PHASE_IDLE;
    session->busy_since = 0;
    session->desk->starved_until = eddy__session_now(session) + PARSE_PATIENCE;
}

static void notify_wait(eddy__session *session)
{
    eddy_buffer notice = {0};
    eddy__pg_put_notice(
        &notice, "No server connection available in postgres backend, client being queued", NULL);
    eddy__session_reply_built(session, &notice);
    session->noticed = true;
}

static void close_if_obsolete(eddy__session *session)
{
    if (eddy__server_should_close(session->loan->server))
        eddy__session_fail(session, EDDY_ECLOSED, "08P01", "database configuration changed");
}

static void consider(deadline *next, eddy_instant since, eddy_duration limit,
                     void (*act)(eddy__session *session), const char *error)
{
    if (since != 0 && limit > 0 && limit < next->due - since)
        *next = (deadline){since + limit, act, error};
}

static deadline next_deadline(const eddy__session *session)
{
    const eddy__session_options *options = session->options;
    const eddy__loan *loan = session->loan;
    deadline next = {.due = EDDY_NEVER};
    if (session->replication)
        return next;
    if (!session->greeted) {
        if (session->phase == EDDY__PHASE_QUEUED && session->view != NULL)
            consider(&next, session->waiter.since, GREETING_PATIENCE, guess_greeting, NULL);
        return next;
    }
    if (session->phase == EDDY__PHASE_QUEUED) {
        consider(&next, session->waiter.since, session->lone_parse ? PARSE_PATIENCE : 0, skip_parse,
                 NULL);
        consider(&next, session->waiter.since, session->noticed ? 0 : options->wait_notice,
                 notify_wait, NULL);
        consider(&next, session->busy_since, options->query_timeout, NULL, "query_timeout");
        return next;
    }

    consider(&next, session->transaction_since, options->transaction_timeout, NULL,
             "transaction timeout");
    bool relaying = session->phase == EDDY__PHASE_RELAYING;
    if (relaying ? eddy__pg_tracker_count(&loan->tracker) > 0 : session->phase != EDDY__PHASE_IDLE)
        consider(&next, session->busy_since, options->query_timeout, NULL, "query timeout");
    else if (relaying && (loan->tracker.transaction != 'I' || loan->tracker.unsynced))
        consider(&next, session->active_at, options->idle_transaction_timeout, NULL,
                 "idle transaction timeout");
    else if (!relaying || !loan->for_life)
        consider(&next, session->active_at, options->idle_timeout, NULL, "client_idle_timeout");
    else if (options->fast_close)
        consider(&next, eddy__session_now(session), FAST_CLOSE_PERIOD, close_if_obsolete, NULL);
    return next;
}

static void on_alarm(eddy__alarm *alarm)
{
    eddy__session *session = EDDY__OWNER(alarm, eddy__session, alarm);
    if (session->gone)
        return;
    deadline next = next_deadline(session);
    bool is_due = next.due <= eddy__session_now(session);
    if (next.act == close_if_obsolete || (is_due && next.act != NULL))
        next.act(session);
    else if (is_due)
        eddy__session_fail(session, EDDY_ETIMEDOUT, "08P01", next.error);
    eddy__session_advance(session);
}

void eddy__session_watch(eddy__session *session)
{
    eddy_instant due = next_deadline(session).due;
    if (due < (eddy__alarm_is_set(&session->alarm) ? session->alarm.due : EDDY_NEVER))
        eddy__alarm_set(session->desk->local->loop, &session->alarm, due, on_alarm);
}
