/* A service for tests of database failures. A failure's detail is the name of its status. */
#include <eddy/eddy.h>

static eddy_pg *db;

static eddy_status reply_with(eddy_request *request, eddy_pg *where, eddy_sql sql)
{
    const eddy_pg_row *row;
    EDDY_TRY(eddy_pg_query_row(where, sql, &row));
    eddy_json_row(eddy_reply_json(request, 200), NULL, row);
    return EDDY_OK;
}

static eddy_status read_one(eddy_request *request, void *arg)
{
    (void)arg;
    return reply_with(request, db, EDDY_SQL("SELECT count(*) FROM items WHERE token = ''"));
}

static eddy_status sleep_in_database(eddy_request *request, void *arg)
{
    (void)arg;
    return reply_with(request, db, EDDY_SQL("SELECT pg_sleep(600)"));
}

static eddy_status read_replica(eddy_request *request, void *arg)
{
    (void)arg;
    const char *token = NULL;
    EDDY_TRY(eddy_request_query(request, "write", &token));
    if (token != NULL)
        EDDY_TRY(eddy_pg_execute(db, EDDY_SQL("INSERT INTO items VALUES ($1)", token), NULL));
    return reply_with(request, eddy_pg_replica(db, 0),
                      EDDY_SQL("SELECT pg_is_in_recovery() AS replica, count(*) FROM items"));
}

static eddy_status insert(eddy_request *request, void *arg)
{
    (void)arg;
    return reply_with(request, db,
                      EDDY_SQL("INSERT INTO items VALUES ($1) RETURNING token",
                               eddy_request_param(request, "token")));
}

static eddy_status insert_in_transaction(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t pause = 0;
    EDDY_TRY(eddy_request_query_int(request, "ms", 0, INT32_MAX, &pause));
    eddy_pg *tx;
    EDDY_TRY(eddy_pg_begin(db, NULL, &tx));
    EDDY_TRY(reply_with(request, tx,
                        EDDY_SQL("INSERT INTO items VALUES ($1) RETURNING token",
                                 eddy_request_param(request, "token"))));
    EDDY_TRY(eddy_pg_execute(tx, EDDY_SQL("SELECT pg_sleep($1 / 1000.0)", pause), NULL));
    return eddy_pg_commit(tx);
}

static eddy_status export_rows(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_reader *csv;
    EDDY_TRY(eddy_pg_stream_csv(db, EDDY_SQL("SELECT generate_series(1, 2000000000)"), &csv));
    return eddy_stream_pipe(csv, eddy_reply_stream(request, 200, "text/csv"));
}

static eddy_status name_failures(eddy_request *request, void *arg)
{
    (void)arg;
#define STATUS_NAME(name, text) #name,
    static const char *const names[] = {EDDY_STATUSES(STATUS_NAME)};
    int64_t microseconds = 0;
    EDDY_TRY(eddy_request_query_int(request, "deadline_us", 0, INT32_MAX, &microseconds));
    if (microseconds > 0)
        eddy_task_tighten_deadline(EDDY_MICROSECONDS(microseconds));
    eddy_status status = eddy_request_next(request);
    if (status == EDDY_OK)
        return status;
    eddy_log(EDDY_LOG_INFO, "%s: %s", names[status], eddy_last_error());
    return eddy_reply_error(request, eddy_reply_status(request, status), "%s", names[status]);
}

int main(int argc, char **argv)
{
    int64_t size = 0;
    eddy_pg_options options = {.name = "test"};
    const eddy_setting settings[] = {
        {"DATABASE_URL", .required = true, .text = &options.url},
        {"REPLICA_URLS", .list = &options.replica_urls},
        {"POOL", .integer = &size},
        {"WAIT_TIMEOUT", .fallback = "60", .duration = &options.wait_timeout},
        {"QUERY_TIMEOUT", .duration = &options.query_timeout},
        {"MAX_LAG", .duration = &options.max_replica_lag},
        {"MAX_AGE", .duration = &options.max_age},
        {0},
    };
    eddy_service *service = eddy_service_new(argc, argv, settings);
    options.max_connections = (uint32_t)size;
    if (eddy_pg_open(&options, &db) != EDDY_OK)
        eddy_service_refuse(service, "%s", eddy_last_error());
    eddy_service_add_pg(service, db, EDDY_PG_REQUIRED);

    eddy_router *router = eddy_service_router(service);
    eddy_router_use(router, name_failures, NULL);
    eddy_route(router, "GET /db", read_one, NULL);
    eddy_route(router, "GET /sleep", sleep_in_database, NULL);
    eddy_route(router, "GET /replica", read_replica, NULL);
    eddy_route(router, "GET /export", export_rows, NULL);
    eddy_route(router, "GET /insert/:token", insert, NULL);
    eddy_route(router, "GET /tx/:token", insert_in_transaction, NULL);
    int code = eddy_service_run(service);
    eddy_pg_free(db);
    return code;
}
