/* A fingerprint stands for its statement: it must never pass as a read where the statement would
 * not, nor hide one of its names. */
#include "dialect.h"

#include "pgpool/sql/catalog.h"
#include "pgpool/sql/reads.h"

static void note_name(void *names, eddy_slice name, eddy__name_use use)
{
    eddy_buffer_printf(names, "%d %.*s\n", use, EDDY_SLICE_ARGS(name));
}

static eddy_slice names_of(eddy_arena *arena, eddy_slice sql)
{
    eddy_buffer *names = fuzz_buffer(arena);
    eddy__sql_visit_names(sql, note_name, names);
    return eddy_buffer_slice(names);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    eddy__sql_dialect dialect = fuzz_dialect(arena, &input);
    eddy_buffer *buffer = fuzz_buffer(arena);
    eddy__sql_opens_like_read(input);
    eddy__sql_put_fingerprint(buffer, input, dialect);
    eddy_slice fingerprint = fuzz_isolate(arena, eddy_buffer_slice(buffer));
    if (eddy__sql_read_objection(fingerprint) != NULL)
        return;
    if (dialect.encoding == EDDY__ENCODING_UTF8 && !dialect.backslash_escapes) {
        REQUIRE(eddy__sql_read_objection(input) == NULL);
        REQUIRE(eddy_slice_equal(names_of(arena, fingerprint), names_of(arena, input)));
    }
    eddy__catalog_check *check = eddy__catalog_check_new();
    eddy__catalog_check_add(check, fingerprint);
    eddy__catalog_check_put_query(check, buffer);
    free(eddy__catalog_check_verdict(check, fingerprint).objection);
    eddy__catalog_check_free(check);
}
