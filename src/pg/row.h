/* Rows, from the server's messages. */
#ifndef EDDY_PG_ROW_H
#define EDDY_PG_ROW_H

#include <eddy/pg_value.h>

#include "pgwire/decode.h"

/* The columns that the rows of a result have in common. */
typedef struct {
    eddy_arena *arena;              /* holds the shape */
    struct eddy__pg_layout *layout; /* of a row as JSON, once one has been written */
    size_t count;
    eddy__pg_column columns[];
} eddy__pg_shape;

struct eddy_pg_row {
    eddy__pg_shape *shape;
    eddy_arena *arena;   /* holds the row, and what is decoded from it */
    eddy_slice values[]; /* each with a NUL behind it; NULL `data` for NULL */
};

/* These read the body of a RowDescription or DataRow into something that lasts at least as long as
 * `arena`. EDDY_EPROTOCOL: it is malformed, or a row came without a shape. */
EDDY_MUST_CHECK eddy_status eddy__pg_shape_of(eddy_arena *arena, eddy_slice body,
                                              eddy__pg_shape **shape);
EDDY_MUST_CHECK eddy_status eddy__pg_row_new(eddy_arena *arena, eddy__pg_shape *shape,
                                             eddy_slice body, const eddy_pg_row **row);

/* Rows as they are gathered. Zeroed, there are none. */
typedef struct {
    const eddy_pg_row **items;
    size_t count, capacity;
} eddy__pg_row_list;

void eddy__pg_row_list_add(eddy__pg_row_list *list, const eddy_pg_row *row);

/* Appends the names of the columns as a line of CSV. */
void eddy__pg_append_csv_header(eddy_buffer *out, const eddy__pg_shape *shape);

#endif
