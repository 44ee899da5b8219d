#include "process/children.h"

static eddy_status echo(eddy_slice input, eddy_buffer *output)
{
    eddy_buffer_append(output, input);
    return EDDY_OK;
}

static eddy_status tell_pid(UNUSED eddy_slice input, eddy_buffer *output)
{
    eddy_buffer_append_i64(output, getpid());
    return EDDY_OK;
}

static eddy_status count(UNUSED eddy_slice input, eddy_buffer *output)
{
    static int calls;
    eddy_buffer_append_i64(output, calls++);
    return EDDY_OK;
}

static eddy_status refuse(eddy_slice input, UNUSED eddy_buffer *output)
{
    return eddy_fail(EDDY_EPROTOCOL, "cannot use %s", input.data);
}

static eddy_status swell(UNUSED eddy_slice input, eddy_buffer *output)
{
    eddy_buffer_printf(output, "%5000d", 0);
    return EDDY_OK;
}

static eddy_status die(eddy_slice input, UNUSED eddy_buffer *output)
{
    if (input.len == 0)
        raise(SIGUSR1);
    _exit(7);
}

static eddy_status hang(UNUSED eddy_slice input, UNUSED eddy_buffer *output)
{
    return pause() ? EDDY_ESYSTEM : EDDY_OK;
}

static const eddy_worker_job jobs[] = {{"echo", echo},     {"pid", tell_pid}, {"count", count},
                                       {"refuse", refuse}, {"swell", swell},  {"die", die},
                                       {"hang", hang},     {NULL, NULL}};

static eddy_workers *pool;

static void free_pool(UNUSED void *arg)
{
    eddy_workers_free(pool);
}

static eddy_status make_pool(eddy_workers_options options)
{
    EDDY_TRY(eddy_workers_new(&options, &pool));
    eddy_task_defer(free_pool, NULL);
    return EDDY_OK;
}

static eddy_status run(const char *job, const char *input)
{
    eddy_slice output;
    return eddy_workers_run(pool, job, eddy_slice_of(input), eddy_task_arena(), &output);
}

static int64_t number_from(const char *job)
{
    eddy_slice output;
    int64_t number;
    eddy_status status = eddy_workers_run(pool, job, (eddy_slice){0}, eddy_task_arena(), &output);
    return status == EDDY_OK && eddy_slice_to_i64(output, &number) ? number : -1;
}

static eddy_status workers_are_reused(UNUSED void *arg)
{
    CHECK_OK(make_pool((eddy_workers_options){.count = 3}));
    int64_t pid = number_from("pid");
    eddy_slice input = noise(3000000), output;
    CHECK_OK(eddy_workers_run(pool, "echo", input, eddy_task_arena(), &output));
    CHECK(eddy_slice_equal(output, input) && output.data[output.len] == '\0');
    CHECK_FAILS(run("refuse", "this"), EDDY_EPROTOCOL, "cannot use this");
    CHECK_FAILS(run("other", ""), EDDY_EINVAL, "no worker job \"other\"");
    CHECK(pid > 0 && pid != getpid() && number_from("pid") == pid);
    CHECK(eddy_workers_measure(pool).processes == 1 && eddy_workers_measure(pool).completed == 4);
    return EDDY_OK;
}

static eddy_status sizes_are_bounded(UNUSED void *arg)
{
    CHECK_OK(make_pool((eddy_workers_options){.max_bytes = 4}));
    CHECK_FAILS(run("echo", "12345"), EDDY_ELIMIT, "input is over 4 bytes");
    CHECK_FAILS(run("swell", ""), EDDY_ELIMIT, "output is over 4 bytes");
    CHECK_FAILS(run("refuse", "it"), EDDY_EPROTOCOL, "cannot use it");
    CHECK_OK(run("echo", "1234"));
    return EDDY_OK;
}

static eddy_status run_hang(UNUSED void *arg)
{
    return run("hang", "");
}

static eddy_status expect_own_turn(void *next)
{
    int64_t place = (*(int64_t *)next)++;
    CHECK(number_from("count") == place);
    return EDDY_OK;
}

static eddy_status the_queue_is_fair_and_bounded(UNUSED void *arg)
{
    static int64_t next;
    CHECK_OK(make_pool((eddy_workers_options){.count = 1, .queue_limit = 5}));
    int64_t first_pid = number_from("pid");
    eddy_group *stuck = eddy_group_new(), *waiting = eddy_group_new();
    eddy_group_start(stuck, NULL, run_hang, NULL);
    for (int i = 0; i < 5; i++)
        eddy_group_start(waiting, NULL, expect_own_turn, &next);
    AWAIT(eddy_workers_measure(pool).queued == 5);
    CHECK(run("echo", "") == EDDY_EBUSY);
    eddy_group_cancel(stuck);
    CHECK_OK(eddy_group_wait(waiting));
    AWAIT(kill((pid_t)first_pid, 0) != 0);
    return EDDY_OK;
}

static eddy_status a_hung_job_is_killed_at_its_deadline(UNUSED void *arg)
{
    CHECK_OK(make_pool((eddy_workers_options){.timeout = EDDY_MILLISECONDS(50)}));
    CHECK(run("hang", "") == EDDY_ETIMEDOUT && eddy_workers_measure(pool).killed == 1);
    AWAIT(!has_children());
    return EDDY_OK;
}

static eddy_status a_crash_fails_only_its_own_job(UNUSED void *arg)
{
    CHECK_OK(make_pool((eddy_workers_options){.count = 1}));
    CHECK_FAILS(run("die", ""), EDDY_ECLOSED, "died of signal 10");
    CHECK_FAILS(run("die", "exit"), EDDY_ECLOSED, "exited with code 7 during job \"die\"");
    int64_t pid = number_from("pid");
    CHECK(pid > 0 && kill((pid_t)pid, SIGKILL) == 0);
    AWAIT(is_dead(pid));
    CHECK_OK(run("echo", "after an idle worker died"));
    CHECK(eddy_workers_measure(pool).crashed == 3);
    return EDDY_OK;
}

static eddy_status run_many(UNUSED void *arg)
{
    for (int i = 0; i < 50; i++)
        CHECK(number_from("pid") > 0);
    return EDDY_OK;
}

static eddy_status loops_share_one_pool(UNUSED void *arg)
{
    CHECK_OK(make_pool((eddy_workers_options){.count = 2}));
    CHECK_OK(on_loops(4, run_many, NULL));
    eddy_workers_stats stats = eddy_workers_measure(pool);
    CHECK(stats.completed == 200 && stats.processes <= 2 && stats.running == 0);
    eddy_scrape *scrape = eddy_metrics_scrape(eddy_task_arena());
    CHECK(eddy_scrape_total(scrape, "worker_jobs_total").value == 200);
    return EDDY_OK;
}

static void freed_pools_leave_no_process(UNUSED void **state)
{
    assert_false(has_children());
}

int main(int argc, char **argv)
{
    eddy_workers_main(argc, argv, jobs);
    const struct CMUnitTest tests[] = {
        TASK_TEST(workers_are_reused),
        TASK_TEST(sizes_are_bounded),
        TASK_TEST(the_queue_is_fair_and_bounded),
        TASK_TEST(a_hung_job_is_killed_at_its_deadline),
        TASK_TEST(a_crash_fails_only_its_own_job),
        TASK_TEST(loops_share_one_pool),
        cmocka_unit_test(freed_pools_leave_no_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
