/* Tasks as the layers above build on them. All calls are for the task's own thread. */
#ifndef EDDY_TASK_TASK_H
#define EDDY_TASK_TASK_H

#include <eddy/task.h>

#include "base/list.h"

/* Starting in two steps, for callers that fill the arena or the context first. Neither makes a
 * system call or touches a timer. `deadline` may be EDDY_NEVER. */
eddy_task *eddy__task_new(const char *name, eddy_instant deadline);

/* Runs the task at once, until it first waits or ends. Its status is dropped. To learn of its end,
 * defer a clean-up on its arena: the first one deferred runs last, after all children. */
void eddy__task_run(eddy_task *task, eddy_task_fn run, void *arg);

eddy_arena *eddy__task_arena(eddy_task *task);

/* Moves the deadline of a running or waiting task either way. */
void eddy__task_set_deadline(eddy_task *task, eddy_instant deadline);

/* Waiting */

/* Suspends the running task. `awaited` names the wait for diagnosis and error messages, in words
 * that follow "waiting for", and is borrowed for the call. Returns EDDY_OK if and only if
 * eddy__task_wake() was called meanwhile, even if the task was canceled too, so whatever the waker
 * handed over is never lost. Otherwise EDDY_ETIMEDOUT or EDDY_ECANCELED, perhaps without waiting.
 */
EDDY_MUST_CHECK eddy_status eddy__task_park(const char *awaited);

/* Fails as eddy__task_park() would before it waits. For calls that may not need to wait. */
EDDY_MUST_CHECK eddy_status eddy__task_may_wait(const char *awaited);

/* Whether the running task is canceled or late. It leaves eddy_last_error() alone. */
bool eddy__task_is_interrupted(void);

/* The time `duration` from now, or EDDY_NEVER if that would overflow. */
eddy_instant eddy__from_now(eddy_duration duration);

/* As eddy__task_park(), but also returns EDDY_OK at `until`. */
EDDY_MUST_CHECK eddy_status eddy__task_park_until(const char *awaited, eddy_instant until);

/* Ends only by a wake. For the short wait until an operation gives back what it borrowed. */
void eddy__task_park_regardless(const char *awaited);

/* Queues a parked task to go on later in this pass, before output is written. It never runs the
 * task itself. Does nothing if `task` is NULL or not parked, so park in a loop on a condition. */
void eddy__task_wake(eddy_task *task);

/* Parks at the back of `queue`, a zeroed list, and is off it again on return. `note` is for whoever
 * wakes it. */
EDDY_MUST_CHECK eddy_status eddy__task_park_in(eddy__list *queue, const char *awaited, void *note);

/* Takes the first task off `queue`, wakes it and gives its note, if asked. False if it is empty. */
bool eddy__task_wake_first(eddy__list *queue, void **note);
void eddy__task_wake_all(eddy__list *queue);

/* Ownership */

/* Something that a task releases at its end unless it is disowned first. Unlike a clean-up it is
 * embedded and takes nothing from the arena. These are released newest first, before clean-ups. */
typedef struct eddy__owned {
    eddy__link link;
    void (*release)(struct eddy__owned *owned);
} eddy__owned;

/* Gives `owned`, zeroed at first, to the running task, taking it from any other. */
void eddy__task_own(eddy__owned *owned, void (*release)(eddy__owned *owned));

static inline void eddy__task_disown(eddy__owned *owned)
{
    eddy__link_remove(&owned->link);
}

/* Diagnosis */

/* How layers below src/trace make spans. */
typedef struct {
    struct eddy_span *(*start)(const char *name);
    eddy_status (*end)(struct eddy_span *span, eddy_status outcome);
} eddy__span_maker;

/* A task's place in a trace; zeroed outside one. */
typedef struct {
    uint64_t high, low; /* the trace's id */
    uint64_t span;      /* the present one's */
    const char *state;  /* the tracestate header, or NULL */
    bool sampled;
    const eddy__span_maker *maker; /* NULL unless the trace is recorded */
} eddy__trace_context;

/* What a task works for. It starts zeroed, and a child starts with a copy of its parent's. Whoever
 * sets a pointer keeps it valid until the task ends. */
typedef struct {
    const char *route;
    const char *request_id;
    void *request; /* the HTTP server's */
    eddy__trace_context trace;
    struct eddy__repeats *repeats;        /* a request's count of statements */
    const struct eddy_pg_error *pg_error; /* of its last statement */
    eddy_instant pg_written_at;           /* what a replica must have replayed to serve it */
    eddy_instant holding_since;           /* a database connection, in a transaction; or 0 */
} eddy__task_context;

/* NULL gives NULL. Safe in a signal handler on the task's thread, as is eddy_task_current(). */
eddy__task_context *eddy__task_context_of(eddy_task *task);

/* NULL unless it is a child. */
eddy_task *eddy__task_parent(const eddy_task *task);

typedef struct {
    uint64_t id, parent_id; /* unique in the loop; 0 for no parent */
    const char *name;
    const char *awaited; /* NULL unless it is parked */
    eddy_instant started, parked, deadline;
    const eddy__task_context *context;
    const char *stack_low, *stack_high;
    void *frame; /* of a parked task, to walk its frame pointers from */
} eddy__task_info;

/* Safe in a signal handler on the task's thread. */
eddy__task_info eddy__task_describe(const eddy_task *task);

/* This thread's task after `task`, or with NULL the oldest. */
eddy_task *eddy__task_next(const eddy_task *task);
size_t eddy__task_count(void);

/* Cancels this thread's tasks and runs the loop until they have ended. Call it outside
 * eddy_loop_run(), before freeing a loop that may still have tasks. */
void eddy__task_finish_all(void);

#endif
