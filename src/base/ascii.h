/* Character classes for protocols, which must not follow the locale as <ctype.h> does. */
#ifndef EDDY_BASE_ASCII_H
#define EDDY_BASE_ASCII_H

#include <stdbool.h>

static inline char eddy__ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline bool eddy__ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool eddy__ascii_is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool eddy__ascii_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* -1 if `c` is not a hexadecimal digit. */
static inline int eddy__ascii_hex_value(char c)
{
    if (eddy__ascii_is_digit(c))
        return c - '0';
    c = eddy__ascii_lower(c);
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

#endif
