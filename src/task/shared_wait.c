#include "task/shared_wait.h"

#include "task/state.h"

struct waiter {
    eddy__link link;
    eddy__message message;
    eddy_loop *loop;
    eddy_task *task;
    void *note;
    bool arrived;
};

static void on_arrival(eddy__message *message)
{
    struct waiter *waiter = EDDY__OWNER(message, struct waiter, message);
    waiter->arrived = true;
    eddy__task_wake(waiter->task);
}

eddy_status eddy__shared_park(eddy__list *queue, pthread_mutex_t *mutex, const char *awaited,
                              void *note)
{
    struct waiter waiter = {.loop = eddy_loop_current(), .task = eddy_task_current(), .note = note};
    eddy__list_append(queue, &waiter.link);
    pthread_mutex_unlock(mutex);

    eddy_status status = EDDY_OK;
    while (status == EDDY_OK && !waiter.arrived)
        status = eddy__task_park(awaited);
    if (waiter.arrived)
        return EDDY_OK;

    pthread_mutex_lock(mutex);
    bool chosen = !eddy__link_is_listed(&waiter.link);
    eddy__link_remove(&waiter.link);
    pthread_mutex_unlock(mutex);
    if (!chosen)
        return status;
    /* The message is on its way, and lives on this stack. */
    while (!waiter.arrived)
        eddy__task_park_regardless(awaited);
    return EDDY_OK;
}

void *eddy__shared_first(const eddy__list *queue)
{
    const struct waiter *waiter = EDDY__LIST_FIRST(queue, struct waiter, link);
    return waiter ? waiter->note : NULL;
}

void eddy__shared_wake_first(eddy__list *queue)
{
    struct waiter *waiter = EDDY__OWNER(eddy__list_first(queue), struct waiter, link);
    eddy__link_remove(&waiter->link);
    if (waiter->loop == eddy_loop_current())
        on_arrival(&waiter->message);
    else
        eddy__loop_send(waiter->loop, &waiter->message, on_arrival);
}
