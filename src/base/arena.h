#ifndef EDDY_BASE_ARENA_H
#define EDDY_BASE_ARENA_H

#include <eddy/arena.h>

/* As eddy_arena_new(), with a first block of `size`: for arenas that hold little, and of which
 * there can be thousands. */
eddy_arena *eddy__arena_new_sized(size_t size);

#endif
