/* How far each replica has got, and which one a borrower gets.
 *
 * The primary's position in its log is sampled with our own clock. A replica that has replayed up
 * to a sample holds all that was committed when it was taken. That gives its lag without comparing
 * clocks, stays right when it is cut off from the primary, and costs a write nothing. */
#ifndef EDDY_PGPOOL_SUPPLY_REPLICA_H
#define EDDY_PGPOOL_SUPPLY_REPLICA_H

#include "pgpool/supply/state.h"

typedef struct {
    eddy_instant asked_at;
    uint64_t flushed;  /* what can have been sent to replicas */
    uint64_t inserted; /* this also covers commits that did not wait for the disk */
} eddy__log_sample;

struct eddy__log_samples *eddy__log_samples_new(eddy_arena *arena);

void eddy__replicas_note_primary(eddy__topology *topology, eddy__log_sample sample);
void eddy__replica_note_replay(eddy__host *replica, uint64_t replayed);

/* The index of the source for a borrower that asks for a replica. */
unsigned eddy__replica_choose(eddy__branch *branch, const eddy__want *want);

bool eddy__replica_suits(const eddy__route *route, size_t index, const eddy__want *want);

static inline bool eddy__shelf_suits(const eddy__shelf *shelf, const eddy__want *want)
{
    unsigned source = shelf->source->index;
    return source < EDDY__SOURCE_FIRST_REPLICA ||
           eddy__replica_suits(shelf->branch->route, source - EDDY__SOURCE_FIRST_REPLICA, want);
}

#endif
