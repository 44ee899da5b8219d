/* The small grammars that headers and URLs share (RFC 9110, RFC 3986). */
#ifndef EDDY_HTTP_SYNTAX_H
#define EDDY_HTTP_SYNTAX_H

#include <eddy/arena.h>
#include <eddy/buffer.h>

#include <time.h>

extern const bool eddy__http_token_bytes[256];

static inline bool eddy__http_is_token_byte(char c)
{
    return eddy__http_token_bytes[(uint8_t)c];
}

/* Anything but a control character other than a tab. */
static inline bool eddy__http_is_value_byte(char c)
{
    return ((uint8_t)c >= ' ' && c != 0x7f) || c == '\t';
}

bool eddy__http_is_token(eddy_slice text);
bool eddy__http_is_value(eddy_slice text);

/* Whether `text` is made of letters, digits and the bytes in `others`. */
bool eddy__http_is_word(eddy_slice text, const char *others);

/* Whether a comma-separated list holds `item`, in any letter case. */
bool eddy__http_list_has(eddy_slice list, const char *item);

/* Whether this Accept-Encoding names gzip with a weight above zero. */
bool eddy__http_accepts_gzip(eddy_slice accept_encoding);

/* Reads an integer that is written in the one shortest way. */
bool eddy__http_parse_integer(eddy_slice text, int64_t *value);

/* Undoes percent-encoding, and in a query also reads '+' as a space. NULL for a broken escape, or
 * if the result holds a NUL or is not UTF-8. */
const char *eddy__url_decode(eddy_arena *arena, eddy_slice text, bool is_query);

/* "Sun, 06 Nov 1994 08:49:37 GMT", whatever the locale. */
typedef struct {
    char text[48];
} eddy__http_date;

eddy__http_date eddy__http_date_of(time_t time);
bool eddy__http_date_parse(const char *text, time_t *time);

/* The reason phrase of a status. */
const char *eddy__http_reason(int status);

#endif
