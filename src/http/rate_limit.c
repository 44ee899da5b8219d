#include <eddy/middleware.h>

#include "http/request.h"

struct rate_limit {
    eddy_limiter *limiter;
    const char *(*key)(eddy_request *request);
};

/* One IPv6 client commonly has a whole /64 to choose addresses from. */
static eddy_slice network_of(const struct in6_addr *client)
{
    return (eddy_slice){(const char *)client,
                        sizeof(*client) / (IN6_IS_ADDR_V4MAPPED(client) ? 1 : 2)};
}

static eddy_status count_request(eddy_request *request, void *arg)
{
    const struct rate_limit *limit = arg;
    eddy_slice key = limit->key ? eddy_slice_of(limit->key(request)) : network_of(&request->client);
    if (key.data == NULL)
        return eddy_request_next(request);
    eddy_limiter_verdict verdict = eddy_limiter_hit(limit->limiter, key);
    int64_t seconds = (verdict.reset + EDDY_SECONDS(1) - 1) / EDDY_SECONDS(1);
    eddy__reply_add_int(request, "RateLimit-Limit", verdict.limit);
    eddy__reply_add_int(request, "RateLimit-Remaining", verdict.remaining);
    eddy__reply_add_int(request, "RateLimit-Reset", seconds);
    if (verdict.allowed)
        return eddy_request_next(request);
    eddy__reply_add_int(request, "Retry-After", seconds);
    return eddy_reply_error(request, 429, "too many requests");
}

void eddy_router_limit_rate(eddy_router *router, eddy_limiter *limiter,
                            const char *(*key)(eddy_request *request))
{
    struct rate_limit *limit = eddy_arena_alloc(eddy__router_arena(router), sizeof(*limit));
    *limit = (struct rate_limit){limiter, key};
    eddy_router_use(router, count_request, limit);
}
