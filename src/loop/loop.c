/* A loop's life, and the order of a pass. */
#include "loop/state.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

enum {
    /* Freeing gives up on callbacks that keep queueing each other. */
    SETTLE_PASS_LIMIT = 1000
};

static _Thread_local eddy_loop *current;

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static eddy_loop *registry[EDDY_LOOP_LIMIT];
static unsigned local_key_count;

static bool has_queued_work(const eddy_loop *loop)
{
    return loop->ticks.len > 0 || loop->microtasks.len > 0 || loop->pending.len > 0 ||
           loop->immediates.len > 0 || loop->closers.len > 0 ||
           !eddy__list_is_empty(&loop->deferred) || !eddy__list_is_empty(&loop->output) ||
           loop->inbox.newest != NULL;
}

static bool may_sleep(eddy_loop *loop)
{
    if (loop->stopping || loop->refs == 0 || has_queued_work(loop) ||
        !eddy__list_is_empty(&loop->ready) || !eddy__list_is_empty(&loop->idle_hooks) ||
        (loop->ring && eddy__ring_has_output(loop->ring)))
        return false;
    /* A sender either sees the flag, or has pushed its message before this second look. */
    loop->inbox.needs_wake = true;
    return loop->inbox.newest == NULL;
}

static void poll_phase(eddy_loop *loop, bool patient)
{
    eddy__deferred_run(loop);
    eddy__batch_run(loop, &loop->output);

    eddy_instant now = eddy_clock_now();
    eddy_duration timeout = 0;
    if (patient && may_sleep(loop)) {
        eddy_instant due = eddy__alarms_next(loop);
        timeout = due == EDDY_NEVER ? EDDY_NEVER : due > now ? due - now : 0;
    }
    eddy__meter_rest(&loop->meter, now);
    if (loop->ring)
        eddy__ring_wait(loop->ring, timeout);
    else
        eddy__epoll_wait(loop, timeout);
    atomic_store_explicit(&loop->inbox.needs_wake, false, memory_order_relaxed);
    loop->now = eddy_clock_now();
    eddy__meter_wake(&loop->meter, loop->now, timeout != 0);

    if (loop->ring)
        eddy__ring_dispatch(loop);
    eddy__batch_run(loop, &loop->ready);
    eddy__inbox_deliver(loop);
    eddy__deferred_run(loop);
}

static void run_pass(eddy_loop *loop)
{
    eddy__alarms_ring(loop);
    eddy__calls_run(loop, &loop->pending);
    eddy__hooks_run(loop, &loop->idle_hooks);
    eddy__hooks_run(loop, &loop->prepare_hooks);
    poll_phase(loop, true);
    eddy__calls_run(loop, &loop->immediates);
    eddy__calls_run(loop, &loop->closers);
}

void eddy_loop_run(eddy_loop *loop)
{
    loop->now = eddy_clock_now();
    eddy__meter_wake(&loop->meter, loop->now, true);
    eddy__after_callback(loop);
    while (!loop->stopping && (loop->refs > 0 || has_queued_work(loop)))
        run_pass(loop);
    eddy__deferred_run(loop);
    eddy__batch_run(loop, &loop->output);
    if (loop->ring)
        eddy__ring_submit(loop->ring);
    eddy__meter_rest(&loop->meter, eddy_clock_now());
    loop->stopping = false;
}

/* Runs what is queued and awaits what is held, but starts nothing: no timer or hook runs. */
static void settle(eddy_loop *loop)
{
    loop->stopping = false;
    for (int passes = 0; loop->holds > 0 || (has_queued_work(loop) && passes < SETTLE_PASS_LIMIT);
         passes++) {
        eddy__after_callback(loop);
        eddy__calls_run(loop, &loop->pending);
        poll_phase(loop, false);
        eddy__calls_run(loop, &loop->immediates);
        eddy__calls_run(loop, &loop->closers);
        if (loop->holds > 0 && passes > 0 && !has_queued_work(loop))
            usleep(200);
    }
    eddy__meter_rest(&loop->meter, eddy_clock_now());
}

void eddy__loop_wind_down(eddy_loop *loop)
{
    eddy__locals *locals = &loop->locals;
    settle(loop);
    while (locals->count > 0 || !eddy__list_is_empty(&loop->at_end)) {
        if (locals->count > 0) {
            eddy__local_key *key = locals->made[--locals->count];
            void **state = &locals->states[key->slot - 1];
            if (key->destroy)
                key->destroy(*state);
            free(*state);
            *state = NULL;
        } else {
            eddy__batch_run(loop, &loop->at_end);
        }
        settle(loop);
    }
}

static void ignore_broken_pipes(void)
{
    struct sigaction action;
    if (sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        signal(SIGPIPE, SIG_IGN);
}

static eddy_status open_backend(eddy_loop *loop)
{
    const char *choice = getenv("EDDY_IO");
    eddy_slice name = eddy_slice_trim(eddy_slice_of(choice));
    bool wants_ring = eddy_slice_is_nocase(name, "io_uring");
    if (name.len > 0 && !wants_ring && !eddy_slice_is_nocase(name, "epoll"))
        return eddy_fail(EDDY_EINVAL, "EDDY_IO is \"%s\", but must be io_uring or epoll", choice);
    EDDY_TRY(eddy__epoll_open(loop));
    if (name.len > 0 && !wants_ring)
        return EDDY_OK;
    eddy_status status = eddy__ring_open(loop);
    return wants_ring ? status : EDDY_OK;
}

static eddy_status enroll(eddy_loop *loop)
{
    pthread_mutex_lock(&registry_lock);
    while (loop->index < EDDY_LOOP_LIMIT && registry[loop->index] != NULL)
        loop->index++;
    if (loop->index < EDDY_LOOP_LIMIT)
        registry[loop->index] = loop;
    pthread_mutex_unlock(&registry_lock);
    if (loop->index == EDDY_LOOP_LIMIT)
        return eddy_fail(EDDY_ELIMIT, "a process can have at most %d loops", EDDY_LOOP_LIMIT);
    return EDDY_OK;
}

static void destroy(eddy_loop *loop)
{
    /* The sender of a message that has been delivered may not yet have let go of the inbox. */
    while (loop->inbox.senders > 0)
        sched_yield();
    if (loop->ring)
        eddy__ring_close(loop->ring);
    if (loop->epoll_fd >= 0)
        close(loop->epoll_fd);
    if (loop->inbox.wake_fd >= 0)
        close(loop->inbox.wake_fd);
    eddy_buffer *queues[] = {&loop->ticks, &loop->microtasks, &loop->pending, &loop->immediates,
                             &loop->closers};
    for (size_t i = 0; i < EDDY__COUNT(queues); i++)
        eddy_buffer_free(queues[i]);
    for (size_t i = 0; i < loop->spare_count; i++)
        eddy_buffer_free(&loop->spares[i]);
    for (uint32_t i = 0; i < loop->alarms.count; i++) {
        for (eddy__alarm *alarm = loop->alarms.entries[i].alarm; alarm; alarm = alarm->next)
            alarm->loop = NULL;
    }
    free(loop->alarms.entries);
    free(loop->read_space);
    free(loop);
}

eddy_status eddy_loop_new(eddy_loop **result)
{
    *result = NULL;
    if (current != NULL)
        return eddy_fail(EDDY_EINVAL, "this thread has a loop already");
    eddy_loop *loop = EDDY__NEW(eddy_loop);
    loop->epoll_fd = loop->inbox.wake_fd = -1;
    loop->thread_id = gettid();
    loop->meter.rested_at = loop->meter.born = loop->now = eddy_clock_now();
    loop->read_space = eddy__alloc(EDDY__READ_SIZE);
    eddy_status status = open_backend(loop);
    if (status == EDDY_OK)
        status = enroll(loop);
    if (status != EDDY_OK) {
        destroy(loop);
        return status;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ignore_broken_pipes);
    *result = current = loop;
    return EDDY_OK;
}

void eddy_loop_free(eddy_loop *loop)
{
    if (loop == NULL)
        return;
    EDDY__ASSERT(loop == current);
    eddy__loop_wind_down(loop);
    pthread_mutex_lock(&registry_lock);
    registry[loop->index] = NULL;
    pthread_mutex_unlock(&registry_lock);
    eddy__loop_wind_down(loop); /* for what was sent while it could still be found */
    current = NULL;
    destroy(loop);
}

void eddy__loops_each(void (*visit)(eddy_loop *loop, void *arg), void *arg)
{
    pthread_mutex_lock(&registry_lock);
    for (size_t i = 0; i < EDDY_LOOP_LIMIT; i++) {
        if (registry[i] != NULL)
            visit(registry[i], arg);
    }
    pthread_mutex_unlock(&registry_lock);
}

static void *make_local(eddy_loop *loop, eddy__local_key *key)
{
    pthread_mutex_lock(&registry_lock);
    if (key->slot == 0)
        key->slot = ++local_key_count;
    pthread_mutex_unlock(&registry_lock);
    EDDY__ASSERT(key->slot <= EDDY__LOCAL_LIMIT);
    void *state = loop->locals.states[key->slot - 1] = eddy__zalloc(1, key->size);
    if (key->init)
        key->init(state, loop);
    /* Listed after `init`, so that it is destroyed before any state that `init` has made. */
    loop->locals.made[loop->locals.count++] = key;
    return state;
}

void *eddy__loop_local(eddy_loop *loop, eddy__local_key *key)
{
    unsigned slot = atomic_load_explicit(&key->slot, memory_order_relaxed);
    void *state = slot ? loop->locals.states[slot - 1] : NULL;
    return state ? state : make_local(loop, key);
}

void eddy_loop_stop(eddy_loop *loop)
{
    loop->stopping = true;
}

void eddy_loop_ref(eddy_loop *loop)
{
    loop->refs++;
}

void eddy_loop_unref(eddy_loop *loop)
{
    EDDY__ASSERT(loop->refs > 0);
    loop->refs--;
}

void eddy__loop_hold(eddy_loop *loop)
{
    loop->holds++;
    eddy_loop_ref(loop);
}

void eddy__loop_unhold(eddy_loop *loop)
{
    loop->holds--;
    eddy_loop_unref(loop);
}

eddy_loop *eddy_loop_current(void)
{
    return current;
}

eddy_instant eddy_loop_now(const eddy_loop *loop)
{
    return loop->now;
}

unsigned eddy_loop_index(const eddy_loop *loop)
{
    return loop->index;
}

const char *eddy_loop_backend(const eddy_loop *loop)
{
    return loop->ring ? "io_uring" : "epoll";
}

pid_t eddy__loop_thread_id(const eddy_loop *loop)
{
    return loop->thread_id;
}
