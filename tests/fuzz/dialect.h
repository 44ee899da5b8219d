#ifndef TESTS_FUZZ_DIALECT_H
#define TESTS_FUZZ_DIALECT_H

#include "fuzz.h"

#include "pgwire/lexer.h"

/* Takes a choice of dialect, of which '0' is the usual one, and ends the SQL at any NUL, as the
 * protocol does. */
static inline eddy__sql_dialect fuzz_dialect(eddy_arena *arena, eddy_slice *sql)
{
    uint8_t choice = fuzz_choice(sql);
    *sql = fuzz_isolate(arena, eddy_slice_of(fuzz_text(arena, *sql)));
    return (eddy__sql_dialect){choice % 4, choice & 4};
}

#endif
