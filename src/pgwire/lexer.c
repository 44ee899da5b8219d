#include "pgwire/lexer.h"

#include "base/ascii.h"
#include "base/memory.h"

enum {
    SPACE = 1,
    LETTER = 2, /* may start a word */
    DIGIT = 4,
    DOLLAR = 8,
    SYMBOL = 16, /* part of an operator */
};

// clang-format off
static const uint8_t classes[256] = {
    [' '] = SPACE, ['\t' ... '\r'] = SPACE,
    ['a' ... 'z'] = LETTER, ['A' ... 'Z'] = LETTER, ['_'] = LETTER, [0x80 ... 0xff] = LETTER,
    ['0' ... '9'] = DIGIT, ['$'] = DOLLAR,
    ['+'] = SYMBOL, ['-'] = SYMBOL, ['*'] = SYMBOL, ['/'] = SYMBOL, ['<' ... '@'] = SYMBOL,
    ['~'] = SYMBOL, ['!'] = SYMBOL, ['#'] = SYMBOL, ['%'] = SYMBOL, ['^'] = SYMBOL,
    ['&'] = SYMBOL, ['|'] = SYMBOL, ['`'] = SYMBOL,
};
// clang-format on

eddy__sql_dialect eddy__sql_dialect_of(eddy_slice client_encoding, eddy_slice conforming_strings)
{
    static const struct {
        const char *name;
        eddy__sql_encoding encoding;
    } known[] = {
        {"UTF8", EDDY__ENCODING_UTF8},           {"UNICODE", EDDY__ENCODING_UTF8},
        {"SJIS", EDDY__ENCODING_SHIFT_JIS},      {"SHIFT_JIS_2004", EDDY__ENCODING_SHIFT_JIS},
        {"BIG5", EDDY__ENCODING_DOUBLE_BYTE},    {"GBK", EDDY__ENCODING_DOUBLE_BYTE},
        {"UHC", EDDY__ENCODING_DOUBLE_BYTE},     {"JOHAB", EDDY__ENCODING_DOUBLE_BYTE},
        {"GB18030", EDDY__ENCODING_DOUBLE_BYTE},
    };
    eddy__sql_dialect dialect = {EDDY__ENCODING_ASCII_SAFE,
                                 eddy_slice_is_nocase(conforming_strings, "off")};
    for (size_t i = 0; i < EDDY__COUNT(known); i++)
        if (eddy_slice_is_nocase(client_encoding, known[i].name))
            dialect.encoding = known[i].encoding;
    return dialect;
}

static bool is_at(const eddy__lexer *lexer, const char *at, unsigned class)
{
    return at < lexer->end && (classes[(uint8_t)*at] & class) != 0;
}

static char byte_at(const eddy__lexer *lexer, const char *at, size_t offset)
{
    return offset < (size_t)(lexer->end - at) ? at[offset] : '\0';
}

/* Steps over one character, or over one byte of it where its other bytes cannot mislead. */
static const char *step(const eddy__lexer *lexer, const char *at)
{
    uint8_t lead = (uint8_t)*at;
    if (lead < 0x80 || lexer->dialect.encoding < EDDY__ENCODING_DOUBLE_BYTE || at + 1 == lexer->end)
        return at + 1;
    bool katakana =
        lexer->dialect.encoding == EDDY__ENCODING_SHIFT_JIS && lead >= 0xa1 && lead <= 0xdf;
    return at + (katakana ? 1 : 2);
}

static inline const char *skip_class(const eddy__lexer *lexer, const char *at, unsigned class)
{
    bool by_bytes = lexer->dialect.encoding < EDDY__ENCODING_DOUBLE_BYTE;
    while (is_at(lexer, at, class))
        at = by_bytes ? at + 1 : step(lexer, at);
    return at;
}

static bool pair_at(const eddy__lexer *lexer, const char *at, const char pair[2])
{
    return lexer->end - at >= 2 && at[0] == pair[0] && at[1] == pair[1];
}

/* Past white space and line comments. */
static inline const char *skip_blank(const eddy__lexer *lexer, const char *at)
{
    while (pair_at(lexer, at = skip_class(lexer, at, SPACE), "--"))
        while (at < lexer->end && *at != '\n' && *at != '\r')
            at++;
    return at;
}

/* The functions that find an end give NULL if there is none. */
static const char *end_of_comment(const eddy__lexer *lexer, const char *at)
{
    for (size_t depth = 0; at < lexer->end;) {
        if (pair_at(lexer, at, "/*")) {
            depth++;
            at += 2;
        } else if (pair_at(lexer, at, "*/")) {
            at += 2;
            if (--depth == 0)
                return at;
        } else {
            at++;
        }
    }
    return NULL;
}

/* Where a string goes on behind the quote that precedes `at`: SQL joins strings across lines. */
static const char *continuation(const eddy__lexer *lexer, const char *at)
{
    const char *next = skip_blank(lexer, at);
    size_t gap = (size_t)(next - at);
    if (byte_at(lexer, next, 0) != '\'')
        return NULL;
    return memchr(at, '\n', gap) || memchr(at, '\r', gap) ? next + 1 : NULL;
}

static const char *next_quote(const eddy__lexer *lexer, const char *at, char quote, bool escapes)
{
    if (!escapes)
        return memchr(at, quote, (size_t)(lexer->end - at));
    for (; at < lexer->end; at = step(lexer, at)) {
        if (*at == quote)
            return at;
        if (*at == '\\' && ++at == lexer->end)
            break;
    }
    return NULL;
}

static const char *end_of_quoted(const eddy__lexer *lexer, const char *at, bool escapes)
{
    char quote = *at++;
    while ((at = next_quote(lexer, at, quote, escapes)) != NULL) {
        const char *more = byte_at(lexer, at, 1) == quote ? at + 2
                           : quote == '\''                ? continuation(lexer, at + 1)
                                                          : NULL;
        if (more == NULL)
            return at + 1;
        at = more;
    }
    return NULL;
}

static const char *end_of_dollar(const eddy__lexer *lexer, const char *at, eddy__token_kind *kind)
{
    if (is_at(lexer, at + 1, DIGIT)) {
        *kind = EDDY__TOKEN_PARAMETER;
        return skip_class(lexer, at + 1, DIGIT);
    }
    const char *body = skip_class(lexer, at + 1, LETTER | DIGIT);
    if (!is_at(lexer, body++, DOLLAR)) {
        *kind = EDDY__TOKEN_PUNCTUATION;
        return at + 1;
    }
    *kind = EDDY__TOKEN_STRING;
    size_t tag_len = (size_t)(body - at);
    const char *closing = memmem(body, (size_t)(lexer->end - body), at, tag_len);
    return closing ? closing + tag_len : NULL;
}

static const char *end_of_number(const eddy__lexer *lexer, const char *at)
{
    at = skip_class(lexer, at, DIGIT);
    if (byte_at(lexer, at, 0) == '.' && byte_at(lexer, at, 1) != '.')
        at = skip_class(lexer, at + 1, DIGIT);
    if (eddy__ascii_lower(byte_at(lexer, at, 0)) != 'e')
        return at;
    char sign = byte_at(lexer, at, 1);
    const char *exponent = at + 1 + (sign == '+' || sign == '-');
    return is_at(lexer, exponent, DIGIT) ? skip_class(lexer, exponent, DIGIT) : at;
}

static const char *end_of_operator(const eddy__lexer *lexer, const char *at)
{
    do
        at++;
    while (is_at(lexer, at, SYMBOL) && !pair_at(lexer, at, "--") && !pair_at(lexer, at, "/*"));
    return at;
}

/* Whether backslashes escape in the string that starts with `prefix`. */
static bool has_escapes(eddy__sql_dialect dialect, char prefix)
{
    prefix = eddy__ascii_lower(prefix);
    return prefix == 'e' || (dialect.backslash_escapes && (prefix == '\'' || prefix == 'n'));
}

/* A word, or a string or name behind a prefix such as E or U&. */
static const char *end_of_word(const eddy__lexer *lexer, const char *at, eddy__token_kind *kind)
{
    const char *end = skip_class(lexer, at, LETTER | DIGIT | DOLLAR);
    *kind = EDDY__TOKEN_WORD;
    if (end != at + 1)
        return end;
    char prefix = eddy__ascii_lower(*at);
    if (prefix == 'u' && (pair_at(lexer, end, "&'") || pair_at(lexer, end, "&\""))) {
        *kind = end[1] == '"' ? EDDY__TOKEN_QUOTED_NAME : EDDY__TOKEN_STRING;
        return end_of_quoted(lexer, end + 1, false);
    }
    if (byte_at(lexer, end, 0) == '\'' && strchr("bexn", prefix) != NULL) {
        *kind = EDDY__TOKEN_STRING;
        return end_of_quoted(lexer, end, has_escapes(lexer->dialect, prefix));
    }
    return end;
}

static const char *end_of_token(const eddy__lexer *lexer, const char *at, eddy__token_kind *kind)
{
    unsigned class = classes[(uint8_t)*at];
    if (class == LETTER)
        return end_of_word(lexer, at, kind);
    if (class == DOLLAR)
        return end_of_dollar(lexer, at, kind);
    if (class == DIGIT || (*at == '.' && is_at(lexer, at + 1, DIGIT))) {
        *kind = EDDY__TOKEN_NUMBER;
        return end_of_number(lexer, at);
    }
    if (class == SYMBOL) {
        *kind = EDDY__TOKEN_OPERATOR;
        return end_of_operator(lexer, at);
    }
    if (*at == '\'' || *at == '"') {
        *kind = *at == '"' ? EDDY__TOKEN_QUOTED_NAME : EDDY__TOKEN_STRING;
        return end_of_quoted(lexer, at, has_escapes(lexer->dialect, *at));
    }
    *kind = EDDY__TOKEN_PUNCTUATION;
    return at + 1;
}

eddy__token eddy__lexer_next(eddy__lexer *lexer)
{
    eddy__token_kind kind = EDDY__TOKEN_END;
    const char *start, *end = lexer->next;
    do {
        start = skip_blank(lexer, end);
        if (start == lexer->end)
            end = start;
        else if (pair_at(lexer, start, "/*"))
            end = end_of_comment(lexer, start);
        else
            end = end_of_token(lexer, start, &kind);
    } while (end != NULL && end != start && kind == EDDY__TOKEN_END);

    lexer->next = end ? end : lexer->end;
    return (eddy__token){{start, (size_t)(lexer->next - start)}, end ? kind : EDDY__TOKEN_UNCLOSED};
}

static void append_folded(const eddy__lexer *lexer, eddy_buffer *value)
{
    char *out = eddy_buffer_reserve(value, (size_t)(lexer->end - lexer->next));
    for (const char *at = lexer->next; at < lexer->end;) {
        const char *next = step(lexer, at);
        *out++ = eddy__ascii_lower(*at++);
        while (at < next)
            *out++ = *at++;
    }
    value->len = (size_t)(out - value->data);
}

static bool append_unquoted(const eddy__lexer *lexer, const char *at, bool escapes,
                            eddy_buffer *value)
{
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    char quote = *at++;
    while (at != NULL && at < lexer->end - 1) {
        if (*at == quote && at[1] != quote) {
            at = continuation(lexer, at + 1);
            continue;
        }
        bool escaped = escapes && *at == '\\';
        at += escaped || *at == quote;
        if (escaped && (eddy__ascii_is_digit(*at) || strchr("xuUv", *at) != NULL))
            return false;
        const char *letter = escaped ? strchr(letters, *at) : NULL;
        const char *next = step(lexer, at);
        if (letter != NULL)
            eddy_buffer_append_byte(value, controls[letter - letters]);
        else
            eddy_buffer_append(value, (eddy_slice){at, (size_t)(next - at)});
        at = next;
    }
    return true;
}

bool eddy__token_value(eddy__token token, eddy__sql_dialect dialect, eddy_buffer *value)
{
    eddy__lexer lexer = eddy__lexer_of(token.text, dialect);
    const char *at = token.text.data;
    if (token.kind == EDDY__TOKEN_WORD) {
        append_folded(&lexer, value);
        return true;
    }
    if (token.kind != EDDY__TOKEN_STRING && token.kind != EDDY__TOKEN_QUOTED_NAME)
        return false;
    if (*at == '$') {
        size_t tag_len = (size_t)(skip_class(&lexer, at + 1, LETTER | DIGIT) + 1 - at);
        eddy_buffer_append(value, (eddy_slice){at + tag_len, token.text.len - 2 * tag_len});
        return true;
    }
    if (eddy__ascii_lower(*at) == 'u')
        return false;
    return append_unquoted(&lexer, at + is_at(&lexer, at, LETTER), has_escapes(dialect, *at),
                           value);
}
