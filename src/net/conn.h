/* One connection type for TCP, Unix sockets and TLS. It belongs to one loop.
 *
 * No call here runs a handler's callback before it returns, and any of them, closing included, may
 * be made from inside a callback. An idle connection holds no buffer. */
#ifndef EDDY_NET_CONN_H
#define EDDY_NET_CONN_H

#include <eddy/buffer.h>
#include <eddy/loop.h>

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

/* Starts reading, or passes the connection to a new owner. `handler` is borrowed. */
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

/* If true, stop whatever feeds this connection until on_drain. */
bool eddy__conn_is_congested(eddy__conn *conn);

/* Both end the callbacks at once and free the connection later. Closing first writes what is
 * queued, for a bounded time; aborting drops it. */
void eddy__conn_close(eddy__conn *conn);
void eddy__conn_abort(eddy__conn *conn);

/* Ends the callbacks and takes the connection off its loop, with its unread input, unsent output
 * and TLS state. After `detached(arg)`, any loop's thread may attach it and set a handler. */
void eddy__conn_detach(eddy__conn *conn, void (*detached)(void *arg), void *arg);
void eddy__conn_attach(eddy__conn *conn, eddy_loop *loop);

int eddy__conn_fd(const eddy__conn *conn);

#endif
