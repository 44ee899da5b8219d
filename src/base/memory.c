#include "base/memory.h"

#include <stdio.h>

void eddy__abort(const char *file, int line, const char *what)
{
    fprintf(stderr, "eddy: %s:%d: broken invariant: %s\n", file, line, what);
    abort();
}

static void *checked(void *memory)
{
    if (memory == NULL) {
        fputs("eddy: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *eddy__alloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *eddy__zalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *eddy__realloc(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *eddy__copy(eddy_slice bytes)
{
    char *copy = eddy__alloc(bytes.len + 1);
    if (bytes.len > 0)
        memcpy(copy, bytes.data, bytes.len);
    copy[bytes.len] = '\0';
    return copy;
}

char *eddy__copy_text(const char *text)
{
    return text ? eddy__copy(eddy_slice_of(text)) : NULL;
}

void eddy__random(void *out, size_t size)
{
    arc4random_buf(out, size);
}
