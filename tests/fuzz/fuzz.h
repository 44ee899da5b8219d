/* What the fuzz targets share. A target defines fuzz(), and states what must hold with REQUIRE. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/utf8.h>

#include "base/memory.h"

#define REQUIRE EDDY__ASSERT

/* `arena` ends with the run. */
void fuzz(eddy_arena *arena, eddy_slice input);

/* An empty buffer that is freed with the arena. */
eddy_buffer *fuzz_buffer(eddy_arena *arena);

/* A copy in an allocation of exactly its size, so that a read past either end is reported. */
eddy_slice fuzz_isolate(eddy_arena *arena, eddy_slice bytes);

/* A C string, isolated likewise. */
const char *fuzz_text(eddy_arena *arena, eddy_slice bytes);

/* Takes a byte off the front, or gives zero. */
uint8_t fuzz_choice(eddy_slice *input);

/* Makes the parts of `input` between form feeds the files "0", "1" and "2". No others can be
 * opened. */
void fuzz_set_files(eddy_slice input);

static inline bool fuzz_is_within(eddy_slice part, eddy_slice whole)
{
    return part.len == 0 ||
           (part.data >= whole.data && part.data + part.len <= whole.data + whole.len);
}

static inline bool fuzz_is_utf8(eddy_slice text)
{
    for (uint32_t code_point; text.len > 0;)
        if (!eddy_utf8_next(&text, &code_point))
            return false;
    return true;
}

#endif
