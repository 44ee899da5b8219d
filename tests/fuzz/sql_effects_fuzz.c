/* Effects are well formed, and a comment in front changes none of them. */
#include "dialect.h"

#include "pgpool/sql/effects.h"

#define COMMENT "/* SET a = 1; */"

void fuzz(eddy_arena *arena, eddy_slice input)
{
    eddy__sql_dialect dialect = fuzz_dialect(arena, &input);
    const char *commented = eddy_arena_printf(arena, COMMENT "%.*s", EDDY_SLICE_ARGS(input));
    eddy__effects plain = eddy__effects_of(input, dialect);
    eddy__effects other = eddy__effects_of(eddy_slice_of(commented), dialect);
    REQUIRE((plain.pins & ~plain.suspects) == 0);
    REQUIRE(plain.pins == other.pins && plain.suspects == other.suspects);
    REQUIRE(plain.flags == other.flags && plain.action_count == other.action_count);
    for (uint32_t i = 0; i < plain.action_count; i++) {
        const eddy__action *action = &plain.actions[i], *twin = &other.actions[i];
        REQUIRE(action->end <= input.len && (i == 0 || action->statement >= action[-1].statement));
        REQUIRE(action->kind == twin->kind && action->local == twin->local);
        REQUIRE(eddy_slice_equal(eddy_slice_of(action->name), eddy_slice_of(twin->name)));
    }
    eddy__effects_free(&plain);
    eddy__effects_free(&other);
}
