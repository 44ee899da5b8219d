#include <eddy/middleware.h>

#include "http/request.h"

static eddy_status add_headers(eddy_request *request, void *policy)
{
    eddy__reply_add(request, "Content-Security-Policy", policy);
    eddy__reply_add(request, "X-Content-Type-Options", "nosniff");
    eddy__reply_add(request, "X-Frame-Options", "DENY");
    eddy__reply_add(request, "Referrer-Policy", "no-referrer");
    if (request->secure)
        eddy__reply_add(request, "Strict-Transport-Security", "max-age=31536000");
    return eddy_request_next(request);
}

void eddy_router_add_security_headers(eddy_router *router, const char *content_security_policy)
{
    const char *policy = eddy__router_keep_value(
        router, content_security_policy ?: "default-src 'none'; frame-ancestors 'none'");
    eddy_router_use(router, add_headers, (void *)policy);
}
