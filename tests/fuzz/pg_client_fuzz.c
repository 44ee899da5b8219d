/* What a client sends: a start-up packet, then messages. What decodes must encode as it was. */
#include "fuzz.h"

#include "pgwire/decode.h"

static void read_pairs(eddy_slice pairs, eddy_buffer *options)
{
    eddy_slice rest = pairs;
    for (eddy_slice name, value; eddy__pg_next_parameter(&rest, &name, &value);) {
        REQUIRE(fuzz_is_within(name, pairs) && strlen(name.data) == name.len);
        REQUIRE(fuzz_is_within(value, pairs) && strlen(value.data) == value.len);
        if (options != NULL && eddy__pg_decode_options(value, options))
            read_pairs(eddy_buffer_slice(options), NULL);
        if (options != NULL)
            options->len = 0;
    }
}

static void read_bind(eddy_slice body)
{
    eddy__pg_bind bind;
    eddy_slice value;
    bool binary;
    if (!eddy__pg_decode_bind(body, &bind))
        return;
    for (size_t i = 0; i < 8 && eddy__pg_bind_value(&bind, i, &value, &binary); i++)
        REQUIRE(fuzz_is_within(value, bind.arguments));
}

static void encode_again(char type, eddy_slice body, eddy_buffer *out)
{
    eddy__pg_parse parse;
    eddy_slice text;
    uint32_t rows;
    char kind;
    if (type == 'Q' && eddy__pg_decode_string(body, &text)) {
        eddy__pg_put_query(out, text);
    } else if (type == 'P' && eddy__pg_decode_parse(body, &parse) && parse.types.len == 2) {
        eddy__pg_put_parse(out, parse.statement, parse.sql, NULL, 0);
    } else if (type == 'D' && eddy__pg_decode_target(body, &kind, &text)) {
        eddy__pg_put_describe(out, kind, text);
    } else if (type == 'C' && eddy__pg_decode_target(body, &kind, &text)) {
        eddy__pg_put_close(out, kind, text);
    } else if (type == 'E' && eddy__pg_decode_execute(body, &text, &rows)) {
        eddy__pg_put_execute(out, text, rows);
    } else if (type == 'B') {
        read_bind(body);
    }
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    eddy_buffer *out = fuzz_buffer(arena);
    eddy__pg_message message, start;
    eddy__pg_startup startup = {0};
    if (eddy__pg_peek_startup(input, &message) == EDDY__PG_WHOLE) {
        if (eddy__pg_decode_startup(fuzz_isolate(arena, message.body), &startup) &&
            startup.code >> 16 == 3)
            read_pairs(startup.parameters, out);
        input = eddy_slice_skip(input, message.size);
    }
    for (eddy_slice rest = input; eddy__pg_next(&rest, &message); input = rest) {
        eddy_slice whole = eddy_slice_first(input, message.size);
        eddy__pg_framing cut =
            eddy__pg_peek(eddy_slice_first(whole, whole.len - 1), EDDY__PG_MESSAGE_LIMIT, &start);
        REQUIRE(cut == EDDY__PG_NO_HEADER || (cut == EDDY__PG_PARTIAL && start.size == whole.len));
        out->len = 0;
        encode_again(message.type, fuzz_isolate(arena, message.body), out);
        REQUIRE(out->len == 0 || eddy_slice_equal(eddy_buffer_slice(out), whole));
    }
}
