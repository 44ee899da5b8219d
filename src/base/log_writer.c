#include "base/log_writer.h"

#include "base/memory.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    PAUSE_MILLISECONDS = 5,
    KEPT_CAPACITY = 64 * 1024,
};

struct eddy__log_writer {
    int fd;
    eddy__log_loss_notice notice;
    pthread_mutex_t lock;
    pthread_cond_t filled, emptied;
    eddy_buffer queued;
    uint64_t dropped;
    bool writing;
};

/* A pipe keeps a write of up to PIPE_BUF bytes in one piece, so whole lines of that much are not
 * mixed with those of another process. */
static size_t next_piece(eddy_slice lines)
{
    if (lines.len <= PIPE_BUF)
        return lines.len;
    const char *end = memrchr(lines.data, '\n', PIPE_BUF);
    if (end == NULL)
        end = memchr(lines.data, '\n', lines.len);
    return end ? (size_t)(end - lines.data) + 1 : lines.len;
}

static void write_lines(int fd, eddy_slice lines)
{
    while (lines.len > 0) {
        ssize_t written = write(fd, lines.data, next_piece(lines));
        if (written >= 0)
            lines = eddy_slice_skip(lines, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return; /* there is nowhere to report it */
    }
}

static uint64_t take_batch(eddy__log_writer *writer, eddy_buffer *batch)
{
    pthread_mutex_lock(&writer->lock);
    writer->writing = false;
    while (writer->queued.len == 0 && writer->dropped == 0) {
        pthread_cond_broadcast(&writer->emptied);
        pthread_cond_wait(&writer->filled, &writer->lock);
    }
    eddy_buffer spare = *batch;
    *batch = writer->queued;
    writer->queued = spare;
    uint64_t dropped = writer->dropped;
    writer->dropped = 0;
    writer->writing = true;
    pthread_mutex_unlock(&writer->lock);
    return dropped;
}

static void *run(void *arg)
{
    eddy__log_writer *writer = arg;
    eddy_buffer batch = {0};
    for (;;) {
        uint64_t dropped = take_batch(writer, &batch);
        if (dropped > 0)
            writer->notice(&batch, dropped);
        write_lines(writer->fd, eddy_buffer_slice(&batch));
        batch.len = 0;
        if (batch.capacity > KEPT_CAPACITY)
            eddy_buffer_free(&batch);
        /* Lines that follow closely share a write, and wake nobody. */
        poll(NULL, 0, PAUSE_MILLISECONDS);
    }
    return NULL;
}

eddy__log_writer *eddy__log_writer_new(int fd, eddy__log_loss_notice notice)
{
    eddy__log_writer *writer = eddy__alloc(sizeof(*writer));
    *writer = (eddy__log_writer){
        .fd = fd,
        .notice = notice,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .filled = PTHREAD_COND_INITIALIZER,
        .emptied = PTHREAD_COND_INITIALIZER,
    };
    /* The thread takes no signals, SIGPIPE least of all. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, writer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    EDDY__ASSERT(error == 0);
    pthread_setname_np(thread, "eddy-log");
    pthread_detach(thread);
    return writer;
}

void eddy__log_writer_add(eddy__log_writer *writer, eddy_slice line)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->queued.len + line.len > EDDY__LOG_QUEUE_LIMIT)
        writer->dropped++;
    else
        eddy_buffer_append(&writer->queued, line);
    pthread_cond_signal(&writer->filled);
    pthread_mutex_unlock(&writer->lock);
}

bool eddy__log_writer_flush(eddy__log_writer *writer, eddy_duration patience)
{
    eddy_instant deadline = eddy_clock_now() + patience;
    struct timespec until = {deadline / EDDY_SECONDS(1), deadline % EDDY_SECONDS(1)};
    int error = 0;
    pthread_mutex_lock(&writer->lock);
    while (error == 0 && (writer->writing || writer->queued.len > 0))
        error = pthread_cond_clockwait(&writer->emptied, &writer->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&writer->lock);
    return error == 0;
}
