#include "pgpool/session/state.h"

/* Messages that pass unchanged are handed to the client together, straight from the read buffer. */
typedef struct {
    eddy__session *session;
    const char *start; /* of those that are not yet handed over */
    eddy_slice rest;
} passage;

static void hand_over(passage *run)
{
    eddy_slice bytes = {run->start, (size_t)(run->rest.data - run->start)};
    if (run->session->read != NULL)
        eddy__read_saw_reply(run->session->read, bytes.len, false);
    eddy__session_reply(run->session, bytes);
    run->start = run->rest.data;
}

static void advance(passage *run, size_t size, bool hidden)
{
    if (hidden)
        hand_over(run);
    run->rest = eddy_slice_skip(run->rest, size);
    if (hidden)
        run->start = run->rest.data;
}

void eddy__loan_request_ended(void *arg, eddy__pg_request request, eddy__pg_outcome outcome)
{
    eddy__session *session = arg;
    if (request.purpose != EDDY__FOR_CLIENT || request.type == 'Q')
        eddy__prepared_request_ended(session, request, outcome);
    eddy__statement_release(request.subject);
}

/* PostgreSQL has described the parameters by the time it finds that the columns have changed. */
static void reply_parameter_types(eddy__session *session, const eddy__statement *statement)
{
    eddy_buffer message = {0};
    eddy__pg_put_message(&message, 't', eddy__statement_parameter_types(statement));
    eddy__session_reply(session, eddy_buffer_slice(&message));
    eddy_buffer_free(&message);
}

static void reply_refusal(eddy__session *session, eddy__refusal_kind kind)
{
    eddy_buffer error = {0};
    if (kind == EDDY__REFUSE_RESHAPED) /* drivers look at the routine to decide on a retry */
        eddy__pg_put_message(
            &error, 'E',
            EDDY_LITERAL("SERROR\0VERROR\0C0A000\0Mcached plan must not change result type\0"
                         "RRevalidateCachedQuery\0\0"));
    else if (kind == EDDY__REFUSE_PIN)
        eddy__pg_put_error(
            &error, "ERROR", "53300",
            "too many pinned connections (max_pinned): this statement needs a server to itself");
    else if (kind == EDDY__REFUSE_RESETS)
        eddy__pg_put_error(&error, "ERROR", "54000", "too many RESET statements in one query");
    else if (kind == EDDY__REFUSE_TOO_MANY)
        eddy__pg_put_error(&error, "ERROR", "54000", "too many prepared statements in one session");
    else
        eddy__pg_put_error(&error, "ERROR", "42939",
                           "this statement name is reserved for the pool");
    eddy__session_reply_built(session, &error);
}

/* Sends the error with the client's name for the statement in place of ours, if it has ours. */
static bool reply_renamed(eddy__session *session, eddy_slice body, const eddy__pg_request *request)
{
    eddy__server_name storage;
    eddy_slice ours = eddy__server_name_of(request->number, &storage);
    const char *found = memmem(body.data, body.len, ours.data, ours.len);
    if (found == NULL)
        return false;
    eddy_slice before = eddy_slice_first(body, (size_t)(found - body.data));
    eddy_buffer error = {0};
    size_t mark = eddy__pg_begin(&error, 'E');
    eddy_buffer_append(&error, before);
    eddy_buffer_append(&error, ((const eddy__statement *)request->subject)->entry.key);
    eddy_buffer_append(&error, eddy_slice_skip(body, before.len + ours.len));
    eddy__pg_end(&error, mark);
    eddy__session_reply_built(session, &error);
    return true;
}

/* True if the client is not to get it as it is. */
static bool take_error(passage *run, const eddy__pg_message *message,
                       const eddy__pg_request *request)
{
    eddy__session *session = run->session;
    eddy__loan *loan = session->loan;
    eddy__pg_error error = {0};
    eddy__pg_decode_error(message->body, &error);
    loan->to_hide = 0;
    loan->refused_write |= eddy_slice_is(error.sqlstate, "25006");
    if (session->read != NULL)
        eddy__read_saw_reply(session->read, 0, true);
    if (request == NULL || eddy_slice_is(error.severity, "FATAL") ||
        eddy_slice_is(error.severity, "PANIC")) {
        /* If the client has sent nothing here yet, it moves to another server. */
        loan->said_goodbye = !loan->unused;
        return loan->unused;
    }

    hand_over(run);
    if (request->purpose == EDDY__FOR_REFUSAL && eddy_slice_is(error.sqlstate, "26000")) {
        if (request->subject != NULL)
            reply_parameter_types(session, request->subject);
        reply_refusal(session, request->number);
        return true;
    }
    if (request->purpose != EDDY__FOR_CLIENT || request->number == 0 ||
        !reply_renamed(session, message->body, request))
        return false;
    if (eddy_slice_is(error.sqlstate, "26000")) /* a function has run DEALLOCATE ALL */
        eddy__cache_trim(&loan->backend->cache, 0);
    return true;
}

/* After a failover, a connection to the old primary stays open and refuses every write. */
static void check_writable(eddy__loan *loan)
{
    const eddy__settings *reported = eddy__backend_reported(loan->backend);
    const char *const read_only = "default_transaction_read_only";
    bool by_client = eddy__settings_get(loan->backend->settings, read_only) != NULL;
    if (!loan->server->is_replica && (eddy__settings_is_on(reported, "in_hot_standby") ||
                                      (eddy__settings_is_on(reported, read_only) && !by_client)))
        eddy__server_retire(loan->server, "server has become read-only");
    loan->refused_write = false;
}

static void transaction_ended(eddy__session *session)
{
    eddy__loan *loan = session->loan;
    if (loan->changed_schema)
        eddy__reads_distrust_catalog();
    if (!session->waiter.want.replica && eddy__pool_has_replicas(session->desk->local) &&
        !(session->read != NULL && eddy__read_is_harmless(session->read)))
        session->written_at = eddy_clock_now();
    if (eddy__pg_tracker_is_quiet(&loan->tracker))
        eddy__follow_forget_portals(loan);
}

/* Follows a ReadyForQuery that the tracker has taken. True if the client is not to get it now. */
static bool take_ready(passage *run)
{
    eddy__session *session = run->session;
    eddy__loan *loan = session->loan;
    char transaction = loan->tracker.transaction;
    bool quiet = eddy__pg_tracker_is_quiet(&loan->tracker);
    eddy__server_answered(loan->server);
    loan->completed = loan->next_action = loan->to_hide = 0;
    loan->discarded = false;
    if (quiet)
        loan->may_commit = loan->commits = loan->rolls_back = false;
    if (loan->refused_write)
        check_writable(loan);
    if (transaction == 'I')
        transaction_ended(session);
    if (session->gone)
        return true;

    if (transaction != 'I' && session->options->mode == EDDY__MODE_STATEMENT && !loan->for_life) {
        hand_over(run);
        eddy__session_fail(session, EDDY_EPROTOCOL, "08P01",
                           "transaction blocks not allowed in statement pooling mode");
        return true;
    }
    if (quiet && transaction == 'I' && eddy__loan_needs_settling(session)) {
        loan->owes_ready = true;
        return true;
    }
    eddy__settings *reported = eddy__backend_reported(loan->backend);
    if (reported != session->view &&
        !(session->read != NULL && eddy__read_is_split(session->read))) {
        hand_over(run);
        eddy__session_show(session, reported);
    }
    eddy__session_answered(session, transaction, !quiet);
    return false;
}

static void take_completion(eddy__session *session, const eddy__pg_request *request)
{
    if (session->loan->to_hide > 0)
        session->loan->to_hide--;
    else if (request->purpose == EDDY__FOR_EFFECTS)
        eddy__follow_completed(session, &((const eddy__statement *)request->subject)->effects,
                               request->type == 'Q');
}

static void take_whole(passage *run, const eddy__pg_message *message)
{
    eddy__session *session = run->session;
    eddy__loan *loan = session->loan;
    const eddy__pg_request *request = eddy__pg_tracker_oldest(&loan->tracker);
    bool ours = request != NULL && request->hidden;
    bool hidden = ours || loan->to_hide > 0;
    switch (message->type) {
    case 'E':
        hidden = take_error(run, message, request);
        if (loan->said_goodbye) { /* what is unanswered stays so */
            advance(run, message->size, hidden);
            return;
        }
        break;
    case 'A':
        hidden = !loan->for_life && !((loan->pins | loan->backend->inquiry.suspects) &
                                      (EDDY__PIN_LISTEN | EDDY__PIN_UNKNOWN));
        break;
    case 'S': {
        /* The client is told before its next ReadyForQuery, as PostgreSQL does. */
        const char *name = eddy__backend_take_parameter(loan->backend, message->body);
        if (name != NULL)
            eddy__follow_parameter(session, name);
        hidden = true;
        break;
    }
    case 't':
    case 'T':
        if (request->purpose == EDDY__FOR_SHAPE)
            eddy__shape_add(&loan->backend->shape, message);
        break;
    case 'C':
        take_completion(session, request);
        break;
    default:
        break;
    }
    eddy__pg_tracker_received(&loan->tracker, message->type, message->body,
                              eddy__loan_request_ended, session);
    if (eddy__pg_tracker_count(&loan->tracker) == 0)
        loan->barrier = EDDY__BARRIER_NONE;
    if (message->type == 'Z' && !ours)
        hidden = take_ready(run);
    advance(run, message->size, hidden);
}

/* Rows and COPY data are never looked into, so they pass in whatever pieces they come. */
static bool is_streamed(char type)
{
    return type == 'D' || type == 'd' || type == 'V';
}

/* False if the server has broken the protocol. */
static bool take_messages(passage *run)
{
    eddy__session *session = run->session;
    eddy__loan *loan = session->loan;
    char streaming = '\0';
    while (run->rest.len > 0) {
        if (loan->reply_left > 0) {
            size_t size = loan->reply_left < run->rest.len ? loan->reply_left : run->rest.len;
            loan->reply_left -= size;
            advance(run, size, loan->hiding_reply);
            continue;
        }
        eddy__pg_message message;
        eddy__pg_framing framing = eddy__pg_peek(run->rest, EDDY__PG_MESSAGE_LIMIT, &message);
        if (framing == EDDY__PG_NO_HEADER)
            break;
        if (framing == EDDY__PG_BAD_SIZE || message.type == '\0' ||
            (message.type != streaming && !eddy__pg_tracker_allows(&loan->tracker, message.type)))
            return false;
        streaming = is_streamed(message.type) ? message.type : '\0';
        if (streaming) {
            loan->reply_left = message.size;
            loan->hiding_reply =
                loan->to_hide > 0 || eddy__pg_tracker_oldest(&loan->tracker)->hidden;
            continue;
        }
        if (framing == EDDY__PG_PARTIAL)
            break;
        take_whole(run, &message);
        /* The server is about to change hands, and what follows is not this client's. */
        if (message.type == 'Z' && !loan->for_life && loan->pins == 0 &&
            eddy__loan_is_at_rest(session))
            break;
    }
    return true;
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__session *session = owner;
    passage run = {session, bytes.data, bytes};
    bool sound = take_messages(&run);
    hand_over(&run);
    if (!sound)
        eddy__loan_lose(session, "bad packet from server", true);
    else if (session->congested && !session->loan->said_goodbye)
        eddy__conn_pause(session->loan->server->conn);
    eddy__session_advance(session);
    return bytes.len - run.rest.len;
}

static void on_drain(void *owner)
{
    eddy__session_advance(owner);
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    eddy__session *session = owner;
    /* What a paused connection holds may end with the server's reason. */
    eddy_slice unread = eddy__conn_unread(session->loan->server->conn);
    passage run = {session, unread.data, unread};
    take_messages(&run);
    hand_over(&run);
    eddy__loan_lose(session, "server conn crashed?",
                    !session->loan->said_goodbye && !session->loan->unused);
    eddy__session_advance(session);
}

void eddy__loan_listen(eddy__session *session)
{
    static const eddy__conn_handler handler = {on_data, on_drain, on_end};
    session->phase = EDDY__PHASE_RELAYING;
    eddy__conn_set_handler(session->loan->server->conn, &handler, session);
}
