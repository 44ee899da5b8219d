/* A tour of the HTTP server: settings, hooks, middleware, JSON, a stream, events and files. */
#include <eddy/eddy.h>

static const char *secret;
static const char *catalogue;
static int64_t price;

static const eddy_setting settings[] = {
    {"JWT_SECRET", "signs tokens", .required = true, .text = &secret},
    {"CATALOGUE", "directory of public files", "catalogue", .text = &catalogue},
    {"PRICE", "of one item, in cents", "250", .integer = &price, .min = 1, .max = 100000},
    {0},
};

static eddy_status let_in(eddy_request *request, void *jwt)
{
    eddy_arena *arena = eddy_request_arena(request);
    const char *token = eddy_jwt_sign(jwt, arena, "guest", EDDY_SECONDS(3600), NULL);
    return eddy_reply(request, 200, "text/plain", eddy_slice_of(token));
}

static eddy_status order(eddy_request *request, void *arg)
{
    (void)arg;
    static const eddy_json_field fields[] = {
        {"count", EDDY_JSON_INT, .min = 1, .max = 99},
        {"note", EDDY_JSON_STRING, .max = 200, .optional = true},
        {0},
    };
    int64_t item;
    const eddy_json_value *body;
    EDDY_TRY(eddy_request_param_int(request, "item", 1, INT32_MAX, &item));
    EDDY_TRY(eddy_request_json(request, fields, &body));
    if (item == 13)
        return eddy_reply_error(request, 409, "this item is sold out");

    eddy_json *json = eddy_reply_json(request, 201);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "buyer", eddy_request_subject(request));
    eddy_json_int(json, "total", price * eddy_json_get_int(body, "count", 0));
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_status price_list(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_writer *out = eddy_reply_stream(request, 200, "text/csv");
    for (long long count = 1; count <= 99; count++)
        EDDY_TRY(eddy_writer_printf(out, "%lld,%lld\r\n", count, count * price));
    return eddy_writer_finish(out);
}

static eddy_status offers(eddy_request *request, void *arg)
{
    (void)arg;
    for (;;) {
        EDDY_TRY(
            eddy_reply_event(request, &(eddy_event){"offer", .data = EDDY_LITERAL("2 for 1")}));
        EDDY_TRY(eddy_task_sleep(EDDY_SECONDS(60)));
    }
}

static eddy_status browse(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy_reply_file(request, catalogue, eddy_request_param(request, "path"), NULL);
}

static eddy_status forbid_caching(eddy_request *request, void *arg)
{
    (void)arg;
    EDDY_TRY(eddy_reply_header(request, "Cache-Control", "no-store"));
    return eddy_request_next(request);
}

static void add_routes(eddy_router *router, eddy_jwt *jwt)
{
    eddy_route(router, "POST /guests", let_in, jwt);
    eddy_route(router, "GET /catalogue/*path", browse, NULL);
    eddy_route(router, "GET /offers", offers, NULL);
    eddy_route_with(router, "GET /prices.csv", price_list, NULL,
                    &(eddy_route_options){.compress = true});

    eddy_router *api = eddy_router_group(router, "/api", &(eddy_route_options){.body_limit = 4096});
    eddy_router_require_jwt(api, jwt);
    eddy_router_use(api, forbid_caching, NULL);
    eddy_route(api, "POST /items/:item/orders", order, NULL);
}

static eddy_status make_catalogue(void *arg)
{
    (void)arg;
    return eddy_directory_make(catalogue);
}

static eddy_status find_catalogue(void *arg)
{
    (void)arg;
    return eddy_path_stat(catalogue, &(struct stat){0});
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, settings);
    eddy_jwt *jwt;
    if (eddy_jwt_new(eddy_slice_of(secret), NULL, &jwt) != EDDY_OK)
        eddy_service_refuse(service, "JWT_SECRET: %s", eddy_last_error());

    eddy_service_hooks hooks = {"catalogue", .start = make_catalogue, .ready = find_catalogue};
    eddy_service_add(service, &hooks, NULL);
    add_routes(eddy_service_router(service), jwt);

    int code = eddy_service_run(service);
    eddy_jwt_free(jwt);
    return code;
}
