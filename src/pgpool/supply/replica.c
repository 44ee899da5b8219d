#include "pgpool/supply/replica.h"

#include "pgpool/supply/host.h"

enum {
    SAMPLE_LIMIT = 4096, /* over ten minutes of constant writing */
    LOG_PAGE_SIZE = 8192,
    PAGE_HEADER_SIZE = 24,
    SEGMENT_HEADER_SIZE = 40,
};

typedef struct eddy__log_samples {
    size_t count; /* ever taken; the last SAMPLE_LIMIT are kept */
    eddy__log_sample ring[SAMPLE_LIMIT];
} samples;

samples *eddy__log_samples_new(eddy_arena *arena)
{
    samples *self = eddy_arena_alloc(arena, sizeof(*self));
    self->count = 0;
    return self;
}

static eddy__log_sample *sample_back(samples *self, size_t age)
{
    if (age >= self->count || age >= SAMPLE_LIMIT)
        return NULL;
    return &self->ring[(self->count - 1 - age) % SAMPLE_LIMIT];
}

/* The primary gives where the next record will begin, and a replica where the last one ended. At
 * the start of a page its header lies between the two. */
static uint64_t end_of_last_record(uint64_t next_record)
{
    uint64_t offset = next_record % LOG_PAGE_SIZE;
    return offset == PAGE_HEADER_SIZE || offset == SEGMENT_HEADER_SIZE ? next_record - offset
                                                                       : next_record;
}

void eddy__replicas_note_primary(eddy__topology *topology, eddy__log_sample sample)
{
    samples *self = topology->samples;
    sample.inserted = end_of_last_record(sample.inserted);
    eddy__supply_lock();
    const eddy__log_sample *last = sample_back(self, 0);
    if (last && sample.flushed < last->flushed)
        self->count = 0; /* another primary, with another history */
    if (self->count == 0 || sample.flushed != last->flushed || sample.inserted != last->inserted)
        self->count++;
    *sample_back(self, 0) = sample;
    eddy__supply_unlock();
}

void eddy__replica_note_replay(eddy__host *replica, uint64_t replayed)
{
    samples *self = replica->topology->samples;
    eddy__supply_lock();
    const eddy__log_sample *newest = sample_back(self, 0);
    const eddy__log_sample *sample;
    size_t age = 0;
    while ((sample = sample_back(self, age)) && sample->flushed > replayed)
        age++;
    if (sample) {
        replica->lag = newest->asked_at - sample->asked_at;
    } else if (newest == NULL) {
        /* With no primary to measure against, old data is better than none. */
        const eddy__route *route = replica->topology->database->route;
        replica->lag = eddy__hosts_are_reachable(route, EDDY__SOURCE_PRIMARY) ? -1 : 0;
    } else {
        replica->lag = -1;
    }
    while ((sample = sample_back(self, age)) && sample->inserted > replayed)
        age++;
    replica->fresh_as_of = sample ? sample->asked_at : 0;
    eddy__supply_unlock();
}

bool eddy__replica_suits(const eddy__route *route, size_t index, const eddy__want *want)
{
    if (index >= route->topology->replica_count)
        return false;
    const eddy__host *replica = &route->topology->replicas[index];
    eddy_duration lag = replica->lag;
    eddy_duration limit = route->options.max_replica_lag;
    return !replica->down && lag >= 0 && (limit == 0 || lag <= limit) &&
           (want->written_at == 0 || replica->fresh_as_of > want->written_at);
}

unsigned eddy__replica_choose(eddy__branch *branch, const eddy__want *want)
{
    size_t count = branch->route->topology->replica_count;
    for (size_t i = 0; i < count; i++) {
        size_t index = branch->next_replica++ % count;
        if (eddy__replica_suits(branch->route, index, want))
            return EDDY__SOURCE_FIRST_REPLICA + (unsigned)index;
    }
    return EDDY__SOURCE_PRIMARY;
}

bool eddy__pool_has_replicas(const eddy__pool_local *local)
{
    return eddy__branch_of(local)->route->topology->replica_count > 0;
}
