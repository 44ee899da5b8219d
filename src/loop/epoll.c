/* The epoll back end. A stream is registered once, edge-triggered, and its readiness is remembered
 * here, so a message costs one read and one write and no other system call. On sockets these bypass
 * the C library, whose thread cancellation points cost two atomic operations each. */
#include "loop/state.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ENDED (EPOLLRDHUP | EPOLLHUP | EPOLLERR)
#define STREAM_EVENTS (EPOLLIN | EPOLLRDHUP | EPOLLET)

enum {
    EVENT_BATCH = 512
};

eddy_status eddy__epoll_open(eddy_loop *loop)
{
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    loop->inbox.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->epoll_fd < 0 || loop->inbox.wake_fd < 0 ||
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, loop->inbox.wake_fd, &wake) != 0)
        return eddy_fail(EDDY_ESYSTEM, "cannot set up epoll: %s", strerrordesc_np(errno));
    return EDDY_OK;
}

static int wait_for_events(eddy_loop *loop, struct epoll_event *events, eddy_duration timeout)
{
    if (timeout == 0 || timeout == EDDY_NEVER)
        return epoll_wait(loop->epoll_fd, events, EVENT_BATCH, timeout == 0 ? 0 : -1);
    if (!loop->coarse_timeouts) {
        struct timespec exact = eddy__timespec(timeout);
        int count = epoll_pwait2(loop->epoll_fd, events, EVENT_BATCH, &exact, NULL);
        /* Linux before 5.11, and older container sandboxes, lack the call. */
        if (count >= 0 || (errno != ENOSYS && errno != EPERM))
            return count;
        loop->coarse_timeouts = true;
    }
    int64_t milliseconds = (timeout - 1) / EDDY_MILLISECONDS(1) + 1;
    return epoll_wait(loop->epoll_fd, events, EVENT_BATCH,
                      milliseconds < INT_MAX ? (int)milliseconds : INT_MAX);
}

/* No callback runs while `events` is read, so none can free a source that is still in it. */
void eddy__epoll_wait(eddy_loop *loop, eddy_duration timeout)
{
    struct epoll_event events[EVENT_BATCH];
    int count = wait_for_events(loop, events, timeout);
    EDDY__ASSERT(count >= 0 || errno == EINTR);
    for (int i = 0; i < count; i++) {
        eddy__source *source = events[i].data.ptr;
        if (source == NULL)
            continue;
        source->happened |= events[i].events;
        eddy__enqueue(&loop->ready, &source->turn, source->turn.run);
    }
}

int eddy__source_watch(eddy_loop *loop, eddy__source *source, int fd, uint32_t events)
{
    if (events == source->watched)
        return 0;
    int operation = events == 0 ? EPOLL_CTL_DEL : source->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = events, .data.ptr = source};
    if (epoll_ctl(loop->epoll_fd, operation, fd, &event) != 0 && events != 0)
        return errno;
    source->watched = events;
    return 0;
}

static void stream_turn(eddy__deferred *turn);

static int watch_stream(eddy__io *io, uint32_t extra_events)
{
    io->source.turn.run = stream_turn;
    return eddy__source_watch(io->loop, &io->source, io->fd, STREAM_EVENTS | extra_events);
}

static void read_once(eddy__io *io)
{
    char *space = io->loop->read_space;
    size_t size = io->sparing ? EDDY__SMALL_READ_SIZE : EDDY__READ_SIZE;
    int error = io->source.watched ? 0 : watch_stream(io, 0);
    ssize_t result = -error;
    if (error == 0) {
        result = io->is_socket ? syscall(SYS_recvfrom, io->fd, space, size, 0, NULL, NULL)
                               : read(io->fd, space, size);
        result = result < 0 ? -errno : result;
    }
    /* A short read has emptied the stream, and more input will bring a new edge. */
    if (result < (ssize_t)size)
        io->source.happened &= result == -EAGAIN ? ~(EPOLLIN | ENDED) : ~EPOLLIN;
    if (result == -EAGAIN)
        return;
    io->receiving = false;
    io->handler->received(io, space, result);
}

static void stream_turn(eddy__deferred *turn)
{
    eddy__io *io = EDDY__OWNER(turn, eddy__io, source.turn);
    if (io->source.happened & (EPOLLOUT | EPOLLHUP | EPOLLERR)) {
        io->source.happened &= ~EPOLLOUT;
        io->blocked = false;
        if (io->sending) {
            io->sending = false;
            io->handler->sent(io, 0);
        } else {
            /* A Unix socket would go on waking the loop whenever its peer reads. */
            watch_stream(io, 0);
        }
    }
    if (io->receiving && (io->source.happened & (EPOLLIN | ENDED)))
        read_once(io);
}

void eddy__epoll_receive(eddy__io *io)
{
    if (io->source.watched == 0 && watch_stream(io, 0) != 0)
        io->source.happened |= EPOLLIN; /* read_once() reports the failure */
    if (io->source.happened & (EPOLLIN | ENDED))
        eddy__enqueue(&io->loop->ready, &io->source.turn, stream_turn);
}

void eddy__epoll_send(eddy__io *io, eddy_slice bytes)
{
    if (io->blocked)
        return;
    ssize_t result = io->is_socket
                         ? syscall(SYS_sendto, io->fd, bytes.data, bytes.len, MSG_NOSIGNAL, NULL, 0)
                         : write(io->fd, bytes.data, bytes.len);
    if (result < 0)
        result = errno == EAGAIN ? 0 : -errno;
    if (result >= 0 && (size_t)result < bytes.len) {
        /* The kernel may also stop short of a huge write, and then owes no edge. */
        int error = watch_stream(io, EPOLLOUT);
        io->blocked = error == 0 && result == 0;
        result = error ? -error : result;
    }
    if (io->blocked)
        return;
    io->sending = false;
    io->handler->sent(io, result);
}

void eddy__epoll_release(eddy__io *io)
{
    /* Closing would not be enough: a child between fork and exec keeps the registration alive. */
    eddy__source_watch(io->loop, &io->source, io->fd, 0);
    eddy__deferred_cancel(&io->source.turn);
    io->source.happened = 0;
    io->receiving = io->sending = io->blocked = false;
}
