/* A loop for each cmocka test, and a way to run it until something holds. */
#ifndef TESTS_LOOP_HARNESS_H
#define TESTS_LOOP_HARNESS_H

#include <eddy/loop.h>

#include "unit.h"

static eddy_loop *loop;

static inline int make_loop(void **state)
{
    (void)state;
    return eddy_loop_new(&loop) == EDDY_OK ? 0 : -1;
}

static inline int free_loop(void **state)
{
    (void)state;
    eddy_loop_free(loop);
    return 0;
}

static inline void stop_loop(void *arg)
{
    (void)arg;
    eddy_loop_stop(loop);
}

static inline void run_for(eddy_duration time)
{
    eddy_timer *timer = eddy_timer_new(loop, stop_loop, NULL);
    eddy_timer_start(timer, time, 0);
    eddy_loop_run(loop);
    eddy_timer_free(timer);
}

static inline void count_call(void *counter)
{
    ++*(int *)counter;
}

#define LOOP_TEST(name) static void name(void **state __attribute__((unused)))
#define WITH_LOOP(name) cmocka_unit_test_setup_teardown(name, make_loop, free_loop)

#define RUN_UNTIL(condition)                                                                       \
    do {                                                                                           \
        eddy_instant limit = eddy_clock_now() + EDDY_SECONDS(60);                                  \
        while (!(condition)) {                                                                     \
            assert_true(eddy_clock_now() < limit);                                                 \
            run_for(EDDY_MICROSECONDS(200));                                                       \
        }                                                                                          \
    } while (0)

#endif
