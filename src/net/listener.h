/* Listening sockets. One loop accepts, and deals the connections out to loops in turn. */
#ifndef EDDY_NET_LISTENER_H
#define EDDY_NET_LISTENER_H

#include <eddy/threads.h>

#include "net/conn.h"
#include "net/socket.h"

typedef struct eddy__listener eddy__listener;

typedef struct {
    int backlog;                 /* default 4,096; the kernel caps it at somaxconn */
    int batch;                   /* most connections accepted in one pass; default 64 */
    bool reuse_port;             /* lets another process listen on the same port */
    bool dual_stack;             /* an IPv6 socket takes IPv4 too */
    bool defer_accept;           /* TCP_DEFER_ACCEPT */
    unsigned unix_mode;          /* of the socket's file; default 0777 */
    const char *unix_group;      /* of the socket's file, by name or number */
    eddy__socket_options socket; /* for accepted connections */
} eddy__listener_options;

/* Runs on the loop that `conn` belongs to. The callee owns `conn`; `peer` is borrowed. */
typedef void (*eddy__accept_callback)(void *arg, eddy__conn *conn, const eddy__address *peer);

/* Binds and listens. It needs no loop. A Unix socket's file is replaced if nobody answers on it,
 * and removed at the close. EDDY_EEXISTS: the address is in use. */
EDDY_MUST_CHECK eddy_status eddy__listener_open(const eddy__address *address,
                                                const eddy__listener_options *options,
                                                eddy__listener **listener);

/* Takes over an inherited descriptor. EDDY_EINVAL: it is not a listening stream socket. */
EDDY_MUST_CHECK eddy_status eddy__listener_adopt(int fd, const eddy__listener_options *options,
                                                 eddy__listener **listener);

/* Accepts on the calling thread's loop, and keeps it alive. Connections go to the loops of
 * `threads`, or with NULL stay on this one. When descriptors run out it logs that and backs off. */
void eddy__listener_start(eddy__listener *listener, eddy_threads *threads,
                          eddy__accept_callback accepted, void *arg);

/* The rest are for the accepting loop. While paused, clients wait in the backlog. */
void eddy__listener_pause(eddy__listener *listener);
void eddy__listener_resume(eddy__listener *listener);

/* Changes the options of connections accepted from now on. */
EDDY_MUST_CHECK eddy_status eddy__listener_configure(eddy__listener *listener,
                                                     const eddy__socket_options *options);

/* Deals out the connections that wait in the backlog, so that a close does not reset them. This
 * call may run `accepted` before it returns. */
void eddy__listener_drain(eddy__listener *listener);

/* Frees the listener, started or not; NULL is allowed. Connections on their way to another loop
 * still arrive, before anything that this thread sends there afterwards. */
void eddy__listener_close(eddy__listener *listener);

/* The address has the real port, where 0 was asked for. */
const eddy__address *eddy__listener_address(const eddy__listener *listener);
int eddy__listener_fd(const eddy__listener *listener);

#endif
