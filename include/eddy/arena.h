/* Memory and clean-ups that end together. An arena is used by one thread at a time. */
#ifndef EDDY_ARENA_H
#define EDDY_ARENA_H

#include <eddy/slice.h>
#include <eddy/status.h>

typedef struct eddy_arena eddy_arena;
typedef struct eddy_cleanup eddy_cleanup;

/* The caller owns the arena. */
eddy_arena *eddy_arena_new(void);

/* Runs the clean-ups, newest first, then frees all memory. NULL is allowed. */
void eddy_arena_free(eddy_arena *arena);

/* As eddy_arena_free(), but the arena and its first block stay for reuse. */
void eddy_arena_reset(eddy_arena *arena);

/* What these return belongs to the arena and is aligned for any type. Strings end in NUL. */
void *eddy_arena_alloc(eddy_arena *arena, size_t size); /* not initialised */
void *eddy_arena_zalloc(eddy_arena *arena, size_t count, size_t size);
char *eddy_arena_copy(eddy_arena *arena, eddy_slice bytes);
char *eddy_arena_printf(eddy_arena *arena, const char *format, ...) EDDY_PRINTF(2, 3);

/* Calls `run(arg)` when the arena ends, unless the returned handle is dismissed first. */
eddy_cleanup *eddy_arena_defer(eddy_arena *arena, void (*run)(void *arg), void *arg);
void eddy_cleanup_dismiss(eddy_cleanup *cleanup);

/* Bytes that the arena has taken from the heap. */
size_t eddy_arena_size(const eddy_arena *arena);

#endif
