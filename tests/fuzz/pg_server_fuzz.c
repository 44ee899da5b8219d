/* What a server sends, and the values in its rows. What decodes must encode as it was. */
#include "fuzz.h"

#include "pg/literal.h"
#include "pgwire/decode.h"

enum {
    COLUMN_LIMIT = 8
};

static void read_value(eddy_arena *arena, eddy_slice text)
{
    static const uint32_t time_types[] = {EDDY__OID_DATE, EDDY__OID_TIME, EDDY__OID_TIMESTAMP,
                                          EDDY__OID_TIMESTAMPTZ};
    eddy_timestamp time;
    for (size_t i = 0; i < EDDY__COUNT(time_types); i++)
        eddy__pg_read_time(text, time_types[i], &time);
    REQUIRE(eddy__pg_read_bytea(arena, text).len <= text.len);
    char uuid[16];
    REQUIRE(eddy__pg_read_hex(text, uuid, sizeof(uuid)) <= sizeof(uuid));

    eddy__pg_array array = {0};
    if (!eddy__pg_array_open(text, &array))
        return;
    size_t count = 0;
    for (eddy__pg_element element; eddy__pg_array_next(&array, &element);)
        REQUIRE(element.text.len < text.len && ++count <= text.len);
    eddy_buffer_free(&array.unescaped);
}

static void read_row(eddy_arena *arena, eddy_slice body, eddy_buffer *out)
{
    eddy_slice values[COLUMN_LIMIT];
    size_t count = eddy__pg_read_u16(&(eddy__pg_cursor){.rest = body});
    if (count > COLUMN_LIMIT || !eddy__pg_decode_row(body, values, count))
        return;
    eddy__pg_put_data_row(out, values, count);
    for (size_t i = 0; i < count; i++)
        read_value(arena, fuzz_isolate(arena, values[i]));
}

static void read_columns(eddy_slice body)
{
    eddy__pg_cursor cursor = {.rest = body};
    for (unsigned left = eddy__pg_read_u16(&cursor); left > 0 && !cursor.failed; left--)
        REQUIRE(strlen(eddy__pg_read_column(&cursor).name) < body.len);
}

static void encode_again(eddy_arena *arena, char type, eddy_slice body, eddy_buffer *out)
{
    eddy__pg_error error;
    eddy__pg_cancel_key key;
    eddy_slice name, value;
    if (type == 'E' && eddy__pg_decode_error(body, &error)) {
        REQUIRE(fuzz_is_within(error.message, body) && fuzz_is_within(error.sqlstate, body));
        REQUIRE(error.message.data == NULL || strlen(error.message.data) == error.message.len);
    } else if (type == 'S' && eddy__pg_decode_parameter_status(body, &name, &value)) {
        eddy__pg_put_parameter_status(out, name, value);
    } else if (type == 'K' && eddy__pg_decode_backend_key(body, &key)) {
        eddy__pg_put_backend_key(out, key);
    } else if (type == 'C' && eddy__pg_decode_string(body, &value)) {
        eddy__pg_put_command_complete(out, value);
    } else if (type == 'T') {
        read_columns(body);
    } else if (type == 'D') {
        read_row(arena, body, out);
    }
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    eddy_buffer *out = fuzz_buffer(arena);
    eddy__pg_message message;
    read_value(arena, input); /* no lengths to get right */
    for (eddy_slice rest = input; eddy__pg_next(&rest, &message); input = rest) {
        out->len = 0;
        encode_again(arena, message.type, fuzz_isolate(arena, message.body), out);
        REQUIRE(out->len == 0 ||
                eddy_slice_equal(eddy_buffer_slice(out), eddy_slice_first(input, message.size)));
    }
}
