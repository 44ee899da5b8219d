#include "task/fiber.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#define WITH_ASAN(statement) statement
#else
#define WITH_ASAN(statement)
#endif

#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(statement) statement
#else
#define WITH_TSAN(statement)
#endif

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* Linux 6.13 */
#endif

void *eddy__context_make(void *top, void (*entry)(void *), void *arg);
void eddy__context_switch(void **save, void *resume);
void *eddy__context_frame(void *saved);

static void begin(void *arg)
{
    eddy__fiber *fiber = arg;
    WITH_ASAN(__sanitizer_finish_switch_fiber(NULL, &fiber->resumer_low, &fiber->resumer_size));
    fiber->entry();
}

/* A guard made by madvise() does not split the mapping, so vm.max_map_count is no limit. */
static char *map_stack(size_t size)
{
    char *base = mmap(NULL, EDDY__FIBER_GUARD + size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return NULL;
    if (madvise(base, EDDY__FIBER_GUARD, MADV_GUARD_INSTALL) != 0 &&
        mprotect(base, EDDY__FIBER_GUARD, PROT_NONE) != 0) {
        munmap(base, EDDY__FIBER_GUARD + size);
        return NULL;
    }
    return base + EDDY__FIBER_GUARD;
}

eddy_status eddy__fiber_new(size_t size, void (*entry)(void), eddy__fiber **fiber)
{
    size = (size + EDDY__FIBER_GUARD - 1) / EDDY__FIBER_GUARD * EDDY__FIBER_GUARD;
    char *low = map_stack(size);
    if (low == NULL)
        return eddy_fail(EDDY_EBUSY, "cannot map a stack for another task (see vm.max_map_count)");

    eddy__fiber *made = EDDY__NEW(eddy__fiber);
    *made = (eddy__fiber){.low = low, .size = size, .entry = entry};
    /* Stacks that all began at one page offset would compete for the same cache sets. */
    static _Thread_local size_t count;
    made->saved = eddy__context_make(low + size - (count++ % 8) * 256, begin, made);
    WITH_TSAN(made->tsan_fiber = __tsan_create_fiber(0));
    *fiber = made;
    return EDDY_OK;
}

void eddy__fiber_free(eddy__fiber *fiber)
{
    WITH_TSAN(__tsan_destroy_fiber(fiber->tsan_fiber));
    ASAN_UNPOISON_MEMORY_REGION(fiber->low, fiber->size);
    munmap(fiber->low - EDDY__FIBER_GUARD, EDDY__FIBER_GUARD + fiber->size);
    free(fiber);
}

void eddy__fiber_resume(eddy__fiber *fiber)
{
    WITH_ASAN(void *fake_stack);
    WITH_ASAN(__sanitizer_start_switch_fiber(&fake_stack, fiber->low, fiber->size));
    WITH_TSAN(fiber->tsan_resumer = __tsan_get_current_fiber());
    WITH_TSAN(__tsan_switch_to_fiber(fiber->tsan_fiber, 0));
    eddy__context_switch(&fiber->resumer_saved, fiber->saved);
    WITH_ASAN(__sanitizer_finish_switch_fiber(fake_stack, NULL, NULL));
}

void eddy__fiber_suspend(eddy__fiber *fiber)
{
    WITH_ASAN(__sanitizer_start_switch_fiber(&fiber->fake_stack, fiber->resumer_low,
                                             fiber->resumer_size));
    WITH_TSAN(__tsan_switch_to_fiber(fiber->tsan_resumer, 0));
    eddy__context_switch(&fiber->saved, fiber->resumer_saved);
    WITH_ASAN(__sanitizer_finish_switch_fiber(fiber->fake_stack, &fiber->resumer_low,
                                              &fiber->resumer_size));
}

void *eddy__fiber_frame(const eddy__fiber *fiber)
{
    return eddy__context_frame(fiber->saved);
}
