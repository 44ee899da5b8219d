#include "config/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    FILE_LIMIT = 64 * 1024 * 1024,
    READ_SIZE = 64 * 1024,
};

static eddy_status read_all(struct lines *lines, int fd)
{
    eddy_buffer *text = &lines->text;
    /* All the room at once: growing would leave a copy of the secrets in freed memory. */
    struct stat file;
    if (fstat(fd, &file) == 0 && file.st_size <= FILE_LIMIT)
        eddy_buffer_reserve(text, (size_t)file.st_size + READ_SIZE);
    for (;;) {
        ssize_t count = read(fd, eddy_buffer_reserve(text, READ_SIZE), READ_SIZE);
        if (count == 0)
            return EDDY_OK;
        if (count < 0)
            return eddy_fail_errno(errno, "%s: cannot read", lines->path);
        if (memchr(text->data + text->len, '\0', (size_t)count) != NULL)
            return eddy_fail(EDDY_EINVAL, "%s: holds NUL bytes; save it as UTF-8 text, not UTF-16",
                             lines->path);
        text->len += (size_t)count;
        if (text->len > FILE_LIMIT)
            return eddy_fail(EDDY_ELIMIT, "%s: larger than 64 MiB", lines->path);
    }
}

eddy_status lines_open(struct lines *lines, const char *path)
{
    *lines = (struct lines){.path = path};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return eddy_fail_errno(errno, "%s: cannot open", path);
    eddy_status status = read_all(lines, fd);
    close(fd);
    if (status != EDDY_OK) {
        lines_close(lines);
        return status;
    }
    lines->rest = eddy_slice_of(eddy_buffer_text(&lines->text));
    if (eddy_slice_starts(lines->rest, BYTE_ORDER_MARK))
        lines->rest = eddy_slice_skip(lines->rest, strlen(BYTE_ORDER_MARK));
    return EDDY_OK;
}

bool lines_next(struct lines *lines, eddy_slice *line)
{
    if (lines->rest.len == 0)
        return false;
    size_t len = strcspn(lines->rest.data, "\r\n");
    *line = eddy_slice_trim(eddy_slice_first(lines->rest, len));
    lines->rest = eddy_slice_skip(lines->rest, len);
    if (lines->rest.len != 0)
        lines->rest = eddy_slice_skip(lines->rest, eddy_slice_starts(lines->rest, "\r\n") ? 2 : 1);
    lines->number++;
    return true;
}

eddy_status lines_fail(const struct lines *lines, const char *format, ...)
{
    eddy_buffer cause = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&cause, format, args);
    va_end(args);
    eddy_fail(EDDY_EINVAL, "%s:%d: %s", lines->path, lines->number, eddy_buffer_text(&cause));
    eddy_buffer_free(&cause);
    return EDDY_EINVAL;
}

void lines_close(struct lines *lines)
{
    if (lines->text.data != NULL)
        explicit_bzero(lines->text.data, lines->text.len);
    eddy_buffer_free(&lines->text);
}
