/* One reader and one writer interface over sockets, files, HTTP bodies, child pipes and COPY.
 *
 * A stream belongs to the task that made it, and is closed when that task ends unless it was closed
 * before. One task at a time may use it. Reading, writing, flushing and finishing may wait (see
 * task.h). A stream that has failed repeats that failure, except that a read which ended at a
 * deadline may be tried again. */
#ifndef EDDY_STREAM_H
#define EDDY_STREAM_H

#include <eddy/arena.h>
#include <eddy/buffer.h>

typedef struct eddy_reader eddy_reader;
typedef struct eddy_writer eddy_writer;

/* Gives the next bytes, at least one, borrowed until the next call on `reader`.
 * EDDY_EEOF: there are no more. */
EDDY_MUST_CHECK eddy_status eddy_reader_next(eddy_reader *reader, eddy_slice *chunk);

/* Puts back the last `count` bytes of the chunk that eddy_reader_next() just gave. */
void eddy_reader_unread(eddy_reader *reader, size_t count);

/* Fills `out` with exactly `size` bytes.
 * EDDY_EEOF: the input had ended. EDDY_EPROTOCOL: it ended part of the way. */
EDDY_MUST_CHECK eddy_status eddy_reader_exact(eddy_reader *reader, void *out, size_t size);

/* Gives the next line, borrowed as a chunk is, without its LF or CRLF or the stream's byte order
 * mark. The last line needs no LF. EDDY_ELIMIT: it is over `limit` bytes (0: 1 MiB). */
EDDY_MUST_CHECK eddy_status eddy_reader_line(eddy_reader *reader, size_t limit, eddy_slice *line);

/* Reads to the end, into `arena`, and adds a NUL. EDDY_ELIMIT: over `limit` bytes (0: 64 MiB). */
EDDY_MUST_CHECK eddy_status eddy_reader_all(eddy_reader *reader, eddy_arena *arena, size_t limit,
                                            eddy_slice *bytes);

/* Frees the reader. NULL is allowed. */
void eddy_reader_close(eddy_reader *reader);

/* Takes all of `bytes`, borrowed for the call. Waits while the buffer behind it is full. */
EDDY_MUST_CHECK eddy_status eddy_writer_write(eddy_writer *writer, eddy_slice bytes);
EDDY_MUST_CHECK eddy_status eddy_writer_printf(eddy_writer *writer, const char *format, ...)
    EDDY_PRINTF(2, 3);

/* Passes on what any stage holds back. */
EDDY_MUST_CHECK eddy_status eddy_writer_flush(eddy_writer *writer);

/* Completes the output and frees the writer, whatever the result. Only this makes output whole. */
EDDY_MUST_CHECK eddy_status eddy_writer_finish(eddy_writer *writer);

/* Frees the writer and abandons the output, as the end of its task does. NULL is allowed. */
void eddy_writer_abort(eddy_writer *writer);

/* Copies to the end of `from`, and leaves both open. */
EDDY_MUST_CHECK eddy_status eddy_stream_copy(eddy_reader *from, eddy_writer *to);

/* Copies, finishes `to` and frees both. The first failure is passed to every stage and returned. */
EDDY_MUST_CHECK eddy_status eddy_stream_pipe(eddy_reader *from, eddy_writer *to);

/* Making your own. The operations are borrowed while the stream lives. */

typedef struct {
    /* As eddy_reader_next(), but an empty chunk is allowed, and EDDY_EEOF needs no message. */
    eddy_status (*next)(void *state, eddy_slice *chunk);

    /* Called once, last, and must not wait. `why` is the failure that ended the stream or its
     * pipeline, EDDY_ECANCELED if it was dropped early, or EDDY_OK. May be NULL. */
    void (*close)(void *state, eddy_status why);
} eddy_reader_ops;

typedef struct {
    eddy_status (*write)(void *state, eddy_slice bytes); /* never empty */
    eddy_status (*flush)(void *state);                   /* may be NULL */
    eddy_status (*finish)(void *state);                  /* may be NULL */
    void (*close)(void *state, eddy_status why);         /* as a reader's; EDDY_OK if finished */
} eddy_writer_ops;

eddy_reader *eddy_reader_new(const eddy_reader_ops *ops, void *state);
eddy_writer *eddy_writer_new(const eddy_writer_ops *ops, void *state);

/* A stage takes over the stream that it wraps. Its operations read or write that stream; flushing,
 * finishing and closing reach it after the stage's own operation. */
eddy_reader *eddy_reader_wrap(eddy_reader *source, const eddy_reader_ops *ops, void *state);
eddy_writer *eddy_writer_wrap(eddy_writer *sink, const eddy_writer_ops *ops, void *state);

/* Memory as a stream. `bytes` and `buffer` are borrowed while the stream lives. */
eddy_reader *eddy_reader_of(eddy_slice bytes);
eddy_writer *eddy_writer_to(eddy_buffer *buffer);

#endif
