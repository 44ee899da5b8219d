/* Routes, groups of routes and middleware.
 *
 * Set these up before the service runs. No call here fails: a mistake, such as a route that is
 * registered twice, stops the service at its start with a message. */
#ifndef EDDY_ROUTER_H
#define EDDY_ROUTER_H

#include <eddy/clock.h>
#include <eddy/slice.h>
#include <eddy/status.h>

typedef struct eddy_router eddy_router;
typedef struct eddy_request eddy_request;

/* Runs as a task, on any of the service's threads, and stages a reply (see reply.h). A failure that
 * it returns becomes a problem+json reply:
 *
 * EDDY_EREFUSED  the status and detail given to eddy_reply_error()
 * EDDY_EBUSY, EDDY_EBREAKER, EDDY_EPOOLWAIT, EDDY_ETIMEDOUT, EDDY_ECANCELED, EDDY_ECLOSED,
 * EDDY_ECONNECT, EDDY_EDNS, EDDY_ETLS, EDDY_ESTOPPED, EDDY_EUNKNOWN
 *                503
 * any other      500
 *
 * In the last two cases eddy_last_error() goes to the log and never to the client. */
typedef eddy_status (*eddy_handler)(eddy_request *request, void *arg);

/* A field left at zero is taken from the enclosing group, and at last from the default. */
typedef struct {
    size_t body_limit;          /* 1 MiB. A larger body gets 413. */
    eddy_duration body_timeout; /* for the whole request to arrive; REQUEST_TIMEOUT, 30 s */
    /* The task's deadline, or EDDY_NEVER. By default 30 s more than `body_timeout`, and none once a
     * stream begins. */
    eddy_duration timeout;
    /* Handlers of this route at once on each loop; more get 503, after the middleware. No limit. */
    uint32_t max_in_flight;
    bool compress;   /* gzip for clients that accept it: every stream, and bodies from 1 KiB */
    bool never_shed; /* served even while the service is overloaded */
} eddy_route_options;

/* `route` is a method and a pattern, such as "GET /orders/:id". A segment ":name" matches any one
 * that is not empty, and a last segment "*name" the rest of the path. Text wins over ":name", and
 * that over "*name". GET also serves HEAD. `route` and `options` are copied, `arg` is borrowed. */
void eddy_route(eddy_router *router, const char *route, eddy_handler handler, void *arg);
void eddy_route_with(eddy_router *router, const char *route, eddy_handler handler, void *arg,
                     const eddy_route_options *options);

/* A router whose patterns follow `prefix` ("" or such as "/api"), with middleware and defaults of
 * its own. Its pattern "/" is the prefix itself. `defaults` may be NULL. The group belongs to
 * `router`. */
eddy_router *eddy_router_group(eddy_router *router, const char *prefix,
                               const eddy_route_options *defaults);

/* Runs `middleware` before every route of `router` and its groups, whether added before or after:
 * outer groups first, then in the order of these calls. The top router's also runs before a 404 or
 * 405. It passes the request on with eddy_request_next(), or answers by itself. */
void eddy_router_use(eddy_router *router, eddy_handler middleware, void *arg);

/* Runs the rest of the middleware and the handler, and returns their status. Call it at most once.
 */
EDDY_MUST_CHECK eddy_status eddy_request_next(eddy_request *request);

#endif
