/* Parameters on the wire. */
#ifndef EDDY_PG_PARAM_H
#define EDDY_PG_PARAM_H

#include <eddy/pg_value.h>

/* Appends a Bind of the unnamed portal that asks for results as text.
 *
 * EDDY_EINVAL  the parameters are more than PostgreSQL takes; nothing is appended */
EDDY_MUST_CHECK eddy_status eddy__pg_put_arguments(eddy_buffer *out, eddy_slice statement,
                                                   const eddy_sql *sql);

/* Appends `text` between two `quote`s, with a backslash before each of those and each backslash. */
void eddy__pg_append_quoted(eddy_buffer *out, eddy_slice text, char quote);

#endif
