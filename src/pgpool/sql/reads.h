/* The part of "does this only read?" that the text alone decides. */
#ifndef EDDY_PGPOOL_SQL_READS_H
#define EDDY_PGPOOL_SQL_READS_H

#include "pgwire/lexer.h"

/* Whether the first word allows that `sql` is a read. It saves writes the cost of a fingerprint. */
bool eddy__sql_opens_like_read(eddy_slice sql);

/* Appends the tokens of `sql`, with each literal or list of them as "0". The
 * result is SQL in which the functions below see what they would see in the original. */
void eddy__sql_put_fingerprint(eddy_buffer *fingerprint, eddy_slice sql, eddy__sql_dialect dialect);

/* The functions from here on assume the usual dialect. */

/* Why this is not one statement that only reads, or NULL if only the catalog can tell. */
const char *eddy__sql_read_objection(eddy_slice sql);

/* How a name is used, and so what it could mean. Any name could be a relation. */
typedef enum {
    EDDY__NAME_PLAIN,
    EDDY__NAME_FIELD,  /* behind a dot, where a function of one argument passes for a column */
    EDDY__NAME_CALLED, /* before a parenthesis */
} eddy__name_use;

/* Visits each name as the catalog would spell it, borrowed for the call. */
void eddy__sql_visit_names(eddy_slice sql,
                           void (*visit)(void *arg, eddy_slice name, eddy__name_use use),
                           void *arg);

#endif
