#include <eddy/threads.h>

#include "base/error.h"
#include "loop/state.h"
#include "loop/thread.h"

#include <semaphore.h>
#include <stdio.h>

typedef struct {
    eddy_threads *set;
    pthread_t thread;
    eddy_loop *loop;
    eddy_status status; /* of starting */
    eddy__error_slot error;
    eddy__message stop;
} member;

struct eddy_threads {
    eddy_threads_options options;
    unsigned launched;
    atomic_bool stopping;
    sem_t member_started;
    sem_t may_run;
    sem_t may_end;
    pthread_barrier_t together;
    member members[];
};

typedef struct broadcast broadcast;

typedef struct {
    eddy__message message;
    broadcast *whole;
} broadcast_part;

struct broadcast {
    eddy_thread_callback run;
    eddy_callback done;
    void *arg;
    eddy_loop *caller;
    eddy__message reply;
    atomic_uint left;
    broadcast_part parts[];
};

eddy_status eddy__thread_start(const char *name, void *(*run)(void *arg), void *arg,
                               pthread_t *thread)
{
    int error = pthread_create(thread, NULL, run, arg);
    if (error != 0)
        return eddy_fail(EDDY_ESYSTEM, "cannot start thread %s: %s", name, strerrordesc_np(error));
    char short_name[16] = "";
    memcpy(short_name, name, strnlen(name, sizeof(short_name) - 1));
    pthread_setname_np(*thread, short_name);
    return EDDY_OK;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *member_main(void *arg)
{
    member *self = arg;
    eddy_threads *set = self->set;
    unsigned index = (unsigned)(self - set->members);
    self->status = eddy_loop_new(&self->loop);
    if (self->status == EDDY_OK && set->options.start)
        self->status = set->options.start(self->loop, index, set->options.arg);
    snprintf(self->error.text, sizeof(self->error.text), "%s", eddy_last_error());
    sem_post(&set->member_started);
    await(&set->may_run);

    if (self->status == EDDY_OK) {
        eddy_loop_ref(self->loop);
        eddy_loop_run(self->loop);
    }
    /* Loops write to each other until the last moment, so they end in step. */
    pthread_barrier_wait(&set->together);
    if (self->status == EDDY_OK && set->options.finish)
        set->options.finish(self->loop, index, set->options.arg);
    pthread_barrier_wait(&set->together);
    if (self->loop)
        eddy__loop_wind_down(self->loop);
    pthread_barrier_wait(&set->together);
    await(&set->may_end); /* until the join, other threads may use the loop */
    eddy_loop_free(self->loop);
    return NULL;
}

static eddy_status launch(eddy_threads *set)
{
    member *next = &set->members[set->launched];
    char name[32];
    snprintf(name, sizeof(name), "%.11s-%u", set->options.name, set->launched);
    next->set = set;
    EDDY_TRY(eddy__thread_start(name, member_main, next, &next->thread));
    set->launched++;
    await(&set->member_started);
    return next->status == EDDY_OK ? EDDY_OK : eddy_fail(next->status, "%s", next->error.text);
}

eddy_status eddy_threads_start(const eddy_threads_options *options, eddy_threads **threads)
{
    *threads = NULL;
    unsigned count = options->count ? options->count : eddy_usable_cores();
    if (count > EDDY_LOOP_LIMIT)
        return eddy_fail(EDDY_ELIMIT, "%u threads are more than the limit of %d", count,
                         EDDY_LOOP_LIMIT);
    eddy_threads *set = eddy__zalloc(1, sizeof(*set) + count * sizeof(member));
    set->options = *options;
    set->options.name = options->name ? options->name : "loop";
    sem_init(&set->member_started, 0, 0);
    sem_init(&set->may_run, 0, 0);
    sem_init(&set->may_end, 0, 0);

    eddy_status status = EDDY_OK;
    while (status == EDDY_OK && set->launched < count)
        status = launch(set);
    pthread_barrier_init(&set->together, NULL, set->launched ? set->launched : 1);
    if (status == EDDY_OK)
        *threads = set;
    else
        eddy_threads_stop(set);
    for (unsigned i = 0; i < set->launched; i++)
        sem_post(&set->may_run);
    if (status != EDDY_OK)
        eddy_threads_join(set);
    return status;
}

unsigned eddy_threads_count(const eddy_threads *threads)
{
    return threads->launched;
}

eddy_loop *eddy_threads_loop(const eddy_threads *threads, unsigned index)
{
    EDDY__ASSERT(index < threads->launched);
    return threads->members[index].loop;
}

static void finish_broadcast(eddy__message *reply)
{
    broadcast *whole = EDDY__OWNER(reply, broadcast, reply);
    eddy_loop_unref(whole->caller);
    whole->done(whole->arg);
    free(whole);
}

static void run_part(eddy__message *message)
{
    broadcast_part *part = EDDY__OWNER(message, broadcast_part, message);
    broadcast *whole = part->whole;
    whole->run(eddy_loop_current(), (unsigned)(part - whole->parts), whole->arg);
    if (--whole->left > 0)
        return;
    if (whole->done)
        eddy__loop_send(whole->caller, &whole->reply, finish_broadcast);
    else
        free(whole);
}

void eddy_threads_broadcast(eddy_threads *threads, eddy_thread_callback run, eddy_callback done,
                            void *arg)
{
    unsigned count = threads->launched;
    broadcast *whole = eddy__alloc(sizeof(*whole) + count * sizeof(broadcast_part));
    *whole = (broadcast){run, done, arg, eddy_loop_current(), .left = count};
    EDDY__ASSERT(done == NULL || whole->caller != NULL);
    if (done)
        eddy_loop_ref(whole->caller);
    for (unsigned i = 0; i < count; i++) {
        whole->parts[i].whole = whole;
        eddy__loop_send(threads->members[i].loop, &whole->parts[i].message, run_part);
    }
}

static void stop_here(eddy__message *message)
{
    eddy_loop_stop(EDDY__OWNER(message, member, stop)->loop);
}

void eddy_threads_stop(eddy_threads *threads)
{
    if (atomic_exchange(&threads->stopping, true))
        return;
    for (unsigned i = 0, count = threads->launched; i < count; i++) {
        member *each = &threads->members[i];
        if (each->status == EDDY_OK)
            eddy__loop_send(each->loop, &each->stop, stop_here);
    }
}

void eddy_threads_join(eddy_threads *threads)
{
    for (unsigned i = 0; i < threads->launched; i++)
        sem_post(&threads->may_end);
    for (unsigned i = 0; i < threads->launched; i++)
        pthread_join(threads->members[i].thread, NULL);
    pthread_barrier_destroy(&threads->together);
    sem_destroy(&threads->member_started);
    sem_destroy(&threads->may_run);
    sem_destroy(&threads->may_end);
    free(threads);
}
