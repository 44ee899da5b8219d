/* One connection type for TCP, Unix sockets and TLS. It belongs to one loop.
 *
 * No call here runs a handler's callback before it returns, and any of them, closing included, may
 * be made from inside a callback. An idle connection holds no buffer. An open connection does
 * not keep its loop alive; a closing one does until its output is written. */
#ifndef EDDY_NET_CONN_H
#define EDDY_NET_CONN_H

#include <eddy/buffer.h>
#include <eddy/loop.h>

#include "net/address.h"

typedef struct eddy__conn eddy__conn;

enum {
    /* A paused connection reads on until it holds this much, so that a hang-up is noticed. */
    EDDY__CONN_READ_AHEAD = 16 * 1024,
    /* From this much unsent output, a connection is congested. */
    EDDY__CONN_HIGH_WATER = 256 * 1024,
};

typedef struct {
    /* Offers all unconsumed input, borrowed for the call, and returns how much was consumed. The
     * rest is kept, and offered again when more has come or after a resume. The handler bounds what
     * it leaves. If it set another handler, that one is offered the rest in the same pass. */
    size_t (*on_data)(void *owner, eddy_slice bytes);

    /* The connection was congested and no longer is. May be NULL. */
    void (*on_drain)(void *owner);

    /* EDDY_EEOF: the peer sends no more. This comes even while paused; input that is held is still
     * offered after a resume, and writing still works. Any other status means that the connection
     * is broken, and may follow EDDY_EEOF. Either way the owner must still close it. */
    void (*on_end)(void *owner, eddy_status why);
} eddy__conn_handler;

/* Takes over `fd`, a connected stream socket or one end of a pipe, and makes it non-blocking. */
eddy__conn *eddy__conn_wrap(eddy_loop *loop, int fd);

/* Starts reading, or passes the connection to a new owner. `handler` is borrowed. A pause stays in
 * force, and a new owner is told of an end that has already come. */
void eddy__conn_set_handler(eddy__conn *conn, const eddy__conn_handler *handler, void *owner);

/* Stop and restart on_data. Both are cheap, and neither nests. */
void eddy__conn_pause(eddy__conn *conn);
void eddy__conn_resume(eddy__conn *conn);

/* The input that is held, outside on_data. */
eddy_slice eddy__conn_unread(const eddy__conn *conn);

/* The buffer to append output to, until control returns to the loop. Output is written once, at
 * the end of the pass. A broken connection discards it. */
eddy_buffer *eddy__conn_output(eddy__conn *conn);

static inline void eddy__conn_write(eddy__conn *conn, eddy_slice bytes)
{
    eddy_buffer_append(eddy__conn_output(conn), bytes);
}

/* As eddy__conn_write(), but a large `bytes` may be taken over instead of copied, and is then left
 * empty. */
void eddy__conn_write_buffer(eddy__conn *conn, eddy_buffer *bytes);

/* If true, stop whatever feeds this connection until on_drain. */
bool eddy__conn_is_congested(eddy__conn *conn);

/* Bytes of output that the kernel has not yet taken, and that it has taken since the start. */
size_t eddy__conn_unsent(const eddy__conn *conn);
uint64_t eddy__conn_sent(const eddy__conn *conn);

/* Asks for one on_drain when no output is unsent, even if that is so already. */
void eddy__conn_await_flush(eddy__conn *conn);

/* Ends the output after what is queued, so that the peer reads an end of file. Reading goes on.
 * To end a pipe, close it. */
void eddy__conn_shutdown(eddy__conn *conn);

/* Both end the callbacks at once and free the connection later. Closing first writes what is
 * queued, for a bounded time; aborting drops it. */
void eddy__conn_close(eddy__conn *conn);
void eddy__conn_abort(eddy__conn *conn);

/* The peer has said that it sends no more, so closing need not wait for its end of file. */
void eddy__conn_expect_no_input(eddy__conn *conn);

/* Ends the callbacks and takes the connection off its loop, with its unread input, unsent output
 * and TLS state. After `detached(arg)`, any loop's thread may attach it and set a handler. */
void eddy__conn_detach(eddy__conn *conn, void (*detached)(void *arg), void *arg);
void eddy__conn_attach(eddy__conn *conn, eddy_loop *loop);

int eddy__conn_fd(const eddy__conn *conn);
eddy_loop *eddy__conn_loop(const eddy__conn *conn);

/* These ask the kernel. An address that it no longer knows is left zeroed. */
void eddy__conn_peer_address(const eddy__conn *conn, eddy__address *address);
void eddy__conn_local_address(const eddy__conn *conn, eddy__address *address);

/* The process at the other end of a Unix socket. False for any other connection. */
bool eddy__conn_peer_credentials(const eddy__conn *conn, struct ucred *credentials);

#endif
