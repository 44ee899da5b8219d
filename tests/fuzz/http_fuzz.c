/* A stream of requests reads the same however it is cut into pieces. The first byte is their size.
 */
#include "fuzz.h"

#include "http/parser.h"
#include "http/syntax.h"

enum {
    HEAD_LIMIT = 1024
};

static void note_head(const eddy__http_head *head, eddy_buffer *seen)
{
    REQUIRE(eddy__http_is_token(head->method) && strlen(head->path.data) == head->path.len);
    REQUIRE(!head->chunked || (head->content_length == 0 && !head->is_http10));
    eddy_buffer_printf(seen, "%s %s %d\n", head->method.data, head->path.data, head->keep_alive);
    for (size_t i = 0; i < head->field_count; i++) {
        eddy__http_field field = head->fields[i];
        REQUIRE(eddy__http_is_token(field.name) && eddy__http_is_value(field.value));
        eddy_buffer_printf(seen, "%s: %s\n", field.name.data, field.value.data);
        eddy__http_accepts_gzip(field.value);
        eddy__http_date_parse(field.value.data, &(time_t){0});
    }
}

static bool read_head(eddy_arena *arena, eddy_slice *input, size_t piece, eddy__http_head *head)
{
    eddy__head_scan scan = {0};
    for (size_t arrived = 0; !scan.complete;) {
        if (arrived >= input->len)
            return false;
        arrived += piece;
        if (eddy__head_find(&scan, eddy_slice_first(*input, arrived), HEAD_LIMIT).status != 0)
            return false;
    }
    REQUIRE(scan.len <= HEAD_LIMIT);
    eddy_slice bytes = fuzz_isolate(arena, eddy_slice_first(*input, scan.len));
    *input = eddy_slice_skip(*input, scan.len);
    return eddy__head_parse(arena, bytes, &scan, head).status == 0;
}

static bool read_body(eddy__framing framing, eddy_slice *input, size_t piece, eddy_buffer *seen)
{
    while (!eddy__framing_is_done(&framing) && input->len > 0) {
        eddy_slice arrived = eddy_slice_first(*input, piece), data;
        if (eddy__framing_take(&framing, &arrived, &data).status != 0)
            return false;
        REQUIRE(arrived.data > input->data && fuzz_is_within(data, *input));
        eddy_buffer_append(seen, data);
        *input = eddy_slice_skip(*input, (size_t)(arrived.data - input->data));
    }
    return eddy__framing_is_done(&framing);
}

static eddy_slice read_all(eddy_arena *arena, eddy_slice input, size_t piece)
{
    eddy_buffer *seen = fuzz_buffer(arena);
    for (;;) {
        eddy__http_head head = {0};
        if (!read_head(arena, &input, piece, &head))
            break;
        note_head(&head, seen);
        if (!read_body(eddy__framing_of(&head), &input, piece, seen))
            break;
        eddy_buffer_printf(seen, "%zu left\n", input.len);
    }
    return eddy_buffer_slice(seen);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    size_t piece = 1 + fuzz_choice(&input) % 16;
    REQUIRE(eddy_slice_equal(read_all(arena, input, piece), read_all(arena, input, input.len)));
}
