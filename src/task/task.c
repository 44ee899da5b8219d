#include <eddy/log.h>

#include "task/overflow.h"
#include "task/spares.h"
#include "task/state.h"

enum {
    DEFAULT_STACK_SIZE = 256 * 1024
};

/* How long tasks may keep waking each other before the loop gets to look for events. */
#define TIME_SLICE EDDY_MILLISECONDS(1)

/* A thread has one loop at most, so this is the loop's too. */
static _Thread_local struct scheduler {
    eddy_task *current;
    eddy_loop *loop;
    eddy__list ready, tasks;
    size_t count;
    uint64_t last_id;
    bool dispatching, finishing;
    eddy__deferred dispatch;
    eddy__alarm next_pass;
    eddy__spares spare_tasks, spare_fibers;
} scheduler __attribute__((tls_model("initial-exec")));

static void destroy_task(eddy__link *link)
{
    eddy_task *task = EDDY__OWNER(link, eddy_task, listed);
    eddy_arena_free(task->arena);
    free(task);
}

static void destroy_fiber(eddy__link *link)
{
    eddy__fiber_free(EDDY__OWNER(link, eddy__fiber, link));
}

static void scheduler_end(void *unused)
{
    (void)unused;
    eddy__task_finish_all();
    eddy__deferred_cancel(&scheduler.dispatch);
    eddy__alarm_stop(&scheduler.next_pass);
    eddy__spares_free(&scheduler.spare_tasks);
    eddy__spares_free(&scheduler.spare_fibers);
    eddy__overflow_unwatch();
    scheduler = (struct scheduler){0};
}

static void scheduler_begin(void)
{
    static eddy__local_key key = {.size = 1, .destroy = scheduler_end};
    scheduler.loop = eddy_loop_current();
    EDDY__ASSERT(scheduler.loop != NULL);
    scheduler.spare_tasks.destroy = destroy_task;
    scheduler.spare_fibers.destroy = destroy_fiber;
    eddy__loop_local(scheduler.loop, &key);
    eddy__overflow_watch();
}

/* A task's life */

eddy_task *eddy__task_new(const char *name, eddy_instant deadline)
{
    if (scheduler.loop == NULL)
        scheduler_begin();
    eddy_task *task = EDDY__ITEM(eddy__spares_take(&scheduler.spare_tasks), eddy_task, listed);
    if (task == NULL) {
        task = EDDY__NEW(eddy_task);
        task->arena = eddy_arena_new();
    }
    /* Its links, lists, alarm and fiber were left clear by the task before. */
    task->canceled = scheduler.finishing;
    task->ended = task->logs_failure = task->sees_through = false;
    task->deadline = deadline;
    task->started = eddy_loop_now(scheduler.loop);
    task->name = name ? name : "task";
    task->id = ++scheduler.last_id;
    task->stack_size = DEFAULT_STACK_SIZE;
    task->group = NULL;
    task->context = (eddy__task_context){0};
    task->error.text[0] = '\0';

    eddy__list_append(&scheduler.tasks, &task->listed);
    if (scheduler.count++ == 0)
        eddy_loop_ref(scheduler.loop);
    return task;
}

static void release_owned(void *arg)
{
    eddy_task *task = arg;
    for (eddy__owned *owned; (owned = EDDY__LIST_FIRST(&task->owned, eddy__owned, link));) {
        eddy__task_disown(owned);
        owned->release(owned);
    }
}

static void conclude(eddy_task *task, eddy_status status)
{
    if (task->group != NULL)
        eddy__group_note_result(task->group, status);
    else if (task->logs_failure && status != EDDY_OK && status != EDDY_ECANCELED)
        eddy_log(EDDY_LOG_ERROR, "task \"%s\" failed: %s", task->name,
                 task->error.text[0] ? task->error.text : eddy_status_text(status));

    task->canceled = true;
    if (!eddy__list_is_empty(&task->groups))
        eddy__group_end_children(task);
    release_owned(task);
    /* Both may point into the arena, and diagnosis may read them at any moment. */
    task->name = "ending task";
    task->context = (eddy__task_context){0};
    task->cleaning_up = true;
    eddy_arena_reset(task->arena);
    task->cleaning_up = false;
    task->ended = true;
}

/* A fiber outlives its task, and carries on here with the next one. */
static void serve_tasks(void)
{
    for (;;) {
        eddy_task *task = scheduler.current;
        conclude(task, task->run(task->arg));
        eddy__fiber_suspend(task->fiber);
    }
}

/* Stacks are taken as late as this so that children which never wait share one. */
static eddy_status take_fiber(eddy_task *task)
{
    if (task->stack_size == DEFAULT_STACK_SIZE)
        task->fiber = EDDY__ITEM(eddy__spares_take(&scheduler.spare_fibers), eddy__fiber, link);
    return task->fiber ? EDDY_OK : eddy__fiber_new(task->stack_size, serve_tasks, &task->fiber);
}

static void retire(eddy_task *task)
{
    if (task->fiber != NULL && task->stack_size == DEFAULT_STACK_SIZE)
        eddy__spares_put(&scheduler.spare_fibers, &task->fiber->link);
    else if (task->fiber != NULL)
        eddy__fiber_free(task->fiber);
    task->fiber = NULL;
    if (task->group != NULL)
        eddy__group_leave(task);
    if (eddy__alarm_is_set(&task->alarm))
        eddy__alarm_stop(&task->alarm);
    eddy__link_remove(&task->listed);
    eddy__spares_put(&scheduler.spare_tasks, &task->listed);

    if (--scheduler.count > 0)
        return;
    eddy_loop_unref(scheduler.loop);
    if (scheduler.finishing)
        eddy_loop_stop(scheduler.loop);
}

/* Inline, as is the round, so that between two tasks there is no return to mispredict. */
EDDY__INLINE void resume(eddy_task *task)
{
    eddy_task *resumer = scheduler.current;
    eddy__error_slot *resumer_error = eddy__error_use(&task->error);
    eddy_status status = task->fiber ? EDDY_OK : take_fiber(task);
    scheduler.current = task;
    if (status == EDDY_OK) {
        eddy__fiber_resume(task->fiber);
    } else {
        task->logs_failure = true;
        conclude(task, status);
    }
    scheduler.current = resumer;
    eddy__error_use(resumer_error);
    if (task->ended)
        retire(task);
}

void eddy__task_run(eddy_task *task, eddy_task_fn run, void *arg)
{
    task->run = run;
    task->arg = arg;
    resume(task);
}

/* Scheduling */

static void dispatch(eddy__deferred *deferred);

static void dispatch_later(eddy__alarm *alarm)
{
    (void)alarm;
    eddy__defer(scheduler.loop, &scheduler.dispatch, dispatch);
}

/* The clock costs more than a switch, so it is read less often as the rounds go on. */
static bool slice_is_over(unsigned round)
{
    return ((round & (round - 1)) == 0 || round % 64 == 0) &&
           eddy_clock_now() - eddy_loop_now(scheduler.loop) > TIME_SLICE;
}

/* A round runs the tasks that were ready when it began. */
EDDY__INLINE void run_round(void)
{
    const eddy__link *last = eddy__list_last(&scheduler.ready);
    for (eddy__link *link = NULL; link != last;) {
        link = eddy__list_first(&scheduler.ready);
        eddy__link_remove(link);
        resume(EDDY__OWNER(link, eddy_task, ready));
    }
}

static void dispatch(eddy__deferred *deferred)
{
    (void)deferred;
    scheduler.dispatching = true;
    for (unsigned round = 1;; round++) {
        run_round();
        if (eddy__list_is_empty(&scheduler.ready))
            break;
        if (slice_is_over(round)) {
            eddy__alarm_set(scheduler.loop, &scheduler.next_pass, eddy_loop_now(scheduler.loop),
                            dispatch_later);
            break;
        }
    }
    scheduler.dispatching = false;
}

static void make_ready(eddy_task *task)
{
    if (eddy__link_is_listed(&task->ready))
        return;
    if (!scheduler.dispatching && eddy__list_is_empty(&scheduler.ready))
        eddy__defer(scheduler.loop, &scheduler.dispatch, dispatch);
    eddy__list_append(&scheduler.ready, &task->ready);
}

eddy_instant eddy__from_now(eddy_duration duration)
{
    eddy_instant now = eddy_clock_now();
    return duration < EDDY_NEVER - now ? now + duration : EDDY_NEVER;
}

eddy_task *eddy__task_queue(const eddy_task_options *options, eddy_task_fn run, void *arg)
{
    eddy_task_options chosen = options ? *options : (eddy_task_options){0};
    eddy_task *task =
        eddy__task_new(chosen.name, chosen.timeout ? eddy__from_now(chosen.timeout) : EDDY_NEVER);
    if (chosen.stack_size > 0)
        task->stack_size = chosen.stack_size;
    task->run = run;
    task->arg = arg;
    make_ready(task);
    return task;
}

eddy_task *eddy_task_start(const eddy_task_options *options, eddy_task_fn run, void *arg)
{
    eddy_task *task = eddy__task_queue(options, run, arg);
    task->logs_failure = true;
    return task;
}

void eddy__task_finish_all(void)
{
    scheduler.finishing = true;
    EDDY__LIST_EACH(&scheduler.tasks, eddy_task, listed, task)
        eddy_task_cancel(task);
    while (scheduler.count > 0)
        eddy_loop_run(scheduler.loop);
    scheduler.finishing = false;
}

/* Waiting */

static eddy_status fail_interrupted(const eddy_task *task, const char *awaited)
{
    if (task->canceled)
        return eddy_fail(EDDY_ECANCELED, "canceled while waiting for %s", awaited);
    return eddy_fail(EDDY_ETIMEDOUT, "timed out waiting for %s", awaited);
}

static bool is_interrupted(const eddy_task *task)
{
    return task->canceled ||
           (task->deadline != EDDY_NEVER && task->deadline <= eddy_loop_now(scheduler.loop));
}

static void on_alarm(eddy__alarm *alarm)
{
    eddy_task *task = EDDY__OWNER(alarm, eddy_task, alarm);
    if (task->awaited == NULL || !task->interruptible)
        return;
    task->woken = task->woken || (task->until < task->deadline && !task->canceled);
    make_ready(task);
}

/* The alarm stays set between waits, so a task that waits many times sets it once. */
static void set_alarm(eddy_task *task)
{
    eddy_instant due = task->until < task->deadline ? task->until : task->deadline;
    bool set = eddy__alarm_is_set(&task->alarm);
    if (due != EDDY_NEVER && (!set || task->alarm.due != due))
        eddy__alarm_set(scheduler.loop, &task->alarm, due, on_alarm);
    else if (due == EDDY_NEVER && set)
        eddy__alarm_stop(&task->alarm);
}

static void suspend(eddy_task *task, const char *awaited, bool interruptible)
{
    task->awaited = awaited;
    task->interruptible = interruptible;
    task->woken = false;
    task->parked = eddy_loop_now(scheduler.loop);
    eddy__fiber_suspend(task->fiber);
    task->awaited = NULL;
}

bool eddy__task_is_interrupted(void)
{
    const eddy_task *task = eddy__task_running();
    return task->canceled || task->deadline <= eddy_clock_now();
}

eddy_status eddy__task_may_wait(const char *awaited)
{
    const eddy_task *task = eddy__task_running();
    return is_interrupted(task) ? fail_interrupted(task, awaited) : EDDY_OK;
}

eddy_status eddy__task_park_until(const char *awaited, eddy_instant until)
{
    eddy_task *task = eddy__task_running();
    if (is_interrupted(task))
        return fail_interrupted(task, awaited);
    task->until = until;
    set_alarm(task);
    suspend(task, awaited, true);
    return task->woken ? EDDY_OK : fail_interrupted(task, awaited);
}

eddy_status eddy__task_park(const char *awaited)
{
    return eddy__task_park_until(awaited, EDDY_NEVER);
}

void eddy__task_park_regardless(const char *awaited)
{
    suspend(eddy__task_running(), awaited, false);
}

void eddy__task_wake(eddy_task *task)
{
    if (task == NULL || task->awaited == NULL)
        return;
    task->woken = true;
    make_ready(task);
}

struct waiter {
    eddy__link link;
    eddy_task *task;
    void *note;
};

eddy_status eddy__task_park_in(eddy__list *queue, const char *awaited, void *note)
{
    struct waiter waiter = {.task = scheduler.current, .note = note};
    eddy__list_append(queue, &waiter.link);
    eddy_status status = eddy__task_park(awaited);
    eddy__link_remove(&waiter.link);
    return status;
}

bool eddy__task_wake_first(eddy__list *queue, void **note)
{
    struct waiter *waiter = EDDY__LIST_FIRST(queue, struct waiter, link);
    if (waiter == NULL)
        return false;
    eddy__link_remove(&waiter->link);
    eddy__task_wake(waiter->task);
    if (note != NULL)
        *note = waiter->note;
    return true;
}

void eddy__task_wake_all(eddy__list *queue)
{
    while (eddy__task_wake_first(queue, NULL))
        continue;
}

eddy_status eddy_task_sleep(eddy_duration duration)
{
    return eddy__task_park_until("a sleep to end", eddy__from_now(duration));
}

eddy_status eddy_task_yield(void)
{
    static const char awaited[] = "its turn";
    eddy_task *task = eddy__task_running();
    if (!is_interrupted(task)) {
        make_ready(task);
        suspend(task, awaited, false);
    }
    return is_interrupted(task) ? fail_interrupted(task, awaited) : EDDY_OK;
}

/* Deadlines and cancellation */

void eddy_task_cancel(eddy_task *task)
{
    if (task->canceled || task->sees_through)
        return;
    task->canceled = true;
    if (task->awaited != NULL && task->interruptible)
        make_ready(task);
    EDDY__LIST_EACH(&task->groups, eddy_group, link, group) {
        EDDY__LIST_EACH(&group->children, eddy_task, sibling, child)
            eddy_task_cancel(child);
    }
}

eddy_status eddy_task_check(void)
{
    const eddy_task *task = eddy__task_running();
    if (task->canceled)
        return eddy_fail(EDDY_ECANCELED, "the task was canceled");
    if (task->deadline != EDDY_NEVER && task->deadline <= eddy_clock_now())
        return eddy_fail(EDDY_ETIMEDOUT, "the task's deadline passed");
    return EDDY_OK;
}

eddy_instant eddy_task_deadline(void)
{
    return eddy__task_running()->deadline;
}

void eddy__task_set_deadline(eddy_task *task, eddy_instant deadline)
{
    task->deadline = deadline;
    if (task->awaited != NULL && task->interruptible)
        set_alarm(task);
}

eddy_instant eddy_task_tighten_deadline(eddy_duration timeout)
{
    eddy_task *task = eddy__task_running();
    eddy_instant before = task->deadline, tighter = eddy__from_now(timeout);
    if (tighter < before)
        task->deadline = tighter;
    return before;
}

eddy_status eddy_task_see_through(eddy_duration timeout)
{
    EDDY_TRY(eddy_task_check());
    eddy_task_tighten_deadline(timeout);
    eddy__task_running()->sees_through = true;
    return EDDY_OK;
}

void eddy_task_restore_deadline(eddy_instant before)
{
    eddy__task_running()->deadline = before;
}

/* What a task has */

eddy_task *eddy_task_current(void)
{
    return scheduler.current;
}

eddy_task *eddy__task_running(void)
{
    if (scheduler.current == NULL)
        eddy__abort(__FILE__, __LINE__, "a call that needs a task was made outside one");
    return scheduler.current;
}

eddy_arena *eddy__task_arena(eddy_task *task)
{
    return task->arena;
}

eddy_arena *eddy_task_arena(void)
{
    return eddy__task_running()->arena;
}

eddy_cleanup *eddy_task_defer(void (*run)(void *arg), void *arg)
{
    return eddy_arena_defer(eddy_task_arena(), run, arg);
}

void eddy__task_own(eddy__owned *owned, void (*release)(eddy__owned *owned))
{
    eddy__task_disown(owned);
    owned->release = release;
    eddy_task *task = eddy__task_running();
    eddy__list_prepend(&task->owned, &owned->link);
    /* What a clean-up leaves open would otherwise pass to the next task in this place. */
    if (task->cleaning_up)
        eddy_arena_defer(task->arena, release_owned, task);
}

eddy__task_context *eddy__task_context_of(eddy_task *task)
{
    return task ? &task->context : NULL;
}

eddy_task *eddy__task_parent(const eddy_task *task)
{
    return task->group ? task->group->parent : NULL;
}

eddy__task_info eddy__task_describe(const eddy_task *task)
{
    const eddy__fiber *fiber = task->fiber;
    return (eddy__task_info){
        .id = task->id,
        .parent_id = task->group ? task->group->parent->id : 0,
        .name = task->name,
        .awaited = task->awaited,
        .started = task->started,
        .parked = task->parked,
        .deadline = task->deadline,
        .context = &task->context,
        .stack_low = fiber ? fiber->low : NULL,
        .stack_high = fiber ? fiber->low + fiber->size : NULL,
        .frame = task->awaited ? fiber->context.frame : NULL,
    };
}

eddy_task *eddy__task_next(const eddy_task *task)
{
    const eddy__link *from = task ? &task->listed : &scheduler.tasks.ends;
    return EDDY__ITEM(eddy__list_next(&scheduler.tasks, from), eddy_task, listed);
}

size_t eddy__task_count(void)
{
    return scheduler.count;
}
