/* The text is copied once. Strings are decoded where they lie in the copy, whose final NUL stops
 * every scan. */
#include "json/value.h"

#include "base/ascii.h"
#include "base/number.h"

#include <eddy/utf8.h>

#include <math.h>

enum {
    ESCAPE_LENGTH = 6, /* of \uXXXX */
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATE_MASK = 0x3ff,
    MOST_UNINDEXED = 16,
};

struct parser {
    eddy_arena *arena;
    eddy_slice text;
    char *copy, *at;
    eddy_buffer pending; /* the children so far of every open array and object */
};

static eddy_status parse_value(struct parser *parser, int depth, eddy_json_value *value);

static size_t offset_of(const struct parser *parser)
{
    return (size_t)(parser->at - parser->copy);
}

/* No message quotes the input, which may be a password. */
static eddy_status malformed(const struct parser *parser)
{
    size_t offset = offset_of(parser);
    if (offset == parser->text.len)
        return eddy_fail(EDDY_EPROTOCOL, "the JSON ends too early");
    if (*parser->at == '\0')
        return eddy_fail(EDDY_EPROTOCOL, "the JSON holds a zero byte");
    size_t line = 1, line_start = 0;
    for (size_t i = 0; i < offset; i++) {
        if (parser->text.data[i] == '\n')
            line++, line_start = i + 1;
    }
    eddy_slice before = {parser->text.data + line_start, offset - line_start};
    return eddy_fail(EDDY_EPROTOCOL, "the JSON is malformed at line %zu, column %zu", line,
                     eddy_utf8_length(before) + 1);
}

/* Text that only opens brackets is better called malformed than deep. */
static eddy_status too_deep(const struct parser *parser, ptrdiff_t depth)
{
    bool in_string = false;
    for (const char *at = parser->at; *at != '\0'; at++) {
        if (*at == '"')
            in_string = !in_string;
        else if (in_string)
            at += at[0] == '\\' && at[1] != '\0';
        else
            depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    }
    if (depth != 0)
        return eddy_fail(EDDY_EPROTOCOL, "the JSON has unmatched brackets");
    return eddy_fail(EDDY_ELIMIT, "the JSON is nested over %d deep", EDDY_JSON_MAX_DEPTH);
}

static char next_after_space(struct parser *parser)
{
    char *at = parser->at;
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    parser->at = at;
    return *at;
}

static bool take(struct parser *parser, char mark)
{
    bool found = next_after_space(parser) == mark;
    parser->at += found;
    return found;
}

/* Strings */

/* Of \uXXXX, or -1. */
static int code_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int unit = 0;
    for (size_t i = 2; i < ESCAPE_LENGTH; i++) {
        int digit = eddy__ascii_hex_value(at[i]);
        if (digit < 0)
            return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

static char *put_utf8(char *out, int code_point)
{
    static const uint8_t marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *out++ = (char)(marks[more] | code_point >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code_point >> 6 * more & 0x3f));
    return out;
}

/* A lone surrogate is well-formed JSON but not text. As U+0000 it is only one field's fault. */
static eddy_status decode_escape(struct parser *parser, char **out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, parser->at[1], sizeof(letters) - 1);
    if (letter != NULL) {
        *(*out)++ = meanings[letter - letters];
        parser->at += 2;
        return EDDY_OK;
    }
    int code_point = code_unit(parser->at);
    if (code_point < 0)
        return malformed(parser);
    parser->at += ESCAPE_LENGTH;
    int block = code_point & ~SURROGATE_MASK, low = code_unit(parser->at);
    if (block == HIGH_SURROGATES && (low & ~SURROGATE_MASK) == LOW_SURROGATES) {
        code_point = 0x10000 + ((code_point & SURROGATE_MASK) << 10 | (low & SURROGATE_MASK));
        parser->at += ESCAPE_LENGTH;
    } else if (block == HIGH_SURROGATES || block == LOW_SURROGATES) {
        code_point = 0;
    }
    *out = put_utf8(*out, code_point);
    return EDDY_OK;
}

/* Passes over characters that stand for themselves. */
static eddy_status pass_plain(struct parser *parser)
{
    for (;;) {
        char *at = parser->at;
        while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        parser->at = at;
        if ((signed char)*at >= 0)
            return EDDY_OK;
        eddy_slice rest = eddy_slice_skip(parser->text, offset_of(parser));
        if (!eddy_utf8_next(&rest, &(uint32_t){0}))
            return eddy_fail(EDDY_EPROTOCOL, "the JSON is not UTF-8 at byte %zu",
                             offset_of(parser));
        parser->at = parser->copy + (rest.data - parser->text.data);
    }
}

/* From behind the opening quote. */
static eddy_status parse_string(struct parser *parser, eddy_json_value *value)
{
    char *start = parser->at;
    EDDY_TRY(pass_plain(parser));
    char *out = parser->at;
    while (*parser->at == '\\') {
        EDDY_TRY(decode_escape(parser, &out));
        value->has_nul |= out[-1] == '\0';
        const char *run = parser->at;
        EDDY_TRY(pass_plain(parser));
        size_t length = (size_t)(parser->at - run);
        out = (char *)memmove(out, run, length) + length;
    }
    if (*parser->at != '"')
        return malformed(parser);
    parser->at++;
    *out = '\0';
    value->type = EDDY_JSON_STRING;
    value->text = (eddy_slice){start, (size_t)(out - start)};
    return EDDY_OK;
}

/* Numbers */

/* Appends digits to `*number`, which sticks at UINT64_MAX, and returns how many there were. */
static size_t take_digits(struct parser *parser, uint64_t *number)
{
    size_t count = 0;
    for (unsigned digit; (digit = (unsigned)parser->at[count] - '0') <= 9; count++)
        *number = *number < UINT64_MAX / 10 ? *number * 10 + digit : UINT64_MAX;
    parser->at += count;
    return count;
}

static eddy_status set_real(const struct parser *parser, double real, eddy_json_value *value)
{
    if (isinf(real))
        return eddy_fail(EDDY_ELIMIT, "the JSON has too large a number at byte %zu",
                         offset_of(parser));
    /* From 2^53 on, a double that looks whole may have been rounded. */
    if (fabs(real) < 0x1p53 && real == (double)(int64_t)real)
        value->type = EDDY_JSON_INT, value->integer = (int64_t)real;
    else
        value->type = EDDY_JSON_NUMBER, value->real = real;
    return EDDY_OK;
}

static eddy_status parse_number(struct parser *parser, eddy_json_value *value)
{
    const char *start = parser->at;
    bool negative = *start == '-';
    parser->at += negative;
    uint64_t digits = 0;
    size_t decimals = 0;
    if (*parser->at == '0')
        parser->at++;
    else if (take_digits(parser, &digits) == 0)
        return malformed(parser);
    if (*parser->at == '.') {
        parser->at++;
        if ((decimals = take_digits(parser, &digits)) == 0)
            return malformed(parser);
    }
    if (*parser->at == 'e' || *parser->at == 'E') {
        parser->at += 1 + (parser->at[1] == '+' || parser->at[1] == '-');
        if (take_digits(parser, &digits) == 0)
            return malformed(parser);
    } else if (decimals == 0 && digits <= (uint64_t)INT64_MAX + negative) {
        value->type = EDDY_JSON_INT;
        value->integer = (int64_t)(negative ? -digits : digits);
        return EDDY_OK;
    } else if (decimals <= 22 && digits < 1ULL << 53) {
        /* Both are exact as doubles, so their quotient is rounded correctly. */
        double scale = negative ? -1 : 1;
        while (decimals-- > 0)
            scale *= 10;
        return set_real(parser, (double)digits / scale, value);
    }
    return set_real(parser, eddy__read_double(start), value);
}

/* Arrays and objects */

static void free_index(void *index)
{
    eddy__table_free(index);
}

static void keep_members(eddy_arena *arena, eddy__json_children *members,
                         const eddy_json_value *parsed, size_t count)
{
    eddy__json_place *places = NULL;
    if (count > MOST_UNINDEXED) {
        places = eddy_arena_zalloc(arena, count, sizeof(*places));
        eddy_arena_defer(arena, free_index, &members->index);
    }
    for (size_t i = 0; i < count; i++) {
        eddy_json_value *member = eddy__json_find(members, parsed[i].key);
        if (member == NULL) {
            member = &members->items[members->count++];
            if (places != NULL) {
                places[i].member = member;
                eddy__table_add(&members->index, &places[i].entry, eddy_slice_of(parsed[i].key));
            }
        }
        *member = parsed[i];
    }
}

/* Moves what is pending from `start` on into the arena. */
static void keep_children(struct parser *parser, size_t start, eddy_json_value *value)
{
    eddy_slice parsed = eddy_slice_skip(eddy_buffer_slice(&parser->pending), start);
    size_t count = parsed.len / sizeof(*value);
    eddy__json_children *children = eddy_arena_alloc(parser->arena, sizeof(*children) + parsed.len);
    *children = (eddy__json_children){.count = value->type == EDDY_JSON_ARRAY ? count : 0};
    if (children->count > 0)
        memcpy(children->items, parsed.data, parsed.len);
    else
        keep_members(parser->arena, children, (const void *)parsed.data, count);
    value->children = children;
    parser->pending.len = start;
}

static eddy_status parse_key(struct parser *parser, const char **key)
{
    eddy_json_value name = {0};
    EDDY_TRY(take(parser, '"') ? parse_string(parser, &name) : malformed(parser));
    if (name.has_nul)
        return eddy_fail(EDDY_ELIMIT, "the JSON has a key with U+0000 or a lone surrogate");
    *key = name.text.data;
    return take(parser, ':') ? EDDY_OK : malformed(parser);
}

static eddy_status parse_children(struct parser *parser, int depth, eddy_json_value *value)
{
    if (depth == EDDY_JSON_MAX_DEPTH)
        return too_deep(parser, depth);
    bool is_object = *parser->at++ == '{';
    char closer = is_object ? '}' : ']';
    size_t start = parser->pending.len;
    if (!take(parser, closer)) {
        do {
            eddy_json_value child = {0};
            if (is_object)
                EDDY_TRY(parse_key(parser, &child.key));
            EDDY_TRY(parse_value(parser, depth + 1, &child));
            eddy_buffer_append(&parser->pending, (eddy_slice){(char *)&child, sizeof(child)});
        } while (take(parser, ','));
        if (!take(parser, closer))
            return malformed(parser);
    }
    value->type = is_object ? EDDY_JSON_OBJECT : EDDY_JSON_ARRAY;
    keep_children(parser, start, value);
    return EDDY_OK;
}

static eddy_status parse_word(struct parser *parser, const char *word)
{
    for (; *word != '\0'; word++, parser->at++) {
        if (*parser->at != *word)
            return malformed(parser);
    }
    return EDDY_OK;
}

static eddy_status parse_value(struct parser *parser, int depth, eddy_json_value *value)
{
    switch (next_after_space(parser)) {
    case '{':
    case '[':
        return parse_children(parser, depth, value);
    case '"':
        parser->at++;
        return parse_string(parser, value);
    case 't':
    case 'f':
        value->type = EDDY_JSON_BOOL;
        value->truth = *parser->at == 't';
        return parse_word(parser, value->truth ? "true" : "false");
    case 'n':
        value->type = EDDY_JSON_NULL;
        return parse_word(parser, "null");
    default:
        return parse_number(parser, value);
    }
}

eddy_status eddy_json_parse(eddy_arena *arena, eddy_slice text, const eddy_json_value **value)
{
    *value = NULL;
    if (text.len == 0)
        return eddy_fail(EDDY_EPROTOCOL, "the JSON is empty");
    if (eddy_slice_starts(text, "\ufeff"))
        return eddy_fail(EDDY_EPROTOCOL, "JSON must not start with a byte order mark");
    char *copy = eddy_arena_copy(arena, text);
    struct parser parser = {.arena = arena, .text = text, .copy = copy, .at = copy};
    eddy_json_value *top = eddy_arena_zalloc(arena, 1, sizeof(*top));
    eddy_status status = parse_value(&parser, 0, top);
    eddy_buffer_free(&parser.pending);
    EDDY_TRY(status);
    next_after_space(&parser);
    if (offset_of(&parser) < text.len)
        return malformed(&parser);
    *value = top;
    return EDDY_OK;
}
