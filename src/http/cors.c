/* Cross-origin resource sharing. */
#include <eddy/middleware.h>

#include "http/request.h"
#include "http/syntax.h"

struct cors {
    eddy_slice origins; /* comma-separated */
    bool any_origin;
    bool credentials;
    const char *allow_headers, *expose_headers;
    eddy_duration max_age;
};

const char *eddy__cors_preflight_method(const eddy_request *request)
{
    if (!eddy_slice_is(request->head.method, "OPTIONS") ||
        eddy_request_header(request, "Origin") == NULL)
        return NULL;
    return eddy_request_header(request, "Access-Control-Request-Method");
}

static eddy_status answer_preflight(eddy_request *request, const struct cors *cors,
                                    const char *method)
{
    const char *headers =
        cors->allow_headers ?: eddy_request_header(request, "Access-Control-Request-Headers");
    eddy__reply_add(request, "Access-Control-Allow-Methods", method);
    if (headers != NULL)
        eddy__reply_add(request, "Access-Control-Allow-Headers", headers);
    eddy__reply_add_int(request, "Access-Control-Max-Age", cors->max_age / EDDY_SECONDS(1));
    eddy__reply_add(request, "Vary",
                    "Access-Control-Request-Method, Access-Control-Request-Headers");
    return eddy_reply_empty(request, 204);
}

static eddy_status apply(eddy_request *request, void *arg)
{
    const struct cors *cors = arg;
    const char *origin = eddy_request_header(request, "Origin");
    const char *method = eddy__cors_preflight_method(request);
    if (!cors->any_origin)
        eddy__reply_add(request, "Vary", "Origin");
    if (!cors->any_origin && (origin == NULL || !eddy__http_list_has(cors->origins, origin)))
        return method ? eddy_reply_error(request, 403, "this origin is not allowed")
                      : eddy_request_next(request);
    eddy__reply_add(request, "Access-Control-Allow-Origin", cors->any_origin ? "*" : origin);
    if (cors->credentials)
        eddy__reply_add(request, "Access-Control-Allow-Credentials", "true");
    if (method != NULL)
        return answer_preflight(request, cors, method);
    if (cors->expose_headers != NULL)
        eddy__reply_add(request, "Access-Control-Expose-Headers", cors->expose_headers);
    return eddy_request_next(request);
}

static bool is_origin(const char *text)
{
    const char *separator = strstr(text, "://");
    return separator != NULL && separator[3] != '\0' &&
           eddy__http_is_word(eddy_slice_of(separator + 3), ".:-_[]");
}

void eddy_router_allow_cors(eddy_router *router, const eddy_cors_options *options)
{
    eddy_arena *arena = eddy__router_arena(router);
    struct cors *cors = eddy_arena_alloc(arena, sizeof(*cors));
    *cors = (struct cors){
        .credentials = options->credentials,
        .allow_headers = eddy__router_keep_value(router, options->allow_headers),
        .expose_headers = eddy__router_keep_value(router, options->expose_headers),
        .max_age = options->max_age ?: EDDY_SECONDS(600),
    };
    eddy_buffer origins = {0};
    for (const char *const *origin = options->origins; origin != NULL && *origin != NULL;
         origin++) {
        if (strcmp(*origin, "*") == 0)
            cors->any_origin = true;
        else if (!is_origin(*origin))
            eddy__router_fail(router, "CORS origin \"%s\" is not like https://example.com",
                              *origin);
        eddy_buffer_printf(&origins, "%s%s", origins.len ? "," : "", *origin);
    }
    if (origins.len > 0)
        cors->origins = eddy_slice_of(eddy_arena_copy(arena, eddy_buffer_slice(&origins)));
    eddy_buffer_free(&origins);
    if (cors->any_origin && cors->credentials)
        eddy__router_fail(router, "CORS cannot allow credentials from any origin");
    eddy__router_set_cors(router, apply, cors);
}
