/* Call stacks, as addresses. */
#ifndef EDDY_DIAGNOSE_STACK_H
#define EDDY_DIAGNOSE_STACK_H

#include "task/task.h"

#include <signal.h>

enum {
    EDDY__STACK_DEPTH = 64
};

typedef struct {
    char owner[96]; /* the route, or else the task's name, or else the thread's */
    size_t depth;
    uintptr_t frames[EDDY__STACK_DEPTH]; /* innermost first; each lies within its instruction */
} eddy__stack;

/* Has `handler` take signal `number` from now on, so that it can call eddy__stack_of_signal(). */
void eddy__stack_handle_signal(int number, void (*handler)(int, siginfo_t *, void *context));

/* In a signal handler: what the signal interrupted, on a fiber or not. */
void eddy__stack_of_signal(eddy__stack *stack, const void *context);

/* On the task's thread. A task that is not parked gives no frames. */
void eddy__stack_of_task(eddy__stack *stack, const eddy__task_info *task);

#endif
