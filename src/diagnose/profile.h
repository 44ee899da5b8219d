/* CPU profiles of the whole process. */
#ifndef EDDY_DIAGNOSE_PROFILE_H
#define EDDY_DIAGNOSE_PROFILE_H

#include "diagnose/symbols.h"

#include <stdatomic.h>

/* One function on one path of calls. */
typedef struct eddy__call {
    const char *function, *file;
    int line;     /* the first that was seen in it */
    size_t id;    /* from 1 */
    size_t own;   /* samples that ended here */
    size_t total; /* and those below */
    bool in_program;
    struct eddy__call *children, *next; /* in order of name */
} eddy__call;

typedef struct {
    eddy__call root; /* its children are routes, tasks and threads */
    size_t *samples; /* the id of each one's innermost call, in order of time */
    eddy_instant start;
    eddy_duration length, cpu_time;
} eddy__profile;

/* From a task: samples for `length`, or until `*cut_short` is set, and waits meanwhile. `*profile`
 * belongs to the task's arena. EDDY_EBUSY: another profile is being taken. */
EDDY_MUST_CHECK eddy_status eddy__profile_take(eddy_duration length, const atomic_bool *cut_short,
                                               eddy__profile **profile);

/* A standalone SVG picture, and the JSON of Chrome's .cpuprofile files. */
void eddy__profile_write_flame_graph(const eddy__profile *profile, eddy_buffer *out);
void eddy__profile_write_cpuprofile(const eddy__profile *profile, eddy_buffer *out);

#endif
