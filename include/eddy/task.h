/* Tasks: straight-line code on a fiber of its own, which lets the loop run while it waits.
 *
 * A task stays on the loop that started it, and so does everything in this header. A call that
 * "waits" must be made from a task, and besides its own statuses may return:
 *
 * EDDY_ETIMEDOUT  the task's deadline passed
 * EDDY_ECANCELED  the task was canceled
 *
 * Both last: every later wait fails in the same way at once. When its function returns, a task
 * cancels and awaits its children, closes its streams, runs its clean-ups and frees its arena. */
#ifndef EDDY_TASK_H
#define EDDY_TASK_H

#include <eddy/arena.h>
#include <eddy/lane.h>
#include <eddy/loop.h>

typedef struct eddy_task eddy_task;
typedef struct eddy_group eddy_group;
typedef struct eddy_channel eddy_channel;
typedef struct eddy_semaphore eddy_semaphore;

typedef eddy_status (*eddy_task_fn)(void *arg);

typedef struct {
    const char *name;      /* for diagnosis; borrowed until the task ends */
    eddy_duration timeout; /* 0: none. A child never outlasts its parent's deadline. */
    size_t stack_size;     /* 0: 256 KiB, of which only the pages touched take memory */
} eddy_task_options;

/* Makes a loop, runs `run(arg)` on it as a task, cancels and awaits the tasks that are left, runs
 * the loop until nothing keeps it alive, frees it, and returns the task's status with its message
 * in eddy_last_error(). */
EDDY_MUST_CHECK eddy_status eddy_run(eddy_task_fn run, void *arg);

/* eddy_run() for main(): gives 0, or prints the failure to standard error and gives 1. */
int eddy_main(eddy_task_fn run, void *arg);

/* Starts a task without a parent on this thread's loop, which it keeps alive. It begins after the
 * caller waits or returns to the loop. A failure other than EDDY_ECANCELED is logged. `options` may
 * be NULL. The handle is valid until the task's clean-ups have run. */
eddy_task *eddy_task_start(const eddy_task_options *options, eddy_task_fn run, void *arg);

/* Runs `run(arg)` as a child, waits until it has ended and returns its status and message. The
 * child has its own arena, so a long-lived task can use this to release memory as it goes. */
EDDY_MUST_CHECK eddy_status eddy_task_call(const eddy_task_options *options, eddy_task_fn run,
                                           void *arg);

/* Makes the present and later waits of `task` and its children fail. It does not wait. */
void eddy_task_cancel(eddy_task *task);

/* The running task, or NULL in a plain callback. */
eddy_task *eddy_task_current(void);

/* The running task's arena. */
eddy_arena *eddy_task_arena(void);

/* Calls `run(arg)` when the running task ends, newest first. Any wait inside it fails at once. By
 * then the task's streams, files, transactions and permits are gone, so it must leave them be. */
eddy_cleanup *eddy_task_defer(void (*run)(void *arg), void *arg);

/* The status that a wait would fail with now, or EDDY_OK. For loops that compute. */
EDDY_MUST_CHECK eddy_status eddy_task_check(void);

/* The running task's deadline, or EDDY_NEVER. */
eddy_instant eddy_task_deadline(void);

/* Brings the deadline forward to `timeout` from now, unless it is sooner already, and returns the
 * one before. Give that to eddy_task_restore_deadline() where the scope ends. */
eddy_instant eddy_task_tighten_deadline(eddy_duration timeout);
void eddy_task_restore_deadline(eddy_instant before);

/* For last steps that must all be taken once the first is. From now to its end the running task
 * ignores cancellation, and has at most `timeout` left. It fails if the task is canceled already.
 */
EDDY_MUST_CHECK eddy_status eddy_task_see_through(eddy_duration timeout);

/* Waits for at least `duration`. */
EDDY_MUST_CHECK eddy_status eddy_task_sleep(eddy_duration duration);

/* Waits while other tasks run. A task that keeps yielding does not starve timers or I/O. */
EDDY_MUST_CHECK eddy_status eddy_task_yield(void);

/* Groups */

/* A set of children of the running task. It belongs to that task's arena. */
eddy_group *eddy_group_new(void);

/* Starts a child, which inherits the caller's deadline, request id and trace. The first child to
 * fail cancels the others. `options` may be NULL. `arg` must outlive the child: keep it in the
 * arena, or call eddy_group_wait() on every path before its variable goes out of scope. */
void eddy_group_start(eddy_group *group, const eddy_task_options *options, eddy_task_fn run,
                      void *arg);

/* Waits until every child has ended, and returns the first failure with its message. If the caller
 * is canceled or late, it cancels the children and still waits for them. The group can be reused.
 */
EDDY_MUST_CHECK eddy_status eddy_group_wait(eddy_group *group);

/* Cancels the children. Their EDDY_ECANCELED does not count as a failure. */
void eddy_group_cancel(eddy_group *group);

/* Channels */

/* A first-in-first-out queue of up to `capacity` items, which are copied in and out. With 0, each
 * send waits for its receiver. The caller frees it when no task uses it any more. */
eddy_channel *eddy_channel_new(size_t item_size, size_t capacity);
void eddy_channel_free(eddy_channel *channel);

/* Waits for room. After a failure the item has not been sent. EDDY_ECLOSED: it is closed. */
EDDY_MUST_CHECK eddy_status eddy_channel_send(eddy_channel *channel, const void *item);

/* Never waits, so a plain callback may call it. EDDY_EBUSY: there is no room. */
EDDY_MUST_CHECK eddy_status eddy_channel_try_send(eddy_channel *channel, const void *item);

/* Waits for an item. EDDY_EEOF: the channel is closed and empty. */
EDDY_MUST_CHECK eddy_status eddy_channel_receive(eddy_channel *channel, void *item);

/* Refuses waiting and later sends. Queued items can still be received. */
void eddy_channel_close(eddy_channel *channel);

/* Semaphores */

/* The caller frees it when no task holds or awaits a permit. */
eddy_semaphore *eddy_semaphore_new(size_t permits);
void eddy_semaphore_free(eddy_semaphore *semaphore);

/* Waits for a permit, first in, first out. It is the task's until released or the task ends. */
EDDY_MUST_CHECK eddy_status eddy_semaphore_acquire(eddy_semaphore *semaphore);
void eddy_semaphore_release(eddy_semaphore *semaphore);

/* As eddy_semaphore_acquire(), but never waits. EDDY_EBUSY: no permit is free. */
EDDY_MUST_CHECK eddy_status eddy_semaphore_try_acquire(eddy_semaphore *semaphore);

/* Lanes */

/* Waits while `run(arg)` runs on a thread of `lane`, and returns its status and message. A job that
 * is still queued is withdrawn when the wait fails. One that has begun is awaited to its end,
 * because it borrows `arg`. EDDY_EBUSY: the lane's queue is full. */
EDDY_MUST_CHECK eddy_status eddy_lane_run(eddy_lane *lane, eddy_task_fn run, void *arg);

/* As eddy_lane_run(), but the wait also ends on time while the job runs. So `arg` must not point
 * into the task's stack or arena. It stays the caller's only on success. After any failure it is
 * passed to `discard`, at once or when the job ends. */
EDDY_MUST_CHECK eddy_status eddy_lane_run_owned(eddy_lane *lane, eddy_task_fn run, void *arg,
                                                void (*discard)(void *arg));

#endif
