#include "pgpool/session/state.h"

#include "base/ascii.h"

struct eddy__ending {
    eddy__session_end end;
    char text[];
};

static void desk_free(void *state)
{
    eddy__desk *desk = state;
    eddy__sharing_free(desk->sharing);
    eddy__greetings_free(&desk->greetings);
    eddy__loans_free(desk->spare_loans);
    free(desk);
}

static eddy__desk *desk_of(eddy__pool *pool)
{
    eddy__pool_local *local = eddy__pool_local_of(pool);
    if (local->borrower.state == NULL) {
        eddy__desk *desk = EDDY__NEW(eddy__desk);
        desk->local = local;
        local->borrower = (eddy__slot){desk, desk_free};
    }
    return local->borrower.state;
}

static eddy__settings *startup_settings(const eddy__session_config *config)
{
    eddy_buffer pairs = {0}, pair = {0};
    for (size_t i = 0; i < config->setting_count; i++) {
        eddy_slice name = config->settings[i].name;
        pair.len = 0;
        for (size_t at = 0; at < name.len; at++)
            eddy_buffer_append_byte(&pair, eddy__ascii_lower(name.data[at]));
        eddy_buffer_append_byte(&pair, '\0');
        eddy__pg_put_string(&pair, config->settings[i].value);
        eddy__settings_put(&pairs, pair.data, pair.data + name.len + 1);
    }
    eddy_buffer_free(&pair);
    return eddy__settings_finish(&pairs);
}

void eddy__session_settings_changed(eddy__session *session)
{
    eddy__atom_move(&session->context,
                    eddy__settings_with(session->settings, "application_name", NULL));
    session->read_only = eddy__settings_is_on(session->settings, "default_transaction_read_only");
    session->deferrable = eddy__settings_is_on(session->settings, "default_transaction_deferrable");
}

static void start(eddy__deferred *deferred)
{
    eddy__session *session = EDDY__OWNER(deferred, eddy__session, deferred);
    eddy__greeting_start(session);
    eddy__session_advance(session);
}

eddy__session *eddy__session_new(const eddy__session_config *config)
{
    eddy__session *session = EDDY__NEW(eddy__session);
    session->desk = desk_of(config->pool);
    session->options = config->options;
    session->handler = config->handler;
    session->owner = config->owner;
    session->startup = startup_settings(config);
    session->settings = eddy__atom_hold(session->startup);
    session->active_at = eddy__session_now(session);
    eddy__session_settings_changed(session);

    if (config->replication != NULL)
        eddy__replication_start(session, config->replication);
    else if (config->options->skip_greeting)
        session->greeted = true;
    else
        eddy__defer(session->desk->local->loop, &session->deferred, start);
    return session;
}

static void destroy(eddy__session *session)
{
    eddy__alarm_stop(&session->alarm);
    eddy__prepared_remove_all(session);
    eddy__prepared_set_unnamed(session, NULL);
    eddy__atom_release(session->startup);
    eddy__atom_release(session->settings);
    eddy__atom_release(session->context);
    eddy__atom_release(session->view);
    free(session->ending);
    free(session);
}

/* Stops asking for anything. A server that is held is cleaned up by eddy__orphan_advance(). */
static void leave(eddy__session *session)
{
    eddy__deferred_cancel(&session->deferred);
    if (session->gone)
        return;
    session->gone = true;
    eddy__waiter_leave(&session->waiter);
    eddy__read_end(session, false);
    eddy__replication_stop(session);
    if (session->loan == NULL) {
        session->phase = EDDY__PHASE_IDLE;
        return;
    }
    session->active_at = eddy__session_now(session);
    session->busy_since = 0;
    session->loan->unused = session->congested = false;
    eddy__conn_resume(session->loan->server->conn);
}

void eddy__session_free(eddy__session *session)
{
    leave(session);
    session->freed = true;
    session->options = NULL;
    eddy__session_advance(session);
}

static void deliver_end(eddy__deferred *deferred)
{
    eddy__session *session = EDDY__OWNER(deferred, eddy__session, deferred);
    struct eddy__ending *ending = session->ending;
    session->ending = NULL;
    session->handler->on_end(session->owner, &ending->end);
    free(ending);
}

static bool is_mid_message(const eddy__session *session)
{
    if (session->loan != NULL)
        return session->loan->reply_left > 0 && !session->loan->hiding_reply;
    if (session->read != NULL)
        return eddy__read_is_mid_message(session->read);
    return session->replication && session->greeted; /* for all we know */
}

static bool can_tell_client(const eddy__session *session)
{
    return !is_mid_message(session) && (session->loan == NULL || !session->loan->said_goodbye);
}

void eddy__session_fail(eddy__session *session, eddy_status status, const char *sqlstate,
                        const char *message)
{
    if (session->gone)
        return;
    struct eddy__ending *ending =
        eddy__alloc(sizeof(*ending) + strlen(sqlstate) + strlen(message) + 2);
    char *second = stpcpy(ending->text, sqlstate) + 1;
    stpcpy(second, message);
    ending->end = (eddy__session_end){status, ending->text, second,
                                      status != EDDY_EEOF && can_tell_client(session)};
    session->ending = ending;
    leave(session);
    eddy__defer(session->desk->local->loop, &session->deferred, deliver_end);
}

void eddy__session_advance(eddy__session *session)
{
    if (!session->gone && session->phase == EDDY__PHASE_RELAYING) {
        if (session->read != NULL)
            eddy__session_replay(session);
        if (!session->gone && session->blocked)
            eddy__session_flush_if_barred(session);
        if (!session->gone && eddy__loan_is_at_rest(session))
            eddy__loan_settle(session);
    }
    if (session->gone) {
        if (session->loan != NULL)
            eddy__orphan_advance(session);
        if (session->loan == NULL && session->freed)
            destroy(session);
        return;
    }
    eddy__session_watch(session);
    if (session->blocked && eddy__session_can_take(session)) {
        session->blocked = false;
        session->handler->on_hungry(session->owner);
    }
}

void eddy__session_reply(eddy__session *session, eddy_slice bytes)
{
    if (session->gone || bytes.len == 0)
        return;
    eddy__session_count(session, EDDY__COUNT_BYTES_SENT, bytes.len);
    if (!session->handler->on_reply(session->owner, bytes))
        session->congested = true;
}

void eddy__session_reply_built(eddy__session *session, eddy_buffer *bytes)
{
    eddy__session_reply(session, eddy_buffer_slice(bytes));
    eddy_buffer_free(bytes);
}

void eddy__session_answered(eddy__session *session, char transaction, bool more_outstanding)
{
    if (session->gone)
        return;
    eddy_instant now = eddy__session_now(session);
    if (!session->uncounted && session->busy_since != 0)
        eddy__pool_count_query(session->desk->local, now - session->busy_since);
    if (transaction == 'I' && session->transaction_since != 0) {
        eddy__session_count(session, EDDY__COUNT_TRANSACTIONS, 1);
        eddy__session_count(session, EDDY__COUNT_TRANSACTION_TIME,
                            (uint64_t)(now - session->transaction_since));
    }
    session->active_at = now;
    session->busy_since = more_outstanding ? now : 0;
    if (transaction == 'I')
        session->transaction_since = session->busy_since;
}

void eddy__session_became_idle(eddy__session *session)
{
    session->asked_replica = false;
    if (!session->gone && session->greeted && session->handler->on_idle != NULL)
        session->handler->on_idle(session->owner);
}

void eddy__session_resume(eddy__session *session)
{
    if (!session->congested)
        return;
    session->congested = false;
    if (session->loan != NULL)
        eddy__conn_resume(session->loan->server->conn);
    else if (session->replicating != NULL)
        eddy__conn_resume(session->replicating->conn);
    else if (session->read != NULL)
        eddy__read_resume(session->read);
    eddy__session_advance(session);
}

/* Answers a request that has not reached a server, or whose answer nobody will now pass on. */
static void cancel_unsent(eddy__session *session)
{
    eddy__waiter_leave(&session->waiter);
    if (session->loan == NULL)
        session->phase = EDDY__PHASE_IDLE;
    else
        session->loan->unused = false;

    eddy_buffer reply = {0};
    eddy__pg_put_error(&reply, "ERROR", "57014", "canceling statement due to user request");
    session->busy_since = session->transaction_since = 0;
    if (session->read == NULL) {
        bool simple = session->queued_type == 'Q' || session->queued_type == 'F';
        session->discard_through = simple ? session->queued_type : 'S';
        eddy__session_reply_built(session, &reply);
        return;
    }
    eddy__read_end(session, false);
    eddy__pg_put_ready(&reply, 'I');
    eddy__session_reply_built(session, &reply);
    if (session->loan == NULL)
        eddy__session_became_idle(session);
}

void eddy__session_cancel(eddy__session *session)
{
    if (session->gone || !session->greeted)
        return;
    if (session->replicating != NULL)
        eddy__server_cancel(session->replicating, NULL);
    else if (session->read != NULL && eddy__read_has_begun(session->read))
        eddy__read_cancel_running(session->read);
    else if (session->loan != NULL ? session->loan->unused : session->phase != EDDY__PHASE_IDLE)
        cancel_unsent(session);
    else if (session->phase == EDDY__PHASE_RELAYING &&
             eddy__pg_tracker_count(&session->loan->tracker) > 0)
        eddy__loan_cancel(session);
    eddy__session_advance(session);
}

void eddy__session_set_options(eddy__session *session, const eddy__session_options *options)
{
    session->options = options;
    if (!session->gone)
        eddy__session_watch(session);
}

void eddy__session_ask_replica(eddy__session *session, eddy_instant written_at)
{
    session->written_at = written_at;
    session->asked_replica = true;
}

eddy__want eddy__session_want(const eddy__session *session)
{
    return (eddy__want){
        .key = session->read ? eddy__read_preference(session->read) : (uintptr_t)session->settings,
        .replica = session->options->use_replica || session->read_only || session->asked_replica ||
                   (session->read != NULL && eddy__read_is_split(session->read)),
        .written_at = session->written_at,
    };
}

void eddy__session_describe(const eddy__session *session, eddy_buffer *who)
{
    char text[256] = "a client";
    if (!session->freed && session->handler->describe != NULL)
        session->handler->describe(session->owner, text, sizeof(text));
    eddy_buffer_append_text(who, text);
}

static bool is_idle(const eddy__session *session)
{
    if (session->phase == EDDY__PHASE_RELAYING)
        return eddy__pg_tracker_is_quiet(&session->loan->tracker) &&
               session->loan->tracker.transaction == 'I' && !session->loan->unused &&
               !session->loan->owes_ready;
    return session->phase == EDDY__PHASE_IDLE && session->greeted && !session->discard_through;
}

eddy__session_status eddy__session_status_of(const eddy__session *session)
{
    const eddy__loan *loan = session->loan;
    const char *name = eddy__settings_get(session->view, "application_name");
    return (eddy__session_status){
        .idle = is_idle(session),
        .mid_message = is_mid_message(session),
        .has_own_settings = session->settings != session->startup,
        .waiting = session->phase == EDDY__PHASE_QUEUED,
        .granted_at = session->granted_at,
        .waiting_since = session->waiter.since,
        .last_request_at = session->active_at,
        .server = loan            ? loan->server
                  : session->read ? eddy__read_server(session->read)
                                  : session->replicating,
        .pin_reason = loan ? eddy__pin_reason(loan->pins) : NULL,
        .application_name = name ? name : "",
        .prepared_statements = session->statements.count,
    };
}
