#include "pgpool/session/state.h"

enum {
    /* PostgreSQL's own limits on a message's length. */
    SMALL_MESSAGE_LIMIT = 10000,
    LARGE_MESSAGE_LIMIT = 0x3ffffffe,
    /* No server is taken for a message that trickles in, until this much of it is here. */
    STREAM_FROM = 16 * 1024,
    /* Past these, a pipeline is let run dry before it goes on. */
    OUTSTANDING_LIMIT = 65536,
    OWED_CLOSE_LIMIT = 64,
};

/* What became of a message that was offered. */
typedef enum {
    TAKEN,
    BLOCKED,
    INCOMPLETE,
} offer;

static offer refuse_client(eddy__session *session, const char *message)
{
    eddy__session_fail(session, EDDY_EPROTOCOL, "08P01", message);
    return BLOCKED;
}

void eddy__loan_track(eddy__loan *loan, eddy__pg_request request)
{
    eddy__statement_hold(request.subject);
    eddy__pg_tracker_sent(&loan->tracker, request);
    if (request.type == 'S' || request.type == 'Q')
        loan->group++;
    loan->executed = request.type == 'E' || (loan->executed && request.type != 'S');
}

static void pass_bytes(eddy__session *session, const eddy__pg_message *message)
{
    eddy__conn_write(session->loan->server->conn,
                     (eddy_slice){message->body.data - EDDY__PG_HEADER_SIZE,
                                  message->body.len + EDDY__PG_HEADER_SIZE});
}

void eddy__loan_forward(eddy__session *session, const eddy__pg_message *message,
                        eddy__pg_request request)
{
    request.type = message->type;
    pass_bytes(session, message);
    eddy__loan_track(session->loan, request);
}

void eddy__loan_sync(eddy__loan *loan)
{
    eddy__pg_put_sync(eddy__loan_output(loan));
    eddy__loan_track(loan, (eddy__pg_request){.type = 'S'});
}

void eddy__loan_flush(eddy__loan *loan)
{
    if (loan->tracker.unflushed)
        eddy__pg_put_empty(eddy__loan_output(loan), 'H');
    loan->tracker.unflushed = false;
}

void eddy__loan_refuse(eddy__loan *loan, eddy__refusal_kind kind, eddy__statement *described)
{
    /* No such statements exist. The names are for whoever reads the server's log. */
    static const char *const names[] = {
        [EDDY__REFUSE_RESHAPED] = "eddy:pool: the statement's result type has changed",
        [EDDY__REFUSE_PIN] = "eddy:pool: too many pinned connections",
        [EDDY__REFUSE_RESERVED_NAME] = "eddy:pool: the statement's name is reserved",
        [EDDY__REFUSE_TOO_MANY] = "eddy:pool: too many prepared statements",
        [EDDY__REFUSE_RESETS] = "eddy:pool: too many resets in one query",
        [EDDY__REFUSE_ORPHAN] = "eddy:pool: the client has gone",
    };
    eddy__pg_put_describe(eddy__loan_output(loan), 'S', eddy_slice_of(names[kind]));
    eddy__loan_track(loan, (eddy__pg_request){'D', EDDY__FOR_REFUSAL, true, kind, described});
}

static void track_hidden(eddy__loan *loan, const char *types)
{
    for (; *types != '\0'; types++)
        eddy__loan_track(loan, (eddy__pg_request){.type = *types, .hidden = true});
}

void eddy__loan_run_hidden(eddy__loan *loan, eddy_slice sql)
{
    eddy__server_name storage;
    eddy_slice name = eddy__server_name_of(UINT32_MAX, &storage);
    eddy_buffer *out = eddy__loan_output(loan);
    eddy__pg_put_close(out, 'S', name); /* in case an error left it */
    eddy__pg_put_parse(out, name, sql, NULL, 0);
    eddy__put_renamed_bind(out, &(eddy__pg_bind){name, name, EDDY_LITERAL("\0\0\0\0\0\0")}, name,
                           0);
    eddy__pg_put_execute(out, name, 0);
    eddy__pg_put_close(out, 'P', name);
    eddy__pg_put_close(out, 'S', name);
    track_hidden(loan, "CPBECC");
}

/* From version 18, a Query between an Execute and its Sync leaves the server inside a transaction
 * that it does not report, which the next client must not meet. */
static void distrust_after_pipeline(eddy__loan *loan)
{
    const char *version =
        eddy__settings_get(eddy__backend_reported(loan->backend), "server_version");
    if (version != NULL && strtol(version, NULL, 10) >= 18)
        eddy__server_retire(loan->server, "client sent a Query inside a pipeline");
}

static eddy__progress send_query(eddy__session *session, const eddy__pg_message *message,
                                 eddy_slice sql)
{
    eddy__loan *loan = session->loan;
    eddy__effects effects = eddy__effects_of(sql, loan->backend->dialect);
    bool was_synced = !loan->tracker.unsynced;
    eddy__progress progress = eddy__follow_start(session, sql, &effects, NULL);
    loan->owes_sync = progress == EDDY__WAIT && loan->aliasing;
    /* From version 18, a Query that follows our messages without a Sync would not commit. */
    if (progress == EDDY__SENT && loan->opened_pipeline) {
        eddy__pg_put_sync(eddy__loan_output(loan));
        track_hidden(loan, "S");
    }
    loan->opened_pipeline =
        progress == EDDY__WAIT && (loan->opened_pipeline || (was_synced && loan->aliasing));
    if (progress == EDDY__REFUSED)
        eddy__loan_sync(loan);
    if (progress != EDDY__SENT) {
        eddy__effects_free(&effects);
        return progress;
    }

    if (loan->executed)
        distrust_after_pipeline(loan);
    loan->unnamed_changes++;
    loan->unnamed_sent = NULL;
    if (!(effects.flags & EDDY__SQL_BARRIER)) {
        eddy__effects_free(&effects);
        eddy__loan_forward(session, message, (eddy__pg_request){0});
        return EDDY__SENT;
    }
    eddy__statement *statement = eddy__statement_of_effects(effects);
    eddy__follow_put_query(session, &effects, sql);
    eddy__loan_track(
        loan, (eddy__pg_request){.type = 'Q', .purpose = EDDY__FOR_EFFECTS, .subject = statement});
    eddy__statement_release(statement);
    loan->barrier = EDDY__BARRIER_ALL;
    return EDDY__SENT;
}

static eddy__progress send_execute(eddy__session *session, const eddy__pg_message *message,
                                   eddy_slice portal)
{
    eddy__statement *statement = eddy__follow_portal(session->loan, portal);
    eddy__pg_request request = {.subject = statement};
    if (statement != NULL) {
        /* A COPY would swallow the Sync, and values are restored before it. */
        const eddy__effects *effects = &statement->effects;
        bool holds_sync = effects->action_count == 0 || eddy__effects_need_restore(effects);
        session->loan->barrier = holds_sync ? EDDY__BARRIER_ALL : EDDY__BARRIER_BUT_SYNC;
        request.purpose = EDDY__FOR_EFFECTS;
    }
    eddy__loan_forward(session, message, request);
    return EDDY__SENT;
}

static eddy__progress send_target(eddy__session *session, const eddy__pg_message *message,
                                  char kind, eddy_slice name)
{
    if (kind == 'S')
        return message->type == 'D' ? eddy__prepared_describe(session, message, name)
                                    : eddy__prepared_close(session, message, name);
    if (message->type == 'C')
        session->loan->backend->inquiry.suspects |= session->loan->pins & EDDY__PIN_CURSOR;
    eddy__loan_forward(session, message, (eddy__pg_request){0});
    return EDDY__SENT;
}

static offer outcome(eddy__session *session, eddy__progress progress)
{
    if (progress == EDDY__WAIT)
        session->loan->barrier = EDDY__BARRIER_ALL;
    session->dropping = progress != EDDY__SENT;
    return progress == EDDY__WAIT ? BLOCKED : TAKEN;
}

static bool is_whole(const eddy__pg_message *message)
{
    return message->body.len + EDDY__PG_HEADER_SIZE == message->size;
}

static offer send_bind(eddy__session *session, const eddy__pg_message *message)
{
    eddy__pg_bind bind;
    if (!eddy__pg_decode_bind(message->body, &bind))
        return refuse_client(session, "broken Bind packet");
    if (!is_whole(message)) {
        const eddy__statement *statement = eddy__prepared_find(session, bind.statement);
        if (statement != NULL && (statement->effects.flags & EDDY__SQL_NAME_IN_BIND))
            return INCOMPLETE;
    }
    return outcome(session, eddy__prepared_bind(session, message, &bind));
}

static offer send_request(eddy__session *session, const eddy__pg_message *message)
{
    eddy__pg_parse parse;
    eddy_slice text;
    uint32_t row_limit;
    char kind;
    switch (message->type) {
    case 'Q':
        if (!eddy__pg_decode_string(message->body, &text))
            return refuse_client(session, "broken Query packet");
        return outcome(session, send_query(session, message, text));
    case 'P':
        if (!eddy__pg_decode_parse(message->body, &parse))
            return refuse_client(session, "broken Parse packet");
        return outcome(session, eddy__prepared_parse(session, message, &parse));
    case 'B':
        return send_bind(session, message);
    case 'E':
        if (!eddy__pg_decode_execute(message->body, &text, &row_limit))
            return refuse_client(session, "broken Execute packet");
        return outcome(session, send_execute(session, message, text));
    case 'D':
    case 'C':
        if (!eddy__pg_decode_target(message->body, &kind, &text))
            return refuse_client(session, message->type == 'D' ? "broken Describe packet"
                                                               : "broken Close packet");
        return outcome(session, send_target(session, message, kind, text));
    default:
        if (message->type == 'F')
            eddy__follow_function_call(session, message->body);
        eddy__loan_forward(session, message, (eddy__pg_request){0});
        return outcome(session, EDDY__SENT);
    }
}

static offer relay_copy(eddy__session *session, const eddy__pg_message *message)
{
    if (message->type == 'S' || message->type == 'H')
        return TAKEN;
    if (message->type == 'X') {
        eddy__session_fail(session, EDDY_EEOF, "00000", "client close request");
        return TAKEN;
    }
    if (message->type != 'd' && message->type != 'c' && message->type != 'f')
        return refuse_client(session, "unexpected message type during COPY from stdin");
    pass_bytes(session, message);
    session->dropping = false;
    if (message->type != 'd')
        eddy__pg_tracker_sent_copy_end(&session->loan->tracker);
    return TAKEN;
}

static bool must_wait(const eddy__loan *loan, char type)
{
    size_t outstanding = eddy__pg_tracker_count(&loan->tracker);
    if (outstanding == 0)
        return false;
    if (loan->barrier != EDDY__BARRIER_NONE)
        return loan->barrier == EDDY__BARRIER_ALL || type != 'S';
    return type == 'X' || outstanding >= OUTSTANDING_LIMIT ||
           loan->backend->cache.close_count >= OWED_CLOSE_LIMIT;
}

static void start_clocks(eddy__session *session)
{
    if (session->busy_since == 0 || eddy__pg_tracker_count(&session->loan->tracker) == 0)
        session->busy_since = eddy__session_now(session);
    if (session->transaction_since == 0)
        session->transaction_since = session->busy_since;
    session->loan->unused = session->loan->settled = false;
    session->lost_servers = 0;
}

static offer relay(eddy__session *session, const eddy__pg_message *message)
{
    eddy__loan *loan = session->loan;
    char type = message->type;
    if (loan->tracker.copying_in)
        return relay_copy(session, message);
    if (must_wait(loan, type)) {
        loan->barrier = EDDY__BARRIER_ALL;
        return BLOCKED;
    }
    if (type == 'X') {
        eddy__session_fail(session, EDDY_EEOF, "00000", "client close request");
        return TAKEN;
    }
    if (type == 'H')
        eddy__loan_flush(loan);
    if (type == 'H' || type == 'd' || type == 'c' || type == 'f')
        return TAKEN;

    if (loan->tracker.skipping && type != 'S') {
        if (loan->owes_sync)
            eddy__loan_sync(loan);
        loan->owes_sync = loan->opened_pipeline = false;
        return TAKEN;
    }
    start_clocks(session);
    if (eddy__pg_tracker_count(&loan->tracker) == 0 && !loan->tracker.skipping) {
        loan->aliasing = false;
        eddy__loan_pay_closes(loan);
    }
    return send_request(session, message);
}

void eddy__loan_pay_closes(eddy__loan *loan)
{
    eddy__statement_cache *cache = &loan->backend->cache;
    if (cache->close_count == 0)
        return;
    for (uint32_t count = eddy__cache_take_closes(cache, eddy__loan_output(loan)); count > 0;
         count--)
        track_hidden(loan, "C");
}

static offer answer_ready(eddy__session *session)
{
    session->discard_through = '\0';
    session->busy_since = 0;
    eddy__session_reply(session, EDDY_LITERAL("Z\0\0\0\5I"));
    eddy__session_became_idle(session);
    return TAKEN;
}

/* Whether `bytes` are a Parse of a new name and a Sync, and no more. */
static bool is_lone_parse(const eddy__session *session, const eddy__pg_message *message,
                          eddy_slice bytes, eddy__pg_parse *parse)
{
    return message->type == 'P' && session->options->mode != EDDY__MODE_SESSION &&
           eddy_slice_equal(eddy_slice_skip(bytes, message->size), EDDY_LITERAL("S\0\0\0\4")) &&
           eddy__pg_decode_parse(message->body, parse) && parse->statement.len > 0 &&
           !eddy__is_server_name(parse->statement) && eddy__prepared_has_room(session) &&
           eddy__prepared_find(session, parse->statement) == NULL;
}

/* For a session that holds no server. */
static offer begin_request(eddy__session *session, const eddy__pg_message *message,
                           eddy_slice bytes)
{
    switch (message->type) {
    case 'X':
        eddy__session_fail(session, EDDY_EEOF, "00000", "client close request");
        return TAKEN;
    case 'S':
        return answer_ready(session);
    case 'H':
    case 'd':
    case 'c':
    case 'f':
        return TAKEN;
    default:
        break;
    }
    eddy__pg_parse parse;
    session->lone_parse = is_lone_parse(session, message, bytes, &parse);
    session->queued_type = message->type;
    session->busy_since = eddy__session_now(session);
    eddy__session_borrow(session);

    if (session->phase == EDDY__PHASE_QUEUED && session->lone_parse &&
        session->busy_since < session->desk->starved_until) {
        eddy__waiter_leave(&session->waiter);
        session->phase = EDDY__PHASE_IDLE;
        eddy__prepared_add_unchecked(session, &parse);
        eddy__session_reply(session, EDDY_LITERAL("1\0\0\0\4"));
        return TAKEN;
    }
    return session->phase == EDDY__PHASE_RELAYING ? relay(session, message) : BLOCKED;
}

/* The most that the length field of such a message may say, or 0 if no client sends one. */
static size_t length_limit(const eddy__session *session, char type)
{
    switch (type) {
    case 'Q':
    case 'P':
    case 'B':
    case 'F':
    case 'd': {
        size_t limit = session->options->max_packet_size;
        return limit > 0 && limit < LARGE_MESSAGE_LIMIT ? limit : LARGE_MESSAGE_LIMIT;
    }
    case 'E':
    case 'D':
    case 'C':
    case 'c':
    case 'f':
        return SMALL_MESSAGE_LIMIT;
    case 'S':
    case 'H':
    case 'X':
        return 4;
    default:
        return 0;
    }
}

static offer refuse_header(eddy__session *session, eddy_slice bytes)
{
    if (length_limit(session, bytes.data[0]) == 0)
        return refuse_client(session, "unknown pkt");
    eddy_buffer text = {0};
    eddy_buffer_append_text(&text, "bad packet header: '");
    eddy_buffer_append_hex(&text, eddy_slice_first(bytes, EDDY__PG_HEADER_SIZE));
    eddy_buffer_append_byte(&text, '\'');
    refuse_client(session, eddy_buffer_text(&text));
    eddy_buffer_free(&text);
    return BLOCKED;
}

static offer take_message(eddy__session *session, eddy_slice *rest)
{
    eddy__pg_message message;
    eddy__pg_framing framing = eddy__pg_peek(*rest, length_limit(session, rest->data[0]), &message);
    if (framing == EDDY__PG_BAD_SIZE)
        return refuse_header(session, *rest);
    bool streams = (message.type == 'B' || message.type == 'F' || message.type == 'd') &&
                   rest->len >= STREAM_FROM;
    if (framing != EDDY__PG_WHOLE && !streams)
        return INCOMPLETE;
    if (message.type == 'Q' && session->options->refuse_simple_query)
        return refuse_client(session, "PQexec disallowed");

    session->dropping = true;
    offer result = TAKEN;
    if (session->discard_through != '\0' && message.type != 'X') {
        if (message.type == session->discard_through)
            answer_ready(session);
    } else if (session->loan != NULL) {
        result = relay(session, &message);
    } else if (eddy__read_offer(session, *rest)) {
        *rest = eddy_slice_skip(*rest, rest->len);
        return TAKEN;
    } else {
        result = begin_request(session, &message, *rest);
    }
    if (result == TAKEN) {
        size_t present = EDDY__PG_HEADER_SIZE + message.body.len;
        session->request_left = (uint32_t)(message.size - present);
        *rest = eddy_slice_skip(*rest, present);
    }
    return result;
}

static void stream(eddy__session *session, eddy_slice *rest)
{
    eddy_slice piece = eddy_slice_first(*rest, session->request_left);
    if (!session->dropping)
        eddy__conn_write(session->loan->server->conn, piece);
    session->request_left -= (uint32_t)piece.len;
    *rest = eddy_slice_skip(*rest, piece.len);
}

/* Whether anything but the kind of the next message stops it. */
static bool is_open(const eddy__session *session)
{
    if (session->gone || !session->greeted)
        return false;
    if (session->phase == EDDY__PHASE_IDLE)
        return !session->congested;
    if (session->phase == EDDY__PHASE_REPLICATING)
        return !eddy__conn_is_congested(session->replicating->conn);
    const eddy__loan *loan = session->loan;
    return session->phase == EDDY__PHASE_RELAYING && !eddy__conn_is_congested(loan->server->conn) &&
           (!loan->canceling || session->request_left > 0 || loan->tracker.copying_in) &&
           (!loan->owes_ready || session->request_left > 0);
}

static bool is_barred(const eddy__session *session)
{
    const eddy__loan *loan = session->loan;
    return loan != NULL && loan->barrier == EDDY__BARRIER_ALL && !loan->tracker.copying_in &&
           session->request_left == 0 && eddy__pg_tracker_count(&loan->tracker) > 0;
}

void eddy__session_flush_if_barred(eddy__session *session)
{
    if (session->phase == EDDY__PHASE_RELAYING && is_barred(session))
        eddy__loan_flush(session->loan);
}

bool eddy__session_can_take(const eddy__session *session)
{
    return session->read == NULL && is_open(session) && !is_barred(session);
}

/* Takes what it can from `*rest`. False if it is blocked. */
static bool consume(eddy__session *session, eddy_slice *rest)
{
    offer result = TAKEN;
    while (rest->len > 0 && result == TAKEN) {
        if (!is_open(session))
            result = BLOCKED;
        else if (session->request_left > 0)
            stream(session, rest);
        else
            result = take_message(session, rest);
    }
    if (result == BLOCKED)
        eddy__session_flush_if_barred(session);
    return result != BLOCKED;
}

void eddy__session_replay(eddy__session *session)
{
    /* A copy, because a failure frees the read. */
    eddy_slice rest = *eddy__read_unsent(session->read);
    consume(session, &rest);
    if (session->read != NULL)
        *eddy__read_unsent(session->read) = rest;
}

size_t eddy__session_feed(eddy__session *session, eddy_slice bytes, bool *blocked)
{
    eddy_slice rest = bytes;
    session->blocked = false;
    if (session->gone) {
        *blocked = true;
        return 0;
    }
    session->active_at = eddy__session_now(session);
    do {
        if (session->replication)
            rest = eddy_slice_skip(rest, eddy__replication_feed(session, rest, blocked));
        else
            *blocked = rest.len > 0 && (session->read != NULL || !consume(session, &rest));
        eddy__session_advance(session);
    } while (*blocked && eddy__session_can_take(session));
    eddy__session_count(session, EDDY__COUNT_BYTES_RECEIVED, bytes.len - rest.len);
    session->blocked = *blocked;
    return bytes.len - rest.len;
}
