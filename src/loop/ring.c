/* The io_uring back end. One system call submits a pass's sends and receives and collects what has
 * finished. Watches and pipes stay with epoll, whose descriptor the ring polls. */
#include "loop/state.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>

enum {
    SUBMISSION_ENTRIES = 1024,
    COMPLETION_ENTRIES = 4096,
    BUFFER_COUNT = 128,
    BUFFER_SIZE = EDDY__SMALL_READ_SIZE,
    BUFFER_GROUP = 0,
    TABLE_SIZE = BUFFER_COUNT * sizeof(struct io_uring_buf),
    MAPPING_SIZE = TABLE_SIZE + BUFFER_COUNT * BUFFER_SIZE,
    FULL_ROUND = 18,
    ROUND_LIMIT = 8,
    SEND_LIMIT = 1 << 30,
};

/* An operation's user data is its stream's address, with its kind in the low bits. */
typedef enum {
    CANCEL,
    RECEIVE,
    SEND,
    POLL_EPOLL,
    POLL_WAKE,
    KIND_MASK = 7,
} operation_kind;

struct eddy__ring {
    struct io_uring uring;
    struct io_uring_buf_ring *table; /* the buffers follow it */
    bool has_output;
};

static uint64_t user_data(const eddy__io *io, operation_kind kind)
{
    return (uintptr_t)io | kind;
}

static void check_enter(int result)
{
    EDDY__ASSERT(result >= 0 || result == -ETIME || result == -EINTR || result == -EBUSY ||
                 result == -EAGAIN);
}

void eddy__ring_submit(eddy__ring *ring)
{
    check_enter(io_uring_submit(&ring->uring));
}

static struct io_uring_sqe *next_entry(eddy__ring *ring)
{
    struct io_uring_sqe *entry;
    while ((entry = io_uring_get_sqe(&ring->uring)) == NULL)
        eddy__ring_submit(ring);
    return entry;
}

static char *buffer_at(const eddy__ring *ring, unsigned id)
{
    return (char *)ring->table + TABLE_SIZE + (size_t)id * BUFFER_SIZE;
}

static void provide_buffer(eddy__ring *ring, unsigned id)
{
    io_uring_buf_ring_add(ring->table, buffer_at(ring, id), BUFFER_SIZE, (unsigned short)id,
                          BUFFER_COUNT - 1, 0);
    io_uring_buf_ring_advance(ring->table, 1);
}

static void poll_epoll(eddy_loop *loop)
{
    struct io_uring_sqe *entry = next_entry(loop->ring);
    io_uring_prep_poll_add(entry, loop->epoll_fd, POLLIN);
    entry->user_data = POLL_EPOLL;
}

static void poll_wake(eddy_loop *loop)
{
    struct io_uring_sqe *entry = next_entry(loop->ring);
    io_uring_prep_poll_multishot(entry, loop->inbox.wake_fd, POLLIN);
    entry->user_data = POLL_WAKE;
}

static int register_buffers(eddy__ring *ring)
{
    void *memory =
        mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    /* Most messages touch only their buffer's first page. */
    madvise(memory, MAPPING_SIZE, MADV_NOHUGEPAGE);
    ring->table = memory;
    for (unsigned id = 0; id < BUFFER_COUNT; id++)
        provide_buffer(ring, id);
    struct io_uring_buf_reg registration = {
        .ring_addr = (uintptr_t)memory, .ring_entries = BUFFER_COUNT, .bgid = BUFFER_GROUP};
    return io_uring_register_buf_ring(&ring->uring, &registration, 0);
}

eddy_status eddy__ring_open(eddy_loop *loop)
{
    eddy__ring *ring = EDDY__NEW(eddy__ring);
    struct io_uring_params parameters = {
        .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL |
                 IORING_SETUP_CQSIZE,
        .cq_entries = COMPLETION_ENTRIES,
    };
    int result = io_uring_queue_init_params(SUBMISSION_ENTRIES, &ring->uring, &parameters);
    if (result < 0)
        free(ring);
    else if ((result = register_buffers(ring)) < 0)
        eddy__ring_close(ring);
    if (result < 0)
        return eddy_fail(EDDY_ESYSTEM, "io_uring needs Linux 6.1 and permission: %s",
                         strerrordesc_np(-result));
    loop->ring = ring;
    epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, loop->inbox.wake_fd, NULL);
    poll_epoll(loop);
    poll_wake(loop);
    return EDDY_OK;
}

void eddy__ring_close(eddy__ring *ring)
{
    io_uring_queue_exit(&ring->uring);
    if (ring->table)
        munmap(ring->table, MAPPING_SIZE);
    free(ring);
}

/* A multishot receive saves arming a poll for each message, but it cannot pause and a fast sender
 * could take every buffer. So it stands only while messages are small and the owner keeps asking.
 * On a Unix socket, some kernels let it miss a hang-up that comes together with data. */
void eddy__ring_receive(eddy__io *io)
{
    if (io->standing)
        return;
    io->standing = io->is_tcp && !io->bulky && !io->sparing;
    struct io_uring_sqe *entry = next_entry(io->loop->ring);
    io_uring_prep_recv(entry, io->fd, NULL, 0, 0);
    entry->flags = IOSQE_BUFFER_SELECT;
    entry->buf_group = BUFFER_GROUP;
    entry->ioprio =
        (io->backlog ? 0 : IORING_RECVSEND_POLL_FIRST) | (io->standing ? IORING_RECV_MULTISHOT : 0);
    entry->user_data = user_data(io, RECEIVE);
}

void eddy__ring_send(eddy__io *io, eddy_slice bytes)
{
    eddy__ring *ring = io->loop->ring;
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_prep_send(entry, io->fd, bytes.data, eddy_slice_first(bytes, SEND_LIMIT).len,
                       MSG_NOSIGNAL);
    entry->user_data = user_data(io, SEND);
    ring->has_output = true;
}

static void cancel(eddy__io *io, operation_kind kind)
{
    struct io_uring_sqe *entry = next_entry(io->loop->ring);
    io_uring_prep_cancel64(entry, user_data(io, kind), 0);
    entry->flags = IOSQE_CQE_SKIP_SUCCESS;
    entry->user_data = CANCEL;
}

static void recall_receive(eddy__io *io)
{
    if (!io->recalled)
        cancel(io, RECEIVE);
    io->recalled = true;
}

void eddy__ring_release(eddy__io *io)
{
    if (io->receiving || io->standing)
        recall_receive(io);
    if (io->sending)
        cancel(io, SEND);
}

/* Sends nearly always finish as they are submitted, so such a pass would not sleep anyway. */
bool eddy__ring_has_output(const eddy__ring *ring)
{
    return ring->has_output;
}

void eddy__ring_wait(eddy__ring *ring, eddy_duration timeout)
{
    ring->has_output = false;
#ifdef __SANITIZE_THREAD__
    /* It holds a signal's handler back until the next call to libc, and liburing makes none. */
    timeout = timeout < EDDY_MILLISECONDS(250) ? timeout : EDDY_MILLISECONDS(250);
#endif
    if (timeout == 0) {
        check_enter(io_uring_submit_and_get_events(&ring->uring));
        return;
    }
    struct timespec exact = eddy__timespec(timeout);
    struct __kernel_timespec limit = {exact.tv_sec, exact.tv_nsec};
    struct io_uring_cqe *first;
    check_enter(io_uring_submit_and_wait_timeout(&ring->uring, &first, 1,
                                                 timeout == EDDY_NEVER ? NULL : &limit, NULL));
}

/* Provided buffers are small, so that there can be many. When they run out, or one is filled, an
 * ordinary large read takes over. `have` bytes are in the read space already. */
static ssize_t read_directly(eddy__io *io, size_t have)
{
    size_t room = (io->sparing ? BUFFER_SIZE : EDDY__READ_SIZE) - have;
    ssize_t result = recv(io->fd, io->loop->read_space + have, room, 0);
    io->backlog = result == (ssize_t)room;
    return result < 0 ? -errno : result;
}

static void deliver(eddy__io *io, const char *bytes, ssize_t result)
{
    ssize_t more = 0;
    if (result == -ENOBUFS) {
        bytes = io->loop->read_space;
        result = read_directly(io, 0);
    } else if (result == BUFFER_SIZE && !io->sparing && !io->standing) {
        bytes = memcpy(io->loop->read_space, bytes, BUFFER_SIZE);
        more = read_directly(io, BUFFER_SIZE);
        result += more > 0 ? more : 0;
    }
    bool was_asked = io->receiving;
    io->receiving = false;
    if (result == -EAGAIN || result == -ECANCELED) {
        if (was_asked && !io->releasing)
            eddy__io_receive(io);
        return;
    }
    io->bulky = result >= BUFFER_SIZE;
    io->handler->received(io, bytes, result);
    /* The kernel tells of an error only once, so it cannot wait for the next receive. */
    if (more < 0 && more != -EAGAIN)
        io->handler->received(io, NULL, more);
}

static void finish_receive(eddy__io *io, ssize_t result, unsigned flags)
{
    eddy__ring *ring = io->loop->ring;
    unsigned id = flags >> IORING_CQE_BUFFER_SHIFT;
    io->backlog = flags & IORING_CQE_F_SOCK_NONEMPTY;
    if (!(flags & IORING_CQE_F_MORE))
        io->standing = io->recalled = false;
    deliver(io, buffer_at(ring, id), result);
    if (flags & IORING_CQE_F_BUFFER)
        provide_buffer(ring, id);
    if (io->standing && (io->bulky || !io->receiving))
        recall_receive(io);
    eddy__io_check_released(io);
}

static void finish_send(eddy__io *io, ssize_t result)
{
    io->sending = false;
    io->handler->sent(io, result == -EAGAIN || result == -ECANCELED ? 0 : result);
    eddy__io_check_released(io);
}

static void finish(eddy_loop *loop, uint64_t data, int result, unsigned flags)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel hands the pointer back as a number */
    eddy__io *io = (eddy__io *)(uintptr_t)(data & ~(uint64_t)KIND_MASK);
    switch (data & KIND_MASK) {
    case RECEIVE:
        finish_receive(io, result, flags);
        break;
    case SEND:
        finish_send(io, result);
        break;
    case POLL_EPOLL:
        eddy__epoll_wait(loop, 0);
        poll_epoll(loop);
        break;
    case POLL_WAKE:
        if (!(flags & IORING_CQE_F_MORE))
            poll_wake(loop);
        break;
    default:
        break;
    }
}

/* Returns the number of receives. */
static unsigned dispatch_ready(eddy_loop *loop)
{
    struct io_uring *uring = &loop->ring->uring;
    unsigned receives = 0;
    for (unsigned left = io_uring_cq_ready(uring); left > 0; left--) {
        const struct io_uring_cqe *entry = &uring->cq.cqes[*uring->cq.khead & uring->cq.ring_mask];
        receives += (entry->user_data & KIND_MASK) == RECEIVE;
        finish(loop, entry->user_data, entry->res, entry->flags);
        io_uring_cq_advance(uring, 1);
        eddy__after_callback(loop);
    }
    return receives;
}

/* Since Linux 6.13 one call finishes only about 20 waiting operations. Asking again before output
 * is written keeps batches as large as the load makes them. */
void eddy__ring_dispatch(eddy_loop *loop)
{
    for (int round = 1; dispatch_ready(loop) >= FULL_ROUND && round < ROUND_LIMIT; round++)
        check_enter(io_uring_submit_and_get_events(&loop->ring->uring));
}
