/* A directory for a test program's files, and a count of its descriptors. */
#ifndef EDDY_TESTS_SCRATCH_H
#define EDDY_TESTS_SCRATCH_H

#include "task/in_task.h"

#include <ftw.h>
#include <unistd.h>

static char scratch_path[] = "/tmp/eddy-scratch-XXXXXX";

/* These two are a group's set-up and tear-down. The tests run inside the directory. */
static inline int enter_scratch(UNUSED void **state)
{
    return mkdtemp(scratch_path) ? chdir(scratch_path) : -1;
}

static inline int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int kind,
                               UNUSED struct FTW *place)
{
    return remove(path);
}

static inline int remove_scratch(UNUSED void **state)
{
    return nftw(scratch_path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline size_t count_names(const char *directory)
{
    const char **names;
    size_t count;
    eddy_status status = eddy_directory_list(directory, eddy_task_arena(), &names, &count);
    return status == EDDY_OK ? count : SIZE_MAX;
}

static inline size_t count_descriptors(void)
{
    return count_names("/proc/self/fd");
}

#endif
