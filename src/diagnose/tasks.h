/* The tasks of all loops. */
#ifndef EDDY_DIAGNOSE_TASKS_H
#define EDDY_DIAGNOSE_TASKS_H

#include <eddy/buffer.h>
#include <eddy/clock.h>

/* From a task: lists the oldest 1,000 tasks of each loop, as text, with what each waits for and its
 * stack. A loop that does not answer within a second is listed as such. */
EDDY_MUST_CHECK eddy_status eddy__tasks_dump(eddy_buffer *out);

typedef struct {
    size_t tasks;
    size_t arena_bytes, stack_bytes; /* stacks as reserved, though mostly untouched */

    /* Of the tasks that hold a database connection, the one that has held it longest. */
    eddy_instant holding_since; /* 0 if there is none */
    char holder[96], holder_awaits[64];
} eddy__census;

/* From any thread: what the loops answered when they were last asked. It also asks them anew. */
eddy__census eddy__tasks_census(void);

#endif
