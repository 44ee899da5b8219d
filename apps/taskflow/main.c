#include "taskflow.h"

static struct app app;
static const char *database_url, *read_url, *redis_url, *jwt_secret;
static int64_t pool_max;

static const eddy_setting settings[] = {
    {"DATABASE_URL", "the primary; `taskflow migrate` prepares it", .required = true,
     .text = &database_url},
    {"DATABASE_READ_URL", "a replica for lists, reports and exports", .text = &read_url},
    {"DB_POOL_MAX", "connections to each database", "10", .integer = &pool_max, .min = 1,
     .max = 1000},
    {"REDIS_URL", "shares the cache of projects between instances", .text = &redis_url},
    {"JWT_SECRET", "signs the tokens", .required = true, .text = &jwt_secret,
     .min = EDDY_JWT_MIN_SECRET},
    {"DATA_DIR", "holds the attachments", "data", .text = &app.data_dir},
    {"UPSTREAM_URLS", "what the dashboard shows", .list = &app.upstreams,
     .check = eddy_client_check_url},
    {0},
};

static const eddy_pg_setting session_settings[] = {
    {"TimeZone", "UTC"},
    {"jit", "off"},
    {"random_page_cost", "1.1"},
    {"plan_cache_mode", "force_generic_plan"}, /* or the list is planned again for each request */
    {0},
};

static eddy_pg *open_pool(eddy_service *service, const char *variable, eddy_pg_options options,
                          eddy_pg_need need)
{
    eddy_pg *pool;
    options.settings = session_settings;
    if (eddy_pg_open(&options, &pool) != EDDY_OK)
        eddy_service_refuse(service, "%s: %s", variable, eddy_last_error());
    eddy_service_add_pg(service, pool, need);
    return pool;
}

static void open_pools(eddy_service *service)
{
    eddy_pg_options options = {
        .url = database_url,
        .name = "primary",
        .max_connections = (uint32_t)pool_max,
        .statement_timeout = EDDY_SECONDS(5),
        .query_timeout = EDDY_MILLISECONDS(5500),
    };
    app.reader = app.db = open_pool(service, "DATABASE_URL", options, EDDY_PG_REQUIRED);
    if (read_url != NULL) {
        options.url = read_url;
        options.name = "replica";
        app.reader = open_pool(service, "DATABASE_READ_URL", options, EDDY_PG_REQUIRED);
    }
    const eddy_pg_options exports = {
        .url = options.url,
        .name = "exports",
        .max_connections = (uint32_t)(EXPORTS_PER_LOOP * eddy_service_threads(service)),
        .min_connections = -1,
        .statement_timeout = EDDY_NEVER,
        .leak_threshold = EDDY_NEVER,
    };
    app.exporter = open_pool(service, "DATABASE_URL", exports, EDDY_PG_OPTIONAL);
}

/* Gives the Redis client that the cache uses, or NULL. */
static eddy_redis *open_cache(eddy_service *service)
{
    const eddy_cache_options options = {.max_entries = 5000, .ttl = EDDY_SECONDS(60)};
    eddy_redis *redis = NULL;
    if (redis_url && eddy_redis_new(&(eddy_redis_options){.url = redis_url}, &redis) != EDDY_OK)
        eddy_service_refuse(service, "REDIS_URL: %s", eddy_last_error());
    app.projects =
        redis ? eddy_redis_cache(redis, "projects", options.ttl) : eddy_cache_new(&options);
    return redis;
}

static eddy_status get_openapi(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy_reply(request, 200, "application/json", eddy_slice_of(openapi_document));
}

static void add_routes(eddy_router *router)
{
    eddy_route(router, "GET /openapi.json", get_openapi, NULL);

    eddy_router *api =
        eddy_router_group(router, "/api", &(eddy_route_options){.body_limit = 64 << 10});
    add_user_routes(api, &app);

    eddy_router *members = eddy_router_group(api, "", NULL);
    eddy_router_require_jwt(members, app.jwt);
    add_task_routes(members, &app);
    add_attachment_routes(members, &app);
    add_project_routes(members, &app);
    add_dashboard_route(members, &app);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "migrate") == 0)
        return migrate();

    eddy_service *service = eddy_service_new(argc, argv, settings);
    if (eddy_jwt_new(eddy_slice_of(jwt_secret), NULL, &app.jwt) != EDDY_OK)
        eddy_service_refuse(service, "JWT_SECRET: %s", eddy_last_error());
    open_pools(service);
    eddy_redis *redis = open_cache(service);
    add_routes(eddy_service_router(service));

    int code = eddy_service_run(service);
    eddy_pg_free(app.exporter);
    eddy_pg_free(app.reader == app.db ? NULL : app.reader);
    eddy_pg_free(app.db);
    eddy_cache_free(app.projects);
    eddy_redis_free(redis);
    eddy_jwt_free(app.jwt);
    return code;
}
