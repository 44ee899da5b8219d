#include <eddy/slice.h>

#include "base/ascii.h"

bool eddy_slice_equal_nocase(eddy_slice a, eddy_slice b)
{
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (eddy__ascii_lower(a.data[i]) != eddy__ascii_lower(b.data[i]))
            return false;
    return true;
}

eddy_slice eddy_slice_trim(eddy_slice slice)
{
    while (slice.len > 0 && eddy__ascii_is_space(slice.data[0]))
        slice = eddy_slice_skip(slice, 1);
    while (slice.len > 0 && eddy__ascii_is_space(slice.data[slice.len - 1]))
        slice.len--;
    return slice;
}

bool eddy_slice_split(eddy_slice *rest, char separator, eddy_slice *field)
{
    if (rest->data == NULL)
        return false;
    const char *end = memchr(rest->data, separator, rest->len);
    *field = end ? eddy_slice_first(*rest, (size_t)(end - rest->data)) : *rest;
    *rest = end ? eddy_slice_skip(*rest, field->len + 1) : (eddy_slice){0};
    return true;
}

bool eddy_slice_to_i64(eddy_slice slice, int64_t *value)
{
    bool negative = eddy_slice_starts(slice, "-");
    slice = eddy_slice_skip(slice, negative);
    if (slice.len == 0)
        return false;
    int64_t sum = 0;
    for (size_t i = 0; i < slice.len; i++) {
        int digit = slice.data[i] - '0';
        if (!eddy__ascii_is_digit(slice.data[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *value = sum;
    return true;
}
