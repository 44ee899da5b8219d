#include "base/arena.h"

#include <eddy/buffer.h>

#include "base/memory.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdatomic.h>

enum {
    FIRST_BLOCK = 4000,
    BLOCK = 16 * 1024,
    ALIGNMENT = alignof(max_align_t),
};

struct block {
    struct block *next;
    alignas(ALIGNMENT) char bytes[];
};

struct eddy_cleanup {
    eddy_cleanup *next;
    void (*run)(void *arg);
    void *arg;
};

struct eddy_arena {
    char *next_byte;
    size_t room;
    atomic_size_t size; /* metrics read it while a lane may have the arena */
    struct block *blocks;
    eddy_cleanup *cleanups;
    size_t first_size;
    alignas(ALIGNMENT) char first[];
};

eddy_arena *eddy__arena_new_sized(size_t size)
{
    eddy_arena *arena = eddy__alloc(sizeof(*arena) + size);
    arena->first_size = size;
    arena->blocks = NULL;
    arena->cleanups = NULL;
    eddy_arena_reset(arena);
    return arena;
}

eddy_arena *eddy_arena_new(void)
{
    return eddy__arena_new_sized(FIRST_BLOCK);
}

void eddy_arena_reset(eddy_arena *arena)
{
    while (arena->cleanups != NULL) {
        eddy_cleanup *cleanup = arena->cleanups;
        arena->cleanups = cleanup->next;
        if (cleanup->run != NULL)
            cleanup->run(cleanup->arg);
    }
    while (arena->blocks != NULL) {
        struct block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    arena->next_byte = arena->first;
    arena->room = arena->first_size;
    atomic_store_explicit(&arena->size, sizeof(*arena) + arena->first_size, memory_order_relaxed);
    ASAN_POISON_MEMORY_REGION(arena->first, arena->first_size);
}

void eddy_arena_free(eddy_arena *arena)
{
    if (arena != NULL)
        eddy_arena_reset(arena);
    free(arena);
}

static char *add_block(eddy_arena *arena, size_t size)
{
    struct block *block = eddy__alloc(sizeof(*block) + size);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size += size;
    return block->bytes;
}

void *eddy_arena_alloc(eddy_arena *arena, size_t size)
{
    EDDY__ASSERT(size < SIZE_MAX / 2);
    size_t padded = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (padded > arena->room) {
        /* A large request gets its own block, so that the present one is not wasted. So does any
         * in a small arena, which would hardly fill one. */
        if (padded > BLOCK / 4 || arena->first_size < FIRST_BLOCK)
            return add_block(arena, size);
        arena->next_byte = add_block(arena, BLOCK);
        arena->room = BLOCK;
        ASAN_POISON_MEMORY_REGION(arena->next_byte, BLOCK);
    }
    char *memory = arena->next_byte;
    arena->next_byte += padded;
    arena->room -= padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *eddy_arena_zalloc(eddy_arena *arena, size_t count, size_t size)
{
    EDDY__ASSERT(size == 0 || count <= SIZE_MAX / size);
    return memset(eddy_arena_alloc(arena, count * size), 0, count * size);
}

char *eddy_arena_copy(eddy_arena *arena, eddy_slice bytes)
{
    char *copy = eddy_arena_alloc(arena, bytes.len + 1);
    if (bytes.len > 0)
        memcpy(copy, bytes.data, bytes.len);
    copy[bytes.len] = '\0';
    return copy;
}

char *eddy_arena_printf(eddy_arena *arena, const char *format, ...)
{
    eddy_buffer text = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&text, format, args);
    va_end(args);
    char *copy = eddy_arena_copy(arena, eddy_buffer_slice(&text));
    eddy_buffer_free(&text);
    return copy;
}

eddy_cleanup *eddy_arena_defer(eddy_arena *arena, void (*run)(void *arg), void *arg)
{
    eddy_cleanup *cleanup = eddy_arena_alloc(arena, sizeof(*cleanup));
    *cleanup = (eddy_cleanup){arena->cleanups, run, arg};
    arena->cleanups = cleanup;
    return cleanup;
}

void eddy_cleanup_dismiss(eddy_cleanup *cleanup)
{
    cleanup->run = NULL;
}

size_t eddy_arena_size(const eddy_arena *arena)
{
    return arena->size;
}
