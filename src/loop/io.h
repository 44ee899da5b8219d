/* Completion-shaped I/O on a stream, the same on both back ends. */
#ifndef EDDY_LOOP_IO_H
#define EDDY_LOOP_IO_H

#include <eddy/buffer.h>

#include "loop/loop.h"

/* Something registered with epoll. */
typedef struct {
    eddy__deferred turn;
    uint32_t happened; /* events that are not yet used up */
    uint32_t watched;  /* 0 while it is not registered */
} eddy__source;

typedef struct eddy__io eddy__io;

/* A negative result is an errno value. */
typedef struct {
    /* `bytes` is borrowed for the call. A result of 0 is the end of the input. Calls may also come
     * unasked, but only for what the kernel had taken in by the pass after the last request. */
    void (*received)(eddy__io *io, const char *bytes, ssize_t result);
    /* The result may be short, or 0: then send the rest again. */
    void (*sent)(eddy__io *io, ssize_t result);
    /* The last call after eddy__io_release(). */
    void (*released)(eddy__io *io);
} eddy__io_handler;

/* The owner sets the first six fields, and may read `receiving` and `sending`. */
struct eddy__io {
    eddy_loop *loop;
    const eddy__io_handler *handler;
    int fd; /* non-blocking */
    bool is_socket : 1;
    bool is_tcp : 1;
    bool sparing : 1; /* the owner wants only a little input for now */
    bool receiving : 1;
    bool sending : 1;
    bool releasing : 1;
    bool backlog : 1;  /* the kernel probably has more input */
    bool blocked : 1;  /* the kernel probably has no room for output */
    bool bulky : 1;    /* the last input filled a buffer */
    bool standing : 1; /* a multishot receive is in the kernel */
    bool recalled : 1; /* and its cancel is on the way */
    eddy__source source;
};

/* Asks for one `received`. There must be no receive under way. */
void eddy__io_receive(eddy__io *io);

/* Asks for one `sent`, which may come before this returns. `bytes` belongs to the operation until
 * then. There must be no send under way. */
void eddy__io_send(eddy__io *io, eddy_slice bytes);

/* Ends what is under way. Operations that had already finished still report, then `released` does,
 * never before this returns. The descriptor stays open, and may then move to another loop. */
void eddy__io_release(eddy__io *io);

/* The loop keeps spare buffers, so that a stream can hold none while idle and yet not allocate for
 * each message. Borrow into a buffer that has no memory; returning one leaves it zeroed. */
void eddy__buffer_borrow(eddy_loop *loop, eddy_buffer *buffer);
void eddy__buffer_return(eddy_loop *loop, eddy_buffer *buffer);

#endif
