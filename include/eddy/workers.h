/* Worker processes, for work that may hang or crash.
 *
 * A worker is this same program, started afresh, so it shares no memory, lock or descriptor with
 * its parent but standard output and error. It runs one job at a time, and ends with its parent. */
#ifndef EDDY_WORKERS_H
#define EDDY_WORKERS_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/clock.h>

typedef struct eddy_workers eddy_workers;

typedef struct {
    const char *name;
    /* Runs in the worker, outside any task, and may block. `input` ends in a NUL. */
    eddy_status (*run)(eddy_slice input, eddy_buffer *output);
} eddy_worker_job;

/* Call this first in main(). In a worker it serves jobs and never returns. `jobs` is borrowed for
 * good, and ends with an item whose name is NULL. */
void eddy_workers_main(int argc, char **argv, const eddy_worker_job *jobs);

typedef struct {
    unsigned count;        /* at most, started as needed; 0: usable cores less one, at least 1 */
    unsigned queue_limit;  /* jobs that wait for a worker; 0: 1,024 */
    eddy_duration timeout; /* for a job, from when a worker takes it; 0: 30 s */
    size_t max_bytes;      /* of a job's input, and of its output; 0: 64 MiB */
} eddy_workers_options;

/* One pool serves all loops. `options` may be NULL. The caller frees it when no job is running,
 * which kills and reaps its workers. EDDY_EINVAL: eddy_workers_main() was not called. */
EDDY_MUST_CHECK eddy_status eddy_workers_new(const eddy_workers_options *options,
                                             eddy_workers **workers);
void eddy_workers_free(eddy_workers *workers);

/* Waits for a worker, first in, first out, and for the job called `name`. Returns the job's status
 * and message, and on success its output, in `arena` with a NUL. If the wait ends early, the worker
 * is killed and later replaced.
 *
 * EDDY_EINVAL     there is no such job
 * EDDY_EBUSY      the queue is full
 * EDDY_ELIMIT     the input or output is over max_bytes
 * EDDY_ETIMEDOUT  the job ran past the pool's timeout or the task's deadline
 * EDDY_ECLOSED    the worker died during the job; the message says how */
EDDY_MUST_CHECK eddy_status eddy_workers_run(eddy_workers *workers, const char *name,
                                             eddy_slice input, eddy_arena *arena,
                                             eddy_slice *output);

typedef struct {
    unsigned processes, running, queued;
    uint64_t completed; /* with any status of their own */
    uint64_t crashed, killed, refused;
} eddy_workers_stats;

eddy_workers_stats eddy_workers_measure(eddy_workers *workers);

#endif
