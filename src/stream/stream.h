/* What readers and writers have in common, and what the stages need of them. */
#ifndef EDDY_STREAM_STREAM_H
#define EDDY_STREAM_STREAM_H

#include <eddy/stream.h>

#include "base/memory.h"

enum {
    EDDY__STREAM_DEFAULT_LIMIT = 64 * 1024 * 1024
};

/* A failure that is kept to be repeated. Zeroed, there is none. */
typedef struct {
    eddy_status status;
    char *message;
} eddy__failure;

/* Keeps `status` with eddy_last_error(), unless it is EDDY_OK or a failure is kept. Returns it. */
eddy_status eddy__failure_keep(eddy__failure *failure, eddy_status status);

static inline eddy_status eddy__failure_repeat(const eddy__failure *failure)
{
    return failure->status == EDDY_OK ? EDDY_OK
                                      : eddy_fail(failure->status, "%s", failure->message);
}

/* Calls `close`, if any, without letting it change eddy_last_error(). */
void eddy__stream_close(void (*close)(void *state, eddy_status why), void *state, eddy_status why);

/* Close every stage with the reason `why`. */
void eddy__reader_close(eddy_reader *reader, eddy_status why);
void eddy__writer_close(eddy_writer *writer, eddy_status why);

/* Passes the contents, with a NUL behind them, to `arena` without a copy. */
eddy_slice eddy__buffer_give(eddy_buffer *buffer, eddy_arena *arena);

/* For a writer that works in pieces: adds `bytes` to `held`, and each time that has `piece` bytes
 * calls `drain(state)`, which must empty it. */
eddy_status eddy__gather(eddy_buffer *held, size_t piece, eddy_slice bytes,
                         eddy_status (*drain)(void *state), void *state);

/* An empty buffer in which to format something for `writer`. */
eddy_buffer *eddy__writer_scratch(eddy_writer *writer);

#endif
