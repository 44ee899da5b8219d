/* Finding PostgreSQL messages in a stream of bytes, and reading their fields. */
#ifndef EDDY_PGWIRE_MESSAGE_H
#define EDDY_PGWIRE_MESSAGE_H

#include <eddy/slice.h>

#include <endian.h>

enum {
    EDDY__PG_HEADER_SIZE = 5,       /* the type, and a length that counts itself */
    EDDY__PG_STARTUP_LIMIT = 10000, /* PostgreSQL's own */
    EDDY__PG_MESSAGE_LIMIT = INT32_MAX,

    /* What follows the length of a packet that opens a connection. */
    EDDY__PG_PROTOCOL_3_0 = 3 << 16,
    EDDY__PG_CANCEL_REQUEST = 80877102,
    EDDY__PG_SSL_REQUEST = 80877103,
    EDDY__PG_GSS_REQUEST = 80877104,
};

typedef struct {
    char type;       /* 0 for a packet that opens a connection */
    size_t size;     /* of the whole message, header included */
    eddy_slice body; /* as much as has arrived */
} eddy__pg_message;

typedef enum {
    EDDY__PG_WHOLE,     /* the message is all there */
    EDDY__PG_PARTIAL,   /* its type and size are known, but the body is incomplete */
    EDDY__PG_NO_HEADER, /* too few bytes to tell anything */
    EDDY__PG_BAD_SIZE,  /* impossible or over the limit: framing is lost */
} eddy__pg_framing;

static inline uint32_t eddy__pg_load_u32(const char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof(value));
    return be32toh(value);
}

static inline eddy__pg_framing eddy__pg_frame(eddy_slice bytes, size_t header_size, size_t limit,
                                              eddy__pg_message *message)
{
    *message = (eddy__pg_message){0};
    if (bytes.len < header_size)
        return EDDY__PG_NO_HEADER;
    uint32_t length = eddy__pg_load_u32(bytes.data + header_size - 4);
    if (header_size == EDDY__PG_HEADER_SIZE)
        message->type = bytes.data[0];
    if (length < 4 || length > limit)
        return EDDY__PG_BAD_SIZE;
    message->size = length + header_size - 4;
    message->body = eddy_slice_first(eddy_slice_skip(bytes, header_size), length - 4);
    return bytes.len >= message->size ? EDDY__PG_WHOLE : EDDY__PG_PARTIAL;
}

/* Looks at the message that `bytes` begin with. Its length field may be at most `limit`. */
static inline eddy__pg_framing eddy__pg_peek(eddy_slice bytes, size_t limit,
                                             eddy__pg_message *message)
{
    return eddy__pg_frame(bytes, EDDY__PG_HEADER_SIZE, limit, message);
}

/* The same for a start-up, cancel, SSL or GSS packet, which has no type byte. */
static inline eddy__pg_framing eddy__pg_peek_startup(eddy_slice bytes, eddy__pg_message *message)
{
    return eddy__pg_frame(bytes, 4, EDDY__PG_STARTUP_LIMIT, message);
}

/* Moves one whole message out of `*rest`. False, with `*rest` unchanged, if there is none. */
static inline bool eddy__pg_next(eddy_slice *rest, eddy__pg_message *message)
{
    if (eddy__pg_peek(*rest, EDDY__PG_MESSAGE_LIMIT, message) != EDDY__PG_WHOLE)
        return false;
    *rest = eddy_slice_skip(*rest, message->size);
    return true;
}

/* Reads fields in order: `eddy__pg_cursor cursor = {.rest = body}`. A read past the end sets
 * `failed` for good and gives zero or an empty string, so one check after the last read will do. */
typedef struct {
    eddy_slice rest;
    bool failed;
} eddy__pg_cursor;

static inline eddy_slice eddy__pg_read_bytes(eddy__pg_cursor *cursor, size_t count)
{
    if (__builtin_expect(count > cursor->rest.len, 0)) {
        cursor->failed = true;
        cursor->rest.len = 0;
        return EDDY_LITERAL("");
    }
    eddy_slice bytes = {cursor->rest.data, count};
    cursor->rest = eddy_slice_skip(cursor->rest, count);
    return bytes;
}

static inline char eddy__pg_read_byte(eddy__pg_cursor *cursor)
{
    return eddy__pg_read_bytes(cursor, 1).data[0];
}

static inline uint16_t eddy__pg_read_u16(eddy__pg_cursor *cursor)
{
    uint16_t value = 0;
    eddy_slice bytes = eddy__pg_read_bytes(cursor, sizeof(value));
    if (bytes.len != 0)
        memcpy(&value, bytes.data, sizeof(value));
    return be16toh(value);
}

static inline uint32_t eddy__pg_read_u32(eddy__pg_cursor *cursor)
{
    eddy_slice bytes = eddy__pg_read_bytes(cursor, 4);
    return bytes.len != 0 ? eddy__pg_load_u32(bytes.data) : 0;
}

/* A NUL follows the slice, so its `data` is also a C string. */
static inline eddy_slice eddy__pg_read_string(eddy__pg_cursor *cursor)
{
    size_t len = cursor->rest.len ? strnlen(cursor->rest.data, cursor->rest.len) : 0;
    return eddy_slice_first(eddy__pg_read_bytes(cursor, len + 1), len);
}

/* A column or parameter: a length, then the bytes. SQL's NULL has NULL `data`. */
static inline eddy_slice eddy__pg_read_value(eddy__pg_cursor *cursor)
{
    uint32_t length = eddy__pg_read_u32(cursor);
    return length == UINT32_MAX ? (eddy_slice){0} : eddy__pg_read_bytes(cursor, length);
}

/* Every read succeeded, and nothing is left. */
static inline bool eddy__pg_read_all(const eddy__pg_cursor *cursor)
{
    return !cursor->failed && cursor->rest.len == 0;
}

#endif
