/* A set of threads that each run a loop. */
#ifndef EDDY_THREADS_H
#define EDDY_THREADS_H

#include <eddy/loop.h>

typedef struct eddy_threads eddy_threads;

/* Called on a thread of the set. `index` counts from 0. */
typedef void (*eddy_thread_callback)(eddy_loop *loop, unsigned index, void *arg);

typedef struct {
    unsigned count;   /* default: eddy_usable_cores() */
    const char *name; /* of the threads, for ps and top; default "loop" */

    /* Before the loop runs, one thread at a time in order. May be NULL. */
    eddy_status (*start)(eddy_loop *loop, unsigned index, void *arg);
    /* After every loop of the set has stopped and before any is freed, where `start` succeeded.
     * May be NULL. */
    eddy_thread_callback finish;
    void *arg;
} eddy_threads_options;

/* The cores that this process may use, given its affinity and its cgroup's quota. At least 1. */
unsigned eddy_usable_cores(void);

/* Starts the threads and blocks until each has run `start`. Their loops stay alive until
 * eddy_threads_stop(). The caller must join them. Fails as eddy_loop_new() or `start` does, and
 * then leaves no thread behind. */
EDDY_MUST_CHECK eddy_status eddy_threads_start(const eddy_threads_options *options,
                                               eddy_threads **threads);

/* From any thread. The loops last until the join. */
unsigned eddy_threads_count(const eddy_threads *threads);
eddy_loop *eddy_threads_loop(const eddy_threads *threads, unsigned index);

/* From any thread: runs `run` on every loop of the set, at the same time. Then, unless it is NULL,
 * runs `done(arg)` on the caller's loop, which is kept alive for it. */
void eddy_threads_broadcast(eddy_threads *threads, eddy_thread_callback run, eddy_callback done,
                            void *arg);

/* From any thread: stops each loop once it has run what was posted to it before. */
void eddy_threads_stop(eddy_threads *threads);

/* From a thread outside the set: blocks until the threads have ended, and frees the set. */
void eddy_threads_join(eddy_threads *threads);

#endif
