/* Tasks on other loops. Only the main thread's loop, which outlives the others, starts them. */
#ifndef EDDY_SERVICE_REMOTE_H
#define EDDY_SERVICE_REMOTE_H

#include <eddy/task.h>

/* Runs `run(arg)` as a task on `loop`, with the caller's deadline, waits, and returns its status
 * and message. If the wait fails the task goes on, so `name` and `arg` must outlast it.
 *
 * EDDY_EBUSY  over a thousand such tasks have not ended */
EDDY_MUST_CHECK eddy_status eddy__run_on(eddy_loop *loop, const char *name, eddy_task_fn run,
                                         void *arg);

/* Waits until all such tasks have ended. */
EDDY_MUST_CHECK eddy_status eddy__remote_settle(void);

#endif
