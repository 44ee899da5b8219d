/* A database-backed service that is built outside the checkout. */
#include <eddy/eddy.h>

static eddy_status name_database(eddy_request *request, void *pool)
{
    const eddy_pg_row *row;
    const char *name;
    EDDY_TRY(eddy_pg_query_row(pool, EDDY_SQL("SELECT current_database() AS name"), &row));
    EDDY_TRY(EDDY_PG_GET(row, "name", &name));
    eddy_json_text(eddy_reply_json(request, 200), NULL, name);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, NULL);
    eddy_pg *pool;
    if (eddy_pg_open(&(eddy_pg_options){.url = ""}, &pool) != EDDY_OK)
        eddy_service_refuse(service, "%s", eddy_last_error());
    eddy_service_add_pg(service, pool, EDDY_PG_REQUIRED);
    eddy_route(eddy_service_router(service), "GET /database", name_database, pool);
    int code = eddy_service_run(service);
    eddy_pg_free(pool);
    return code;
}
