/* Allocation that cannot fail, and checks of our own invariants. */
#ifndef EDDY_BASE_MEMORY_H
#define EDDY_BASE_MEMORY_H

#include <eddy/slice.h>

#include <stdlib.h>

#define EDDY__COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define EDDY__OWNER(pointer, type, member)                                                         \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define EDDY__NEW(type) ((type *)eddy__zalloc(1, sizeof(type)))

/* Checked in every build. Nothing that a peer sends may reach one. */
#define EDDY__ASSERT(condition)                                                                    \
    (__builtin_expect(!!(condition), 1) ? (void)0 : eddy__abort(__FILE__, __LINE__, #condition))

_Noreturn void eddy__abort(const char *file, int line, const char *what);

/* Release all of these with free(). */
__attribute__((returns_nonnull)) void *eddy__alloc(size_t size);
__attribute__((returns_nonnull)) void *eddy__zalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *eddy__realloc(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) char *eddy__copy(eddy_slice bytes); /* adds a NUL */
char *eddy__copy_text(const char *text);                             /* NULL gives NULL */

/* Unpredictable bytes from the kernel. */
void eddy__random(void *out, size_t size);

#endif
