/* A borrowed run of bytes. It owns nothing and need not end in NUL. */
#ifndef EDDY_SLICE_H
#define EDDY_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t len;
} eddy_slice;

#define EDDY_LITERAL(text) ((eddy_slice){"" text, sizeof(text) - 1})

/* The two arguments of printf's "%.*s". */
#define EDDY_SLICE_ARGS(slice) (int)(slice).len, (slice).data ? (slice).data : ""

/* NULL gives a slice whose `data` is NULL. */
static inline eddy_slice eddy_slice_of(const char *text)
{
    return (eddy_slice){text, text ? strlen(text) : 0};
}

/* What follows the first `count` bytes, which must exist. */
static inline eddy_slice eddy_slice_skip(eddy_slice slice, size_t count)
{
    return (eddy_slice){count ? slice.data + count : slice.data, slice.len - count};
}

/* At most the first `count` bytes. */
static inline eddy_slice eddy_slice_first(eddy_slice slice, size_t count)
{
    return (eddy_slice){slice.data, count < slice.len ? count : slice.len};
}

static inline bool eddy_slice_equal(eddy_slice a, eddy_slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool eddy_slice_is(eddy_slice slice, const char *text)
{
    return eddy_slice_equal(slice, eddy_slice_of(text));
}

static inline bool eddy_slice_starts(eddy_slice slice, const char *prefix)
{
    return eddy_slice_is(eddy_slice_first(slice, strlen(prefix)), prefix);
}

/* These two ignore ASCII letter case, whatever the locale. */
bool eddy_slice_equal_nocase(eddy_slice a, eddy_slice b);

static inline bool eddy_slice_is_nocase(eddy_slice slice, const char *text)
{
    eddy_slice other = eddy_slice_of(text);
    return slice.len == other.len && eddy_slice_equal_nocase(slice, other);
}

/* Without leading and trailing ASCII white space. */
eddy_slice eddy_slice_trim(eddy_slice slice);

/* Moves the bytes before the next `separator`, or all that are left, from `*rest` to `*field`.
 * False once the last field has been taken, which is when `rest->data` is NULL. */
bool eddy_slice_split(eddy_slice *rest, char separator, eddy_slice *field);

/* Reads decimal digits with an optional minus. False for anything else, or on overflow. */
bool eddy_slice_to_i64(eddy_slice slice, int64_t *value);

#endif
