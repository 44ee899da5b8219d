/* cmocka tests that run in a task. cmocka's assertions jump, which they must not do from a fiber's
 * stack, so these checks return a failure from the task instead. */
#ifndef EDDY_TESTS_IN_TASK_H
#define EDDY_TESTS_IN_TASK_H

#include <eddy/eddy.h>

#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#define PATIENCE EDDY_SECONDS(60)
#define FOREVER EDDY_SECONDS(3600)
#define UNUSED __attribute__((unused))

/* A status that nothing under test returns, so that a failed check cannot pass for a result. */
#define CHECK_FAILED EDDY_EROWS

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return eddy_fail(CHECK_FAILED, "%s:%d: %s (last error: %s)", __FILE__, __LINE__,       \
                             #condition, eddy_last_error());                                       \
    } while (0)

#define CHECK_OK(call) CHECK((call) == EDDY_OK)
#define CHECK_FAILS(call, status, words)                                                           \
    CHECK((call) == (status) && strstr(eddy_last_error(), words))

#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    CHECK_OK(eddy_task_sleep(EDDY_MILLISECONDS(1)))

static inline eddy_status run_patiently(void *test)
{
    return eddy_task_call(&(eddy_task_options){.timeout = PATIENCE}, (eddy_task_fn)test, NULL);
}

static inline void run_in_task(void **test)
{
    if (eddy_run(run_patiently, *test) != EDDY_OK)
        fail_msg("%s", eddy_last_error());
}

#define TASK_TEST(test)                                                                            \
    {                                                                                              \
        .name = #test, .test_func = run_in_task, .initial_state = (void *)(test)                   \
    }

static inline eddy_status sleep_forever(UNUSED void *arg)
{
    return eddy_task_sleep(FOREVER);
}

static inline void count_call(void *count)
{
    ++*(int *)count;
}

/* Runs `run(arg)` as a child with a deadline. */
static inline eddy_status within(eddy_duration timeout, eddy_task_fn run, void *arg)
{
    return eddy_task_call(&(eddy_task_options){.timeout = timeout}, run, arg);
}

/* Bytes that do not compress, in the task's arena. */
static inline eddy_slice noise(size_t size)
{
    unsigned seed = 1;
    char *bytes = eddy_arena_alloc(eddy_task_arena(), size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)((seed = seed * 1664525 + 1013904223) >> 24);
    return (eddy_slice){bytes, size};
}

/* Gives `object` back, and has the task pass it to `release` at its end. */
static inline void *kept(void *object, void (*release)(void *object))
{
    eddy_task_defer(release, object);
    return object;
}

static inline void free_buffer(void *buffer)
{
    eddy_buffer_free(buffer);
}

static inline eddy_buffer *task_buffer(void)
{
    return kept(eddy_arena_zalloc(eddy_task_arena(), 1, sizeof(eddy_buffer)), free_buffer);
}

struct on_loops {
    eddy_task_fn run;
    void *arg;
    _Atomic int running, failed;
};

static inline eddy_status run_and_count(void *arg)
{
    struct on_loops *all = arg;
    eddy_status status = all->run(all->arg);
    all->failed += status != EDDY_OK;
    all->running--;
    return status;
}

static inline eddy_status start_on_loop(UNUSED eddy_loop *loop, UNUSED unsigned index, void *all)
{
    eddy_task_start(&(eddy_task_options){.timeout = PATIENCE}, run_and_count, all);
    return EDDY_OK;
}

/* Runs `run(arg)` as a task on each of `count` new loops. */
static inline eddy_status on_loops(int count, eddy_task_fn run, void *arg)
{
    struct on_loops all = {run, arg, count, 0};
    eddy_threads_options options = {.count = (unsigned)count, .start = start_on_loop, .arg = &all};
    eddy_threads *threads;
    EDDY_TRY(eddy_threads_start(&options, &threads));
    while (all.running > 0 && eddy_task_sleep(EDDY_MILLISECONDS(1)) == EDDY_OK)
        continue;
    eddy_threads_stop(threads);
    eddy_threads_join(threads);
    CHECK(all.running == 0 && all.failed == 0);
    return EDDY_OK;
}

#endif
