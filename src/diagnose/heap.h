/* Snapshots of the heap, from jemalloc's samples of about one allocation in every 512 KiB. */
#ifndef EDDY_DIAGNOSE_HEAP_H
#define EDDY_DIAGNOSE_HEAP_H

#include <eddy/buffer.h>

enum {
    EDDY__SNAPSHOTS_KEPT = 8
};

/* Bytes that are allocated now; 0 without jemalloc. */
size_t eddy__heap_size(void);

/* Gives the kernel back what has been freed. */
void eddy__heap_trim(void);

/* From a task: takes and keeps a snapshot. They are numbered from 1.
 * EDDY_ENOTFOUND: the program does not run on jemalloc, or sampling is off. */
EDDY_MUST_CHECK eddy_status eddy__heap_snapshot(int64_t *number);

/* From a task: ranks call sites by how much they grew from snapshot `from` to `to`, as text. With
 * `from` 0 it ranks them by what they hold. EDDY_ENOTFOUND: there is no such snapshot. */
EDDY_MUST_CHECK eddy_status eddy__heap_compare(int64_t from, int64_t to, eddy_buffer *out);

#endif
