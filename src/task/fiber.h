/* A stack with a guard below it, and the switch to and from it. */
#ifndef EDDY_TASK_FIBER_H
#define EDDY_TASK_FIBER_H

#include <eddy/status.h>

#include "base/list.h"
#include "task/context.h"

#include <sanitizer/asan_interface.h>

#ifdef __has_feature
#define EDDY__HAS_FEATURE(name) __has_feature(name)
#else
#define EDDY__HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || EDDY__HAS_FEATURE(address_sanitizer)
#define EDDY__WITH_ASAN(statement) statement
#else
#define EDDY__WITH_ASAN(statement)
#endif

#if defined(__SANITIZE_THREAD__) || EDDY__HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define EDDY__WITH_TSAN(statement) statement
#else
#define EDDY__WITH_TSAN(statement)
#endif

/* What -fstack-clash-protection assumes on AArch64. It takes address space, not memory. */
enum {
    EDDY__FIBER_GUARD = 64 * 1024
};

typedef struct {
    eddy__link link; /* for its owner's use */
    char *low;       /* the stack is `size` bytes from here up */
    size_t size;
    void (*entry)(void);
    eddy__context context, resumer;

    /* For the sanitizers. */
    void *fake_stack, *tsan_fiber, *tsan_resumer;
    const void *resumer_low;
    size_t resumer_size;
} eddy__fiber;

/* `entry` must never return. EDDY_EBUSY: the kernel gives no more mappings. */
EDDY_MUST_CHECK eddy_status eddy__fiber_new(size_t size, void (*entry)(void), eddy__fiber **fiber);
void eddy__fiber_free(eddy__fiber *fiber);

/* Runs `fiber` until it suspends itself. One fiber may resume another. */
EDDY__INLINE void eddy__fiber_resume(eddy__fiber *fiber)
{
    EDDY__WITH_ASAN(void *fake_stack);
    EDDY__WITH_ASAN(__sanitizer_start_switch_fiber(&fake_stack, fiber->low, fiber->size));
    EDDY__WITH_TSAN(fiber->tsan_resumer = __tsan_get_current_fiber());
    EDDY__WITH_TSAN(__tsan_switch_to_fiber(fiber->tsan_fiber, 0));
    eddy__context_switch(&fiber->resumer, &fiber->context);
    EDDY__WITH_ASAN(__sanitizer_finish_switch_fiber(fake_stack, NULL, NULL));
}

EDDY__INLINE void eddy__fiber_suspend(eddy__fiber *fiber)
{
    EDDY__WITH_ASAN(__sanitizer_start_switch_fiber(&fiber->fake_stack, fiber->resumer_low,
                                                   fiber->resumer_size));
    EDDY__WITH_TSAN(__tsan_switch_to_fiber(fiber->tsan_resumer, 0));
    eddy__context_switch(&fiber->context, &fiber->resumer);
    EDDY__WITH_ASAN(__sanitizer_finish_switch_fiber(fiber->fake_stack, &fiber->resumer_low,
                                                    &fiber->resumer_size));
}

#endif
