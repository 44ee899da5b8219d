#include "loop/harness.h"

#include <eddy/buffer.h>
#include <eddy/threads.h>

#include "loop/loop.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static char trail[32];

static void mark(void *letter)
{
    strncat(trail, letter, 1);
}

static void microtask_that_queues(void *arg)
{
    mark(arg);
    eddy_loop_next_tick(loop, mark, "e");
    eddy_loop_microtask(loop, mark, "d");
}

static void immediate_that_queues(void *arg)
{
    mark(arg);
    eddy_loop_immediate(loop, mark, "h");
    eddy_loop_on_close(loop, mark, "g");
    eddy_loop_microtask(loop, microtask_that_queues, "c");
    eddy_loop_next_tick(loop, mark, "b");
}

LOOP_TEST(queues_drain_after_each_callback)
{
    eddy_loop_immediate(loop, immediate_that_queues, "a");
    eddy_loop_immediate(loop, mark, "f");
    eddy_loop_run(loop);
    assert_string_equal(trail, "abcdefgh");
}

LOOP_TEST(unreferenced_timer_fires_but_does_not_keep_the_loop)
{
    int beats = 0;
    eddy_timer *timer = eddy_timer_new(loop, count_call, &beats);
    eddy_timer_start(timer, EDDY_MICROSECONDS(100), EDDY_MICROSECONDS(100));
    eddy_timer_unref(timer);
    eddy_loop_run(loop);
    assert_int_equal(beats, 0);
    RUN_UNTIL(beats >= 3);

    beats = 0;
    eddy_timer_ref(timer);
    eddy_instant start = eddy_clock_now();
    eddy_timer_start(timer, EDDY_MILLISECONDS(3), 0);
    eddy_loop_run(loop);
    assert_int_equal(beats, 1);
    assert_true(eddy_clock_now() - start >= EDDY_MILLISECONDS(3));
    eddy_timer_free(timer);
}

static eddy_instant last_due;
static int rung;

static void ring_in_order(eddy__alarm *alarm)
{
    assert_true(alarm->due >= last_due && alarm->due <= eddy_clock_now());
    last_due = alarm->due;
    rung++;
}

LOOP_TEST(alarms_ring_in_order_after_moves_and_stops)
{
    static eddy__alarm alarms[500];
    unsigned seed = 1;
    for (int step = 0; step < 5000; step++) {
        eddy__alarm *alarm = &alarms[(size_t)rand_r(&seed) % EDDY__COUNT(alarms)];
        if (rand_r(&seed) % 4 == 0)
            eddy__alarm_stop(alarm);
        else
            eddy__alarm_set(loop, alarm, eddy_loop_now(loop) + rand_r(&seed) % 9000000,
                            ring_in_order);
    }
    int set = 0;
    for (size_t i = 0; i < EDDY__COUNT(alarms); i++)
        set += eddy__alarm_is_set(&alarms[i]);
    RUN_UNTIL(rung == set);
}

static const eddy__alarm *last_rung;

static void ring_ties_as_set(eddy__alarm *alarm)
{
    assert_true(last_rung == NULL || last_rung->due < alarm->due ||
                (last_rung->due == alarm->due && last_rung < alarm));
    last_rung = alarm;
}

LOOP_TEST(alarms_that_are_due_together_ring_as_they_were_set)
{
    static eddy__alarm alarms[2000];
    unsigned seed = 1;
    for (size_t i = 0; i < EDDY__COUNT(alarms); i++) {
        eddy__alarm_set(loop, &alarms[i], 1 + rand_r(&seed) % 30, ring_ties_as_set);
        if (i % 3 == 2)
            eddy__alarm_stop(&alarms[i - (size_t)rand_r(&seed) % 3]);
    }
    RUN_UNTIL(last_rung != NULL);
    for (size_t i = 0; i < EDDY__COUNT(alarms); i++)
        assert_false(eddy__alarm_is_set(&alarms[i]));
}

static void ring_again(eddy__alarm *alarm)
{
    eddy__alarm_set(loop, alarm, 1, ring_again);
}

LOOP_TEST(alarm_set_in_the_past_does_not_starve_other_phases)
{
    eddy__alarm alarm = {0};
    int calls = 0;
    ring_again(&alarm);
    eddy_loop_immediate(loop, count_call, &calls);
    eddy_loop_run(loop);
    eddy__alarm_stop(&alarm);
    assert_int_equal(calls, 1);
}

static void free_both_hooks(void *arg)
{
    eddy_hook **hooks = arg;
    eddy_hook_free(hooks[0]);
    eddy_hook_free(hooks[1]);
}

LOOP_TEST(hook_may_free_itself_and_the_next)
{
    int calls = 0;
    eddy_hook *hooks[2];
    hooks[0] = eddy_hook_idle(loop, free_both_hooks, hooks);
    hooks[1] = eddy_hook_idle(loop, count_call, &calls);
    eddy_loop_run(loop);
    assert_int_equal(calls, 0);
}

static void count_ready(void *counter, unsigned events)
{
    assert_int_equal(events, EDDY_READABLE);
    count_call(counter);
}

LOOP_TEST(watch_fires_while_ready_and_chosen)
{
    int ends[2], calls = 0;
    assert_int_equal(pipe(ends), 0);
    eddy_watch *watch = eddy_watch_new(loop, ends[0], count_ready, &calls);
    eddy_watch_set(watch, EDDY_READABLE);
    run_for(EDDY_MILLISECONDS(1));
    assert_int_equal(calls, 0);
    close(ends[1]);
    RUN_UNTIL(calls >= 3);
    eddy_watch_set(watch, 0);
    calls = 0;
    run_for(EDDY_MILLISECONDS(1));
    assert_int_equal(calls, 0);
    eddy_watch_free(watch);
    close(ends[0]);
}

LOOP_TEST(regular_file_is_always_ready)
{
    int fd = open("/proc/self/exe", O_RDONLY), calls = 0;
    eddy_watch *watch = eddy_watch_new(loop, fd, count_ready, &calls);
    eddy_watch_set(watch, EDDY_READABLE);
    RUN_UNTIL(calls >= 3);
    eddy_watch_free(watch);
    close(fd);
}

static void count_signal(void *counter, int number)
{
    assert_int_equal(number, SIGUSR1);
    count_call(counter);
}

LOOP_TEST(signal_reaches_every_watcher_and_is_restored)
{
    int calls = 0;
    eddy_signal *first, *second;
    assert_int_equal(eddy_signal_new(loop, SIGKILL, count_signal, NULL, &first), EDDY_EINVAL);
    assert_int_equal(eddy_signal_new(loop, SIGUSR1, count_signal, &calls, &first), EDDY_OK);
    assert_int_equal(eddy_signal_new(loop, SIGUSR1, count_signal, &calls, &second), EDDY_OK);
    raise(SIGUSR1);
    RUN_UNTIL(calls == 2);
    eddy_signal_free(first);
    raise(SIGUSR1);
    RUN_UNTIL(calls == 3);
    eddy_signal_free(second);
    assert_true(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
}

enum {
    THREADS = 3,
    MESSAGES = 5000,
};

static int numbers[THREADS][MESSAGES];
static atomic_int finished, destroyed;

static void receive_in_order(void *arg)
{
    int *number = arg;
    assert_true((number - numbers[0]) % MESSAGES == 0 || number[-1] == 1);
    *number = 1;
}

static void count_destroyed(void *state)
{
    destroyed += *(int *)state;
}

static void send_numbers(eddy_loop *own, unsigned index, void *arg)
{
    static eddy__local_key key = {.size = sizeof(int), .destroy = count_destroyed};
    ++*(int *)eddy__loop_local(own, &key);
    ++*(int *)eddy__loop_local(own, &key);
    for (int i = 0; i < MESSAGES; i++)
        eddy_loop_post(arg, receive_in_order, &numbers[index][i]);
}

static void count_finished(eddy_loop *own, unsigned index, void *arg)
{
    (void)own, (void)index, (void)arg;
    finished++;
}

static void check_numbers(void *arg)
{
    (void)arg;
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(numbers[i][MESSAGES - 1], 1);
    finished += 100;
}

LOOP_TEST(threads_send_in_order_and_clean_up)
{
    eddy_threads *threads;
    eddy_threads_options options = {.count = THREADS, .finish = count_finished};
    assert_int_equal(eddy_threads_start(&options, &threads), EDDY_OK);
    assert_int_not_equal(eddy_loop_index(eddy_threads_loop(threads, 0)), eddy_loop_index(loop));
    eddy_threads_broadcast(threads, send_numbers, check_numbers, loop);
    eddy_loop_run(loop);
    eddy_threads_stop(threads);
    eddy_threads_join(threads);
    assert_int_equal(finished, 100 + THREADS);
    assert_int_equal(destroyed, 2 * THREADS);
}

static eddy_status fail_second(eddy_loop *own, unsigned index, void *arg)
{
    (void)own, (void)arg;
    return index == 1 ? eddy_fail(EDDY_EDENIED, "not this one") : EDDY_OK;
}

LOOP_TEST(failed_start_unwinds_the_set)
{
    eddy_threads *threads;
    eddy_threads_options options = {.count = 3, .start = fail_second, .finish = count_finished};
    finished = 0;
    assert_int_equal(eddy_threads_start(&options, &threads), EDDY_EDENIED);
    assert_string_equal(eddy_last_error(), "not this one");
    assert_int_equal(finished, 1);
}

static void block(void *arg)
{
    (void)arg;
    usleep(150000);
    assert_true(eddy_loop_measure(loop).delay_max >= EDDY_MILLISECONDS(150));
}

LOOP_TEST(blocking_shows_as_delay_and_fades)
{
    eddy_loop_immediate(loop, block, NULL);
    eddy_loop_run(loop);
    eddy_loop_load load = eddy_loop_measure(loop);
    assert_true(load.delay_p99 >= EDDY_MILLISECONDS(150) && load.busy >= load.delay_max);
    assert_true(load.utilisation > 0 && load.delay > 0);
    RUN_UNTIL(eddy_loop_delay(loop) < load.delay / 2);
}

static void note_lag(void *lag)
{
    *(eddy_duration *)lag = eddy__loop_own_lag(loop);
}

static void block_then_note_lag(void *lag)
{
    usleep(20000);
    eddy_loop_immediate(loop, note_lag, lag);
}

LOOP_TEST(a_long_pass_is_the_next_ones_own_lag)
{
    eddy_duration lag = 0;
    eddy_loop_immediate(loop, block_then_note_lag, &lag);
    eddy_loop_run(loop);
    assert_true(lag >= EDDY_MILLISECONDS(20));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LOOP(queues_drain_after_each_callback),
        WITH_LOOP(unreferenced_timer_fires_but_does_not_keep_the_loop),
        WITH_LOOP(alarms_ring_in_order_after_moves_and_stops),
        WITH_LOOP(alarms_that_are_due_together_ring_as_they_were_set),
        WITH_LOOP(alarm_set_in_the_past_does_not_starve_other_phases),
        WITH_LOOP(hook_may_free_itself_and_the_next),
        WITH_LOOP(watch_fires_while_ready_and_chosen),
        WITH_LOOP(regular_file_is_always_ready),
        WITH_LOOP(signal_reaches_every_watcher_and_is_restored),
        WITH_LOOP(threads_send_in_order_and_clean_up),
        WITH_LOOP(failed_start_unwinds_the_set),
        WITH_LOOP(blocking_shows_as_delay_and_fades),
        WITH_LOOP(a_long_pass_is_the_next_ones_own_lag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
