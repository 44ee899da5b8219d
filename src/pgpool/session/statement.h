/* A statement as its client knows it, whichever servers have it prepared. */
#ifndef EDDY_PGPOOL_SESSION_STATEMENT_H
#define EDDY_PGPOOL_SESSION_STATEMENT_H

#include "base/table.h"
#include "pgpool/sql/effects.h"
#include "pgpool/sql/settings.h"
#include "pgwire/decode.h"

/* Whether the held server has the statement under the client's own name, so that SQL can name it.
 */
typedef enum {
    EDDY__ALIAS_NONE,
    EDDY__ALIAS_EMPTY, /* only the name is taken */
    EDDY__ALIAS_WHOLE,
} eddy__alias;

/* Counted, and used on one loop. */
typedef struct {
    eddy__entry entry; /* its key is the name, with a NUL behind it */
    eddy_slice sql, types;
    eddy__effects effects;
    eddy__settings *context; /* the settings under which it was parsed */
    eddy__atom *key;         /* the same for named statements that can stand in for each other */
    eddy__atom *shape;       /* its parameters and columns, once a server has described it */
    uint64_t id;             /* of an unnamed one */
    eddy__atom *fingerprint; /* kept here by shared reads */
    uint32_t references;

    /* While a Parse or Close of it is unanswered. */
    uint32_t in_flight;
    uint32_t number; /* under which it is being prepared, or 0 */
    uint32_t group;  /* of the messages between two Syncs that did so */

    uint8_t alias;
    bool unique;
    bool listed;   /* in its session's table */
    bool reshaped; /* a server has just described it with other columns */
    char storage[];
} eddy__statement;

/* Takes over the effects. With `unique`, a named statement stands in for no other, even of the same
 * text. */
eddy__statement *eddy__statement_new(const eddy__pg_parse *parse, eddy__effects effects,
                                     eddy__settings *context, bool unique);

void eddy__statement_make_unique(eddy__statement *statement);

/* One that has only effects, which it takes over: those of a simple Query. */
eddy__statement *eddy__statement_of_effects(eddy__effects effects);

static inline eddy__statement *eddy__statement_hold(eddy__statement *statement)
{
    if (statement != NULL)
        statement->references++;
    return statement;
}

void eddy__statement_release(eddy__statement *statement);

/* The part of a name that the server looks at. */
static inline eddy_slice eddy__statement_name(eddy_slice name)
{
    return eddy_slice_first(name, 63);
}

/* A Parse of it as `name`, with the parameter types that its client was told. */
void eddy__statement_put_parse(const eddy__statement *statement, eddy_buffer *out, eddy_slice name);

/* Adds a ParameterDescription, RowDescription or NoData to the bytes of a shape. */
void eddy__shape_add(eddy_buffer *shape, const eddy__pg_message *description);

/* Whether a change of the schema could give it other columns. */
bool eddy__statement_can_reshape(const eddy__statement *statement);

/* Takes the shape that a server has just given it. False if its client knows other columns. */
bool eddy__statement_accept_shape(eddy__statement *statement, eddy__atom *shape);

/* As a Parse and a ParameterDescription list them: the server's, once it has given them. */
eddy_slice eddy__statement_parameter_types(const eddy__statement *statement);

#endif
