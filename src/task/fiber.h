/* A stack with a guard below it, and the switch to and from it. */
#ifndef EDDY_TASK_FIBER_H
#define EDDY_TASK_FIBER_H

#include <eddy/status.h>

#include "base/list.h"

/* What -fstack-clash-protection assumes on AArch64. It takes address space, not memory. */
enum {
    EDDY__FIBER_GUARD = 64 * 1024
};

typedef struct {
    eddy__link link; /* for its owner's use */
    char *low;       /* the stack is `size` bytes from here up */
    size_t size;
    void (*entry)(void);
    void *saved, *resumer_saved;

    /* For the sanitizers. */
    void *fake_stack, *tsan_fiber, *tsan_resumer;
    const void *resumer_low;
    size_t resumer_size;
} eddy__fiber;

/* `entry` must never return. EDDY_EBUSY: the kernel gives no more mappings. */
EDDY_MUST_CHECK eddy_status eddy__fiber_new(size_t size, void (*entry)(void), eddy__fiber **fiber);
void eddy__fiber_free(eddy__fiber *fiber);

/* Runs `fiber` until it suspends itself. One fiber may resume another. */
void eddy__fiber_resume(eddy__fiber *fiber);
void eddy__fiber_suspend(eddy__fiber *fiber);

/* The innermost frame record of a suspended fiber. */
void *eddy__fiber_frame(const eddy__fiber *fiber);

#endif
