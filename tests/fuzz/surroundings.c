/* The entry point, and stand-ins for the world, so that a run depends on its input alone. */
#include "fuzz.h"

#include "net/tls.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static eddy_slice files[3];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    eddy_arena *arena = eddy_arena_new();
    fuzz(arena, (eddy_slice){(const char *)data, size});
    eddy_arena_free(arena);
    return 0;
}

static void free_buffer(void *buffer)
{
    eddy_buffer_free(buffer);
}

eddy_buffer *fuzz_buffer(eddy_arena *arena)
{
    eddy_buffer *buffer = eddy_arena_zalloc(arena, 1, sizeof(*buffer));
    eddy_arena_defer(arena, free_buffer, buffer);
    return buffer;
}

eddy_slice fuzz_isolate(eddy_arena *arena, eddy_slice bytes)
{
    char *copy = malloc(bytes.len);
    eddy_arena_defer(arena, free, copy);
    return (eddy_slice){bytes.len ? memcpy(copy, bytes.data, bytes.len) : copy, bytes.len};
}

const char *fuzz_text(eddy_arena *arena, eddy_slice bytes)
{
    char *copy = strndup(bytes.len ? bytes.data : "", bytes.len);
    eddy_arena_defer(arena, free, copy);
    return copy;
}

uint8_t fuzz_choice(eddy_slice *input)
{
    if (input->len == 0)
        return 0;
    *input = eddy_slice_skip(*input, 1);
    return (uint8_t)input->data[-1];
}

void fuzz_set_files(eddy_slice input)
{
    for (size_t i = 0; i < EDDY__COUNT(files); i++)
        if (!eddy_slice_split(&input, '\f', &files[i]))
            files[i] = (eddy_slice){0};
}

int __wrap_open(const char *path, int flags, ...)
{
    (void)flags;
    size_t index = (size_t)(path[0] - '0');
    if (index >= EDDY__COUNT(files) || path[1] != '\0') {
        errno = ENOENT;
        return -1;
    }
    eddy_slice text = files[index];
    int fd = memfd_create(path, 0);
    REQUIRE(text.len == 0 || pwrite(fd, text.data, text.len, 0) == (ssize_t)text.len);
    return fd;
}

void __wrap_eddy__random(void *out, size_t size)
{
    memset(out, 0, size);
}

eddy_status eddy__tls_context_new(const eddy__tls_options *options, eddy__tls_context **context)
{
    (void)options;
    *context = NULL;
    return EDDY_OK;
}

eddy__tls_context *eddy__tls_context_ref(eddy__tls_context *context)
{
    return context;
}

void eddy__tls_context_unref(eddy__tls_context *context)
{
    (void)context;
}
