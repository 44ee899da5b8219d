/* What shared reads have done, for the console and for metrics. */
#ifndef EDDY_PGPOOL_SHARE_REPORT_H
#define EDDY_PGPOOL_SHARE_REPORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct eddy__pool eddy__pool;

typedef struct {
    uint64_t requests;  /* that began outside a transaction, with sharing on */
    uint64_t qualified; /* of those, the ones that were safe to share */
    uint64_t shared;    /* of those, the ones that travelled with another */
    uint64_t batches;   /* writes that carried the shared ones */
    uint64_t stalls;
    uint64_t copies;
    uint64_t retries;     /* after a lost server, our own cancel or a hidden write */
    uint64_t suspensions; /* times that sharing was paused for making too many copies */
} eddy__sharing_totals;

/* Sums over all loops. From any thread. */
eddy__sharing_totals eddy__sharing_totals_of(eddy__pool *pool);

/* The strings are borrowed for the visit. */
typedef struct {
    const char *fingerprint; /* the statement without its literals */
    uint64_t requests;
    uint64_t shared;
    const char *reason; /* why it is not shared now, or NULL if it is */
} eddy__sharing_statement;

/* Visits the `most` busiest statements, summed over all loops, busiest first. From any thread. */
void eddy__sharing_visit(eddy__pool *pool, size_t most,
                         void (*visit)(void *arg, const eddy__sharing_statement *statement),
                         void *arg);

#endif
