#include <eddy/buffer.h>

#include "base/memory.h"

#include <stdio.h>

enum {
    FIRST_CAPACITY = 256
};

static char *allocation(const eddy_buffer *buffer)
{
    return buffer->consumed ? buffer->data - buffer->consumed : buffer->data;
}

static void move_to_front(eddy_buffer *buffer)
{
    if (buffer->consumed == 0)
        return;
    buffer->data = memmove(allocation(buffer), buffer->data, buffer->len);
    buffer->capacity += buffer->consumed;
    buffer->consumed = 0;
}

void eddy_buffer_grow(eddy_buffer *buffer, size_t extra)
{
    EDDY__ASSERT(extra < SIZE_MAX / 4 - buffer->len);
    /* Moving alone is enough only if it frees as much as it copies; else a queue is quadratic. */
    bool move_pays = buffer->consumed >= buffer->len;
    move_to_front(buffer);
    size_t needed = buffer->len + extra;
    if (move_pays && buffer->data != NULL && buffer->capacity >= needed)
        return;
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : FIRST_CAPACITY;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = eddy__realloc(buffer->data, buffer->capacity, 1);
}

void eddy_buffer_append_i64(eddy_buffer *buffer, int64_t value)
{
    char digits[20];
    size_t first = sizeof(digits);
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        digits[--first] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0)
        digits[--first] = '-';
    eddy_buffer_append(buffer, (eddy_slice){digits + first, sizeof(digits) - first});
}

void eddy_buffer_append_hex(eddy_buffer *buffer, eddy_slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++) {
        eddy_buffer_append_byte(buffer, digits[(uint8_t)bytes.data[i] >> 4]);
        eddy_buffer_append_byte(buffer, digits[bytes.data[i] & 15]);
    }
}

void eddy_buffer_vprintf(eddy_buffer *buffer, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char *end = eddy_buffer_reserve(buffer, 1);
    size_t room = buffer->capacity - buffer->len;
    int written = vsnprintf(end, room, format, args);
    EDDY__ASSERT(written >= 0);
    size_t len = (size_t)written;
    if (len >= room)
        vsnprintf(eddy_buffer_reserve(buffer, len + 1), len + 1, format, again);
    va_end(again);
    buffer->len += len;
}

void eddy_buffer_printf(eddy_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *eddy_buffer_text(eddy_buffer *buffer)
{
    *eddy_buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void eddy_buffer_consume(eddy_buffer *buffer, size_t count)
{
    EDDY__ASSERT(count <= buffer->len);
    if (count == 0)
        return;
    buffer->data += count;
    buffer->len -= count;
    buffer->capacity -= count;
    buffer->consumed += count;
    if (buffer->len == 0)
        move_to_front(buffer);
}

void eddy_buffer_free(eddy_buffer *buffer)
{
    free(allocation(buffer));
    *buffer = (eddy_buffer){0};
}
