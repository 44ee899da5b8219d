#include "pg/call.h"

#include "pgwire/decode.h"

static eddy__task_context *context(void)
{
    return eddy__task_context_of(eddy_task_current());
}

const eddy_pg_error *eddy_pg_last_error(void)
{
    static const eddy_pg_error none = {"", "", "", "", "", "", "", ""};
    return context() != NULL && context()->pg_error != NULL ? context()->pg_error : &none;
}

static eddy_status status_of(const char *sqlstate)
{
    eddy_slice code = eddy_slice_of(sqlstate);
    if (eddy_slice_is(code, "57014"))
        return EDDY_ESTOPPED;
    if (eddy_slice_is(code, "08007"))
        return EDDY_EUNKNOWN;
    return eddy_slice_is(code, "53300") ? EDDY_EBUSY : EDDY_ESQL;
}

static void keep_error(eddy__pg_call *call, eddy_slice body, bool *is_fatal)
{
    eddy_arena *arena = eddy_task_arena();
    eddy__pg_error fields = {0};
    eddy__pg_decode_error(body, &fields);
    eddy_pg_error *error = eddy_arena_alloc(arena, sizeof(*error));
    *error = (eddy_pg_error){
        .sqlstate = eddy_arena_copy(arena, fields.sqlstate),
        .message = eddy_arena_copy(arena, fields.message),
        .detail = eddy_arena_copy(arena, fields.detail),
        .hint = eddy_arena_copy(arena, fields.hint),
        .schema = eddy_arena_copy(arena, fields.schema),
        .table = eddy_arena_copy(arena, fields.table),
        .column = eddy_arena_copy(arena, fields.column),
        .constraint = eddy_arena_copy(arena, fields.constraint),
    };
    context()->pg_error = error;
    /* Poolers report a lost server as a mere ERROR of class 08, and then close. */
    *is_fatal =
        !eddy_slice_is(fields.severity, "ERROR") || eddy_slice_starts(fields.sqlstate, "08");
    /* The message may be translated, and 0A000 alone covers every unsupported feature. */
    call->went_stale = eddy_slice_is(fields.sqlstate, "0A000") &&
                       eddy_slice_is(fields.routine, "RevalidateCachedQuery");
    call->client->statements.stale |= call->went_stale;
}

static eddy_status finish_reply(eddy__pg_call *call, eddy_slice ready)
{
    call->outstanding = false;
    call->copying_in = false;
    eddy__pg_statements_settle(&call->client->statements);
    bool is_open = !eddy_slice_is(ready, "I");
    if (call->transaction != NULL)
        call->transaction->failed = !eddy_slice_is(ready, "T");
    if (call->ends_transaction || is_open == (call->transaction != NULL))
        return EDDY_OK;
    call->outstanding = true; /* so that the session is given up */
    return eddy_fail(EDDY_EINVAL, "SQL %s a transaction: use eddy_pg_begin() and eddy_pg_commit()",
                     is_open ? "left open" : "ended");
}

static eddy_status read_past_error(eddy__pg_call *call, eddy__pg_message *message)
{
    bool is_fatal;
    keep_error(call, message->body, &is_fatal);
    const eddy_pg_error *error = context()->pg_error;
    if (call->transaction != NULL && !call->transaction->failed)
        memcpy(call->transaction->cause, error->sqlstate, strnlen(error->sqlstate, 5));

    eddy_status status = EDDY_OK;
    while (status == EDDY_OK && message->type != 'Z')
        status = eddy__pg_client_receive(call->client, message);
    if (status == EDDY_OK)
        (void)finish_reply(call, message->body);
    if (status == EDDY_OK || !is_fatal)
        status = status_of(error->sqlstate);
    return eddy_fail(status, "%s (SQLSTATE %s)", error->message, error->sqlstate);
}

eddy_status eddy__pg_call_next(eddy__pg_call *call, eddy__pg_message *message)
{
    for (;;) {
        EDDY_TRY(eddy__pg_client_receive(call->client, message));
        switch (message->type) {
        case 'E':
            return read_past_error(call, message);
        case 'Z':
            return finish_reply(call, message->body);
        case '1':
            eddy__pg_statements_confirm(&call->client->statements);
            break;
        case '2':
        case '3':
        case 'N':
        case 'S':
            break;
        default:
            call->copying_in |= message->type == 'G';
            if (call->preamble == 0)
                return EDDY_OK;
            call->preamble -= message->type == 'C';
        }
    }
}

static void refuse_copy(eddy__pg_call *call)
{
    if (call->copying_in)
        eddy__pg_put_message(&call->client->out, 'f', EDDY_LITERAL("the data was not completed\0"));
    call->copying_in = false;
}

eddy_status eddy__pg_call_skip_reply(eddy__pg_call *call)
{
    eddy__pg_message message;
    while (call->outstanding) {
        refuse_copy(call);
        EDDY_TRY(eddy__pg_call_next(call, &message));
    }
    return EDDY_OK;
}

/* Gives what must precede the caller's statements: BEGIN, and behind PgBouncer the settings. */
static void start_request(eddy__pg_call *call, const char *preamble[static 2])
{
    const eddy_pg *db = call->db;
    eddy__pg_transaction *transaction = call->transaction;
    call->preamble = 0;
    call->outstanding = true;
    call->went_stale = false;
    context()->pg_error = NULL;
    if (transaction != NULL) {
        if (transaction->begin == NULL)
            return;
        preamble[call->preamble++] = transaction->begin;
        transaction->begin = NULL;
    }
    if (db->pool->local_settings != NULL)
        preamble[call->preamble++] = db->pool->local_settings;
    if (db->replica && db->pool->has_replicas && call->client->failure == EDDY_OK) {
        eddy_instant own = context()->pg_written_at;
        eddy__session_ask_replica(call->client->session,
                                  own > db->written_at ? own : db->written_at);
    }
}

eddy_status eddy__pg_call_put(eddy__pg_call *call, const eddy_sql *statements, size_t count)
{
    for (size_t i = 0; i < count; i++)
        EDDY_TRY(eddy__pg_vet_statement(statements[i].text, call->transaction != NULL));

    eddy__pg_client *client = call->client;
    bool named = !client->pool->pgbouncer;
    const char *preamble[2];
    start_request(call, preamble);
    eddy__pg_statements_begin(&client->statements, &client->out);
    for (size_t i = 0; i < call->preamble; i++)
        EDDY_TRY(eddy__pg_statements_put(&client->statements, &client->out,
                                         &(eddy_sql){.text = preamble[i]}, named));
    for (size_t i = 0; i < count; i++)
        EDDY_TRY(eddy__pg_statements_put(&client->statements, &client->out, &statements[i], named));
    eddy__pg_put_sync(&client->out);
    return EDDY_OK;
}

eddy_status eddy__pg_call_script(eddy_pg *db, const eddy_sql *script, eddy__pg_use use,
                                 eddy__pg_call *call)
{
    if (script->text == NULL || script->param_count > 0)
        return eddy_fail(EDDY_EINVAL, "a script or COPY needs a text, and takes no parameters");
    EDDY_TRY(eddy__pg_call_begin(db, script, use, call));
    eddy_buffer *out = &call->client->out;
    const char *preamble[2];
    start_request(call, preamble);
    size_t mark = eddy__pg_begin(out, 'Q');
    for (size_t i = 0; i < call->preamble; i++)
        eddy_buffer_printf(out, "%s; ", preamble[i]);
    eddy__pg_put_string(out, eddy_slice_of(script->text));
    eddy__pg_end(out, mark);
    return EDDY_OK;
}

void eddy__pg_transaction_give_up(eddy__pg_transaction *transaction)
{
    if (transaction->client != NULL)
        eddy__pg_client_free(transaction->client);
    transaction->client = NULL;
    *transaction->holding_since = 0;
}

static eddy_status join_transaction(eddy__pg_scope *scope, eddy__pg_call *call)
{
    eddy__pg_transaction *transaction = scope->transaction;
    if (transaction->innermost != scope)
        return eddy_fail(EDDY_EINVAL, "the transaction has ended, or a savepoint in it is open");
    if (transaction->call != NULL)
        return eddy_fail(EDDY_EINVAL, "the transaction is busy with a stream or another task");
    if (transaction->client == NULL)
        return eddy_fail(EDDY_ECLOSED,
                         "the transaction was rolled back when a statement was cut off");
    call->client = transaction->client;
    call->transaction = transaction;
    transaction->call = call;
    if (!transaction->reply_unread)
        return EDDY_OK;

    transaction->reply_unread = false;
    call->outstanding = true;
    eddy_status status = eddy__pg_call_skip_reply(call);
    return call->outstanding ? eddy__pg_call_end(call, status) : EDDY_OK;
}

eddy_status eddy__pg_call_begin(eddy_pg *db, const eddy_sql *sql, eddy__pg_use use,
                                eddy__pg_call *call)
{
    *call = (eddy__pg_call){.db = db};
    if (context() == NULL)
        return eddy_fail(EDDY_EINVAL, "the database can only be used from a task");
    context()->pg_error = NULL;
    if (db->scope != NULL)
        EDDY_TRY(join_transaction(db->scope, call));
    else
        call->client = eddy__pg_client_take(db->pool);
    eddy__pg_client_use_for(call->client, use);
    if (call->client->file == NULL) {
        call->client->file = sql->file;
        call->client->line = sql->line;
    }
    return EDDY_OK;
}

/* Only the server knows whether a statement wrote, so all on the primary count as if they had. */
static void note_write(void)
{
    eddy_instant now = eddy_clock_now();
    for (eddy_task *task = eddy_task_current(); task != NULL; task = eddy__task_parent(task))
        eddy__task_context_of(task)->pg_written_at = now;
}

eddy_status eddy__pg_call_end(eddy__pg_call *call, eddy_status status)
{
    eddy__pg_client *client = call->client;
    if (client == NULL)
        return status;
    call->client = NULL;
    if (!call->db->replica && client->pool->has_replicas)
        note_write();
    if (call->transaction != NULL) {
        call->transaction->call = NULL;
        if (*call->transaction->holding_since == 0)
            *call->transaction->holding_since = eddy_loop_now(eddy_loop_current());
        if (call->outstanding)
            eddy__pg_transaction_give_up(call->transaction);
    } else if (call->outstanding) {
        eddy__pg_client_free(client);
    } else {
        eddy__pg_client_give_back(client);
    }
    return status;
}

eddy_status eddy__pg_call_end_traced(eddy__pg_call *call, eddy_span *span, eddy_status status)
{
    if (span != NULL && status == EDDY_EPOOLWAIT) {
        eddy__span_prelude(span, "pool wait", eddy_clock_now());
    } else if (span != NULL && call->client != NULL && call->client->failure == EDDY_OK) {
        eddy__session_status session = eddy__session_status_of(call->client->session);
        eddy__span_prelude(span, "pool wait",
                           session.waiting ? eddy_clock_now() : session.granted_at);
    }
    if (span != NULL && context()->pg_error != NULL)
        eddy_span_text(span, "db.response.status_code", context()->pg_error->sqlstate);
    return eddy_span_end(span, eddy__pg_call_end(call, status));
}

void eddy__pg_call_abandon(eddy__pg_call *call)
{
    if (call->client != NULL && call->transaction != NULL && call->outstanding) {
        refuse_copy(call);
        call->transaction->reply_unread = true;
        call->outstanding = false;
    }
    eddy__pg_call_end(call, EDDY_ECANCELED);
}

eddy_status eddy__pg_call_check_open(const eddy__pg_call *call)
{
    return call->client ? EDDY_OK
                        : eddy_fail(EDDY_ECLOSED, "the stream or its transaction has ended");
}

eddy_status eddy__pg_call_pull(eddy__pg_call *call, char type, eddy_slice *body)
{
    EDDY_TRY(eddy__pg_call_check_open(call));
    while (call->outstanding) {
        eddy__pg_message message;
        eddy_status status = eddy__pg_call_next(call, &message);
        if (status != EDDY_OK)
            return eddy__pg_call_end(call, status);
        *body = message.body;
        if (message.type == type)
            return EDDY_OK;
    }
    eddy__pg_call_end(call, EDDY_OK);
    return EDDY_EEOF;
}
