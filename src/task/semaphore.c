#include "task/state.h"

struct eddy_semaphore {
    size_t permits, available;
    eddy__list waiters;
};

struct permit {
    eddy__owned owned;
    eddy_semaphore *semaphore;
};

eddy_semaphore *eddy_semaphore_new(size_t permits)
{
    eddy_semaphore *semaphore = EDDY__NEW(eddy_semaphore);
    semaphore->permits = semaphore->available = permits;
    return semaphore;
}

void eddy_semaphore_free(eddy_semaphore *semaphore)
{
    if (semaphore == NULL)
        return;
    EDDY__ASSERT(semaphore->available == semaphore->permits);
    EDDY__ASSERT(eddy__list_is_empty(&semaphore->waiters));
    free(semaphore);
}

static void give_back(eddy__owned *owned)
{
    struct permit *permit = EDDY__OWNER(owned, struct permit, owned);
    if (!eddy__task_wake_first(&permit->semaphore->waiters, NULL))
        permit->semaphore->available++;
    eddy__task_disown(owned);
    free(permit);
}

static void hold(eddy_semaphore *semaphore)
{
    struct permit *permit = EDDY__NEW(struct permit);
    permit->semaphore = semaphore;
    eddy__task_own(&permit->owned, give_back);
}

eddy_status eddy_semaphore_try_acquire(eddy_semaphore *semaphore)
{
    if (semaphore->available == 0)
        return eddy_fail(EDDY_EBUSY, "all %zu permits are taken", semaphore->permits);
    semaphore->available--;
    hold(semaphore);
    return EDDY_OK;
}

eddy_status eddy_semaphore_acquire(eddy_semaphore *semaphore)
{
    static const char awaited[] = "a semaphore";
    EDDY_TRY(eddy__task_may_wait(awaited));
    if (semaphore->available > 0)
        return eddy_semaphore_try_acquire(semaphore);
    EDDY_TRY(eddy__task_park_in(&semaphore->waiters, awaited, NULL));
    hold(semaphore);
    return EDDY_OK;
}

void eddy_semaphore_release(eddy_semaphore *semaphore)
{
    EDDY__LIST_EACH(&eddy__task_running()->owned, eddy__owned, link, owned) {
        if (owned->release == give_back &&
            EDDY__OWNER(owned, struct permit, owned)->semaphore == semaphore) {
            give_back(owned);
            return;
        }
    }
    eddy__abort(__FILE__, __LINE__, "a task released a semaphore that it does not hold");
}
