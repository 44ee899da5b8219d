/* Files, on the files lane. Every call that returns a status waits, and ends on time even if the
 * disk does not answer; a change may then still take effect. A failure names the path, and is
 * EDDY_ENOTFOUND, EDDY_EEXISTS, EDDY_EDENIED, EDDY_ESYSTEM, or EDDY_EBUSY for a full lane. */
#ifndef EDDY_FILE_H
#define EDDY_FILE_H

#include <eddy/stream.h>

#include <fcntl.h>
#include <sys/stat.h>

typedef struct eddy_file eddy_file;

/* Reads a whole file into `arena` and adds a NUL. EDDY_ELIMIT: over `limit` bytes (0: 64 MiB). */
EDDY_MUST_CHECK eddy_status eddy_file_load(const char *path, eddy_arena *arena, size_t limit,
                                           eddy_slice *bytes);

/* A writer whose output replaces `path` atomically and durably when it is finished. If it is not,
 * `path` stays as it was and no temporary file is left. A replaced file keeps its permissions; a
 * new one gets 0666 less the umask. */
EDDY_MUST_CHECK eddy_status eddy_file_replace(const char *path, eddy_writer **writer);

/* Replaces `path` with `bytes` in that way. */
EDDY_MUST_CHECK eddy_status eddy_file_save(const char *path, eddy_slice bytes);

/* `flags` and `mode` are those of open(2). The file belongs to the task, and is closed at its end
 * at the latest. No child process inherits it. */
EDDY_MUST_CHECK eddy_status eddy_file_open(const char *path, int flags, mode_t mode,
                                           eddy_file **file);

/* As eddy_file_open(), for a `name` that a user chose. Only a regular file beneath `directory` is
 * opened, whatever is renamed meanwhile. EDDY_EDENIED: the name is absolute, holds a NUL or a ".."
 * part, passes through a symbolic link, or is not a regular file. */
EDDY_MUST_CHECK eddy_status eddy_file_open_beneath(const char *directory, eddy_slice name,
                                                   int flags, mode_t mode, eddy_file **file);

/* `*count` is less than `size` only at the end of the file. */
EDDY_MUST_CHECK eddy_status eddy_file_read(eddy_file *file, uint64_t offset, void *out, size_t size,
                                           size_t *count);
EDDY_MUST_CHECK eddy_status eddy_file_write(eddy_file *file, uint64_t offset, eddy_slice bytes);
EDDY_MUST_CHECK eddy_status eddy_file_sync(eddy_file *file);
EDDY_MUST_CHECK eddy_status eddy_file_stat(eddy_file *file, struct stat *info);

/* It does not wait. NULL is allowed. */
void eddy_file_close(eddy_file *file);

/* These take over `file`, and work from its start, or with O_APPEND its end. */
eddy_reader *eddy_file_reader(eddy_file *file);
eddy_writer *eddy_file_writer(eddy_file *file);

EDDY_MUST_CHECK eddy_status eddy_path_stat(const char *path, struct stat *info);
EDDY_MUST_CHECK eddy_status eddy_path_rename(const char *from, const char *to);

/* Removes a file or an empty directory. */
EDDY_MUST_CHECK eddy_status eddy_path_remove(const char *path);

/* Makes the directory and any missing parents. It may exist already. */
EDDY_MUST_CHECK eddy_status eddy_directory_make(const char *path);

/* Gives the names in a directory but "." and "..", in byte order, in `arena`.
 * EDDY_ELIMIT: they take over 256 MiB. */
EDDY_MUST_CHECK eddy_status eddy_directory_list(const char *path, eddy_arena *arena,
                                                const char ***names, size_t *count);

#endif
