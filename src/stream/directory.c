/* Names in the file system. */
#include "stream/file.h"
#include "stream/stream.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

enum {
    LISTING_LIMIT = 256 * 1024 * 1024
};

static eddy_status run_rename(void *arg)
{
    const eddy__file_job *job = arg;
    if (rename(job->path, job->other_path) != 0)
        return eddy_fail_errno(errno, "cannot rename %s to %s", job->path, job->other_path);
    return EDDY_OK;
}

eddy_status eddy_path_rename(const char *from, const char *to)
{
    eddy__file_job *job = eddy__file_job_new(NULL, from);
    job->other_path = eddy__copy_text(to);
    return eddy__file_job_finish(job, run_rename);
}

static eddy_status run_remove(void *arg)
{
    const char *path = ((eddy__file_job *)arg)->path;
    return remove(path) == 0 ? EDDY_OK : eddy_fail_errno(errno, "cannot remove %s", path);
}

eddy_status eddy_path_remove(const char *path)
{
    return eddy__file_job_finish(eddy__file_job_new(NULL, path), run_remove);
}

static eddy_status make_one(const char *path)
{
    struct stat info;
    if (mkdir(path, ACCESSPERMS) == 0)
        return EDDY_OK;
    int error = errno;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return EDDY_OK;
    return eddy_fail_errno(error, "cannot make the directory %s", path);
}

static eddy_status run_make(void *arg)
{
    char *path = ((eddy__file_job *)arg)->path;
    eddy_status status = make_one(path);
    if (status != EDDY_ENOTFOUND)
        return status;
    for (char *slash = path + strspn(path, "/"); (slash = strchr(slash, '/')) != NULL;) {
        *slash = '\0';
        EDDY_TRY(make_one(path));
        *slash++ = '/';
    }
    return make_one(path);
}

eddy_status eddy_directory_make(const char *path)
{
    return eddy__file_job_finish(eddy__file_job_new(NULL, path), run_make);
}

/* Appends each name with its NUL, and counts them in `size`. */
static eddy_status collect_names(eddy__file_job *job, DIR *directory)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (entry == NULL)
            return errno == 0 ? EDDY_OK : eddy_fail_errno(errno, "cannot list %s", job->path);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (job->bytes.len > LISTING_LIMIT)
            return eddy_fail(EDDY_ELIMIT, "the names in %s take over 256 MiB", job->path);
        eddy_buffer_append(&job->bytes, (eddy_slice){entry->d_name, strlen(entry->d_name) + 1});
        job->size++;
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Leaves the names in `bytes`, and from `offset` on a sorted array of pointers to them. */
static eddy_status run_list(void *arg)
{
    eddy__file_job *job = arg;
    DIR *directory = opendir(job->path);
    if (directory == NULL)
        return eddy_fail_errno(errno, "cannot list %s", job->path);
    eddy_status status = collect_names(job, directory);
    closedir(directory);
    EDDY_TRY(status);

    eddy_buffer *bytes = &job->bytes;
    while (bytes->len % sizeof(char *) != 0)
        eddy_buffer_append_byte(bytes, '\0');
    job->offset = bytes->len;
    /* One more, so that nothing moves when the buffer is given away with a NUL behind it. */
    const char **names = (void *)eddy_buffer_reserve(bytes, (job->size + 1) * sizeof(*names));
    const char *name = bytes->data;
    for (size_t i = 0; i < job->size; i++, name += strlen(name) + 1)
        names[i] = name;
    bytes->len += job->size * sizeof(*names);
    qsort(names, job->size, sizeof(*names), compare_names);
    return EDDY_OK;
}

eddy_status eddy_directory_list(const char *path, eddy_arena *arena, const char ***names,
                                size_t *count)
{
    eddy__file_job *job = eddy__file_job_new(NULL, path);
    EDDY_TRY(eddy__file_job_run(job, run_list));
    *names = (void *)(eddy__buffer_give(&job->bytes, arena).data + job->offset);
    *count = job->size;
    eddy__file_job_free(job);
    return EDDY_OK;
}
