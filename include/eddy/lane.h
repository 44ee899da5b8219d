/* Lanes: named, bounded pools of threads for work that would block a loop. Each kind of work has
 * its own, so that a burst of password hashes cannot delay a file read. */
#ifndef EDDY_LANE_H
#define EDDY_LANE_H

#include <eddy/loop.h>

typedef struct eddy_lane eddy_lane;
typedef struct eddy_lane_job eddy_lane_job;

typedef struct {
    const char *name;     /* required; copied */
    unsigned threads;     /* at most, started as needed; default 4 */
    unsigned queue_limit; /* jobs that wait for a thread; default 1,024 */
    bool background;      /* its threads give way to the loops when cores are short */
} eddy_lane_options;

/* A lane serves all loops. The caller frees it, from any thread, when no more will be submitted;
 * that blocks until its jobs have run.
 *
 * EDDY_EINVAL   it has no name
 * EDDY_EEXISTS  another lane has the name */
EDDY_MUST_CHECK eddy_status eddy_lane_new(const eddy_lane_options *options, eddy_lane **lane);
void eddy_lane_free(eddy_lane *lane);

/* The built-in lanes, which are never freed: "files" has 4 threads, "cpu" a background thread for
 * each usable core, and each queues 16,384 jobs. */
eddy_lane *eddy_lane_files(void);
eddy_lane *eddy_lane_cpu(void);

/* From any thread: changes the limits that are not 0. Threads that have started stay. */
void eddy_lane_resize(eddy_lane *lane, unsigned threads, unsigned queue_limit);

/* From a loop: runs `work(arg)` on the lane, first in, first out, then `done(arg)` on this loop,
 * which is kept alive for it. `job` may be NULL; `*job` is valid until `done` is called.
 *
 * EDDY_EBUSY    the queue is full; neither callback will run
 * EDDY_ESYSTEM  the lane has no thread and cannot start one; likewise */
EDDY_MUST_CHECK eddy_status eddy_lane_submit(eddy_lane *lane, eddy_callback work,
                                             eddy_callback done, void *arg, eddy_lane_job **job);

/* From the job's loop. True: the job had not started and is gone, and neither callback will run.
 * False: it is too late; `work` may still be using `arg`, and `done` will be called. */
bool eddy_lane_cancel(eddy_lane_job *job);

typedef struct {
    const char *name; /* lasts as long as the lane */
    unsigned threads, thread_limit, running;
    unsigned queued, queue_limit;
    uint64_t completed, refused, canceled;
    eddy_duration waited, worked; /* totals over all jobs */
    eddy_duration oldest_wait;    /* of the job at the front of the queue */
} eddy_lane_stats;

/* From any thread. `visit` must not make or free a lane. */
eddy_lane_stats eddy_lane_measure(eddy_lane *lane);
void eddy_lanes_measure(void (*visit)(void *arg, const eddy_lane_stats *stats), void *arg);

#endif
