/* Callbacks that wait for their place in a pass. */
#include "loop/state.h"

typedef struct {
    eddy_callback run;
    void *arg;
} call;

struct eddy_hook {
    eddy__link link;
    call call;
    eddy_loop *kept_alive; /* by an idle hook */
};

static void push_call(eddy_buffer *queue, eddy_callback run, void *arg)
{
    eddy_buffer_append(queue, (eddy_slice){(const char *)&(call){run, arg}, sizeof(call)});
}

static void run_first_call(eddy_buffer *queue)
{
    call first;
    memcpy(&first, queue->data, sizeof(first));
    eddy_buffer_consume(queue, sizeof(first));
    first.run(first.arg);
}

void eddy_loop_next_tick(eddy_loop *loop, eddy_callback run, void *arg)
{
    push_call(&loop->ticks, run, arg);
}

void eddy_loop_microtask(eddy_loop *loop, eddy_callback run, void *arg)
{
    push_call(&loop->microtasks, run, arg);
}

void eddy_loop_pending(eddy_loop *loop, eddy_callback run, void *arg)
{
    push_call(&loop->pending, run, arg);
}

void eddy_loop_immediate(eddy_loop *loop, eddy_callback run, void *arg)
{
    push_call(&loop->immediates, run, arg);
}

void eddy_loop_on_close(eddy_loop *loop, eddy_callback run, void *arg)
{
    push_call(&loop->closers, run, arg);
}

void eddy__ticks_run(eddy_loop *loop)
{
    uint64_t streak = 0;
    while (loop->ticks.len > 0 || loop->microtasks.len > 0) {
        eddy_buffer *queue = loop->ticks.len > 0 ? &loop->ticks : &loop->microtasks;
        while (queue->len > 0) {
            atomic_store_explicit(&loop->tick_streak, ++streak, memory_order_relaxed);
            run_first_call(queue);
        }
    }
    atomic_store_explicit(&loop->tick_streak, 0, memory_order_relaxed);
}

uint64_t eddy__loop_tick_streak(const eddy_loop *loop)
{
    return atomic_load_explicit(&loop->tick_streak, memory_order_relaxed);
}

void eddy__calls_run(eddy_loop *loop, eddy_buffer *queue)
{
    for (size_t left = queue->len / sizeof(call); left > 0; left--) {
        run_first_call(queue);
        eddy__after_callback(loop);
    }
}

/* `list` must not be empty, and is so afterwards. */
static void take_all(eddy__list *batch, eddy__list *list)
{
    eddy__link_insert_after(&list->ends, &batch->ends);
    eddy__link_remove(&list->ends);
}

static eddy_hook *hook_new(eddy__list *hooks, eddy_callback run, void *arg)
{
    eddy_hook *hook = EDDY__NEW(eddy_hook);
    hook->call = (call){run, arg};
    eddy__list_append(hooks, &hook->link);
    return hook;
}

eddy_hook *eddy_hook_idle(eddy_loop *loop, eddy_callback run, void *arg)
{
    eddy_hook *hook = hook_new(&loop->idle_hooks, run, arg);
    hook->kept_alive = loop;
    eddy_loop_ref(loop);
    return hook;
}

eddy_hook *eddy_hook_prepare(eddy_loop *loop, eddy_callback run, void *arg)
{
    return hook_new(&loop->prepare_hooks, run, arg);
}

void eddy_hook_free(eddy_hook *hook)
{
    if (hook == NULL)
        return;
    if (hook->kept_alive)
        eddy_loop_unref(hook->kept_alive);
    eddy__link_remove(&hook->link);
    free(hook);
}

void eddy__hooks_run(eddy_loop *loop, eddy__list *hooks)
{
    if (eddy__list_is_empty(hooks))
        return;
    eddy__list batch;
    take_all(&batch, hooks);
    for (eddy_hook *hook; (hook = EDDY__LIST_FIRST(&batch, eddy_hook, link));) {
        eddy__link_remove(&hook->link);
        eddy__list_append(hooks, &hook->link);
        hook->call.run(hook->call.arg);
        eddy__after_callback(loop);
    }
}

void eddy__enqueue(eddy__list *list, eddy__deferred *deferred, void (*run)(eddy__deferred *))
{
    if (eddy__link_is_listed(&deferred->link))
        return;
    deferred->run = run;
    eddy__list_append(list, &deferred->link);
}

void eddy__defer(eddy_loop *loop, eddy__deferred *deferred, void (*run)(eddy__deferred *deferred))
{
    eddy__enqueue(&loop->deferred, deferred, run);
}

void eddy__defer_output(eddy_loop *loop, eddy__deferred *deferred,
                        void (*run)(eddy__deferred *deferred))
{
    eddy__enqueue(&loop->output, deferred, run);
}

void eddy__defer_to_end(eddy_loop *loop, eddy__deferred *deferred,
                        void (*run)(eddy__deferred *deferred))
{
    eddy__enqueue(&loop->at_end, deferred, run);
}

static void run_until_empty(eddy_loop *loop, eddy__list *list)
{
    for (eddy__deferred *next; (next = EDDY__LIST_FIRST(list, eddy__deferred, link));) {
        eddy__link_remove(&next->link);
        next->run(next);
        eddy__after_callback(loop);
    }
}

void eddy__deferred_run(eddy_loop *loop)
{
    run_until_empty(loop, &loop->deferred);
}

void eddy__batch_run(eddy_loop *loop, eddy__list *list)
{
    if (eddy__list_is_empty(list))
        return;
    eddy__list batch;
    take_all(&batch, list);
    run_until_empty(loop, &batch);
}
