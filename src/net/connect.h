/* Outgoing connections. An attempt keeps its loop alive. */
#ifndef EDDY_NET_CONNECT_H
#define EDDY_NET_CONNECT_H

#include "net/conn.h"
#include "net/socket.h"

typedef struct eddy__connecting eddy__connecting;

/* Called once, never before the starting call returns; the attempt's handle is then gone. On
 * success the callee owns `conn`. Otherwise it is NULL and eddy_last_error() names the peer and the
 * cause: EDDY_ECONNECT, EDDY_ETIMEDOUT or EDDY_EDNS. */
typedef void (*eddy__connect_callback)(void *arg, eddy_status status, eddy__conn *conn);

/* The arguments are copied. `options` may be NULL, and `deadline` EDDY_NEVER. */
eddy__connecting *eddy__connect(eddy_loop *loop, const eddy__address *address,
                                const eddy__socket_options *options, eddy_instant deadline,
                                eddy__connect_callback done, void *arg);

/* `host` is as for eddy__dns_lookup(). Its addresses are tried in turn, and share the time. */
eddy__connecting *eddy__connect_host(eddy_loop *loop, const char *host, uint16_t port,
                                     const eddy__socket_options *options, eddy_instant deadline,
                                     eddy__connect_callback done, void *arg);

/* Ends the attempt without a callback. */
void eddy__connect_cancel(eddy__connecting *self);

#endif
