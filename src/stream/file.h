/* Jobs on the files lane. A job may outlive its task, so it owns all that its thread touches. */
#ifndef EDDY_STREAM_FILE_H
#define EDDY_STREAM_FILE_H

#include <eddy/file.h>

#include "task/task.h"

/* Its task and each of its jobs hold a reference. They are counted on the loop's thread only. */
struct eddy_file {
    eddy__owned owned;
    unsigned references;
    int fd;          /* -1 until it is open */
    char *path;      /* for messages, or the one to replace */
    char *temporary; /* removed at the close, unless it has been renamed to `path` */
};

typedef struct {
    eddy_file *file;
    char *path, *other_path;
    int flags;
    mode_t mode;
    uint64_t offset;
    size_t size;
    eddy_buffer bytes;
    struct stat info;
} eddy__file_job;

/* Not yet open, and without an owner. The caller has one reference. */
eddy_file *eddy__file_new(const char *path);

/* Either may be NULL. */
eddy__file_job *eddy__file_job_new(eddy_file *file, const char *path);
void eddy__file_job_free(void *arg);

/* Waits for `run(job)`. After a failure the job is gone. */
EDDY_MUST_CHECK eddy_status eddy__file_job_run(eddy__file_job *job, eddy_task_fn run);

/* Likewise, but the job is gone either way. */
EDDY_MUST_CHECK eddy_status eddy__file_job_finish(eddy__file_job *job, eddy_task_fn run);

/* Steps for a job's thread. Reading appends up to `size` bytes, fewer only at the end. Writing
 * empties `bytes`. Both advance `offset`. */
eddy_status eddy__file_job_read(void *arg);
eddy_status eddy__file_job_write(void *arg);
eddy_status eddy__file_job_sync(void *arg);

#endif
