/* Sets of settings, and the SQL that gives them to a server.
 *
 * A set is an atom of "name\0value\0" pairs in order of name, so two are equal if their pointers
 * are. Names match in any letter case. Values are bytes in the server's encoding. The SQL is pure
 * ASCII and names only pg_catalog, so it means the same under any client's settings. */
#ifndef EDDY_PGPOOL_SQL_SETTINGS_H
#define EDDY_PGPOOL_SQL_SETTINGS_H

#include <eddy/buffer.h>

#include "base/atom.h"

typedef eddy__atom eddy__settings;

/* Moves the next pair out of `*rest`, which starts as the bytes of a set. */
bool eddy__settings_next(eddy_slice *rest, const char **name, const char **value);

/* Both give NULL if the name is absent, and otherwise a pointer into the pairs. */
const char *eddy__pairs_get(eddy_slice pairs, const char *name);

static inline const char *eddy__settings_get(const eddy__settings *settings, const char *name)
{
    return eddy__pairs_get(eddy__atom_bytes(settings), name);
}

/* Whether both have the same value for it, or neither has one. */
bool eddy__settings_agree(const eddy__settings *a, const eddy__settings *b, const char *name);

/* Whether it is there, and reads as true to PostgreSQL. */
bool eddy__settings_is_on(const eddy__settings *settings, const char *name);

/* Edits the bytes of a set before they become an atom. A NULL `value` removes the name. */
void eddy__settings_put(eddy_buffer *pairs, const char *name, const char *value);

/* These give a reference that the caller releases. */
eddy__settings *eddy__settings_finish(eddy_buffer *pairs); /* frees `pairs` */
eddy__settings *eddy__settings_with(eddy__settings *settings, const char *name, const char *value);
eddy__settings *eddy__settings_overlay(eddy__settings *under, eddy__settings *over);

/* True for those that say who the session is. */
bool eddy__setting_is_identity(const char *name);

/* NULL gives SQL's NULL. */
void eddy__sql_put_literal(eddy_buffer *sql, const char *text);

/* One statement, with its semicolon, that sets `name`, or with a NULL `value` resets it. */
void eddy__sql_put_assignment(eddy_buffer *sql, const char *name, const char *value, bool local);

/* The ways from one set to another, in the order in which they are tried. */
typedef enum {
    EDDY__BY_DIFFERENCE,
    EDDY__BY_RESET, /* RESET ALL needs no right to set what another role has set */
    /* Otherwise the identity comes last, as the login role may set more than the client's. */
    EDDY__BY_RESET_AND_IDENTITY_FIRST,
} eddy__transition;

/* Statements that take a server from one set to another. */
void eddy__sql_put_transition(eddy_buffer *sql, const eddy__settings *from,
                              const eddy__settings *to, eddy__transition way);

#endif
