/* What the tests see of processes. */
#ifndef EDDY_TESTS_CHILDREN_H
#define EDDY_TESTS_CHILDREN_H

#include "stream/scratch.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

/* Living or zombie. */
static inline bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* An orphan may stay a zombie where process 1 does not reap. */
static inline bool is_dead(int64_t pid)
{
    char path[40];
    eddy_slice stat;
    snprintf(path, sizeof(path), "/proc/%d/stat", (int)pid);
    return eddy_file_load(path, eddy_task_arena(), 0, &stat) != EDDY_OK || strstr(stat.data, ") Z");
}

#endif
