/* A server that carries several clients' reads, each with its own Sync. */
#ifndef EDDY_PGPOOL_SHARE_CARRIER_H
#define EDDY_PGPOOL_SHARE_CARRIER_H

#include "pgpool/share/sharing.h"

struct eddy__carrier {
    eddy__link link; /* in its party, while it takes more */
    eddy__party *party;
    eddy__sharing *sharing;
    eddy__server *server;
    eddy__backend *backend;
    eddy_instant written_at; /* what its server, if a replica, is known to have replayed */

    eddy__list seats;
    uint32_t seat_count;
    eddy_duration load;
    eddy_instant batch_at;    /* the pass that last wrote to it */
    eddy_instant answered_at; /* of the last reply */
    eddy_instant unwanted_since;
    eddy__alarm alarm;

    size_t scanned;  /* of the oldest reply: looked at, but left in the connection */
    size_t row_left; /* of the DataRow that it ends in */
    bool dressing;
    bool suspected; /* the oldest request looked late once */
    bool stalled;
    bool canceled; /* we have sent a cancel, so any 57014 may be ours */
};

static inline eddy__seat *eddy__carrier_oldest(const eddy__carrier *carrier)
{
    return EDDY__LIST_FIRST(&carrier->seats, eddy__seat, link);
}

static inline void eddy__carrier_count(eddy__carrier *carrier, eddy__share_counter counter)
{
    eddy__bump(&carrier->sharing->counters[counter]);
}

/* carrier.c */

/* It takes no more reads. */
void eddy__carrier_drain(eddy__carrier *carrier);
/* Both part a seat from its read, and return that if there was one. */
eddy__read *eddy__seat_vacate(eddy__seat *seat);
eddy__read *eddy__seat_remove(eddy__seat *seat);
void eddy__read_retry(eddy__sharing *sharing, eddy__read *read);
/* Frees an empty carrier, and returns its server for the caller to give back. */
eddy__server *eddy__carrier_dissolve(eddy__carrier *carrier);
void eddy__carrier_lose(eddy__carrier *carrier, const char *sqlstate, const char *message,
                        bool host_fault);

/* stall.c */

void eddy__carrier_stall(eddy__carrier *carrier);
eddy_instant eddy__seat_started_at(const eddy__carrier *carrier, const eddy__seat *seat);
void eddy__sharing_note_delay(eddy__sharing *sharing, eddy_duration delay);
/* Sees to it that the alarm rings if the oldest read is late. */
void eddy__carrier_watch(eddy__carrier *carrier);

/* replies.c */

void eddy__carrier_listen(eddy__carrier *carrier);

#endif
