#include <eddy/utf8.h>

static bool is_continuation(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

bool eddy_utf8_next(eddy_slice *rest, uint32_t *code_point)
{
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    if (rest->len == 0)
        return false;
    uint32_t value = (uint8_t)rest->data[0];
    size_t len = 1;
    if (value >= 0x80) {
        len = value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : 2;
        if (value < 0xc0 || value > 0xf4 || len > rest->len)
            return false;
        value &= 0x7fU >> len;
        for (size_t i = 1; i < len; i++) {
            if (!is_continuation(rest->data[i]))
                return false;
            value = value << 6 | ((uint8_t)rest->data[i] & 0x3f);
        }
        if (value < least_of_length[len] || value > 0x10ffff || (value >> 11) == (0xd800 >> 11))
            return false;
    }
    *rest = eddy_slice_skip(*rest, len);
    *code_point = value;
    return true;
}

size_t eddy_utf8_length(eddy_slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += !is_continuation(text.data[i]);
    return count;
}
