/* Sends each stream to its back end, and keeps the spare buffers. */
#include "loop/state.h"

enum {
    SPARE_SIZE_LIMIT = 512 * 1024,
    SPARE_TOTAL_LIMIT = 4 * 1024 * 1024,
};

/* Pipes use epoll on every loop: io_uring may hand them to kernel threads. */
static bool uses_ring(const eddy__io *io)
{
    return io->loop->ring != NULL && io->is_socket;
}

void eddy__io_receive(eddy__io *io)
{
    io->receiving = true;
    if (uses_ring(io))
        eddy__ring_receive(io);
    else
        eddy__epoll_receive(io);
}

void eddy__io_send(eddy__io *io, eddy_slice bytes)
{
    io->sending = true;
    if (uses_ring(io))
        eddy__ring_send(io, bytes);
    else
        eddy__epoll_send(io, bytes);
}

static void report_released(eddy__deferred *turn)
{
    eddy__io *io = EDDY__OWNER(turn, eddy__io, source.turn);
    eddy__loop_unhold(io->loop);
    io->releasing = false;
    io->handler->released(io);
}

void eddy__io_check_released(eddy__io *io)
{
    if (io->releasing && !io->receiving && !io->sending && !io->standing)
        eddy__defer(io->loop, &io->source.turn, report_released);
}

void eddy__io_release(eddy__io *io)
{
    io->releasing = true;
    eddy__loop_hold(io->loop);
    if (uses_ring(io))
        eddy__ring_release(io);
    else
        eddy__epoll_release(io);
    eddy__io_check_released(io);
}

void eddy__buffer_borrow(eddy_loop *loop, eddy_buffer *buffer)
{
    if (loop->spare_count == 0)
        return;
    *buffer = loop->spares[--loop->spare_count];
    loop->spare_bytes -= buffer->capacity;
}

void eddy__buffer_return(eddy_loop *loop, eddy_buffer *buffer)
{
    if (buffer->data == NULL)
        return;
    size_t size = buffer->consumed + buffer->capacity;
    if (size > SPARE_SIZE_LIMIT || loop->spare_count == EDDY__SPARE_LIMIT ||
        loop->spare_bytes + size > SPARE_TOTAL_LIMIT) {
        eddy_buffer_free(buffer);
        return;
    }
    loop->spares[loop->spare_count++] =
        (eddy_buffer){.data = buffer->data - buffer->consumed, .capacity = size};
    loop->spare_bytes += size;
    *buffer = (eddy_buffer){0};
}
