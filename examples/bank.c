/* Accounts, and transfers between them. docs/tutorial.md builds it step by step. */
#include <eddy/eddy.h>

static const eddy_pg_migration migrations[] = {
    {"accounts", .script = "CREATE TABLE accounts ("
                           "  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
                           "  owner text NOT NULL,"
                           "  balance bigint NOT NULL CONSTRAINT covered CHECK (balance >= 0))"},
};

static eddy_status migrate(void *db)
{
    return eddy_pg_migrate(db, migrations, sizeof(migrations) / sizeof(migrations[0]));
}

static eddy_status open_account(eddy_request *request, void *db)
{
    static const eddy_json_field fields[] = {
        {"owner", EDDY_JSON_STRING, .min = 1, .max = 100},
        {"balance", EDDY_JSON_INT, .min = 0, .max = 1000000},
        {0},
    };
    const eddy_json_value *body;
    EDDY_TRY(eddy_request_json(request, fields, &body));

    eddy_sql insert = EDDY_SQL("INSERT INTO accounts (owner, balance) VALUES ($1, $2) RETURNING *",
                               eddy_pg_field(body, "owner"), eddy_pg_field(body, "balance"));
    const eddy_pg_row *account;
    EDDY_TRY(eddy_pg_query_row(db, insert, &account));
    eddy_json_row(eddy_reply_json(request, 201), NULL, account);
    return EDDY_OK;
}

static eddy_status get_account(eddy_request *request, void *db)
{
    int64_t id;
    EDDY_TRY(eddy_request_param_int(request, "id", 1, INT64_MAX, &id));

    const eddy_pg_row *account;
    EDDY_TRY(eddy_pg_query_row(db, EDDY_SQL("SELECT * FROM accounts WHERE id = $1", id), &account));
    if (account == NULL)
        return eddy_reply_error(request, 404, "No such account");
    eddy_json_row(eddy_reply_json(request, 200), NULL, account);
    return EDDY_OK;
}

static eddy_status add(eddy_request *request, eddy_pg *tx, int64_t id, int64_t amount)
{
    int64_t changed;
    eddy_status status = eddy_pg_execute(
        tx, EDDY_SQL("UPDATE accounts SET balance = balance + $2 WHERE id = $1", id, amount),
        &changed);
    if (strcmp(eddy_pg_last_error()->constraint, "covered") == 0)
        return eddy_reply_error(request, 409, "The balance is too low");
    EDDY_TRY(status);
    return changed == 1 ? EDDY_OK : eddy_reply_error(request, 404, "No such account");
}

static eddy_status transfer(eddy_request *request, void *db)
{
    static const eddy_json_field fields[] = {
        {"from", EDDY_JSON_INT, .min = 1},
        {"to", EDDY_JSON_INT, .min = 1},
        {"amount", EDDY_JSON_INT, .min = 1, .max = 1000000},
        {0},
    };
    const eddy_json_value *body;
    EDDY_TRY(eddy_request_json(request, fields, &body));
    int64_t from = eddy_json_get_int(body, "from", 0);
    int64_t to = eddy_json_get_int(body, "to", 0);
    int64_t amount = eddy_json_get_int(body, "amount", 0);

    /* Locking in the order of the ids keeps two opposite transfers from deadlocking. */
    eddy_sql lock =
        EDDY_SQL("SELECT FROM accounts WHERE id IN ($1, $2) ORDER BY id FOR UPDATE", from, to);
    eddy_pg *tx;
    EDDY_TRY(eddy_pg_begin(db, NULL, &tx));
    EDDY_TRY(eddy_pg_execute(tx, lock, NULL));
    EDDY_TRY(add(request, tx, from, -amount));
    EDDY_TRY(add(request, tx, to, amount));
    EDDY_TRY(eddy_pg_commit(tx));

    static eddy_metric moved = {EDDY_COUNTER, "bank_moved_total", .help = "Money transferred."};
    eddy_series_add(eddy_metric_series(&moved, NULL), (double)amount);
    return eddy_reply_empty(request, 204);
}

int main(int argc, char **argv)
{
    eddy_pg_options options = {0};
    const eddy_setting settings[] = {
        {"DATABASE_URL", "where the accounts are", .required = true, .text = &options.url},
        {0},
    };
    eddy_service *service = eddy_service_new(argc, argv, settings);

    eddy_pg *db;
    if (eddy_pg_open(&options, &db) != EDDY_OK)
        eddy_service_refuse(service, "DATABASE_URL: %s", eddy_last_error());
    eddy_service_add_pg(service, db, EDDY_PG_REQUIRED);
    eddy_service_add(service, &(eddy_service_hooks){"migrations", .start = migrate}, db);

    eddy_router *router = eddy_service_router(service);
    eddy_route(router, "POST /accounts", open_account, db);
    eddy_route(router, "GET /accounts/:id", get_account, db);
    eddy_route(router, "POST /transfers", transfer, db);

    int code = eddy_service_run(service);
    eddy_pg_free(db);
    return code;
}
