/* What a loop is made of, for the files of this folder. */
#ifndef EDDY_LOOP_STATE_H
#define EDDY_LOOP_STATE_H

#include "loop/io.h"
#include "loop/meter.h"

#include <stdatomic.h>
#include <time.h>

enum {
    EDDY__READ_SIZE = 128 * 1024,
    EDDY__SMALL_READ_SIZE = 4 * 1024,
    EDDY__SPARE_LIMIT = 512,
    EDDY__LOCAL_LIMIT = 64,
    EDDY__CACHE_LINE = 64,
};

typedef struct eddy__ring eddy__ring;

typedef struct {
    eddy_instant due;
    eddy__alarm *alarm;
} eddy__heap_entry;

typedef struct {
    eddy__heap_entry *entries;
    uint32_t count, capacity;
    eddy__alarm *tails[8]; /* the last alarms of some chains, or NULL */
    uint32_t next_order;
    eddy_instant rests_until; /* the loop does not wake for alarms before this */
    bool ringing;
} eddy__alarm_heap;

/* Other threads write here, so it is padded off from the rest of the loop. */
typedef struct {
    char before[EDDY__CACHE_LINE];
    _Atomic(eddy__message *) newest;
    atomic_bool needs_wake;
    atomic_uint senders; /* inside eddy__loop_send() */
    int wake_fd;
    char after[EDDY__CACHE_LINE];
} eddy__inbox;

typedef struct {
    void *states[EDDY__LOCAL_LIMIT];
    eddy__local_key *made[EDDY__LOCAL_LIMIT]; /* oldest first */
    unsigned count;
} eddy__locals;

struct eddy_loop {
    eddy_instant now;
    size_t refs, holds;
    bool stopping;
    unsigned index;
    pid_t thread_id;

    eddy_buffer ticks, microtasks, pending, immediates, closers; /* queues of calls */
    _Atomic uint64_t tick_streak;
    eddy__list idle_hooks, prepare_hooks;
    eddy__list deferred, output, at_end;
    eddy__alarm_heap alarms;

    eddy__ring *ring; /* NULL on epoll */
    int epoll_fd;
    bool coarse_timeouts; /* epoll_pwait2() is missing */
    eddy__list ready;     /* sources that have events to use */
    char *read_space;     /* EDDY__READ_SIZE bytes */

    eddy_buffer spares[EDDY__SPARE_LIMIT];
    size_t spare_count, spare_bytes;

    eddy__locals locals;
    eddy__meter meter;
    eddy__inbox inbox;
};

void eddy__ticks_run(eddy_loop *loop);

/* Follows every callback. */
static inline void eddy__after_callback(eddy_loop *loop)
{
    if (loop->ticks.len > 0 || loop->microtasks.len > 0)
        eddy__ticks_run(loop);
}

/* Each runs what its queue or list holds at the call. Only the last also runs what is added. */
void eddy__calls_run(eddy_loop *loop, eddy_buffer *queue);
void eddy__hooks_run(eddy_loop *loop, eddy__list *hooks);
void eddy__batch_run(eddy_loop *loop, eddy__list *list);
void eddy__deferred_run(eddy_loop *loop);
void eddy__enqueue(eddy__list *list, eddy__deferred *deferred, void (*run)(eddy__deferred *));

void eddy__alarms_ring(eddy_loop *loop);
eddy_instant eddy__alarms_next(const eddy_loop *loop);

void eddy__inbox_deliver(eddy_loop *loop);

/* Destroys the loop's states and finishes what they leave behind. The loop stays usable. */
void eddy__loop_wind_down(eddy_loop *loop);

/* A back end first waits, for at most `timeout` (EDDY_NEVER: no limit), and then dispatches. */
EDDY_MUST_CHECK eddy_status eddy__epoll_open(eddy_loop *loop);
void eddy__epoll_wait(eddy_loop *loop, eddy_duration timeout);
void eddy__epoll_receive(eddy__io *io);
void eddy__epoll_send(eddy__io *io, eddy_slice bytes);
void eddy__epoll_release(eddy__io *io);

/* Changes what epoll watches for, or with 0 removes the source. Returns an errno value, or 0. */
int eddy__source_watch(eddy_loop *loop, eddy__source *source, int fd, uint32_t events);

EDDY_MUST_CHECK eddy_status eddy__ring_open(eddy_loop *loop);
void eddy__ring_close(eddy__ring *ring);
bool eddy__ring_has_output(const eddy__ring *ring);
void eddy__ring_submit(eddy__ring *ring);
void eddy__ring_wait(eddy__ring *ring, eddy_duration timeout);
void eddy__ring_dispatch(eddy_loop *loop);
void eddy__ring_receive(eddy__io *io);
void eddy__ring_send(eddy__io *io, eddy_slice bytes);
void eddy__ring_release(eddy__io *io);

/* Queues `released`, if the stream is being released and the kernel has finished with it. */
void eddy__io_check_released(eddy__io *io);

static inline struct timespec eddy__timespec(eddy_duration duration)
{
    return (struct timespec){duration / EDDY_SECONDS(1), duration % EDDY_SECONDS(1)};
}

#endif
