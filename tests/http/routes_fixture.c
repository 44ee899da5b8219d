/* A service with a route for each feature of the HTTP server. */
#include <eddy/eddy.h>

#include <stdatomic.h>
#include <stdlib.h>

static const char *files;
static atomic_int_fast64_t counter;

static const eddy_setting settings[] = {
    {"FILES", "directory to serve", ".", .text = &files},
    {0},
};

static eddy_status reply_text(eddy_request *request, const char *text)
{
    return eddy_reply(request, 200, "text/plain", eddy_slice_of(text));
}

static eddy_status constant(eddy_request *request, void *text)
{
    return reply_text(request, text);
}

static eddy_status describe(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t number = 7;
    const char *text = NULL;
    const char *colour = NULL;
    const char *const *tags;
    EDDY_TRY(eddy_request_query_int(request, "n", -5, 100, &number));
    EDDY_TRY(eddy_request_query(request, "text", &text));
    EDDY_TRY(eddy_request_query_choice(request, "colour", EDDY_ARGV("red", "blue"), &colour));
    EDDY_TRY(eddy_request_query_all(request, "tag", &tags));
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_int(json, "n", number);
    eddy_json_text(json, "text", text);
    eddy_json_text(json, "colour", colour);
    eddy_json_array(json, "tags");
    for (; *tags != NULL; tags++)
        eddy_json_text(json, NULL, *tags);
    eddy_json_end_array(json);
    eddy_json_text(json, "name", eddy_request_param(request, "name"));
    eddy_json_text(json, "note", eddy_request_header(request, "x-note"));
    eddy_json_text(json, "client", eddy_request_client(request));
    eddy_json_bool(json, "secure", eddy_request_is_secure(request));
    eddy_json_text(json, "subject", eddy_request_subject(request));
    eddy_json_copy(json, "claims", eddy_request_claims(request));
    eddy_json_text(json, "trail", eddy_request_get(request, "trail"));
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_status pause_as_asked(eddy_request *request)
{
    int64_t milliseconds = 0;
    EDDY_TRY(eddy_request_query_int(request, "ms", 0, INT32_MAX, &milliseconds));
    return milliseconds ? eddy_task_sleep(EDDY_MILLISECONDS(milliseconds)) : EDDY_OK;
}

static eddy_status count(eddy_request *request, void *arg)
{
    (void)arg;
    EDDY_TRY(pause_as_asked(request));
    eddy_json_int(eddy_reply_json(request, 200), NULL, ++counter);
    return EDDY_OK;
}

static eddy_status echo(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_slice body;
    EDDY_TRY(eddy_request_body(request, &body));
    return eddy_reply(request, 200, "application/octet-stream", body);
}

static eddy_status echo_stream(eddy_request *request, void *arg)
{
    (void)arg;
    EDDY_TRY(pause_as_asked(request));
    return eddy_stream_pipe(eddy_request_reader(request),
                            eddy_reply_stream(request, 200, "application/octet-stream"));
}

static eddy_status take_item(eddy_request *request, void *arg)
{
    (void)arg;
    static const eddy_json_field fields[] = {
        {"name", EDDY_JSON_STRING, .min = 1, .max = 10},
        {"count", EDDY_JSON_INT, .min = 1, .max = 9, .optional = true, .nullable = true},
        {0},
    };
    int64_t id;
    const eddy_json_value *item;
    EDDY_TRY(eddy_request_param_int(request, "id", 1, 1000, &id));
    EDDY_TRY(eddy_request_json(request, fields, &item));
    EDDY_TRY(eddy_reply_headerf(request, "Location", "/items/%d", (int)id));
    eddy_json_copy(eddy_reply_json(request, 201), NULL, item);
    return EDDY_OK;
}

static eddy_status set_header(eddy_request *request, void *arg)
{
    (void)arg;
    const char *name = "X-Given";
    const char *value = "";
    const char *type = "text/plain";
    EDDY_TRY(eddy_request_query(request, "name", &name));
    EDDY_TRY(eddy_request_query(request, "value", &value));
    EDDY_TRY(eddy_request_query(request, "type", &type));
    EDDY_TRY(eddy_reply_header(request, name, value));
    return eddy_reply(request, 200, type, EDDY_LITERAL("set"));
}

static eddy_status misbehave(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_slice how = eddy_slice_of(eddy_request_param(request, "how"));
    EDDY_TRY(eddy_reply_header(request, "X-Handler", "yes"));
    if (eddy_slice_is(how, "silent"))
        return EDDY_OK;
    if (eddy_slice_is(how, "status"))
        return eddy_reply_empty(request, 1000);
    if (eddy_slice_is(how, "conflict"))
        return eddy_reply_error(request, 409, "it is \"%s\"", "taken");
    if (eddy_slice_is(how, "unfinished")) {
        eddy_reply_stream(request, 200, "text/plain");
        return EDDY_OK;
    }
    reply_text(request, "half of a reply");
    return eddy_fail(eddy_slice_is(how, "busy") ? EDDY_EPOOLWAIT : EDDY_ESQL, "SELECT secret");
}

static eddy_status no_content(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy_reply_empty(request, 204);
}

static eddy_status fill(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t size;
    EDDY_TRY(eddy_request_param_int(request, "size", 0, INT32_MAX, &size));
    eddy_buffer *body = eddy_reply_buffer(request, 200, "text/plain");
    memset(eddy_buffer_reserve(body, (size_t)size), 'x', (size_t)size);
    body->len = (size_t)size;
    return EDDY_OK;
}

static eddy_status export_rows(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t rows;
    int64_t fail_at = -1;
    EDDY_TRY(eddy_request_param_int(request, "rows", 0, INT32_MAX, &rows));
    EDDY_TRY(eddy_request_query_int(request, "fail", 0, INT32_MAX, &fail_at));
    eddy_writer *body = eddy_reply_stream(request, 200, "text/plain");
    for (int64_t row = 0; row < rows; row++) {
        if (row == fail_at)
            return eddy_fail(EDDY_ESQL, "the rows ran dry");
        EDDY_TRY(eddy_writer_printf(body, "%999d\n", (int)row));
    }
    return eddy_writer_finish(body);
}

static eddy_status send_events(eddy_request *request, void *arg)
{
    (void)arg;
    const char *name = "note";
    EDDY_TRY(eddy_request_query(request, "name", &name));
    EDDY_TRY(eddy_reply_event(
        request, &(eddy_event){name, "1", EDDY_LITERAL("a\r\nb\rc\n\nd"), EDDY_SECONDS(3)}));
    EDDY_TRY(pause_as_asked(request));
    return eddy_reply_event(request, &(eddy_event){.data = EDDY_LITERAL("last")});
}

static eddy_status send_file(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy_reply_file(request, files, eddy_request_param(request, "path"), NULL);
}

static eddy_status sign(eddy_request *request, void *jwt)
{
    return reply_text(request, eddy_jwt_sign(jwt, eddy_request_arena(request), "ann \"é\"",
                                             EDDY_SECONDS(600), "\"admin\":true"));
}

static eddy_status leave_trail(eddy_request *request, void *mark)
{
    const char *trail = eddy_request_get(request, "trail");
    eddy_request_set(request, "trail",
                     eddy_arena_printf(eddy_request_arena(request), "%s%s", trail ? trail : "",
                                       (const char *)mark));
    eddy_status result = eddy_request_next(request);
    EDDY_TRY(eddy_reply_headerf(request, "X-Seen", "%s %d", (const char *)mark,
                                eddy_reply_status(request, result)));
    return result;
}

static const char *user_of(eddy_request *request)
{
    return eddy_request_header(request, "X-User");
}

static void add_routes(eddy_router *router)
{
    const eddy_route_options roomy = {.body_limit = 1 << 30, .body_timeout = EDDY_SECONDS(600)};
    eddy_route(router, "GET /", constant, "hello");
    eddy_route(router, "POST /", constant, "ignored");
    eddy_route(router, "DELETE /", no_content, NULL);
    eddy_route(router, "GET /describe/:name", describe, NULL);
    eddy_route(router, "GET /count", count, NULL);
    eddy_route_with(router, "GET /hurried", count, NULL,
                    &(eddy_route_options){.timeout = EDDY_MILLISECONDS(50)});
    eddy_route_with(router, "GET /single", count, NULL, &(eddy_route_options){.max_in_flight = 1});
    eddy_route(router, "POST /echo", echo, NULL);
    eddy_route_with(router, "POST /pipe", echo_stream, NULL, &roomy);
    eddy_route_with(router, "PUT /items/:id", take_item, NULL,
                    &(eddy_route_options){.body_limit = 200});
    eddy_route(router, "GET /header", set_header, NULL);
    eddy_route(router, "GET /misbehave/:how", misbehave, NULL);
    eddy_route(router, "GET /events", send_events, NULL);
    eddy_route(router, "GET /files/*path", send_file, NULL);

    eddy_router *packed = eddy_router_group(router, "", &(eddy_route_options){.compress = true});
    eddy_route(packed, "GET /fill/:size", fill, NULL);
    eddy_route(packed, "GET /export/:rows", export_rows, NULL);
}

static void add_guarded_routes(eddy_router *router, eddy_jwt *jwt, eddy_limiter *limiter)
{
    eddy_router *outer = eddy_router_group(router, "/outer", NULL);
    eddy_router *inner = eddy_router_group(outer, "/:name", NULL);
    eddy_route(inner, "GET /", describe, NULL);
    eddy_router_use(inner, leave_trail, "c");
    eddy_router_use(outer, leave_trail, "a");
    eddy_router_use(outer, leave_trail, "b");

    eddy_route(router, "GET /token", sign, jwt);
    eddy_router *api = eddy_router_group(router, "/api", NULL);
    eddy_router_add_security_headers(api, NULL);
    eddy_router_require_jwt(api, jwt);
    eddy_router_allow_cors(api,
                           &(eddy_cors_options){EDDY_ARGV("https://app.example"),
                                                .expose_headers = "Location", .credentials = true});
    eddy_route(api, "GET /me", describe, NULL);
    eddy_route_with(api, "PUT /me", echo, NULL, &(eddy_route_options){.body_limit = 10});

    eddy_router *by_address = eddy_router_group(router, "/limited", NULL);
    eddy_router_limit_rate(by_address, limiter, NULL);
    eddy_route(by_address, "GET /address", constant, "in");
    eddy_router *by_user = eddy_router_group(router, "/limited", NULL);
    eddy_router_limit_rate(by_user, limiter, user_of);
    eddy_route(by_user, "GET /user", constant, "in");
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, settings);
    eddy_jwt *jwt;
    if (eddy_jwt_new(EDDY_LITERAL("0123456789abcdef0123456789abcdef"),
                     &(eddy_jwt_options){.issuer = "us", .audience = "api"}, &jwt) != EDDY_OK)
        abort();
    eddy_limiter *limiter =
        eddy_limiter_new(&(eddy_limiter_options){.limit = 2, .window = EDDY_SECONDS(600)});
    add_routes(eddy_service_router(service));
    add_guarded_routes(eddy_service_router(service), jwt, limiter);
    int code = eddy_service_run(service);
    eddy_limiter_free(limiter);
    eddy_jwt_free(jwt);
    return code;
}
