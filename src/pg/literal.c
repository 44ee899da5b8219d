#include "pg/literal.h"

#include "base/ascii.h"

#include <time.h>

uint32_t eddy__pg_element_type(uint32_t type)
{
    static const uint16_t element_of[][2] = {
        {EDDY__OID_TEXT_ARRAY, EDDY__OID_TEXT},
        {EDDY__OID_INT8_ARRAY, EDDY__OID_INT8},
        {199, EDDY__OID_JSON},
        {1000, EDDY__OID_BOOL},
        {1001, EDDY__OID_BYTEA},
        {1005, EDDY__OID_INT2},
        {1007, EDDY__OID_INT4},
        {1021, EDDY__OID_FLOAT4},
        {1022, EDDY__OID_FLOAT8},
        {1028, EDDY__OID_OID},
        {1115, EDDY__OID_TIMESTAMP},
        {1182, EDDY__OID_DATE},
        {1183, EDDY__OID_TIME},
        {1185, EDDY__OID_TIMESTAMPTZ},
        {1231, EDDY__OID_NUMERIC},
        {2951, EDDY__OID_UUID},
        {3807, EDDY__OID_JSONB},
        {651, EDDY__OID_TEXT},  /* cidr */
        {1003, EDDY__OID_TEXT}, /* name */
        {1014, EDDY__OID_TEXT}, /* char */
        {1015, EDDY__OID_TEXT}, /* varchar */
        {1041, EDDY__OID_TEXT}, /* inet */
        {1187, EDDY__OID_TEXT}, /* interval */
        {1270, EDDY__OID_TEXT}, /* timetz */
    };
    for (size_t i = 0; i < sizeof(element_of) / sizeof(element_of[0]); i++)
        if (element_of[i][0] == type)
            return element_of[i][1];
    return EDDY__OID_UNKNOWN;
}

bool eddy__pg_array_open(eddy_slice text, eddy__pg_array *array)
{
    *array = (eddy__pg_array){0};
    eddy_slice bounds; /* "[0:2]=" precedes an array that does not start at 1 */
    if (eddy_slice_starts(text, "["))
        eddy_slice_split(&text, '=', &bounds);
    if (text.len < 2 || text.data[0] != '{' || text.data[text.len - 1] != '}')
        return false;
    array->rest = (eddy_slice){text.data + 1, text.len - 2};
    return true;
}

static size_t element_length(eddy_slice text)
{
    bool quoted = false;
    int depth = 0;
    for (size_t len = 0; len < text.len; len++) {
        char byte = text.data[len];
        if (byte == '"')
            quoted = !quoted;
        else if (quoted)
            len += byte == '\\';
        else if (byte == ',' && depth == 0)
            return len;
        else
            depth += (byte == '{') - (byte == '}');
    }
    return text.len;
}

static eddy_slice unquote(eddy_buffer *unescaped, eddy_slice quoted)
{
    eddy_slice text = {quoted.data + 1, quoted.len - 2};
    if (memchr(text.data, '\\', text.len) == NULL)
        return text;
    unescaped->len = 0;
    for (size_t i = 0; i < text.len; i++)
        eddy_buffer_append_byte(unescaped, text.data[i += text.data[i] == '\\']);
    return eddy_buffer_slice(unescaped);
}

bool eddy__pg_array_next(eddy__pg_array *array, eddy__pg_element *element)
{
    if (array->rest.len == 0)
        return false;
    eddy_slice text = eddy_slice_first(array->rest, element_length(array->rest));
    array->rest = eddy_slice_skip(array->rest, text.len + (text.len < array->rest.len));
    *element = (eddy__pg_element){.text = text, .is_array = text.data[0] == '{'};
    if (text.len >= 2 && text.data[0] == '"')
        element->text = unquote(&array->unescaped, text);
    else if (eddy_slice_is(text, "NULL"))
        element->text = (eddy_slice){0};
    return true;
}

static bool take_mark(eddy_slice *rest, char mark)
{
    if (rest->len == 0 || rest->data[0] != mark)
        return false;
    *rest = eddy_slice_skip(*rest, 1);
    return true;
}

static int take_number(eddy_slice *rest)
{
    int value = 0;
    for (int digits = 0; digits < 8 && rest->len > 0 && eddy__ascii_is_digit(rest->data[0]);
         digits++) {
        value = value * 10 + rest->data[0] - '0';
        *rest = eddy_slice_skip(*rest, 1);
    }
    return value;
}

/* Hours, then perhaps minutes, seconds and a fraction, in microseconds. */
static int64_t take_clock(eddy_slice *rest)
{
    int64_t seconds = take_number(rest);
    for (int field = 0; field < 2; field++)
        seconds = seconds * 60 + (take_mark(rest, ':') ? take_number(rest) : 0);
    int64_t fraction = 0;
    if (take_mark(rest, '.')) {
        size_t before = rest->len;
        fraction = take_number(rest);
        for (size_t digits = before - rest->len; digits < 6; digits++)
            fraction *= 10;
    }
    return seconds * 1000000 + fraction;
}

bool eddy__pg_read_time(eddy_slice text, uint32_t type, eddy_timestamp *time)
{
    if (eddy_slice_is(text, "infinity") || eddy_slice_is(text, "-infinity")) {
        *time = text.data[0] == '-' ? INT64_MIN : INT64_MAX;
        return true;
    }
    if (type == EDDY__OID_TIME) {
        *time = take_clock(&text);
        return text.len == 0;
    }
    int year = take_number(&text);
    int month = take_mark(&text, '-') ? take_number(&text) : 0;
    int day = take_mark(&text, '-') ? take_number(&text) : 0;
    int64_t clock = 0;
    if (type != EDDY__OID_DATE && take_mark(&text, ' '))
        clock = take_clock(&text);
    if (take_mark(&text, '+'))
        clock -= take_clock(&text);
    else if (take_mark(&text, '-'))
        clock += take_clock(&text);
    bool before_christ = eddy_slice_is(text, " BC");
    struct tm date = {
        .tm_year = (before_christ ? 1 - year : year) - 1900, .tm_mon = month - 1, .tm_mday = day};
    return day > 0 && (text.len == 0 || before_christ) &&
           !__builtin_mul_overflow(timegm(&date), 1000000, time) &&
           !__builtin_add_overflow(*time, clock, time);
}

size_t eddy__pg_read_hex(eddy_slice text, void *out, size_t size)
{
    uint8_t *bytes = out;
    size_t count = 0;
    for (; count < size; count++, text = eddy_slice_skip(text, 2)) {
        take_mark(&text, '-');
        if (text.len < 2)
            break;
        bytes[count] = (uint8_t)(eddy__ascii_hex_value(text.data[0]) * 16 +
                                 eddy__ascii_hex_value(text.data[1]));
    }
    return count;
}

eddy_slice eddy__pg_read_bytea(eddy_arena *arena, eddy_slice text)
{
    if (eddy_slice_starts(text, "\\x")) {
        char *bytes = eddy_arena_alloc(arena, text.len / 2);
        return (eddy_slice){bytes,
                            eddy__pg_read_hex(eddy_slice_skip(text, 2), bytes, text.len / 2)};
    }
    char *bytes = eddy_arena_alloc(arena, text.len + 1);
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) {
        const char *at = text.data + i;
        if (at[0] == '\\' && text.len - i >= 4 && at[1] != '\\') {
            bytes[count++] = (char)((at[1] & 7) << 6 | (at[2] & 7) << 3 | (at[3] & 7));
            i += 3;
        } else {
            bytes[count++] = at[0];
            i += at[0] == '\\';
        }
    }
    return (eddy_slice){bytes, count};
}
