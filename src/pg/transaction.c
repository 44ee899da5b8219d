#include "pg/call.h"

#include <stdio.h>

static const char *begin_statement(const eddy_pg_tx_options *options)
{
#define BEGIN_AT(level)                                                                            \
    {                                                                                              \
        "BEGIN" level, "BEGIN" level " READ ONLY"                                                  \
    }
    static const char *const statements[][2] = {
        [EDDY_PG_DEFAULT_ISOLATION] = BEGIN_AT(""),
        [EDDY_PG_READ_COMMITTED] = BEGIN_AT(" ISOLATION LEVEL READ COMMITTED"),
        [EDDY_PG_REPEATABLE_READ] = BEGIN_AT(" ISOLATION LEVEL REPEATABLE READ"),
        [EDDY_PG_SERIALIZABLE] = BEGIN_AT(" ISOLATION LEVEL SERIALIZABLE"),
    };
#undef BEGIN_AT
    if (options == NULL)
        return statements[0][0];
    EDDY__ASSERT((size_t)options->isolation < EDDY__COUNT(statements));
    return statements[options->isolation][options->read_only];
}

static eddy_pg *open_scope(const eddy_pg *db, eddy__pg_transaction *transaction)
{
    /* In the transaction's own arena, as a child task that opens a savepoint may end first. */
    eddy__pg_scope *scope = eddy_arena_alloc(transaction->arena, sizeof(*scope));
    *scope = (eddy__pg_scope){.handle = *db, .transaction = transaction, .outer = db->scope};
    scope->handle.scope = scope;
    scope->depth = db->scope ? db->scope->depth + 1 : 0;
    transaction->innermost = scope;
    return &scope->handle;
}

/* `format` names the savepoint once or twice, as "s%1$u". */
static eddy_status run_on_savepoint(eddy_pg *db, const char *format, unsigned depth)
{
    char text[64];
    snprintf(text, sizeof(text), format, depth);
    return eddy_pg_script(db, (eddy_sql){.text = text});
}

static void release(eddy__owned *owned)
{
    eddy__pg_transaction *transaction = EDDY__OWNER(owned, eddy__pg_transaction, owned);
    transaction->innermost = NULL;
    eddy__pg_transaction_give_up(transaction);
}

eddy_status eddy_pg_begin(eddy_pg *db, const eddy_pg_tx_options *options, eddy_pg **tx)
{
    *tx = NULL;
    if (eddy_task_current() == NULL)
        return eddy_fail(EDDY_EINVAL, "a transaction can only be opened by a task");
    if (db->scope != NULL) {
        if (options != NULL)
            return eddy_fail(EDDY_EINVAL, "a savepoint takes no options");
        EDDY_TRY(run_on_savepoint(db, "SAVEPOINT s%1$u", db->scope->depth + 1));
        *tx = open_scope(db, db->scope->transaction);
        return EDDY_OK;
    }
    eddy_arena *arena = eddy_task_arena();
    eddy__pg_transaction *transaction = eddy_arena_zalloc(arena, 1, sizeof(*transaction));
    transaction->arena = arena;
    transaction->holding_since = &eddy__task_context_of(eddy_task_current())->holding_since;
    transaction->client = eddy__pg_client_take(db->pool);
    transaction->begin = begin_statement(options);
    eddy__task_own(&transaction->owned, release);
    *tx = open_scope(db, transaction);
    return EDDY_OK;
}

static void close_scope(eddy__pg_scope *scope)
{
    eddy__pg_transaction *transaction = scope->transaction;
    transaction->innermost = scope->outer;
    if (scope->outer != NULL)
        return;
    eddy__task_disown(&transaction->owned);
    if (transaction->client != NULL)
        eddy__pg_client_give_back(transaction->client);
    transaction->client = NULL;
    *transaction->holding_since = 0;
}

static bool is_open(const eddy__pg_scope *scope)
{
    const eddy__pg_scope *open = scope->transaction->innermost;
    while (open != NULL && open != scope)
        open = open->outer;
    return open != NULL;
}

static eddy_status send_rollback(eddy_pg *tx)
{
    eddy__pg_scope *scope = tx->scope;
    eddy__pg_transaction *transaction = scope->transaction;
    if (scope->outer != NULL)
        return run_on_savepoint(tx, "ROLLBACK TO s%1$u; RELEASE s%1$u", scope->depth);
    if (transaction->begin != NULL)
        return EDDY_OK;
    if (transaction->reply_unread) /* canceling is quicker than reading it */
        return EDDY_ECANCELED;
    eddy__pg_call call;
    EDDY_TRY(eddy__pg_call_script(tx, &EDDY_SQL("ROLLBACK"), EDDY__PG_FOR_QUERIES, &call));
    call.ends_transaction = true;
    return eddy__pg_call_end(&call, eddy__pg_call_skip_reply(&call));
}

void eddy_pg_rollback(eddy_pg *tx)
{
    if (tx == NULL || tx->scope == NULL || !is_open(tx->scope))
        return;
    eddy__pg_transaction *transaction = tx->scope->transaction;
    if (transaction->call != NULL && transaction->client->waiter != NULL) {
        /* Another task is in a statement. It finds out, and gives the connection up. */
        eddy__pg_client_break(transaction->client, "the transaction was rolled back");
        transaction->innermost = tx->scope->outer;
        return;
    }
    if (transaction->call != NULL)
        eddy__pg_call_abandon(transaction->call);
    transaction->innermost = tx->scope;

    eddy__task_context *context = eddy__task_context_of(eddy_task_current());
    const eddy_pg_error *error = context->pg_error;
    char *message = eddy__copy_text(eddy_last_error());
    if (send_rollback(tx) != EDDY_OK)
        eddy__pg_transaction_give_up(transaction);
    close_scope(tx->scope);
    context->pg_error = error;
    eddy_fail(EDDY_OK, "%s", message);
    free(message);
}

/* The server would answer COMMIT with a rollback, and no error. */
static eddy_status refuse_commit(eddy_pg *tx)
{
    eddy_pg_error *error = eddy_arena_alloc(eddy_task_arena(), sizeof(*error));
    eddy__task_context *context = eddy__task_context_of(eddy_task_current());
    context->pg_error = NULL;
    *error = *eddy_pg_last_error();
    error->sqlstate =
        eddy_arena_copy(eddy_task_arena(), eddy_slice_of(tx->scope->transaction->cause));
    error->message = "the transaction was rolled back, because a statement in it had failed";
    context->pg_error = error;
    eddy_pg_rollback(tx);
    return eddy_fail(EDDY_ESQL, "%s (SQLSTATE %s)", error->message, error->sqlstate);
}

static eddy_status send_commit(eddy_pg *tx)
{
    eddy__pg_scope *scope = tx->scope;
    if (scope->outer != NULL)
        return run_on_savepoint(tx, "RELEASE s%1$u", scope->depth);
    if (scope->transaction->begin != NULL)
        return EDDY_OK;
    eddy__pg_call call;
    EDDY_TRY(eddy__pg_call_script(tx, &EDDY_SQL("COMMIT"), EDDY__PG_FOR_QUERIES, &call));
    call.ends_transaction = true;
    eddy_span *span = eddy__span_for_query("COMMIT");
    eddy_status status = eddy__pg_call_skip_reply(&call);
    if (call.outstanding && call.client->out.len == 0)
        status =
            eddy_fail(EDDY_EUNKNOWN, "COMMIT was sent but not answered: %s", eddy_last_error());
    return eddy__pg_call_end_traced(&call, span, status);
}

eddy_status eddy_pg_commit(eddy_pg *tx)
{
    if (tx->scope == NULL)
        return eddy_fail(EDDY_EINVAL, "only a handle from eddy_pg_begin() can be committed");
    /* A call that sends nothing checks the handle, and reads what a stream has left. */
    eddy__pg_call call;
    eddy_status status = eddy__pg_call_begin(tx, &EDDY_SQL("COMMIT"), EDDY__PG_FOR_QUERIES, &call);
    if (eddy__pg_call_end(&call, status) == EDDY_EINVAL)
        return status;
    if (status == EDDY_OK && tx->scope->transaction->failed)
        return refuse_commit(tx);
    if (status == EDDY_OK)
        status = send_commit(tx);
    close_scope(tx->scope);
    return status;
}

static bool is_worth_retrying(eddy_status status)
{
    const char *sqlstate = eddy_pg_last_error()->sqlstate;
    return status == EDDY_ESQL &&
           (strcmp(sqlstate, "40001") == 0 || strcmp(sqlstate, "40P01") == 0);
}

/* Random, so that the transactions that collided do not meet again. */
static eddy_duration pause_before(unsigned retry)
{
    uint32_t random;
    eddy__random(&random, sizeof(random));
    return random % (EDDY_MILLISECONDS(2) << (retry < 7 ? retry : 7));
}

eddy_status eddy_pg_transact(eddy_pg *db, const eddy_pg_tx_options *options,
                             eddy_status (*body)(eddy_pg *tx, void *arg), void *arg)
{
    for (unsigned retry = 0;; retry++) {
        eddy_pg *tx;
        EDDY_TRY(eddy_pg_begin(db, options, &tx));
        eddy_status status = body(tx, arg);
        if (status == EDDY_OK)
            status = eddy_pg_commit(tx);
        eddy_pg_rollback(tx);
        if (options == NULL || retry == options->retries || !is_worth_retrying(status))
            return status;
        EDDY_TRY(eddy_task_sleep(pause_before(retry)));
    }
}
