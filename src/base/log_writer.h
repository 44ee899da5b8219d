/* Writes log lines on a thread of its own, so that a blocked pipe or disk never holds up a loop.
 * Any thread may make these calls. The thread does not survive fork(). */
#ifndef EDDY_BASE_LOG_WRITER_H
#define EDDY_BASE_LOG_WRITER_H

#include <eddy/buffer.h>
#include <eddy/clock.h>

typedef struct eddy__log_writer eddy__log_writer;

enum {
    EDDY__LOG_QUEUE_LIMIT = 4 * 1024 * 1024 /* bytes; further lines are dropped and counted */
};

/* Appends a line, in the log's own format, which says that `count` lines were dropped. */
typedef void (*eddy__log_loss_notice)(eddy_buffer *out, uint64_t count);

/* `fd` stays the caller's, who may dup2() another file onto it at any time. The writer lasts as
 * long as the process, so keep the pointer in a static variable. */
eddy__log_writer *eddy__log_writer_new(int fd, eddy__log_loss_notice notice);

/* Queues a copy of `line`, which ends in a line feed. It never waits for the descriptor. */
void eddy__log_writer_add(eddy__log_writer *writer, eddy_slice line);

/* Blocks until all that is queued has been written. False if that took more than `patience`. */
bool eddy__log_writer_flush(eddy__log_writer *writer, eddy_duration patience);

#endif
