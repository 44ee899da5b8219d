#include "loop/harness.h"

#include <eddy/lane.h>

#include <semaphore.h>
#include <stdlib.h>

static sem_t gate;

static void wait_at_gate(void *arg)
{
    (void)arg;
    sem_wait(&gate);
}

static void do_nothing(void *arg)
{
    (void)arg;
}

LOOP_TEST(full_lane_refuses_and_delays_no_other)
{
    eddy_lane *lane, *twin;
    eddy_lane_options options = {.name = "slow", .threads = 1, .queue_limit = 2};
    assert_int_equal(eddy_lane_new(&options, &lane), EDDY_OK);
    assert_int_equal(eddy_lane_new(&options, &twin), EDDY_EEXISTS);
    assert_int_equal(eddy_lane_measure(lane).threads, 0);

    int done = 0, others = 0;
    eddy_lane_job *jobs[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(eddy_lane_submit(lane, wait_at_gate, count_call, &done, &jobs[i]),
                         EDDY_OK);
    assert_int_equal(eddy_lane_submit(lane, wait_at_gate, count_call, &done, NULL), EDDY_EBUSY);
    assert_int_equal(eddy_lane_submit(eddy_lane_files(), do_nothing, count_call, &others, NULL),
                     EDDY_OK);
    RUN_UNTIL(others == 1 && eddy_lane_measure(lane).running == 1);

    assert_false(eddy_lane_cancel(jobs[0]));
    assert_true(eddy_lane_cancel(jobs[1]));
    assert_true(eddy_lane_measure(lane).oldest_wait > 0);
    sem_post(&gate);
    sem_post(&gate);
    eddy_loop_run(loop);
    eddy_lane_stats stats = eddy_lane_measure(lane);
    assert_true(done == 2 && stats.completed == 2 && stats.canceled == 1 && stats.refused == 1);
    eddy_lane_free(lane);
}

LOOP_TEST(racing_cancel_either_withdraws_or_reports)
{
    int done = 0, withdrawn = 0;
    unsigned seed = 1;
    for (int i = 0; i < 3000; i++) {
        eddy_lane_job *job;
        assert_int_equal(eddy_lane_submit(eddy_lane_cpu(), do_nothing, count_call, &done, &job),
                         EDDY_OK);
        if (rand_r(&seed) % 2)
            withdrawn += eddy_lane_cancel(job);
    }
    eddy_loop_run(loop);
    assert_int_equal(done + withdrawn, 3000);
}

static void freeing_a_loop_waits_for_its_jobs(void **state)
{
    int done = 0;
    assert_int_equal(make_loop(state), 0);
    assert_int_equal(eddy_lane_submit(eddy_lane_files(), wait_at_gate, count_call, &done, NULL),
                     EDDY_OK);
    sem_post(&gate);
    eddy_loop_free(loop);
    assert_int_equal(done, 1);
}

int main(void)
{
    sem_init(&gate, 0, 0);
    const struct CMUnitTest tests[] = {
        WITH_LOOP(full_lane_refuses_and_delays_no_other),
        WITH_LOOP(racing_cancel_either_withdraws_or_reports),
        cmocka_unit_test(freeing_a_loop_waits_for_its_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
