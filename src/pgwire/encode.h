/* Appending PostgreSQL messages to a buffer. Strings must hold no NUL, and a message must stay
 * under 2 GiB. */
#ifndef EDDY_PGWIRE_ENCODE_H
#define EDDY_PGWIRE_ENCODE_H

#include <eddy/buffer.h>

#include "pgwire/message.h"

static inline void eddy__pg_put_u16(eddy_buffer *out, uint16_t value)
{
    value = htobe16(value);
    eddy_buffer_append(out, (eddy_slice){(const char *)&value, sizeof(value)});
}

static inline void eddy__pg_put_u32(eddy_buffer *out, uint32_t value)
{
    value = htobe32(value);
    eddy_buffer_append(out, (eddy_slice){(const char *)&value, sizeof(value)});
}

static inline void eddy__pg_put_string(eddy_buffer *out, eddy_slice text)
{
    eddy_buffer_append(out, text);
    eddy_buffer_append_byte(out, '\0');
}

/* A column or parameter. NULL `data` is SQL's NULL. */
static inline void eddy__pg_put_value(eddy_buffer *out, eddy_slice value)
{
    eddy__pg_put_u32(out, value.data ? (uint32_t)value.len : UINT32_MAX);
    eddy_buffer_append(out, value);
}

/* Opens a message, or with type 0 a start-up packet, and returns a mark for eddy__pg_end().
 * Nothing may be consumed from the buffer between the two. */
static inline size_t eddy__pg_begin(eddy_buffer *out, char type)
{
    if (type != 0)
        eddy_buffer_append_byte(out, type);
    eddy__pg_put_u32(out, 0);
    return out->len - 4;
}

static inline void eddy__pg_end(eddy_buffer *out, size_t mark)
{
    uint32_t length = htobe32((uint32_t)(out->len - mark));
    memcpy(out->data + mark, &length, sizeof(length));
}

/* The header of a message whose body the caller appends or streams. */
static inline void eddy__pg_put_header(eddy_buffer *out, char type, size_t body_size)
{
    eddy_buffer_append_byte(out, type);
    eddy__pg_put_u32(out, (uint32_t)(body_size + 4));
}

static inline void eddy__pg_put_message(eddy_buffer *out, char type, eddy_slice body)
{
    eddy__pg_put_header(out, type, body.len);
    eddy_buffer_append(out, body);
}

/* A message with no body: Flush 'H', Terminate 'X', ParseComplete '1' and the like. */
static inline void eddy__pg_put_empty(eddy_buffer *out, char type)
{
    eddy__pg_put_header(out, type, 0);
}

/* To a server. */

typedef struct {
    const char *name, *value;
} eddy__pg_parameter;

/* Identifies a session in a cancel request. */
typedef struct {
    uint32_t pid, secret;
} eddy__pg_cancel_key;

/* Parameters whose value is NULL are left out. */
void eddy__pg_put_startup(eddy_buffer *out, const eddy__pg_parameter *parameters, size_t count);
void eddy__pg_put_ssl_request(eddy_buffer *out);
void eddy__pg_put_cancel_request(eddy_buffer *out, eddy__pg_cancel_key key);

void eddy__pg_put_query(eddy_buffer *out, eddy_slice sql);
void eddy__pg_put_parse(eddy_buffer *out, eddy_slice statement, eddy_slice sql,
                        const uint32_t *types, size_t type_count);

/* Binds the unnamed portal, with parameters and results as text. */
void eddy__pg_put_bind(eddy_buffer *out, eddy_slice statement, const eddy_slice *values,
                       size_t count);

/* `kind` is 'S' for a statement or 'P' for a portal. */
void eddy__pg_put_describe(eddy_buffer *out, char kind, eddy_slice name);
void eddy__pg_put_close(eddy_buffer *out, char kind, eddy_slice name);

/* A `row_limit` of 0 means all rows. */
void eddy__pg_put_execute(eddy_buffer *out, eddy_slice portal, uint32_t row_limit);

static inline void eddy__pg_put_sync(eddy_buffer *out)
{
    eddy_buffer_append(out, EDDY_LITERAL("S\0\0\0\4"));
}

/* To a client. */

enum {
    EDDY__PG_TYPE_BYTEA = 17,
    EDDY__PG_TYPE_INT8 = 20,
    EDDY__PG_TYPE_INT4 = 23,
    EDDY__PG_TYPE_TEXT = 25,
    EDDY__PG_TYPE_NUMERIC = 1700,
};

typedef struct {
    const char *name;
    uint32_t type;
} eddy__pg_column;

/* `severity` is "ERROR" or "FATAL". */
void eddy__pg_put_error(eddy_buffer *out, const char *severity, const char *sqlstate,
                        const char *format, ...) EDDY_PRINTF(4, 5);

/* `detail` may be NULL. */
void eddy__pg_put_notice(eddy_buffer *out, const char *message, const char *detail);

void eddy__pg_put_authentication_ok(eddy_buffer *out);
void eddy__pg_put_parameter_status(eddy_buffer *out, eddy_slice name, eddy_slice value);
void eddy__pg_put_backend_key(eddy_buffer *out, eddy__pg_cancel_key key);

/* Declares columns that are sent as text. */
void eddy__pg_put_row_description(eddy_buffer *out, const eddy__pg_column *columns, size_t count);
void eddy__pg_put_data_row(eddy_buffer *out, const eddy_slice *values, size_t count);
void eddy__pg_put_command_complete(eddy_buffer *out, eddy_slice tag);

/* `transaction` is 'I' outside one, 'T' inside, or 'E' inside a failed one. */
static inline void eddy__pg_put_ready(eddy_buffer *out, char transaction)
{
    eddy__pg_put_message(out, 'Z', (eddy_slice){&transaction, 1});
}

#endif
