#include "http/parser.h"

#include "base/ascii.h"
#include "http/syntax.h"

enum {
    OVERHEAD_LIMIT = 16 * 1024, /* of sizes, extensions and trailers, beyond what data earns */
    OVERHEAD_PER_BYTE = 16,
};

/* What the next byte belongs to. */
enum state {
    DONE,
    DATA,
    DATA_CR,
    DATA_LF,
    SIZE_START,
    SIZE,
    SIZE_BLANKS,
    EXTENSIONS,
    SIZE_LF,
    TRAILER_START,
    TRAILER_NAME,
    TRAILER_VALUE,
    TRAILER_LF,
    LAST_LF,
    BROKEN,
};

eddy__framing eddy__framing_of(const eddy__http_head *head)
{
    if (head->chunked)
        return (eddy__framing){.state = SIZE_START, .chunked = true};
    return (eddy__framing){head->content_length, .state = head->content_length ? DATA : DONE};
}

static enum state after_size(char c)
{
    if (c == ' ' || c == '\t')
        return SIZE_BLANKS;
    return c == ';' ? EXTENSIONS : BROKEN;
}

static enum state in_size(eddy__framing *framing, char c)
{
    int digit = eddy__ascii_hex_value(c);
    if (digit >= 0 && framing->remaining >> 59 == 0) {
        framing->remaining = framing->remaining << 4 | (uint64_t)digit;
        return SIZE;
    }
    if (framing->state == SIZE_START)
        return BROKEN;
    return c == '\r' ? SIZE_LF : after_size(c);
}

static enum state in_line(char c, enum state same, enum state at_end)
{
    if (c == '\r')
        return at_end;
    return eddy__http_is_value_byte(c) ? same : BROKEN;
}

static enum state expect(char c, char expected, enum state next)
{
    return c == expected ? next : BROKEN;
}

static enum state step(eddy__framing *framing, char c)
{
    switch (framing->state) {
    case DATA_CR:
        return expect(c, '\r', DATA_LF);
    case DATA_LF:
        return expect(c, '\n', SIZE_START);
    case SIZE_START:
    case SIZE:
        return in_size(framing, c);
    case SIZE_BLANKS:
        return after_size(c);
    case EXTENSIONS:
        return in_line(c, EXTENSIONS, SIZE_LF);
    case SIZE_LF:
        return expect(c, '\n', framing->remaining ? DATA : TRAILER_START);
    case TRAILER_START:
        return eddy__http_is_token_byte(c) ? TRAILER_NAME : expect(c, '\r', LAST_LF);
    case TRAILER_NAME:
        return eddy__http_is_token_byte(c) ? TRAILER_NAME : expect(c, ':', TRAILER_VALUE);
    case TRAILER_VALUE:
        return in_line(c, TRAILER_VALUE, TRAILER_LF);
    case TRAILER_LF:
        return expect(c, '\n', TRAILER_START);
    case LAST_LF:
        return expect(c, '\n', DONE);
    default:
        return BROKEN;
    }
}

eddy__http_fault eddy__framing_take(eddy__framing *framing, eddy_slice *input, eddy_slice *data)
{
    *data = (eddy_slice){0};
    while (input->len > 0 && framing->state != DONE && framing->state != DATA) {
        bool too_long = framing->overhead++ >= OVERHEAD_LIMIT;
        framing->state = too_long ? BROKEN : step(framing, input->data[0]);
        if (framing->state == BROKEN)
            return (eddy__http_fault){400, "the chunks of the body are malformed"};
        *input = eddy_slice_skip(*input, 1);
    }
    if (framing->state == DATA) {
        *data = eddy_slice_first(*input, framing->remaining);
        *input = eddy_slice_skip(*input, data->len);
        size_t earned = data->len * OVERHEAD_PER_BYTE;
        framing->overhead = earned < framing->overhead ? (uint16_t)(framing->overhead - earned) : 0;
        framing->remaining -= data->len;
        if (framing->remaining == 0)
            framing->state = framing->chunked ? DATA_CR : DONE;
    }
    return (eddy__http_fault){0};
}
