/* Channels, semaphores and lanes. */
#include "task/in_task.h"

#include <semaphore.h>

static eddy_status send_hundred(void *channel)
{
    for (int i = 0; i < 100; i++)
        EDDY_TRY(eddy_channel_send(channel, &i));
    eddy_channel_close(channel);
    return EDDY_OK;
}

static eddy_status channel_keeps_order_at_any_capacity(UNUSED void *arg)
{
    for (size_t capacity = 0; capacity < 200; capacity = capacity * 3 + 1) {
        eddy_channel *channel = eddy_channel_new(sizeof(int), capacity);
        eddy_group *group = eddy_group_new();
        eddy_group_start(group, NULL, send_hundred, channel);
        int item;
        for (int i = 0; i < 100; i++)
            CHECK(eddy_channel_receive(channel, &item) == EDDY_OK && item == i);
        CHECK(eddy_channel_receive(channel, &item) == EDDY_EEOF);
        CHECK_OK(eddy_group_wait(group));
        eddy_channel_free(channel);
    }
    return EDDY_OK;
}

static eddy_status closing_refuses_senders_and_keeps_items(UNUSED void *arg)
{
    eddy_channel *channel = eddy_channel_new(sizeof(int), 1);
    int item = 7;
    CHECK_OK(eddy_channel_try_send(channel, &item));
    CHECK(eddy_channel_try_send(channel, &item) == EDDY_EBUSY);
    CHECK(within(EDDY_MILLISECONDS(1), send_hundred, channel) == EDDY_ETIMEDOUT);
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, send_hundred, channel);
    CHECK_OK(eddy_task_yield());
    eddy_channel_close(channel);
    CHECK(eddy_group_wait(group) == EDDY_ECLOSED);
    CHECK(eddy_channel_try_send(channel, &item) == EDDY_ECLOSED);
    item = 0;
    CHECK(eddy_channel_receive(channel, &item) == EDDY_OK && item == 7);
    CHECK(eddy_channel_receive(channel, &item) == EDDY_EEOF);
    eddy_channel_free(channel);
    return EDDY_OK;
}

struct turns {
    eddy_semaphore *semaphore;
    int arrived, admitted, inside;
};

static eddy_status take_turn(void *arg)
{
    struct turns *turns = arg;
    int place = turns->arrived++;
    EDDY_TRY(eddy_semaphore_acquire(turns->semaphore));
    CHECK(place == turns->admitted++ && ++turns->inside <= 2);
    EDDY_TRY(eddy_task_yield());
    turns->inside--;
    if (place % 2 == 0) /* the others leave it to their end */
        eddy_semaphore_release(turns->semaphore);
    return EDDY_OK;
}

static eddy_status semaphore_is_fair_and_never_leaks(UNUSED void *arg)
{
    struct turns turns = {.semaphore = eddy_semaphore_new(2)};
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < 20; i++)
        eddy_group_start(group, NULL, take_turn, &turns);
    CHECK_OK(eddy_group_wait(group));
    CHECK_OK(eddy_semaphore_try_acquire(turns.semaphore));
    CHECK_OK(eddy_semaphore_try_acquire(turns.semaphore));
    CHECK(eddy_semaphore_try_acquire(turns.semaphore) == EDDY_EBUSY);
    eddy_semaphore_release(turns.semaphore);
    eddy_semaphore_release(turns.semaphore);
    eddy_semaphore_free(turns.semaphore);
    return EDDY_OK;
}

static struct gate {
    eddy_lane *lane;
    sem_t open;
    _Atomic int entered;
    int discarded;
} gate;

static eddy_status pass_gate(UNUSED void *arg)
{
    gate.entered++;
    sem_wait(&gate.open);
    return eddy_fail(EDDY_EDENIED, "from the lane");
}

static eddy_status run_borrowed(void *status)
{
    *(eddy_status *)status = eddy_lane_run(gate.lane, pass_gate, NULL);
    return EDDY_OK;
}

static eddy_status run_owned(UNUSED void *arg)
{
    return eddy_lane_run_owned(gate.lane, pass_gate, &gate.discarded, count_call);
}

static void free_gate(UNUSED void *arg)
{
    sem_post(&gate.open);
    eddy_lane_free(gate.lane);
}

static eddy_status make_gate(void)
{
    gate = (struct gate){0};
    sem_init(&gate.open, 0, 0);
    eddy_task_defer(free_gate, NULL);
    return eddy_lane_new(&(eddy_lane_options){"gate", 1, 1, false}, &gate.lane);
}

static eddy_status borrowed_job_is_withdrawn_or_awaited(UNUSED void *arg)
{
    CHECK_OK(make_gate());
    eddy_status running = EDDY_OK, queued = EDDY_OK;
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, run_borrowed, &running);
    AWAIT(gate.entered == 1);
    eddy_group_start(group, NULL, run_borrowed, &queued);
    CHECK_OK(eddy_task_yield());
    CHECK(run_owned(NULL) == EDDY_EBUSY && gate.discarded == 1);
    eddy_group_cancel(group);
    AWAIT(queued == EDDY_ECANCELED);
    CHECK(running == EDDY_OK);
    sem_post(&gate.open);
    CHECK_OK(eddy_group_wait(group));
    CHECK(running == EDDY_EDENIED && gate.entered == 1);
    return EDDY_OK;
}

static eddy_status owned_job_is_left_behind(UNUSED void *arg)
{
    CHECK_OK(make_gate());
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, run_owned, NULL);
    AWAIT(gate.entered == 1);
    eddy_group_cancel(group);
    CHECK(eddy_group_wait(group) == EDDY_OK && gate.discarded == 0);
    sem_post(&gate.open);
    AWAIT(gate.discarded == 1);
    sem_post(&gate.open);
    CHECK_FAILS(run_owned(NULL), EDDY_EDENIED, "from the lane");
    CHECK(gate.discarded == 2);
    return EDDY_OK;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(channel_keeps_order_at_any_capacity),
        TASK_TEST(closing_refuses_senders_and_keeps_items),
        TASK_TEST(semaphore_is_fair_and_never_leaks),
        TASK_TEST(borrowed_job_is_withdrawn_or_awaited),
        TASK_TEST(owned_job_is_left_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
