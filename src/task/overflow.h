/* Names the task whose stack overflowed, before the process dies of it. */
#ifndef EDDY_TASK_OVERFLOW_H
#define EDDY_TASK_OVERFLOW_H

/* For the calling thread. */
void eddy__overflow_watch(void);
void eddy__overflow_unwatch(void);

#endif
