#include "stream/stream.h"
#include "task/task.h"

enum {
    DEFAULT_LINE_LIMIT = 1024 * 1024
};

static const char byte_order_mark[] = "\xEF\xBB\xBF";

struct eddy_reader {
    eddy__owned owned;
    const eddy_reader_ops *ops;
    void *state;
    eddy_reader *source;
    eddy_slice given, unread;
    eddy_buffer line;  /* a line that spans chunks */
    bool line_is_open; /* a deadline cut its reading short */
    bool has_read;
    eddy__failure failure;
};

static void release(eddy__owned *owned)
{
    eddy_reader_close(EDDY__OWNER(owned, eddy_reader, owned));
}

eddy_reader *eddy_reader_wrap(eddy_reader *source, const eddy_reader_ops *ops, void *state)
{
    eddy_reader *reader = EDDY__NEW(eddy_reader);
    *reader = (eddy_reader){.ops = ops, .state = state, .source = source};
    if (source != NULL)
        eddy__task_disown(&source->owned);
    eddy__task_own(&reader->owned, release);
    return reader;
}

eddy_reader *eddy_reader_new(const eddy_reader_ops *ops, void *state)
{
    return eddy_reader_wrap(NULL, ops, state);
}

static eddy_status nothing_more(void *state, eddy_slice *chunk)
{
    (void)state;
    (void)chunk;
    return EDDY_EEOF;
}

eddy_reader *eddy_reader_of(eddy_slice bytes)
{
    static const eddy_reader_ops ops = {.next = nothing_more};
    eddy_reader *reader = eddy_reader_new(&ops, NULL);
    reader->unread = bytes;
    return reader;
}

void eddy__reader_close(eddy_reader *reader, eddy_status why)
{
    while (reader != NULL) {
        eddy_reader *source = reader->source;
        eddy__task_disown(&reader->owned);
        eddy__stream_close(reader->ops->close, reader->state, why);
        eddy_buffer_free(&reader->line);
        free(reader->failure.message);
        free(reader);
        reader = source;
    }
}

void eddy_reader_close(eddy_reader *reader)
{
    if (reader == NULL)
        return;
    eddy_status why = reader->failure.status;
    eddy__reader_close(reader, why == EDDY_EEOF ? EDDY_OK : why == EDDY_OK ? EDDY_ECANCELED : why);
}

static eddy_status pull(eddy_reader *reader, eddy_slice *chunk)
{
    EDDY_TRY(eddy__failure_repeat(&reader->failure));
    while (reader->unread.len == 0) {
        eddy_slice fresh = {0};
        eddy_status status = reader->ops->next(reader->state, &fresh);
        if (status == EDDY_ETIMEDOUT)
            return status;
        if (status == EDDY_EEOF)
            eddy_fail(status, "the stream has ended");
        EDDY_TRY(eddy__failure_keep(&reader->failure, status));
        reader->unread = fresh;
    }
    *chunk = reader->given = reader->unread;
    reader->unread.len = 0;
    return EDDY_OK;
}

eddy_status eddy_reader_next(eddy_reader *reader, eddy_slice *chunk)
{
    if (reader->line_is_open && reader->line.len > 0)
        reader->unread = eddy_buffer_slice(&reader->line);
    reader->line_is_open = false;
    *chunk = (eddy_slice){0};
    EDDY_TRY(pull(reader, chunk));
    reader->has_read = true;
    return EDDY_OK;
}

void eddy_reader_unread(eddy_reader *reader, size_t count)
{
    EDDY__ASSERT(count <= reader->given.len);
    reader->unread = eddy_slice_skip(reader->given, reader->given.len - count);
}

eddy_status eddy_reader_exact(eddy_reader *reader, void *out, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        eddy_slice chunk;
        eddy_status status = eddy_reader_next(reader, &chunk);
        if (status == EDDY_EEOF && filled > 0)
            return eddy_fail(EDDY_EPROTOCOL, "the stream ended after %zu of %zu bytes", filled,
                             size);
        if (status != EDDY_OK)
            return filled > 0 ? eddy__failure_keep(&reader->failure, status) : status;
        eddy_slice part = eddy_slice_first(chunk, size - filled);
        memcpy((char *)out + filled, part.data, part.len);
        filled += part.len;
        eddy_reader_unread(reader, chunk.len - part.len);
    }
    return EDDY_OK;
}

static eddy_status fail_over_limit(eddy_reader *reader, const char *what, size_t limit)
{
    return eddy__failure_keep(&reader->failure,
                              eddy_fail(EDDY_ELIMIT, "%s is over %zu bytes", what, limit));
}

/* The chunk may be the open line that eddy_reader_next() gave away, so the two may overlap. */
static void extend_line(eddy_reader *reader, eddy_slice bytes)
{
    memmove(eddy_buffer_reserve(&reader->line, bytes.len), bytes.data, bytes.len);
    reader->line.len += bytes.len;
}

/* Reads up to the next LF, or fails once the line is surely over `limit`. */
static eddy_status gather_line(eddy_reader *reader, size_t limit, eddy_slice *line)
{
    const size_t slack = sizeof(byte_order_mark); /* and a CR */
    for (;;) {
        eddy_slice chunk = {0};
        eddy_status status = pull(reader, &chunk);
        if (status == EDDY_EEOF && reader->line.len > 0)
            break;
        EDDY_TRY(status);
        const char *end = memchr(chunk.data, '\n', chunk.len);
        *line = (eddy_slice){chunk.data, end ? (size_t)(end - chunk.data) : chunk.len};
        size_t total = reader->line.len + line->len;
        if (total > slack && total - slack > limit)
            return fail_over_limit(reader, "a line", limit);
        if (end != NULL)
            eddy_reader_unread(reader, chunk.len - line->len - 1);
        if (end != NULL && reader->line.len == 0)
            return EDDY_OK;
        extend_line(reader, *line);
        if (end != NULL)
            break;
    }
    *line = eddy_buffer_slice(&reader->line);
    return EDDY_OK;
}

eddy_status eddy_reader_line(eddy_reader *reader, size_t limit, eddy_slice *line)
{
    limit = limit ? limit : DEFAULT_LINE_LIMIT;
    if (!reader->line_is_open)
        reader->line.len = 0;
    eddy_status status = gather_line(reader, limit, line);
    reader->line_is_open = status == EDDY_ETIMEDOUT;
    EDDY_TRY(status);

    if (!reader->has_read && eddy_slice_starts(*line, byte_order_mark))
        *line = eddy_slice_skip(*line, strlen(byte_order_mark));
    reader->has_read = true;
    if (line->len > 0 && line->data[line->len - 1] == '\r')
        line->len--;
    return line->len > limit ? fail_over_limit(reader, "a line", limit) : EDDY_OK;
}

eddy_status eddy_reader_all(eddy_reader *reader, eddy_arena *arena, size_t limit, eddy_slice *bytes)
{
    limit = limit ? limit : EDDY__STREAM_DEFAULT_LIMIT;
    eddy_buffer all = {0};
    eddy_slice chunk;
    eddy_status status;
    while ((status = eddy_reader_next(reader, &chunk)) == EDDY_OK) {
        if (chunk.len > limit - all.len) {
            status = fail_over_limit(reader, "the stream", limit);
            break;
        }
        eddy_buffer_append(&all, chunk);
    }
    if (status != EDDY_EEOF) {
        if (all.len > 0)
            eddy__failure_keep(&reader->failure, status);
        eddy_buffer_free(&all);
        return status;
    }
    *bytes = eddy__buffer_give(&all, arena);
    return EDDY_OK;
}
