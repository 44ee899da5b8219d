/* Ready-made middleware. Each call acts as eddy_router_use() does, and copies its strings. Bearer
 * tokens are in jwt.h. Request ids and the access log are part of the server. */
#ifndef EDDY_MIDDLEWARE_H
#define EDDY_MIDDLEWARE_H

#include <eddy/limiter.h>
#include <eddy/request.h>

typedef struct {
    const char *const *origins; /* such as "https://example.com", or "*"; ended by NULL */
    const char *allow_headers;  /* comma-separated; NULL: those that the browser asks for */
    const char *expose_headers; /* comma-separated; may be NULL */
    bool credentials;           /* not together with "*" */
    eddy_duration max_age;      /* of a preflight's answer; 0: 10 minutes */
} eddy_cors_options;

/* Lets pages of these origins call the routes. It answers preflights ahead of other middleware. */
void eddy_router_allow_cors(eddy_router *router, const eddy_cors_options *options);

/* Forbids sniffing, framing and referrers, and over TLS sets Strict-Transport-Security. With a NULL
 * `content_security_policy` a reply may load nothing, which suits an API. */
void eddy_router_add_security_headers(eddy_router *router, const char *content_security_policy);

/* Answers 429 with Retry-After past the limit, and sets RateLimit-Limit, -Remaining and -Reset.
 * `key` names whom to count, or with NULL exempts the request. The default is the client's address,
 * for IPv6 its /64. `limiter` is borrowed while the service runs. */
void eddy_router_limit_rate(eddy_router *router, eddy_limiter *limiter,
                            const char *(*key)(eddy_request *request));

/* Believes X-Forwarded-For and X-Forwarded-Proto as far as they were written by these addresses and
 * networks ("10.0.0.0/8", "::1", or "unix" for a Unix socket), a list that NULL ends. */
void eddy_router_trust_proxies(eddy_router *router, const char *const *proxies);

#endif
