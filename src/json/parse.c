#include "json/value.h"

#include "base/ascii.h"

enum {
    ESCAPE_LENGTH = 6, /* of \uXXXX */
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
};

/* Whether `text` starts with the escape of one of the 1,024 code units from `first` on. */
static bool starts_with_surrogate(eddy_slice text, int first)
{
    if (text.len < ESCAPE_LENGTH || !eddy_slice_starts(text, "\\u"))
        return false;
    int unit = 0;
    for (size_t i = 2; i < ESCAPE_LENGTH; i++) {
        int digit = eddy__ascii_hex_value(text.data[i]);
        if (digit < 0)
            return false;
        unit = unit * 16 + digit;
    }
    return unit >= first && unit < first + 1024;
}

struct survey {
    eddy_arena *arena;
    eddy_slice text;
    char *mended; /* the copy that `text` points to, once something had to change */
};

/* Returns how many bytes of the escape at `at` to pass over. A lone surrogate is well-formed JSON
 * but not text: jansson would refuse the whole document, while as U+0000 it is one field's fault.
 */
static size_t pass_escape(struct survey *survey, size_t at)
{
    eddy_slice escape = eddy_slice_skip(survey->text, at);
    bool high = starts_with_surrogate(escape, HIGH_SURROGATES);
    if (high && starts_with_surrogate(eddy_slice_skip(escape, ESCAPE_LENGTH), LOW_SURROGATES))
        return (size_t)2 * ESCAPE_LENGTH;
    if (high || starts_with_surrogate(escape, LOW_SURROGATES)) {
        if (survey->mended == NULL)
            survey->text.data = survey->mended = eddy_arena_copy(survey->arena, survey->text);
        memset(survey->mended + at + 2, '0', 4);
    }
    return 2;
}

/* jansson recurses, and may be on a fiber's small stack, so the depth is measured first. */
static eddy_status survey_text(struct survey *survey)
{
    ptrdiff_t depth = 0;
    bool too_deep = false;
    bool in_string = false;
    for (size_t at = 0; at < survey->text.len; at++) {
        char byte = survey->text.data[at];
        if (byte == '"')
            in_string = !in_string;
        else if (in_string)
            at += byte == '\\' ? pass_escape(survey, at) - 1 : 0;
        else if (byte == '[' || byte == '{')
            too_deep |= ++depth > EDDY_JSON_MAX_DEPTH;
        else if (byte == ']' || byte == '}')
            depth--;
    }
    if (too_deep && depth != 0)
        return eddy_fail(EDDY_EPROTOCOL, "the JSON has unmatched brackets");
    if (too_deep)
        return eddy_fail(EDDY_ELIMIT, "the JSON is nested over %d deep", EDDY_JSON_MAX_DEPTH);
    return EDDY_OK;
}

/* jansson's own messages quote the input, which may be a password. */
static eddy_status explain(const json_error_t *error)
{
    switch (json_error_code(error)) {
    case json_error_numeric_overflow:
        return eddy_fail(EDDY_ELIMIT, "the JSON has too large a number at byte %d",
                         error->position);
    case json_error_null_byte_in_key:
        return eddy_fail(EDDY_ELIMIT, "the JSON has a key with U+0000 or a lone surrogate");
    case json_error_invalid_utf8:
        return eddy_fail(EDDY_EPROTOCOL, "the JSON is not UTF-8 at byte %d", error->position);
    case json_error_premature_end_of_input:
        return eddy_fail(EDDY_EPROTOCOL, "the JSON ends too early");
    default:
        return eddy_fail(EDDY_EPROTOCOL, "the JSON is malformed at line %d, column %d", error->line,
                         error->column);
    }
}

static void release(void *node)
{
    json_decref(node);
}

eddy_status eddy_json_parse(eddy_arena *arena, eddy_slice text, const eddy_json_value **value)
{
    *value = NULL;
    if (text.len == 0)
        return eddy_fail(EDDY_EPROTOCOL, "the JSON is empty");
    if (eddy_slice_starts(text, "\ufeff"))
        return eddy_fail(EDDY_EPROTOCOL, "JSON must not start with a byte order mark");
    if (memchr(text.data, '\0', text.len) != NULL)
        return eddy_fail(EDDY_EPROTOCOL, "the JSON holds a zero byte");
    struct survey survey = {.arena = arena, .text = text};
    EDDY_TRY(survey_text(&survey));

    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_error_t error;
    json_t *node = json_loadb(survey.text.data, text.len, flags, &error);
    if (node == NULL && json_error_code(&error) == json_error_numeric_overflow)
        node = json_loadb(survey.text.data, text.len, flags | JSON_DECODE_INT_AS_REAL, &error);
    if (node == NULL)
        return explain(&error);
    eddy_arena_defer(arena, release, node);
    *value = eddy__json_value(node);
    return EDDY_OK;
}
