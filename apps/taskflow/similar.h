/* Finding the titles that are most alike. */
#ifndef TASKFLOW_SIMILAR_H
#define TASKFLOW_SIMILAR_H

#include <eddy/eddy.h>

#define MAX_PAIRS 10

struct title {
    int64_t task_id;
    eddy_slice text;
};

struct similar {
    const struct title *titles; /* by rising id */
    size_t title_count;

    struct pair {
        int64_t a, b;
        int distance;
    } pairs[MAX_PAIRS]; /* by distance, then by a and b */
    size_t pair_count;
};

/* Fills in the pairs of `arg`, a struct similar, by Levenshtein distance over the first 64 code
 * points. It computes for a while, so it belongs on a lane. */
eddy_status find_similar(void *arg);

#endif
