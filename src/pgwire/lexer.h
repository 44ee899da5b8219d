/* Splits SQL into tokens where PostgreSQL would. It knows no grammar. */
#ifndef EDDY_PGWIRE_LEXER_H
#define EDDY_PGWIRE_LEXER_H

#include <eddy/buffer.h>

typedef enum {
    EDDY__ENCODING_UTF8,
    EDDY__ENCODING_ASCII_SAFE,  /* no byte of a multibyte character looks like ASCII */
    EDDY__ENCODING_DOUBLE_BYTE, /* the byte behind a high one may look like a backslash */
    EDDY__ENCODING_SHIFT_JIS,   /* the same, but with single high bytes for katakana */
} eddy__sql_encoding;

/* The settings that change where tokens end. Zeroed, it is PostgreSQL's usual one. */
typedef struct {
    uint8_t encoding;       /* an eddy__sql_encoding */
    bool backslash_escapes; /* standard_conforming_strings is off */
} eddy__sql_dialect;

/* From the two values as a server reports them. */
eddy__sql_dialect eddy__sql_dialect_of(eddy_slice client_encoding, eddy_slice conforming_strings);

typedef enum {
    EDDY__TOKEN_END,
    EDDY__TOKEN_WORD,
    EDDY__TOKEN_QUOTED_NAME,
    EDDY__TOKEN_STRING,
    EDDY__TOKEN_NUMBER,
    EDDY__TOKEN_PARAMETER,
    EDDY__TOKEN_OPERATOR,
    EDDY__TOKEN_PUNCTUATION, /* one byte */
    EDDY__TOKEN_UNCLOSED,    /* a quote or comment that runs to the end */
} eddy__token_kind;

typedef struct {
    eddy_slice text; /* as written, with any prefix and quotes */
    eddy__token_kind kind;
} eddy__token;

/* Copy it to look ahead. */
typedef struct {
    const char *next, *end;
    eddy__sql_dialect dialect;
} eddy__lexer;

static inline eddy__lexer eddy__lexer_of(eddy_slice sql, eddy__sql_dialect dialect)
{
    const char *start = sql.len ? sql.data : ""; /* NULL would read as an unclosed quote */
    return (eddy__lexer){start, start + sql.len, dialect};
}

/* The next token, past white space and comments. */
eddy__token eddy__lexer_next(eddy__lexer *lexer);

static inline bool eddy__token_is_word(eddy__token token, const char *word)
{
    return token.kind == EDDY__TOKEN_WORD && eddy_slice_is_nocase(token.text, word);
}

static inline bool eddy__token_is_mark(eddy__token token, char mark)
{
    return token.text.len == 1 && token.text.data[0] == mark;
}

static inline bool eddy__token_is_name(eddy__token token)
{
    return token.kind == EDDY__TOKEN_WORD || token.kind == EDDY__TOKEN_QUOTED_NAME;
}

/* Appends what a name or string stands for: a word folded to lower case, anything else without its
 * quotes. False, with part of it appended, if it holds a numeric or Unicode escape. */
bool eddy__token_value(eddy__token token, eddy__sql_dialect dialect, eddy_buffer *value);

#endif
