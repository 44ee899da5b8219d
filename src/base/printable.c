#include "base/printable.h"

#include <eddy/utf8.h>

static bool is_control(uint32_t code_point)
{
    return code_point < ' ' || (code_point >= 0x7f && code_point < 0xa0);
}

void eddy__append_printable(eddy_buffer *out, eddy_slice text)
{
    while (text.len > 0) {
        eddy_slice rest = text;
        uint32_t code_point;
        if (eddy_utf8_next(&rest, &code_point) && !is_control(code_point)) {
            eddy_buffer_append(out, eddy_slice_first(text, text.len - rest.len));
            text = rest;
        } else {
            eddy_buffer_printf(out, "\\x%02x", (uint8_t)text.data[0]);
            text = eddy_slice_skip(text, 1);
        }
    }
}
