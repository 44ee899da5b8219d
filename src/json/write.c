#include "json/write.h"

#include "base/number.h"

#include <eddy/utf8.h>

#include <math.h>

typedef signed char byte_block __attribute__((vector_size(16)));

/* As signed bytes, those of multi-byte characters are negative and so below the space too. */
#define NEEDS_CARE(bytes) (((bytes) < ' ') | ((bytes) == '"') | ((bytes) == '\\'))

static inline bool block_is_plain(const char *bytes)
{
    byte_block block;
    memcpy(&block, bytes, sizeof(block));
    byte_block found = NEEDS_CARE(block);
    uint64_t halves[2];
    memcpy(halves, &found, sizeof(halves));
    return (halves[0] | halves[1]) == 0;
}

/* How many bytes at the front are ASCII that stands for itself. */
static inline size_t plain_length(eddy_slice text)
{
    const size_t block = sizeof(byte_block);
    size_t len = 0;
    while (text.len - len >= block && block_is_plain(text.data + len))
        len += block;
    if (len > 0 && text.len - len < block && block_is_plain(text.data + text.len - block))
        return text.len;
    while (len < text.len && !NEEDS_CARE((signed char)text.data[len]))
        len++;
    return len;
}

static void append_escape(eddy_buffer *out, char byte)
{
    static const char letters[] = {
        ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n',  ['\r'] = 'r',
        ['\t'] = 't', ['"'] = '"',  ['\\'] = '\\',
    };
    char letter = letters[(uint8_t)byte];
    if (letter != '\0') {
        eddy_buffer_append(out, (eddy_slice){(char[]){'\\', letter}, 2});
        return;
    }
    eddy_buffer_append(out, EDDY_LITERAL("\\u00"));
    eddy_buffer_append_hex(out, (eddy_slice){&byte, 1});
}

/* Appends the first character of `text`, which is not plain, and returns the rest. */
static eddy_slice append_special(eddy_buffer *out, eddy_slice text)
{
    eddy_slice rest = text;
    uint32_t code_point;
    if (!eddy_utf8_next(&rest, &code_point)) {
        eddy_buffer_append(out, EDDY_LITERAL("\ufffd"));
        return eddy_slice_skip(text, 1);
    }
    if (code_point < 0x80)
        append_escape(out, (char)code_point);
    else
        eddy_buffer_append(out, eddy_slice_first(text, text.len - rest.len));
    return rest;
}

void eddy__json_append_string(eddy_buffer *out, eddy_slice text)
{
    eddy_buffer_append_byte(out, '"');
    while (text.len > 0) {
        size_t plain = plain_length(text);
        eddy_buffer_append(out, eddy_slice_first(text, plain));
        text = eddy_slice_skip(text, plain);
        if (text.len > 0)
            text = append_special(out, text);
    }
    eddy_buffer_append_byte(out, '"');
}

void eddy__json_append_time(eddy_buffer *out, eddy_timestamp time)
{
    eddy_buffer_append_byte(out, '"');
    eddy_buffer_append_timestamp(out, time, 3);
    eddy_buffer_append_byte(out, '"');
}

void eddy__json_begin_value(eddy_json *json, const char *key)
{
    if (json->needs_comma)
        eddy_buffer_append_byte(json->out, ',');
    json->needs_comma = true;
    if (key == NULL)
        return;
    eddy__json_append_string(json->out, eddy_slice_of(key));
    eddy_buffer_append_byte(json->out, ':');
}

static void put_bracket(eddy_json *json, char bracket)
{
    eddy_buffer_append_byte(json->out, bracket);
    json->needs_comma = bracket == '}' || bracket == ']';
}

void eddy_json_object(eddy_json *json, const char *key)
{
    eddy__json_begin_value(json, key);
    put_bracket(json, '{');
}

void eddy_json_end_object(eddy_json *json)
{
    put_bracket(json, '}');
}

void eddy_json_array(eddy_json *json, const char *key)
{
    eddy__json_begin_value(json, key);
    put_bracket(json, '[');
}

void eddy_json_end_array(eddy_json *json)
{
    put_bracket(json, ']');
}

void eddy_json_raw(eddy_json *json, const char *key, eddy_slice encoded)
{
    eddy__json_begin_value(json, key);
    eddy_buffer_append(json->out, encoded);
}

void eddy_json_null(eddy_json *json, const char *key)
{
    eddy_json_raw(json, key, EDDY_LITERAL("null"));
}

void eddy_json_bool(eddy_json *json, const char *key, bool value)
{
    eddy_json_raw(json, key, value ? EDDY_LITERAL("true") : EDDY_LITERAL("false"));
}

void eddy_json_int(eddy_json *json, const char *key, int64_t value)
{
    eddy__json_begin_value(json, key);
    eddy_buffer_append_i64(json->out, value);
}

void eddy_json_double(eddy_json *json, const char *key, double value)
{
    eddy__json_begin_value(json, key);
    if (isfinite(value))
        eddy__append_double(json->out, value);
    else
        eddy_buffer_append(json->out, EDDY_LITERAL("null"));
}

void eddy_json_text(eddy_json *json, const char *key, const char *text)
{
    if (text == NULL)
        eddy_json_null(json, key);
    else
        eddy_json_slice(json, key, eddy_slice_of(text));
}

void eddy_json_slice(eddy_json *json, const char *key, eddy_slice text)
{
    eddy__json_begin_value(json, key);
    eddy__json_append_string(json->out, text);
}

void eddy_json_time(eddy_json *json, const char *key, eddy_timestamp time)
{
    eddy__json_begin_value(json, key);
    eddy__json_append_time(json->out, time);
}
