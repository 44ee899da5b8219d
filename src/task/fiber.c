#include "task/fiber.h"

#include <sys/mman.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* Linux 6.13 */
#endif

static void begin(eddy__context *from, eddy__context *self)
{
    (void)from;
    eddy__fiber *fiber = EDDY__OWNER(self, eddy__fiber, context);
    EDDY__WITH_ASAN(
        __sanitizer_finish_switch_fiber(NULL, &fiber->resumer_low, &fiber->resumer_size));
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
    made->context = eddy__context_make(low + size - (count++ % 8) * 256, begin);
    EDDY__WITH_TSAN(made->tsan_fiber = __tsan_create_fiber(0));
    *fiber = made;
    return EDDY_OK;
}

void eddy__fiber_free(eddy__fiber *fiber)
{
    EDDY__WITH_TSAN(__tsan_destroy_fiber(fiber->tsan_fiber));
    ASAN_UNPOISON_MEMORY_REGION(fiber->low, fiber->size);
    munmap(fiber->low - EDDY__FIBER_GUARD, EDDY__FIBER_GUARD + fiber->size);
    free(fiber);
}
