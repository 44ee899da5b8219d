/* A queue in which tasks of any loop wait. The caller's mutex guards it, a zeroed list. */
#ifndef EDDY_TASK_SHARED_WAIT_H
#define EDDY_TASK_SHARED_WAIT_H

#include "task/task.h"

#include <pthread.h>

/* As eddy__task_park_in(). Call it with `mutex` locked; it returns with it unlocked. */
EDDY_MUST_CHECK eddy_status eddy__shared_park(eddy__list *queue, pthread_mutex_t *mutex,
                                              const char *awaited, void *note);

/* With the mutex locked: the note of the first task, to fill in before waking it, or NULL. */
void *eddy__shared_first(const eddy__list *queue);
void eddy__shared_wake_first(eddy__list *queue);

#endif
