#include <eddy/threads.h>

#include "loop/cgroup.h"

#include <sched.h>
#include <unistd.h>

unsigned eddy_usable_cores(void)
{
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    double quota = eddy__cgroup_limit("cpu.max");
    if (quota > 0 && quota < (double)cores)
        cores = (int64_t)(quota + 0.999);
    return cores > 1 ? (unsigned)cores : 1;
}
