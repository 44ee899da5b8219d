/* Bytes that grow at the back and are consumed from the front. A zeroed buffer is empty and holds
 * no memory. Growth moves the bytes, so pointers into a buffer last until the next append. */
#ifndef EDDY_BUFFER_H
#define EDDY_BUFFER_H

#include <eddy/slice.h>
#include <eddy/status.h>

#include <stdarg.h>

typedef struct {
    char *data;
    size_t len;
    size_t capacity; /* counted from `data` */
    size_t consumed; /* allocated bytes before `data` */
} eddy_buffer;

void eddy_buffer_grow(eddy_buffer *buffer, size_t extra);

/* Room for `extra` more bytes. Fill some, then add their number to `len`. */
static inline char *eddy_buffer_reserve(eddy_buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->len < extra || buffer->data == NULL)
        eddy_buffer_grow(buffer, extra);
    return buffer->data + buffer->len;
}

static inline void eddy_buffer_append(eddy_buffer *buffer, eddy_slice bytes)
{
    if (bytes.len == 0)
        return;
    memcpy(eddy_buffer_reserve(buffer, bytes.len), bytes.data, bytes.len);
    buffer->len += bytes.len;
}

static inline void eddy_buffer_append_text(eddy_buffer *buffer, const char *text)
{
    eddy_buffer_append(buffer, eddy_slice_of(text));
}

static inline void eddy_buffer_append_byte(eddy_buffer *buffer, char byte)
{
    *eddy_buffer_reserve(buffer, 1) = byte;
    buffer->len++;
}

static inline eddy_slice eddy_buffer_slice(const eddy_buffer *buffer)
{
    return (eddy_slice){buffer->data, buffer->len};
}

void eddy_buffer_append_i64(eddy_buffer *buffer, int64_t value);
void eddy_buffer_append_hex(eddy_buffer *buffer, eddy_slice bytes); /* in lower case */
void eddy_buffer_printf(eddy_buffer *buffer, const char *format, ...) EDDY_PRINTF(2, 3);
void eddy_buffer_vprintf(eddy_buffer *buffer, const char *format, va_list args) EDDY_PRINTF(2, 0);

/* The contents with a NUL behind them, which `len` does not count. */
const char *eddy_buffer_text(eddy_buffer *buffer);

/* Drops the first `count` bytes in constant time, and keeps the memory. */
void eddy_buffer_consume(eddy_buffer *buffer, size_t count);

/* Frees the memory and leaves the buffer empty and usable. */
void eddy_buffer_free(eddy_buffer *buffer);

#endif
