/* What a pool and its workers agree on. Both are the same program. */
#ifndef EDDY_PROCESS_WORKER_H
#define EDDY_PROCESS_WORKER_H

#include <eddy/workers.h>

#define EDDY__WORKER_ARGUMENT "--eddy-worker"

enum {
    EDDY__WORKER_FD = 3
};

/* Precedes `len` bytes. To a worker, `code` is the index of a job and the bytes are its input. From
 * it, `code` is a status and the bytes are the output or the message of a failure. */
typedef struct {
    uint64_t code, len;
} eddy__worker_header;

/* What eddy_workers_main() was given, or NULL. */
const eddy_worker_job *eddy__worker_jobs(void);

/* Each moves one message over `fd`, calling `wait(arg, EDDY_READABLE or EDDY_WRITABLE)` when it
 * would block. EDDY_ECLOSED: the other side has gone. */
typedef struct {
    int fd;
    eddy_status (*wait)(void *arg, unsigned events); /* NULL for a blocking descriptor */
    void *arg;
} eddy__worker_link;

EDDY_MUST_CHECK eddy_status eddy__worker_send(const eddy__worker_link *link, uint64_t code,
                                              eddy_slice bytes);

/* `bytes` must be empty. EDDY_ELIMIT: an output is over `limit` bytes. */
EDDY_MUST_CHECK eddy_status eddy__worker_receive(const eddy__worker_link *link, size_t limit,
                                                 uint64_t *code, eddy_buffer *bytes);

#endif
