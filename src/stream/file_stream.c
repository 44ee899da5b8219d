/* Files as streams, and atomic replacement. */
#include "stream/file.h"
#include "stream/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PIECE = 256 * 1024
};

struct file_stream {
    eddy_file *file;
    eddy__file_job *job; /* kept from piece to piece; NULL after a failure */
    uint64_t offset;
    bool at_end;
};

static struct file_stream *file_stream_new(eddy_file *file)
{
    eddy__task_disown(&file->owned);
    struct file_stream *stream = EDDY__NEW(struct file_stream);
    stream->file = file;
    return stream;
}

static eddy__file_job *job_of(struct file_stream *stream)
{
    if (stream->job == NULL)
        stream->job = eddy__file_job_new(stream->file, NULL);
    return stream->job;
}

static eddy_status run(struct file_stream *stream, eddy_task_fn step)
{
    eddy__file_job *job = job_of(stream);
    job->offset = stream->offset;
    stream->job = NULL;
    EDDY_TRY(eddy__file_job_run(job, step));
    stream->job = job;
    stream->offset = job->offset;
    return EDDY_OK;
}

static void file_stream_close(void *state, eddy_status why)
{
    (void)why;
    struct file_stream *stream = state;
    if (stream->job != NULL)
        eddy__file_job_free(stream->job);
    eddy_file_close(stream->file);
    free(stream);
}

static eddy_status file_next(void *state, eddy_slice *chunk)
{
    struct file_stream *stream = state;
    if (stream->at_end)
        return EDDY_EEOF;
    job_of(stream)->bytes.len = 0;
    job_of(stream)->size = PIECE;
    EDDY_TRY(run(stream, eddy__file_job_read));
    *chunk = eddy_buffer_slice(&stream->job->bytes);
    stream->at_end = chunk->len < PIECE;
    return EDDY_OK;
}

eddy_reader *eddy_file_reader(eddy_file *file)
{
    static const eddy_reader_ops ops = {file_next, file_stream_close};
    return eddy_reader_new(&ops, file_stream_new(file));
}

static eddy_status file_flush(void *state)
{
    return job_of(state)->bytes.len > 0 ? run(state, eddy__file_job_write) : EDDY_OK;
}

static eddy_status file_write(void *state, eddy_slice bytes)
{
    return eddy__gather(&job_of(state)->bytes, PIECE, bytes, file_flush, state);
}

/* A network file system may report a failed write only at the close. */
static eddy_status write_and_close(void *arg)
{
    eddy_file *file = ((eddy__file_job *)arg)->file;
    EDDY_TRY(eddy__file_job_write(arg));
    int result = close(file->fd);
    file->fd = -1;
    return result == 0 ? EDDY_OK : eddy_fail_errno(errno, "cannot write %s", file->path);
}

static eddy_status file_finish(void *state)
{
    struct file_stream *stream = state;
    /* Beyond the stream's and its job's, references are those of jobs left running at a deadline.
     */
    job_of(stream);
    return run(stream, stream->file->references > 2 ? eddy__file_job_write : write_and_close);
}

eddy_writer *eddy_file_writer(eddy_file *file)
{
    static const eddy_writer_ops ops = {file_write, file_flush, file_finish, file_stream_close};
    return eddy_writer_new(&ops, file_stream_new(file));
}

static eddy_status open_temporary(void *arg)
{
    eddy__file_job *job = arg;
    eddy_file *file = job->file;
    uint64_t random;
    eddy__random(&random, sizeof(random));
    eddy_buffer name = {0};
    eddy_buffer_printf(&name, "%s/.%016" PRIx64 ".tmp", dirname(job->path), random);

    bool exists = stat(file->path, &job->info) == 0;
    mode_t mode = exists ? job->info.st_mode & ACCESSPERMS : DEFFILEMODE;
    file->fd = open(eddy_buffer_text(&name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->fd < 0) {
        eddy_status status = eddy_fail_errno(errno, "cannot write beside %s", file->path);
        eddy_buffer_free(&name);
        return status;
    }
    file->temporary = name.data;
    if (exists)
        fchmod(file->fd, mode); /* undoes the umask; some file systems have no permissions */
    return EDDY_OK;
}

static eddy_status commit(void *arg)
{
    eddy_file *file = ((eddy__file_job *)arg)->file;
    EDDY_TRY(eddy__file_job_write(arg));
    EDDY_TRY(eddy__file_job_sync(arg));
    if (rename(file->temporary, file->path) != 0)
        return eddy_fail_errno(errno, "cannot replace %s", file->path);

    /* The new name is durable only once its directory is. */
    close(file->fd);
    file->fd = open(dirname(file->temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(file->temporary);
    file->temporary = NULL;
    return file->fd < 0 ? EDDY_OK : eddy__file_job_sync(arg);
}

static eddy_status replacement_finish(void *state)
{
    return run(state, commit);
}

eddy_status eddy_file_replace(const char *path, eddy_writer **writer)
{
    static const eddy_writer_ops ops = {file_write, file_flush, replacement_finish,
                                        file_stream_close};
    eddy_file *file = eddy__file_new(path);
    eddy_status status = eddy__file_job_finish(eddy__file_job_new(file, path), open_temporary);
    *writer = status == EDDY_OK ? eddy_writer_new(&ops, file_stream_new(file)) : NULL;
    if (status != EDDY_OK)
        eddy_file_close(file);
    return status;
}

eddy_status eddy_file_save(const char *path, eddy_slice bytes)
{
    eddy_writer *writer;
    EDDY_TRY(eddy_file_replace(path, &writer));
    return eddy_stream_pipe(eddy_reader_of(bytes), writer);
}
