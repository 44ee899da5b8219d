/* examples/hello.c with the routes that suites/http.py measures. Its twins are in peers/. */
#include <eddy/eddy.h>

#include "programs/query_cases.h"

#include <time.h>

enum {
    LARGEST_BODY = 100000000,
    UPSTREAMS = 5
};

static int64_t routes;
static eddy_duration work;
static const char *database_url, *upstream_url;

static const eddy_setting settings[] = {
    {"ROUTES", "routes like /r7/items/:id", "1", .integer = &routes, .min = 1},
    {"WORK", "CPU time of /work", "2ms", .duration = &work},
    {"DATABASE_URL", "for /queries/:count", .text = &database_url},
    {"UPSTREAM_URL", "for /fan-out", .text = &upstream_url},
    {0},
};

static eddy_status hello(eddy_request *request, void *greeting)
{
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "message", greeting);
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_duration cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return EDDY_SECONDS(used.tv_sec) + used.tv_nsec;
}

static eddy_status compute(eddy_request *request, void *greeting)
{
    for (eddy_duration end = cpu_time() + work; cpu_time() < end;)
        continue;
    return hello(request, greeting);
}

static eddy_status reply_count(eddy_request *request, size_t count)
{
    eddy_json_int(eddy_reply_json(request, 200), NULL, (int64_t)count);
    return EDDY_OK;
}

static eddy_slice filler(size_t size)
{
    static char bytes[LARGEST_BODY];
    if (size > 0 && bytes[size - 1] == '\0')
        memset(bytes, 'x', size);
    return (eddy_slice){bytes, size};
}

static eddy_status send_bytes(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t size;
    EDDY_TRY(eddy_request_param_int(request, "size", 0, LARGEST_BODY, &size));
    return eddy_reply(request, 200, "application/octet-stream", filler((size_t)size));
}

static eddy_status stream_bytes(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy_stream_pipe(eddy_reader_of(filler(LARGEST_BODY)),
                            eddy_reply_stream(request, 200, "application/octet-stream"));
}

static eddy_status take_upload(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_reader *body = eddy_request_reader(request);
    eddy_status status;
    size_t size = 0;
    for (eddy_slice chunk; (status = eddy_reader_next(body, &chunk)) == EDDY_OK;)
        size += chunk.len;
    return status == EDDY_EEOF ? reply_count(request, size) : status;
}

static eddy_status take_order(eddy_request *request, void *arg)
{
    (void)arg;
    static const eddy_json_field tag = {.type = EDDY_JSON_STRING, .min = 1, .max = 32};
    static const eddy_json_field item_fields[] = {
        {"id", EDDY_JSON_INT, .min = 1, .max = INT32_MAX},
        {"name", EDDY_JSON_STRING, .min = 1, .max = 200},
        {"price", .type = EDDY_JSON_NUMBER},
        {"tags", EDDY_JSON_ARRAY, .items = &tag},
        {0},
    };
    static const eddy_json_field item = {.type = EDDY_JSON_OBJECT, .fields = item_fields};
    static const eddy_json_field fields[] = {{"items", EDDY_JSON_ARRAY, .items = &item}, {0}};
    const eddy_json_value *order;
    EDDY_TRY(eddy_request_json(request, fields, &order));
    return reply_count(request, eddy_json_count(eddy_json_get(order, "items")));
}

static eddy_status fan_out(eddy_request *request, void *arg)
{
    (void)arg;
    static const eddy_client_options roomy = {.connections = 512};
    eddy_client_request calls[UPSTREAMS];
    eddy_client_reply replies[UPSTREAMS];
    for (int i = 0; i < UPSTREAMS; i++)
        calls[i] = (eddy_client_request){.url = upstream_url, .client = &roomy};
    eddy_fetch_all(calls, UPSTREAMS, replies);
    size_t size = 0;
    for (int i = 0; i < UPSTREAMS; i++) {
        EDDY_TRY(replies[i].outcome);
        size += replies[i].body.len;
    }
    return reply_count(request, size);
}

/* One after another, as when each depends on the last. */
static eddy_status run_queries(eddy_request *request, void *db)
{
    int64_t count;
    EDDY_TRY(eddy_request_param_int(request, "count", 1, 100, &count));
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_array(json, NULL);
    while (count-- > 0) {
        const eddy_pg_row *row;
        EDDY_TRY(eddy_pg_query_row(db, EDDY_SQL(READ_ONE, next_id()), &row));
        eddy_json_row(json, NULL, row);
    }
    eddy_json_end_array(json);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, settings);
    eddy_router *router = eddy_service_router(service);
    eddy_route(router, "GET /", hello, "Hello, world");
    eddy_route(router, "GET /work", compute, "Hello, world");
    eddy_route(router, "GET /bytes/:size", send_bytes, NULL);
    eddy_route(router, "GET /stream", stream_bytes, NULL);
    eddy_route(router, "GET /fan-out", fan_out, NULL);
    eddy_route(router, "POST /order", take_order, NULL);
    eddy_route_with(router, "POST /upload", take_upload, NULL,
                    &(eddy_route_options){.body_limit = LARGEST_BODY});

    eddy_pg *db = NULL;
    if (database_url != NULL) {
        if (eddy_pg_open(&(eddy_pg_options){.url = database_url}, &db) != EDDY_OK)
            eddy_service_refuse(service, "%s", eddy_last_error());
        eddy_service_add_pg(service, db, EDDY_PG_REQUIRED);
        eddy_route(router, "GET /queries/:count", run_queries, db);
    }

    eddy_buffer route = {0};
    for (int64_t i = 0; i < routes; i++, route.len = 0) {
        eddy_buffer_printf(&route, "GET /r%lld/items/:id", (long long)i);
        eddy_route(router, eddy_buffer_text(&route), hello, "Hello, world");
    }
    eddy_buffer_free(&route);
    int code = eddy_service_run(service);
    eddy_pg_free(db);
    return code;
}
