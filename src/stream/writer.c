#include "stream/stream.h"
#include "task/task.h"

struct eddy_writer {
    eddy__owned owned;
    const eddy_writer_ops *ops;
    void *state;
    eddy_writer *sink;
    eddy_buffer scratch;
    eddy__failure failure;
};

static void release(eddy__owned *owned)
{
    eddy_writer_abort(EDDY__OWNER(owned, eddy_writer, owned));
}

eddy_writer *eddy_writer_wrap(eddy_writer *sink, const eddy_writer_ops *ops, void *state)
{
    eddy_writer *writer = EDDY__NEW(eddy_writer);
    *writer = (eddy_writer){.ops = ops, .state = state, .sink = sink};
    if (sink != NULL)
        eddy__task_disown(&sink->owned);
    eddy__task_own(&writer->owned, release);
    return writer;
}

eddy_writer *eddy_writer_new(const eddy_writer_ops *ops, void *state)
{
    return eddy_writer_wrap(NULL, ops, state);
}

void eddy__writer_close(eddy_writer *writer, eddy_status why)
{
    while (writer != NULL) {
        eddy_writer *sink = writer->sink;
        eddy__task_disown(&writer->owned);
        eddy__stream_close(writer->ops->close, writer->state, why);
        eddy_buffer_free(&writer->scratch);
        free(writer->failure.message);
        free(writer);
        writer = sink;
    }
}

void eddy_writer_abort(eddy_writer *writer)
{
    if (writer != NULL)
        eddy__writer_close(writer, writer->failure.status == EDDY_OK ? EDDY_ECANCELED
                                                                     : writer->failure.status);
}

eddy_status eddy_writer_write(eddy_writer *writer, eddy_slice bytes)
{
    EDDY_TRY(eddy__failure_repeat(&writer->failure));
    if (bytes.len == 0)
        return EDDY_OK;
    return eddy__failure_keep(&writer->failure, writer->ops->write(writer->state, bytes));
}

eddy_buffer *eddy__writer_scratch(eddy_writer *writer)
{
    writer->scratch.len = 0;
    return &writer->scratch;
}

eddy_status eddy_writer_printf(eddy_writer *writer, const char *format, ...)
{
    eddy_buffer *text = eddy__writer_scratch(writer);
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(text, format, args);
    va_end(args);
    return eddy_writer_write(writer, eddy_buffer_slice(text));
}

static eddy_status flush_or_finish(eddy_writer *writer, bool finish)
{
    for (eddy_writer *stage = writer; stage != NULL; stage = stage->sink) {
        eddy_status (*operation)(void *) = finish ? stage->ops->finish : stage->ops->flush;
        eddy_status status = eddy__failure_repeat(&stage->failure);
        if (status == EDDY_OK && operation != NULL)
            status = operation(stage->state);
        EDDY_TRY(eddy__failure_keep(&writer->failure, status));
    }
    return EDDY_OK;
}

eddy_status eddy_writer_flush(eddy_writer *writer)
{
    return flush_or_finish(writer, false);
}

eddy_status eddy_writer_finish(eddy_writer *writer)
{
    eddy_status status = flush_or_finish(writer, true);
    eddy__writer_close(writer, status);
    return status;
}
