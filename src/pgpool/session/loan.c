#include "pgpool/session/state.h"

#include <eddy/log.h>

#include "pgpool/sql/reads.h"

enum {
    /* An idle server may have died unnoticed. Until a request is sent, another will do. */
    LOST_SERVER_LIMIT = 3
};

const char *eddy__pin_reason(unsigned pins)
{
    static const char *const reasons[] = {
        "temporary table", "advisory lock",    "LISTEN",
        "PREPARE",         "cursor WITH HOLD", "unknown setting or library",
    };
    return pins ? reasons[__builtin_ctz(pins)] : NULL;
}

void eddy__loans_free(eddy__loan *spares)
{
    while (spares != NULL) {
        eddy__loan *next = spares->next_spare;
        eddy_buffer_free(&spares->tracker.requests);
        free(spares);
        spares = next;
    }
}

static eddy__server *end_loan(eddy__session *session)
{
    eddy__loan *loan = session->loan;
    if (eddy__pg_tracker_count(&loan->tracker) > 0 || loan->tracker.requests.capacity > 4096)
        eddy__pg_tracker_free(&loan->tracker, eddy__loan_request_ended, session);
    eddy__prepared_drop_aliases(session);
    eddy__follow_forget_portals(loan);
    if (!eddy__inquiry_is_empty(&loan->backend->inquiry))
        eddy__inquiry_clear(&loan->backend->inquiry);
    loan->server->prepared_statements = loan->backend->cache.entries.count;

    loan->next_spare = session->desk->spare_loans;
    session->desk->spare_loans = loan;
    session->loan = NULL;
    session->phase = EDDY__PHASE_IDLE;
    return loan->server;
}

void eddy__loan_release(eddy__session *session)
{
    const eddy__loan *loan = session->loan;
    bool resets = loan->resets, has_library = loan->pins & EDDY__PIN_UNKNOWN;
    bool has_state = loan->pins != 0 || !eddy__inquiry_is_empty(&loan->backend->inquiry);
    if (loan->for_life) /* its settings may have become doubtful */
        loan->backend->dressed = false;
    eddy__server *server = end_loan(session);
    eddy__conn_resume(server->conn);
    if (has_library) /* DISCARD ALL unloads none */
        eddy__server_discard(server, "client left state that cannot be reset", 0);
    else if (has_state)
        eddy__server_release_wiped(server);
    else
        eddy__server_release(server, resets);
}

static void report_loss(eddy__session *session, const char *reason)
{
    const eddy__loan *loan = session->loan;
    if (loan->commits)
        eddy__session_fail(session, EDDY_EUNKNOWN, "08007",
                           "server conn crashed? (the outcome of COMMIT is unknown)");
    else
        eddy__session_fail(session, loan->may_commit ? EDDY_EUNKNOWN : EDDY_ECLOSED, "08P01",
                           reason);
}

/* A client whose transaction is over is told so, even if its session cannot go on. */
static void pay_ready(eddy__session *session)
{
    if (!session->loan->owes_ready)
        return;
    session->loan->owes_ready = false;
    eddy__session_reply(session, EDDY_LITERAL("Z\0\0\0\5I"));
    eddy__session_answered(session, 'I', false);
}

void eddy__loan_lose(eddy__session *session, const char *reason, bool host_fault)
{
    eddy__loan *loan = session->loan;
    bool busy = session->phase == EDDY__PHASE_ERRAND || session->request_left > 0 ||
                !eddy__pg_tracker_is_quiet(&loan->tracker);
    bool retries = !session->gone && (loan->unused || !session->greeted) && !loan->said_goodbye &&
                   ++session->lost_servers < LOST_SERVER_LIMIT;
    pay_ready(session);
    if (!retries)
        report_loss(session, reason);
    eddy__backend_abandon_errand(loan->backend);
    eddy__server_discard(end_loan(session), reason,
                         (host_fault ? EDDY__DISCARD_HOST_FAULT : 0) |
                             (busy ? EDDY__DISCARD_BUSY : 0));
    if (retries)
        eddy__session_borrow(session);
}

static void revoke_loan(void *holder, eddy__server *server, const char *reason)
{
    (void)server;
    eddy__session *session = holder;
    eddy__backend_abandon_errand(session->loan->backend);
    pay_ready(session);
    report_loss(session, reason);
    end_loan(session);
    eddy__session_advance(session);
}

static bool describe_loan(void *holder, eddy_buffer *who, eddy_buffer *statement)
{
    const eddy__session *session = holder;
    const eddy__loan *loan = session->loan;
    eddy__session_describe(session, who);
    eddy__sql_put_fingerprint(statement, (eddy_slice){loan->last_sql, loan->last_sql_len},
                              loan->backend->dialect);
    return !(loan->for_life || loan->pins) || loan->tracker.transaction != 'I';
}

static void pass_notification(void *holder, eddy_slice message)
{
    eddy__session *session = holder;
    if (session->loan->pins || session->loan->for_life ||
        (session->loan->backend->inquiry.suspects & EDDY__PIN_LISTEN))
        eddy__session_reply(session, message);
}

void eddy__loan_errand_begins(eddy__session *session)
{
    session->phase = EDDY__PHASE_ERRAND;
}

static void start_relaying(eddy__session *session)
{
    eddy__loan_listen(session);
    eddy__backend_reported(session->loan->backend);
    if (!session->greeted && !session->gone)
        eddy__greeting_checked(session);
}

static void dressed(void *holder, const eddy__errand_result *result)
{
    eddy__session *session = holder;
    if (result->lost) {
        eddy__loan_lose(session, result->message, result->host_fault);
    } else if (result->sqlstate != NULL && session->loan->backend->spoiled) {
        session->lost_servers = 0;
        eddy__loan_lose(session, "server cannot take the client's settings", false);
    } else {
        /* Without its settings, a request could run as the wrong role or tenant. */
        if (result->sqlstate != NULL)
            eddy__session_fail(session, EDDY_ESQL, result->sqlstate, result->message);
        start_relaying(session);
    }
    eddy__session_advance(session);
}

static bool dress(eddy__session *session)
{
    static const eddy__errand_handler handler = {dressed, pass_notification};
    if (eddy__backend_fits(session->loan->backend, session->settings))
        return false;
    eddy__loan_errand_begins(session);
    eddy__backend_dress(session->loan->backend, session->settings, &handler);
    return true;
}

static eddy__loan *new_loan(eddy__desk *desk)
{
    eddy__loan *loan = desk->spare_loans ? desk->spare_loans : EDDY__NEW(eddy__loan);
    eddy__pg_tracker tracker = EDDY__PG_TRACKER_IDLE;
    tracker.requests = loan->tracker.requests;
    desk->spare_loans = loan->next_spare;
    *loan = (eddy__loan){.tracker = tracker};
    return loan;
}

void eddy__session_take_server(eddy__session *session, eddy__server *server)
{
    static const eddy__holder_handler handler = {revoke_loan, describe_loan};
    server->holder_handler = &handler;
    server->holder = session;

    eddy__loan *loan = session->loan = new_loan(session->desk);
    loan->server = server;
    loan->backend = eddy__backend_of(server);
    if (session->greeted) {
        loan->unused = true;
        loan->for_life = session->options->mode == EDDY__MODE_SESSION;
        loan->resets = loan->for_life || session->options->always_reset;
        session->has_moved |= !loan->for_life;
        session->busy_since = session->transaction_since = eddy__session_now(session);
    }
    if (loan->for_life && loan->backend->unnamed != EDDY__UNNAMED_NONE)
        eddy__cache_owe_close(&loan->backend->cache, EDDY_LITERAL(""));
    if (!dress(session))
        start_relaying(session);
}

static void use_grant(eddy__session *session, eddy__server *server)
{
    session->phase = EDDY__PHASE_IDLE;
    if (!session->greeted)
        eddy__greeting_granted(session, server);
    else if (session->read == NULL || !eddy__read_granted(session, server))
        eddy__session_take_server(session, server);
}

static void granted(eddy__waiter *waiter, eddy__server *server)
{
    eddy__session *session = EDDY__OWNER(waiter, eddy__session, waiter);
    session->granted_at = eddy_loop_now(eddy_loop_current());
    use_grant(session, server);
    eddy__session_advance(session);
}

void eddy__session_refused(eddy__waiter *waiter, const eddy__refusal *refusal)
{
    eddy__session *session = EDDY__OWNER(waiter, eddy__session, waiter);
    /* A copy of a stalled read was only a second chance. */
    if (session->read != NULL && eddy__read_server(session->read) != NULL)
        session->phase = EDDY__PHASE_SHARING;
    else
        eddy__session_fail(session, refusal->status, refusal->sqlstate, refusal->message);
    eddy__session_advance(session);
}

void eddy__session_borrow(eddy__session *session)
{
    eddy__waiter *waiter = &session->waiter;
    waiter->want = eddy__session_want(session);
    waiter->for_greeting = !session->greeted;
    waiter->granted = granted;
    waiter->failed = eddy__session_refused;
    session->noticed = false;
    eddy__server *server = eddy__pool_acquire(session->desk->local, waiter);
    if (server != NULL)
        use_grant(session, server);
    else
        session->phase = EDDY__PHASE_QUEUED;
}

bool eddy__loan_is_at_rest(const eddy__session *session)
{
    const eddy__loan *loan = session->loan;
    return eddy__pg_tracker_is_quiet(&loan->tracker) && loan->tracker.transaction == 'I' &&
           !loan->unused && !loan->canceling && !loan->said_goodbye &&
           (session->request_left == 0 || session->dropping);
}

bool eddy__loan_needs_settling(const eddy__session *session)
{
    const eddy__backend *backend = session->loan->backend;
    return !eddy__inquiry_is_empty(&backend->inquiry) ||
           !eddy__backend_is_dressed(backend, session->settings);
}

static void take_answer(eddy__session *session, bool succeeded)
{
    eddy__loan *loan = session->loan;
    eddy__backend *backend = loan->backend;
    eddy__inquiry_sets sets = {&backend->settings, &session->settings, session->startup,
                               backend->baseline};
    if (succeeded && eddy__inquiry_apply(&backend->inquiry, sets)) {
        loan->pins = (loan->pins & ~backend->inquiry.suspects) | backend->inquiry.pins;
        backend->dressed = false;
        eddy__session_settings_changed(session);
    } else {
        loan->pins |= EDDY__PIN_UNKNOWN;
    }
    eddy__inquiry_clear(&backend->inquiry);
}

static void inquired(void *holder, const eddy__errand_result *result)
{
    eddy__session *session = holder;
    if (result->lost) {
        eddy__loan_lose(session, result->message, result->host_fault);
    } else {
        take_answer(session, result->sqlstate == NULL);
        eddy__loan_listen(session);
    }
    eddy__session_advance(session);
}

/* Where the limit allows no pin, the state exists all the same: the client then keeps one of the
 * pool's own servers, which is slower for others but loses nothing. */
static void keep_pinned(eddy__session *session)
{
    eddy__loan *loan = session->loan;
    if (!loan->server->is_pinned)
        eddy__server_pin(loan->server);
    unsigned fresh = loan->pins & ~loan->logged_pins;
    loan->logged_pins = loan->pins;
    if (fresh == 0)
        return;
    eddy_buffer who = {0};
    eddy__session_describe(session, &who);
    eddy__pool *pool = session->desk->local->pool;
    eddy_log(EDDY_LOG_INFO, "%s/%s: %s is pinned to a server because: %s",
             eddy__pool_database_name(pool), eddy__pool_user(pool), eddy_buffer_text(&who),
             eddy__pin_reason(fresh));
    eddy_buffer_free(&who);
}

void eddy__loan_settle(eddy__session *session)
{
    static const eddy__errand_handler handler = {inquired, pass_notification};
    eddy__loan *loan = session->loan;
    eddy__prepared_drop_aliases(session);
    if (!eddy__inquiry_is_empty(&loan->backend->inquiry)) {
        eddy__loan_errand_begins(session);
        eddy__backend_inquire(loan->backend, &handler);
        return;
    }
    if (dress(session))
        return;

    bool was_busy = loan->owes_ready || !loan->settled;
    if (loan->owes_ready)
        eddy__session_show(session, eddy__backend_reported(loan->backend));
    pay_ready(session);
    loan->settled = true;
    loan->changed_schema = false;
    loan->literals_moved = false;
    if (session->read != NULL)
        eddy__read_end(session, true);

    if (loan->pins != 0)
        keep_pinned(session);
    else if (!loan->for_life)
        eddy__loan_release(session);
    if (was_busy)
        eddy__session_became_idle(session);
}

static void canceled(void *holder, eddy__server *server)
{
    (void)server;
    eddy__session *session = holder;
    session->loan->canceling = false;
    eddy__session_advance(session);
}

/* Nothing more is sent until the cancel has arrived, or it could hit that instead. */
void eddy__loan_cancel(eddy__session *session)
{
    if (session->loan->canceling)
        return;
    session->loan->canceling = true;
    eddy__server_cancel(session->loan->server, canceled);
}
