/* The HTTP server as a service runs it. A loop serves one server, and a server any number of loops.
 */
#ifndef EDDY_HTTP_SERVER_H
#define EDDY_HTTP_SERVER_H

#include <eddy/request.h>

#include "net/tls.h"

#include <stdatomic.h>

enum {
    /* What metrics and the access log show for a request whose client left before the reply. */
    EDDY__HTTP_CLIENT_GONE = 499
};

typedef struct {
    eddy_duration head_timeout;    /* from the first byte, or on a new connection from the accept */
    eddy_duration request_timeout; /* for head and body together */
    eddy_duration idle_timeout;
    eddy_duration write_timeout; /* for a client that takes none of its reply */
    int64_t head_size;
    int64_t connections;
} eddy__http_limits;

typedef struct {
    int status;
    uint64_t body_size;
    eddy_duration duration;
} eddy__http_outcome;

typedef struct {
    /* Set these before any loop starts. */
    eddy_router *router; /* sealed */
    eddy__http_limits limits;
    eddy__tls_context *tls; /* may be NULL */
    bool records_metrics;

    /* Why a request must be shed, or NULL. `conn` is NULL for a request that had to wait behind
     * another on its connection. May be NULL. */
    const char *(*shed)(void *arg, const eddy__conn *conn);
    void *shed_arg;
    /* Called in each request's task, once it is answered. May be NULL. */
    void (*answered)(eddy_request *request, const eddy__http_outcome *outcome);

    /* Set this, from any thread, and each reply ends its connection. */
    atomic_bool closing;

    /* Over all loops. A request that ends without waiting is never counted. */
    _Atomic int64_t connections, in_flight;
} eddy__http_server;

/* Lets this thread's loop serve. `server` is borrowed until the loop has drained. */
void eddy__http_start(eddy__http_server *server);

/* For a listener that deals to loops which have started. `arg` is unused. */
void eddy__http_accept(void *arg, eddy__conn *conn, const eddy__address *peer);

/* Closes this loop's idle connections, cancels its event streams, and waits until no connection or
 * request is left. Stop accepting first. If the wait fails, it drops what is left. */
EDDY_MUST_CHECK eddy_status eddy__http_drain(void);

/* A setting's check for an item of eddy_router_trust_proxies(). */
const char *eddy__proxy_check(const char *text);

#endif
