/* Taking the bodies of PostgreSQL messages apart. A decoder gives false for a malformed body.
 * Results point into the body, and each string among them has a NUL behind it. */
#ifndef EDDY_PGWIRE_DECODE_H
#define EDDY_PGWIRE_DECODE_H

#include "pgwire/encode.h"

/* From a client. */

typedef struct {
    eddy_slice statement, sql;
    eddy_slice types; /* as sent: a count, then that many type ids */
} eddy__pg_parse;

static inline bool eddy__pg_decode_parse(eddy_slice body, eddy__pg_parse *parse)
{
    eddy__pg_cursor cursor = {.rest = body};
    parse->statement = eddy__pg_read_string(&cursor);
    parse->sql = eddy__pg_read_string(&cursor);
    parse->types = cursor.rest;
    eddy__pg_read_bytes(&cursor, (size_t)eddy__pg_read_u16(&cursor) * 4);
    return eddy__pg_read_all(&cursor);
}

typedef struct {
    eddy_slice portal, statement;
    eddy_slice arguments; /* all that follows the names */
} eddy__pg_bind;

/* Reads only the names, so the start of a large body is enough. */
static inline bool eddy__pg_decode_bind(eddy_slice body, eddy__pg_bind *bind)
{
    eddy__pg_cursor cursor = {.rest = body};
    bind->portal = eddy__pg_read_string(&cursor);
    bind->statement = eddy__pg_read_string(&cursor);
    bind->arguments = cursor.rest;
    return !cursor.failed;
}

/* The parameter at `index`, counted from 0. False also if there is none. `binary` may be NULL. */
bool eddy__pg_bind_value(const eddy__pg_bind *bind, size_t index, eddy_slice *value, bool *binary);

/* Describe and Close. `*kind` is 'S' for a statement or 'P' for a portal. */
static inline bool eddy__pg_decode_target(eddy_slice body, char *kind, eddy_slice *name)
{
    eddy__pg_cursor cursor = {.rest = body};
    *kind = eddy__pg_read_byte(&cursor);
    *name = eddy__pg_read_string(&cursor);
    return eddy__pg_read_all(&cursor) && (*kind == 'S' || *kind == 'P');
}

static inline bool eddy__pg_decode_execute(eddy_slice body, eddy_slice *portal, uint32_t *row_limit)
{
    eddy__pg_cursor cursor = {.rest = body};
    *portal = eddy__pg_read_string(&cursor);
    *row_limit = eddy__pg_read_u32(&cursor);
    return eddy__pg_read_all(&cursor);
}

/* A body that is one string: Query, CommandComplete, PasswordMessage or CopyFail. */
static inline bool eddy__pg_decode_string(eddy_slice body, eddy_slice *text)
{
    eddy__pg_cursor cursor = {.rest = body};
    *text = eddy__pg_read_string(&cursor);
    return eddy__pg_read_all(&cursor);
}

typedef struct {
    uint32_t code;         /* the protocol version, or EDDY__PG_CANCEL_REQUEST and the like */
    eddy_slice parameters; /* of version 3, for eddy__pg_next_parameter() */
    eddy__pg_cancel_key key;
} eddy__pg_startup;

/* Of a version other than 3, only `code` is read. */
bool eddy__pg_decode_startup(eddy_slice body, eddy__pg_startup *startup);

/* Moves a name and a value, each ending in NUL, out of `*rest`. False at the end. */
bool eddy__pg_next_parameter(eddy_slice *rest, eddy_slice *name, eddy_slice *value);

/* Appends the settings in the start-up parameter `options` to `pairs`, in the form that
 * eddy__pg_next_parameter() reads. False if it holds anything but `-c name=value` and
 * `--name=value`. */
bool eddy__pg_decode_options(eddy_slice options, eddy_buffer *pairs);

/* From a server. */

/* ErrorResponse and NoticeResponse. An absent field has NULL `data`. */
typedef struct {
    eddy_slice severity; /* never translated */
    eddy_slice sqlstate, message, detail, hint, schema, table, column, constraint, routine;
} eddy__pg_error;

bool eddy__pg_decode_error(eddy_slice body, eddy__pg_error *error);

bool eddy__pg_decode_parameter_status(eddy_slice body, eddy_slice *name, eddy_slice *value);
bool eddy__pg_decode_backend_key(eddy_slice body, eddy__pg_cancel_key *key);

/* One column of a RowDescription, whose body is a 16-bit count and then the columns. */
eddy__pg_column eddy__pg_read_column(eddy__pg_cursor *cursor);

/* A DataRow of exactly `count` columns. SQL's NULL has NULL `data`; no NUL follows a value. */
static inline bool eddy__pg_decode_row(eddy_slice body, eddy_slice *values, size_t count)
{
    eddy__pg_cursor cursor = {.rest = body};
    if (eddy__pg_read_u16(&cursor) != count)
        return false;
    for (size_t i = 0; i < count; i++)
        values[i] = eddy__pg_read_value(&cursor);
    return eddy__pg_read_all(&cursor);
}

#endif
