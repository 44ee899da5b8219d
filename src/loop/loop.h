/* The loop as the layers above it use it: handles that are embedded in their owners, so that they
 * cost no allocation. All calls are for the loop's own thread, unless they say otherwise. */
#ifndef EDDY_LOOP_LOOP_H
#define EDDY_LOOP_LOOP_H

#include <eddy/loop.h>

#include "base/list.h"

#include <sys/types.h>

/* A one-shot timer. Zeroed, it is stopped. It does not keep its loop alive. */
typedef struct eddy__alarm {
    eddy_instant due;
    void (*ring)(struct eddy__alarm *alarm);
    eddy_loop *loop;                     /* NULL while stopped */
    struct eddy__alarm *previous, *next; /* in its chain */
    uint32_t heap_index;                 /* of a chain's first */
    uint32_t order;                      /* alarms that are due together ring as they were set */
} eddy__alarm;

/* Sets or moves the alarm. It rings no earlier than `due`, to well under a millisecond. */
void eddy__alarm_set(eddy_loop *loop, eddy__alarm *alarm, eddy_instant due,
                     void (*ring)(eddy__alarm *alarm));
void eddy__alarm_stop(eddy__alarm *alarm);

static inline bool eddy__alarm_is_set(const eddy__alarm *alarm)
{
    return alarm->loop != NULL;
}

/* Work put off until the loop has run this pass's callbacks. Deferred work, with any that it
 * defers in turn, runs in order before output is written and the loop waits. */
typedef struct eddy__deferred {
    eddy__link link;
    void (*run)(struct eddy__deferred *deferred);
} eddy__deferred;

/* Does nothing if `deferred` is queued already. */
void eddy__defer(eddy_loop *loop, eddy__deferred *deferred, void (*run)(eddy__deferred *deferred));

static inline void eddy__deferred_cancel(eddy__deferred *deferred)
{
    eddy__link_remove(&deferred->link);
}

/* As eddy__defer(), but for writing output: it runs after all deferred work, just before the loop
 * looks for events. What it queues waits for the next pass. */
void eddy__defer_output(eddy_loop *loop, eddy__deferred *deferred,
                        void (*run)(eddy__deferred *deferred));

/* As eddy__defer(), but it runs only if it is still queued when the loop is being freed. */
void eddy__defer_to_end(eddy_loop *loop, eddy__deferred *deferred,
                        void (*run)(eddy__deferred *deferred));

/* As eddy_loop_ref(), for something that the kernel or another thread is sure to hand back:
 * eddy_loop_free() waits for it too. */
void eddy__loop_hold(eddy_loop *loop);
void eddy__loop_unhold(eddy_loop *loop);

/* How much of a wait that ends in this pass may be the loop's own doing: a request leaves only at
 * the end of its pass, and a reply is seen only at the start of the next. */
eddy_duration eddy__loop_own_lag(const eddy_loop *loop);

/* A message to a loop. It belongs to that loop from eddy__loop_send() until `deliver` is called. */
typedef struct eddy__message {
    struct eddy__message *next;
    void (*deliver)(struct eddy__message *message);
} eddy__message;

/* From any thread. One sender's messages arrive in order. */
void eddy__loop_send(eddy_loop *loop, eddy__message *message,
                     void (*deliver)(eddy__message *message));

/* A module's state on each loop. Declare one key, static and not const. */
typedef struct {
    size_t size;
    void (*init)(void *state, eddy_loop *loop); /* may be NULL */
    void (*destroy)(void *state);               /* may be NULL */
    _Atomic unsigned slot;                      /* leave it 0 */
} eddy__local_key;

/* This loop's state for `key`: zeroed and given to `init` at first use. eddy_loop_free() destroys
 * the states, newest first, while the loop still works; `destroy` may close connections. */
void *eddy__loop_local(eddy_loop *loop, eddy__local_key *key);

/* What a watchdog needs, from any thread: when the loop last woke, or 0 while it sleeps or is not
 * running; its thread; and how many ticks and microtasks it has run since its last callback. */
eddy_instant eddy__loop_busy_since(const eddy_loop *loop);
pid_t eddy__loop_thread_id(const eddy_loop *loop);
uint64_t eddy__loop_tick_streak(const eddy_loop *loop);

/* From any thread: visits every loop of the process. None is freed meanwhile, so `visit` may send
 * it a message, which will be delivered. */
void eddy__loops_each(void (*visit)(eddy_loop *loop, void *arg), void *arg);

#endif
