#include "process/daemon.h"

#include <eddy/log.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int ready_pipe = -1;

eddy_status daemon_detach(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return eddy_fail_errno(errno, "cannot make a pipe");
    pid_t child = fork();
    if (child < 0)
        return eddy_fail_errno(errno, "cannot fork");
    if (child > 0) {
        char ready = 0;
        close(ends[1]);
        _exit(read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    close(ends[0]);
    ready_pipe = ends[1];
    setsid();
    return EDDY_OK;
}

void daemon_report_ready(void)
{
    if (ready_pipe < 0)
        return;
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
    (void)dprintf(ready_pipe, "\n");
    close(ready_pipe);
    ready_pipe = -1;
}

static bool names_running_process(const char *path)
{
    char text[32];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t len = read(fd, text, sizeof text);
    close(fd);
    int64_t pid = 0;
    if (len <= 0 || !eddy_slice_to_i64(eddy_slice_trim((eddy_slice){text, (size_t)len}), &pid))
        return false;
    /* In a container, each start may get the same id. */
    if (pid <= 0 || pid > INT_MAX || pid == getpid())
        return false;
    return kill((pid_t)pid, 0) == 0 || errno == EPERM;
}

eddy_status pidfile_create(const char *path)
{
    if (names_running_process(path))
        return eddy_fail(EDDY_EEXISTS, "pidfile '%s' exists, another instance running?", path);
    if (unlink(path) == 0)
        eddy_log(EDDY_LOG_INFO, "stale pidfile, removing");
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return eddy_fail_errno(errno, "could not open pidfile '%s'", path);
    int error = dprintf(fd, "%d\n", getpid()) < 0 ? errno : 0;
    close(fd);
    return error ? eddy_fail_errno(error, "could not write pidfile '%s'", path) : EDDY_OK;
}

void pidfile_remove(const char *path)
{
    if (unlink(path) != 0 && errno != ENOENT)
        eddy_log(EDDY_LOG_WARNING, "could not remove pidfile '%s': %s", path, strerror(errno));
}
