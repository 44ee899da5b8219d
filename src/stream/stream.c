#include "stream/stream.h"

#include "base/error.h"

eddy_status eddy__failure_keep(eddy__failure *failure, eddy_status status)
{
    if (status != EDDY_OK && failure->status == EDDY_OK)
        *failure = (eddy__failure){status, eddy__copy_text(eddy_last_error())};
    return status;
}

void eddy__stream_close(void (*close)(void *state, eddy_status why), void *state, eddy_status why)
{
    if (close == NULL)
        return;
    eddy__error_slot copy;
    memcpy(copy.text, eddy_last_error(), strlen(eddy_last_error()) + 1);
    eddy__error_slot *before = eddy__error_use(&copy);
    close(state, why);
    eddy__error_use(before);
}

eddy_status eddy_stream_copy(eddy_reader *from, eddy_writer *to)
{
    for (;;) {
        eddy_slice chunk;
        eddy_status status = eddy_reader_next(from, &chunk);
        if (status != EDDY_OK)
            return status == EDDY_EEOF ? EDDY_OK : status;
        EDDY_TRY(eddy_writer_write(to, chunk));
    }
}

eddy_status eddy_stream_pipe(eddy_reader *from, eddy_writer *to)
{
    eddy_status status = eddy_stream_copy(from, to);
    if (status == EDDY_OK)
        status = eddy_writer_finish(to);
    else
        eddy__writer_close(to, status);
    eddy__reader_close(from, status);
    return status;
}

static eddy_status memory_write(void *buffer, eddy_slice bytes)
{
    eddy_buffer_append(buffer, bytes);
    return EDDY_OK;
}

eddy_writer *eddy_writer_to(eddy_buffer *buffer)
{
    static const eddy_writer_ops ops = {.write = memory_write};
    return eddy_writer_new(&ops, buffer);
}

eddy_slice eddy__buffer_give(eddy_buffer *buffer, eddy_arena *arena)
{
    eddy_buffer_text(buffer);
    eddy_slice bytes = eddy_buffer_slice(buffer);
    eddy_arena_defer(arena, free, buffer->data - buffer->consumed);
    *buffer = (eddy_buffer){0};
    return bytes;
}

eddy_status eddy__gather(eddy_buffer *held, size_t piece, eddy_slice bytes,
                         eddy_status (*drain)(void *state), void *state)
{
    while (bytes.len > 0) {
        eddy_slice part = eddy_slice_first(bytes, piece - held->len);
        eddy_buffer_append(held, part);
        bytes = eddy_slice_skip(bytes, part.len);
        if (held->len == piece)
            EDDY_TRY(drain(state));
    }
    return EDDY_OK;
}
