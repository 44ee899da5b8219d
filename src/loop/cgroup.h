/* Limits that a container or systemd has put on this process. */
#ifndef EDDY_LOOP_CGROUP_H
#define EDDY_LOOP_CGROUP_H

/* The tightest value of the file `name` in the process's cgroup (version 2) and those above it:
 * cores for "cpu.max", bytes for "memory.max". 0 if there is no limit. */
double eddy__cgroup_limit(const char *name);

#endif
