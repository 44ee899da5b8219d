/* Open files. */
#include "stream/file.h"

#include "stream/stream.h"

#include <errno.h>
#include <unistd.h>

enum {
    /* A job copies its bytes, so a large transfer takes several. */
    JOB_LIMIT = 1024 * 1024
};

eddy_file *eddy__file_new(const char *path)
{
    eddy_file *file = EDDY__NEW(eddy_file);
    *file = (eddy_file){.references = 1, .fd = -1, .path = eddy__copy_text(path)};
    return file;
}

static void destroy(void *arg)
{
    eddy_file *file = arg;
    if (file->fd >= 0)
        close(file->fd);
    if (file->temporary != NULL)
        unlink(file->temporary);
    free(file->temporary);
    free(file->path);
    free(file);
}

static void let_go(eddy_file *file)
{
    if (file == NULL || --file->references > 0)
        return;
    /* Closing can block too, on a network file system or as the last link's blocks are freed. */
    if (file->fd < 0 || eddy_lane_submit(eddy_lane_files(), destroy, NULL, file, NULL) != EDDY_OK)
        destroy(file);
}

void eddy_file_close(eddy_file *file)
{
    if (file != NULL)
        eddy__task_disown(&file->owned);
    let_go(file);
}

eddy__file_job *eddy__file_job_new(eddy_file *file, const char *path)
{
    eddy__file_job *job = eddy__alloc(sizeof(*job));
    *job = (eddy__file_job){.file = file, .path = eddy__copy_text(path)};
    if (file != NULL)
        file->references++;
    return job;
}

void eddy__file_job_free(void *arg)
{
    eddy__file_job *job = arg;
    let_go(job->file);
    free(job->path);
    free(job->other_path);
    eddy_buffer_free(&job->bytes);
    free(job);
}

eddy_status eddy__file_job_run(eddy__file_job *job, eddy_task_fn run)
{
    return eddy_lane_run_owned(eddy_lane_files(), run, job, eddy__file_job_free);
}

eddy_status eddy__file_job_finish(eddy__file_job *job, eddy_task_fn run)
{
    EDDY_TRY(eddy__file_job_run(job, run));
    eddy__file_job_free(job);
    return EDDY_OK;
}

static eddy_status run_open(void *arg)
{
    eddy__file_job *job = arg;
    eddy_file *file = job->file;
    file->fd = open(file->path, job->flags | O_CLOEXEC | O_NOCTTY, job->mode);
    return file->fd >= 0 ? EDDY_OK : eddy_fail_errno(errno, "cannot open %s", file->path);
}

static void release(eddy__owned *owned)
{
    eddy_file_close(EDDY__OWNER(owned, eddy_file, owned));
}

static eddy_status open_with(eddy__file_job *job, eddy_task_fn run, int flags, mode_t mode,
                             eddy_file **file)
{
    eddy_file *opening = job->file;
    job->flags = flags;
    job->mode = mode;
    eddy_status status = eddy__file_job_finish(job, run);
    *file = status == EDDY_OK ? opening : NULL;
    if (status == EDDY_OK)
        eddy__task_own(&opening->owned, release);
    else
        let_go(opening);
    return status;
}

eddy_status eddy_file_open(const char *path, int flags, mode_t mode, eddy_file **file)
{
    return open_with(eddy__file_job_new(eddy__file_new(path), NULL), run_open, flags, mode, file);
}

/* Opens one part of a name, and closes `directory`. -1 with errno on failure. */
static int step_into(int directory, const char *part, int flags, mode_t mode)
{
    int fd = openat(directory, part, flags | O_NOFOLLOW | O_CLOEXEC | O_NOCTTY, mode);
    int error = errno;
    struct stat info;
    if (fd < 0 && error == ENOTDIR && fstatat(directory, part, &info, AT_SYMLINK_NOFOLLOW) == 0)
        error = S_ISLNK(info.st_mode) ? ELOOP : ENOENT;
    close(directory);
    errno = error;
    return fd;
}

/* Each part is opened relative to the one before and is never a link, so no rename can lead out. */
static eddy_status run_open_beneath(void *arg)
{
    eddy__file_job *job = arg;
    eddy_file *file = job->file;
    int fd = open(job->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *rest = job->other_path;
    while (fd >= 0 && rest != NULL) {
        const char *part = strsep(&rest, "/");
        if (rest == NULL) /* without O_NONBLOCK, a FIFO would hold the thread */
            fd = step_into(fd, part, job->flags | O_NONBLOCK, job->mode);
        else if (part[0] != '\0')
            fd = step_into(fd, part, O_PATH | O_DIRECTORY, 0);
    }
    file->fd = fd;
    if (fd < 0 && errno == ELOOP)
        return eddy_fail(EDDY_EDENIED, "%s passes through a symbolic link", file->path);
    if (fd < 0 && errno != EISDIR && errno != ENXIO)
        return eddy_fail_errno(errno, "cannot open %s", file->path);
    if (fd < 0 || fstat(fd, &job->info) != 0 || !S_ISREG(job->info.st_mode))
        return eddy_fail(EDDY_EDENIED, "%s is not a regular file", file->path);
    return EDDY_OK;
}

static eddy_status check_name(eddy_slice name)
{
    if (name.len == 0 || name.data[0] == '/' || memchr(name.data, '\0', name.len) != NULL)
        return eddy_fail(EDDY_EDENIED, "a file's name must not be empty, absolute or hold a NUL");
    for (eddy_slice part; eddy_slice_split(&name, '/', &part);) {
        if (eddy_slice_is(part, ".."))
            return eddy_fail(EDDY_EDENIED, "a file's name must not have a \"..\" part");
    }
    return EDDY_OK;
}

eddy_status eddy_file_open_beneath(const char *directory, eddy_slice name, int flags, mode_t mode,
                                   eddy_file **file)
{
    *file = NULL;
    EDDY_TRY(check_name(name));
    eddy_buffer path = {0};
    eddy_buffer_printf(&path, "%s/%.*s", directory, EDDY_SLICE_ARGS(name));
    eddy__file_job *job = eddy__file_job_new(eddy__file_new(eddy_buffer_text(&path)), directory);
    eddy_buffer_free(&path);
    job->other_path = eddy__copy(name);
    return open_with(job, run_open_beneath, flags, mode, file);
}

eddy_status eddy__file_job_read(void *arg)
{
    eddy__file_job *job = arg;
    int fd = job->file->fd;
    for (size_t left = job->size; left > 0;) {
        char *room = eddy_buffer_reserve(&job->bytes, left);
        ssize_t count = pread(fd, room, left, (off_t)job->offset);
        if (count < 0 && errno == ESPIPE)
            count = read(fd, room, left);
        if (count < 0)
            return eddy_fail_errno(errno, "cannot read %s", job->file->path);
        if (count == 0)
            break;
        job->bytes.len += (size_t)count;
        job->offset += (size_t)count;
        left -= (size_t)count;
    }
    return EDDY_OK;
}

eddy_status eddy__file_job_write(void *arg)
{
    eddy__file_job *job = arg;
    eddy_buffer *bytes = &job->bytes;
    while (bytes->len > 0) {
        ssize_t count = pwrite(job->file->fd, bytes->data, bytes->len, (off_t)job->offset);
        if (count < 0 && errno == ESPIPE)
            count = write(job->file->fd, bytes->data, bytes->len);
        if (count < 0)
            return eddy_fail_errno(errno, "cannot write %s", job->file->path);
        eddy_buffer_consume(bytes, (size_t)count);
        job->offset += (size_t)count;
    }
    return EDDY_OK;
}

eddy_status eddy_file_read(eddy_file *file, uint64_t offset, void *out, size_t size, size_t *count)
{
    eddy__file_job *job = eddy__file_job_new(file, NULL);
    job->offset = offset;
    for (*count = 0; *count < size && job->bytes.len == job->size; *count += job->bytes.len) {
        job->size = size - *count < JOB_LIMIT ? size - *count : JOB_LIMIT;
        job->bytes.len = 0;
        EDDY_TRY(eddy__file_job_run(job, eddy__file_job_read));
        memcpy((char *)out + *count, job->bytes.data, job->bytes.len);
    }
    eddy__file_job_free(job);
    return EDDY_OK;
}

eddy_status eddy_file_write(eddy_file *file, uint64_t offset, eddy_slice bytes)
{
    eddy__file_job *job = eddy__file_job_new(file, NULL);
    job->offset = offset;
    while (bytes.len > 0) {
        eddy_buffer_append(&job->bytes, eddy_slice_first(bytes, JOB_LIMIT));
        bytes = eddy_slice_skip(bytes, job->bytes.len);
        EDDY_TRY(eddy__file_job_run(job, eddy__file_job_write));
    }
    eddy__file_job_free(job);
    return EDDY_OK;
}

eddy_status eddy__file_job_sync(void *arg)
{
    const eddy_file *file = ((eddy__file_job *)arg)->file;
    return fsync(file->fd) == 0 ? EDDY_OK : eddy_fail_errno(errno, "cannot sync %s", file->path);
}

eddy_status eddy_file_sync(eddy_file *file)
{
    return eddy__file_job_finish(eddy__file_job_new(file, NULL), eddy__file_job_sync);
}

static eddy_status run_stat(void *arg)
{
    eddy__file_job *job = arg;
    const eddy_file *file = job->file;
    if ((file ? fstat(file->fd, &job->info) : stat(job->path, &job->info)) != 0)
        return eddy_fail_errno(errno, "cannot stat %s", file ? file->path : job->path);
    return EDDY_OK;
}

static eddy_status stat_with(eddy__file_job *job, struct stat *info)
{
    EDDY_TRY(eddy__file_job_run(job, run_stat));
    *info = job->info;
    eddy__file_job_free(job);
    return EDDY_OK;
}

eddy_status eddy_file_stat(eddy_file *file, struct stat *info)
{
    return stat_with(eddy__file_job_new(file, NULL), info);
}

eddy_status eddy_path_stat(const char *path, struct stat *info)
{
    return stat_with(eddy__file_job_new(NULL, path), info);
}

static eddy_status read_whole(eddy__file_job *job)
{
    const size_t limit = job->size;
    EDDY_TRY(run_stat(job));
    /* The size is only a hint: the file may grow, and those in /proc claim to be empty. */
    size_t expected = (size_t)job->info.st_size;
    while (expected <= limit) {
        job->size = expected + 1 - job->bytes.len;
        EDDY_TRY(eddy__file_job_read(job));
        if (job->bytes.len <= expected)
            return EDDY_OK;
        expected = expected < limit && job->bytes.len > limit / 2 ? limit : job->bytes.len * 2;
    }
    return eddy_fail(EDDY_ELIMIT, "%s is over %zu bytes", job->file->path, limit);
}

static eddy_status run_load(void *arg)
{
    eddy__file_job *job = arg;
    EDDY_TRY(run_open(job));
    eddy_status status = read_whole(job);
    close(job->file->fd);
    job->file->fd = -1;
    return status;
}

eddy_status eddy_file_load(const char *path, eddy_arena *arena, size_t limit, eddy_slice *bytes)
{
    eddy__file_job *job = eddy__file_job_new(eddy__file_new(path), NULL);
    let_go(job->file);
    job->flags = O_RDONLY;
    job->size = limit ? limit : EDDY__STREAM_DEFAULT_LIMIT;
    EDDY_TRY(eddy__file_job_run(job, run_load));
    *bytes = eddy__buffer_give(&job->bytes, arena);
    eddy__file_job_free(job);
    return EDDY_OK;
}
