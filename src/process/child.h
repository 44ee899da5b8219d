/* Starting, stopping and reaping a process that leads a group of its own. */
#ifndef EDDY_PROCESS_CHILD_H
#define EDDY_PROCESS_CHILD_H

#include <eddy/process.h>

#include <sys/types.h>

typedef struct eddy__child eddy__child;

typedef struct {
    const char *program;
    const char *const *argv, *const *env;
    const char *directory;
    const int *fds; /* become its descriptors from 0 up; -1 is /dev/null */
    int fd_count;
    pid_t pid; /* the result */
} eddy__spawn;

/* Waits while a lane starts it, because loading the program may block. */
EDDY_MUST_CHECK eddy_status eddy__child_spawn(eddy__spawn *spawn);

/* Reaps `pid` on this thread's loop, which it keeps alive until then. */
eddy__child *eddy__child_watch(pid_t pid);

/* Waits for its end. */
EDDY_MUST_CHECK eddy_status eddy__child_wait(eddy__child *child, eddy_process_exit *exit);
bool eddy__child_has_ended(const eddy__child *child);

/* These reach the whole group, and do nothing once the child has ended. */
void eddy__child_signal(eddy__child *child, int number);
void eddy__child_stop(eddy__child *child, eddy_duration grace);

/* Gives up the handle. The child is still reaped when it ends. */
void eddy__child_release(eddy__child *child);

#endif
