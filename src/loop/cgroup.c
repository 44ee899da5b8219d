#include "loop/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The file holds "max", an amount, or an amount and the period that it is for. */
static double read_limit(const char *group, const char *name)
{
    char path[2 * PATH_MAX], line[64] = "";
    snprintf(path, sizeof(path), "/sys/fs/cgroup%s/%s", group, name);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return 0;
    char *rest = line;
    double amount = fgets(line, sizeof(line), file) ? strtod(line, &rest) : 0;
    double period = strtod(rest, NULL);
    fclose(file);
    return period > 0 ? amount / period : amount;
}

double eddy__cgroup_limit(const char *name)
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file == NULL)
        return 0;
    char line[PATH_MAX];
    char *group = NULL;
    while (group == NULL && fgets(line, sizeof(line), file))
        group = strncmp(line, "0::", 3) == 0 ? line + 3 : NULL;
    fclose(file);

    double tightest = 0;
    for (char *end = group ? strchrnul(group, '\n') : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        double limit = read_limit(group, name);
        if (limit > 0 && (tightest == 0 || limit < tightest))
            tightest = limit;
    }
    return tightest;
}
