#include "task/in_task.h"

#include "task/spares.h"
#include "task/task.h"

static eddy_status fail_after_yield(void *message)
{
    eddy_status status = eddy_fail(EDDY_EINVAL, "%s", (char *)message);
    EDDY_TRY(eddy_task_yield());
    return status;
}

static eddy_status each_task_has_its_own_message(UNUSED void *arg)
{
    eddy_fail(EDDY_ESQL, "mine");
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, fail_after_yield, "first");
    eddy_group_start(group, NULL, fail_after_yield, "second");
    CHECK_OK(eddy_task_yield());
    CHECK(strcmp(eddy_last_error(), "mine") == 0);
    CHECK_FAILS(eddy_group_wait(group), EDDY_EINVAL, "first");
    return EDDY_OK;
}

static eddy_status sleep_lasts_its_time(UNUSED void *arg)
{
    eddy_instant start = eddy_clock_now();
    CHECK_OK(eddy_task_sleep(EDDY_MILLISECONDS(5)));
    CHECK(eddy_clock_now() - start >= EDDY_MILLISECONDS(5));
    CHECK_OK(eddy_task_sleep(-1));
    return EDDY_OK;
}

static eddy_status deadline_of_a_scope_ends_with_it(UNUSED void *arg)
{
    eddy_instant outer = eddy_task_deadline();
    eddy_instant before = eddy_task_tighten_deadline(EDDY_MILLISECONDS(2));
    eddy_instant tight = eddy_task_deadline();
    CHECK(before == outer && eddy_task_tighten_deadline(EDDY_NEVER) == tight);
    CHECK_FAILS(eddy_task_sleep(EDDY_NEVER), EDDY_ETIMEDOUT, "timed out waiting for a sleep");
    CHECK(eddy_task_yield() == EDDY_ETIMEDOUT && eddy_task_check() == EDDY_ETIMEDOUT);
    eddy_task_restore_deadline(before);
    CHECK_OK(eddy_task_sleep(EDDY_MILLISECONDS(2)));
    return EDDY_OK;
}

struct trail {
    char steps[8];
    eddy_status wait_in_cleanup;
};

static void note_old(void *trail)
{
    strcat(((struct trail *)trail)->steps, "o");
}

static void note_new(void *arg)
{
    struct trail *trail = arg;
    strcat(trail->steps, "n");
    trail->wait_in_cleanup = eddy_task_sleep(FOREVER);
}

static eddy_status note_cancellation(void *trail)
{
    if (eddy_task_sleep(FOREVER) == EDDY_ECANCELED)
        strcat(((struct trail *)trail)->steps, "c");
    return EDDY_OK;
}

static eddy_status return_early(void *trail)
{
    eddy_task_defer(note_old, trail);
    eddy_cleanup_dismiss(eddy_task_defer(note_old, trail));
    eddy_group_start(eddy_group_new(), NULL, note_cancellation, trail);
    eddy_task_defer(note_new, trail);
    EDDY_TRY(eddy_task_yield());
    return eddy_fail(EDDY_EINVAL, "early");
}

static eddy_status children_end_before_cleanups(UNUSED void *arg)
{
    struct trail trail = {0};
    CHECK_FAILS(eddy_task_call(NULL, return_early, &trail), EDDY_EINVAL, "early");
    CHECK(strcmp(trail.steps, "cno") == 0 && trail.wait_in_cleanup == EDDY_ECANCELED);
    return EDDY_OK;
}

static void take_permit(void *semaphore)
{
    (void)!eddy_semaphore_try_acquire(semaphore);
}

static eddy_status take_permit_at_the_end(void *semaphore)
{
    eddy_task_defer(take_permit, semaphore);
    return EDDY_OK;
}

static eddy_status what_a_cleanup_takes_is_released_too(UNUSED void *arg)
{
    eddy_semaphore *semaphore = eddy_semaphore_new(1);
    CHECK_OK(eddy_task_call(NULL, take_permit_at_the_end, semaphore));
    CHECK_OK(eddy_semaphore_try_acquire(semaphore));
    eddy_semaphore_release(semaphore);
    eddy_semaphore_free(semaphore);
    return EDDY_OK;
}

static eddy_status first_failure_cancels_the_rest(UNUSED void *arg)
{
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, sleep_forever, NULL);
    eddy_group_start(group, NULL, fail_after_yield, "broken");
    CHECK_FAILS(eddy_group_wait(group), EDDY_EINVAL, "broken");

    eddy_group_start(group, NULL, sleep_forever, NULL);
    eddy_group_cancel(group);
    CHECK_OK(eddy_group_wait(group));
    eddy_group_start(group, &(eddy_task_options){.timeout = 1}, sleep_forever, NULL);
    CHECK(eddy_group_wait(group) == EDDY_ETIMEDOUT);
    return EDDY_OK;
}

static eddy_status take_both_steps(void *steps)
{
    EDDY_TRY(eddy_task_see_through(PATIENCE));
    eddy_task_cancel(eddy_task_current());
    EDDY_TRY(eddy_task_sleep(1));
    ++*(int *)steps;
    EDDY_TRY(eddy_task_see_through(1));
    return sleep_forever(NULL);
}

static eddy_status last_steps_ignore_cancellation_but_not_time(UNUSED void *arg)
{
    int steps = 0;
    CHECK(eddy_task_call(NULL, take_both_steps, &steps) == EDDY_ETIMEDOUT && steps == 1);
    return EDDY_OK;
}

static eddy_status nest(void *depth)
{
    return --*(int *)depth > 0 ? eddy_task_call(NULL, nest, depth) : sleep_forever(NULL);
}

static eddy_status cancellation_and_deadlines_reach_descendants(UNUSED void *arg)
{
    size_t count = eddy__task_count();
    int depth = 20;
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, nest, &depth);
    AWAIT(depth == 0);
    CHECK(eddy__task_count() == count + 20);
    eddy_group_cancel(group);
    CHECK_OK(eddy_group_wait(group));
    depth = 20;
    CHECK(within(EDDY_MILLISECONDS(2), nest, &depth) == EDDY_ETIMEDOUT);
    CHECK(eddy__task_count() == count);
    return EDDY_OK;
}

static eddy_status spin(UNUSED void *arg)
{
    for (;;)
        EDDY_TRY(eddy_task_yield());
}

static eddy_status yielding_does_not_starve_the_loop(UNUSED void *arg)
{
    eddy_group_start(eddy_group_new(), NULL, spin, NULL);
    CHECK_OK(eddy_task_sleep(EDDY_MILLISECONDS(3)));
    CHECK(within(EDDY_MILLISECONDS(3), spin, NULL) == EDDY_ETIMEDOUT);
    return EDDY_OK;
}

static eddy_status park_once(void *status)
{
    *(eddy_status *)status = eddy__task_park("a test");
    return EDDY_OK;
}

static eddy_status wake_wins_over_cancellation(UNUSED void *arg)
{
    eddy_status status = EDDY_EUNKNOWN;
    eddy_task *task = eddy__task_new("parker", EDDY_NEVER);
    eddy__task_run(task, park_once, &status);
    eddy_task_cancel(task);
    eddy__task_wake(task);
    CHECK(status == EDDY_EUNKNOWN);
    AWAIT(status == EDDY_OK);

    task = eddy__task_new("parker", EDDY_NEVER);
    eddy__task_run(task, park_once, &status);
    eddy__task_set_deadline(task, eddy_clock_now());
    AWAIT(status == EDDY_ETIMEDOUT);
    return EDDY_OK;
}

static eddy_status registry_shows_what_tasks_wait_for(UNUSED void *arg)
{
    eddy__task_context_of(eddy_task_current())->route = "/route";
    eddy_group_start(eddy_group_new(), &(eddy_task_options){.name = "sleeper"}, sleep_forever,
                     NULL);
    CHECK_OK(eddy_task_yield());
    eddy__task_info last = {0};
    for (eddy_task *task = NULL; (task = eddy__task_next(task)) != NULL;)
        last = eddy__task_describe(task);
    CHECK(last.name && strcmp(last.name, "sleeper") == 0 && strstr(last.awaited, "sleep"));
    CHECK(strcmp(last.context->route, "/route") == 0 && last.deadline == eddy_task_deadline());
    CHECK(last.parent_id == eddy__task_describe(eddy_task_current()).id);
    CHECK((char *)last.frame > last.stack_low && (char *)last.frame < last.stack_high);
    return EDDY_OK;
}

static eddy_status use_much_stack(UNUSED void *arg)
{
    char bytes[1024 * 1024];
    explicit_bzero(bytes, sizeof(bytes));
    return eddy_task_yield();
}

static eddy_status a_task_can_have_a_larger_stack(UNUSED void *arg)
{
    return eddy_task_call(&(eddy_task_options){.stack_size = 1500000}, use_much_stack, NULL);
}

static eddy_status accumulate(void *arg)
{
    double *total = arg, sum = *total;
    for (int i = 0; i < 10; i++) {
        sum += *total;
        EDDY_TRY(eddy_task_yield());
    }
    *total = sum;
    return EDDY_OK;
}

static eddy_status many_tasks_keep_their_registers(UNUSED void *arg)
{
    double totals[200];
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < 200; i++) {
        totals[i] = i;
        eddy_group_start(group, NULL, accumulate, &totals[i]);
    }
    CHECK_OK(eddy_group_wait(group));
    for (int i = 0; i < 200; i++)
        CHECK(totals[i] == i * 11);
    return EDDY_OK;
}

static void forget(UNUSED eddy__link *link)
{
}

static eddy_status only_spares_that_went_unused_are_freed(UNUSED void *arg)
{
    eddy__link links[1000] = {0};
    eddy__spares spares = {.destroy = forget};
    for (int i = 0; i < 1000; i++)
        eddy__spares_put(&spares, &links[i]);
    for (int period = 0; period < 20; period++) {
        for (int i = 0; i < 100; i++)
            CHECK(eddy__spares_take(&spares) == &links[999 - i]);
        for (int i = 900; i < 1000; i++)
            eddy__spares_put(&spares, &links[i]);
        spares.alarm.ring(&spares.alarm);
    }
    size_t left = spares.count;
    eddy__spares_free(&spares);
    CHECK(left == 100 + EDDY__SPARES_KEPT);
    return EDDY_OK;
}

static eddy_status linger(void *count)
{
    eddy_task_defer(count_call, count);
    return sleep_forever(NULL);
}

static eddy_status leave_a_task_behind(void *count)
{
    eddy_task_start(NULL, linger, count);
    return eddy_fail(EDDY_ELIMIT, "from main");
}

static void run_ends_the_tasks_that_are_left(UNUSED void **state)
{
    int count = 0;
    assert_int_equal(eddy_run(leave_a_task_behind, &count), EDDY_ELIMIT);
    assert_string_equal(eddy_last_error(), "from main");
    assert_int_equal(count, 1);
}

static void freeing_a_loop_ends_its_tasks(UNUSED void **state)
{
    int count = 0;
    eddy_loop *loop;
    assert_int_equal(eddy_loop_new(&loop), EDDY_OK);
    eddy_task_start(NULL, linger, &count);
    eddy_loop_free(loop);
    assert_int_equal(count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(each_task_has_its_own_message),
        TASK_TEST(sleep_lasts_its_time),
        TASK_TEST(deadline_of_a_scope_ends_with_it),
        TASK_TEST(children_end_before_cleanups),
        TASK_TEST(what_a_cleanup_takes_is_released_too),
        TASK_TEST(first_failure_cancels_the_rest),
        TASK_TEST(last_steps_ignore_cancellation_but_not_time),
        TASK_TEST(cancellation_and_deadlines_reach_descendants),
        TASK_TEST(yielding_does_not_starve_the_loop),
        TASK_TEST(wake_wins_over_cancellation),
        TASK_TEST(registry_shows_what_tasks_wait_for),
        TASK_TEST(a_task_can_have_a_larger_stack),
        TASK_TEST(many_tasks_keep_their_registers),
        TASK_TEST(only_spares_that_went_unused_are_freed),
        cmocka_unit_test(run_ends_the_tasks_that_are_left),
        cmocka_unit_test(freeing_a_loop_ends_its_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
