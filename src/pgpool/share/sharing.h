/* The inside of shared reads. docs/shared-reads.md has the rules and their reasons.
 *
 *   read.c         which requests are taken, and where each goes
 *   carrier.c      a server that carries several clients' reads
 *   replies.c      its answers
 *   stall.c        what is done when one is late
 *   fingerprint.c  what is known of each statement
 *   verdict.c      asking the catalog
 *   report.c       totals, for other threads */
#ifndef EDDY_PGPOOL_SHARE_SHARING_H
#define EDDY_PGPOOL_SHARE_SHARING_H

#include "pgpool/session/state.h"
#include "pgpool/share/report.h"
#include "pgpool/sql/catalog.h"

#include <pthread.h>

/* Up to this cost, a statement gains more from company than it loses by waiting its turn. A dearer
 * one shares only when no server is idle, so that a large server's cores are used. */
#define EDDY__CHEAP_READ EDDY_MICROSECONDS(150)

enum {
    EDDY__SMALL_REPLY = 32 * 1024,
};

typedef enum {
    EDDY__SHARE_REQUESTS,
    EDDY__SHARE_QUALIFIED,
    EDDY__SHARE_SHARED,
    EDDY__SHARE_BATCHES,
    EDDY__SHARE_STALLS,
    EDDY__SHARE_COPIES,
    EDDY__SHARE_RETRIES,
    EDDY__SHARE_SUSPENSIONS,
    EDDY__SHARE_COUNTERS,
} eddy__share_counter;

/* A statement without its literals. Other threads read it only under its sharing's lock, and only
 * the text, the objections and the atomic fields. */
typedef struct {
    eddy__entry entry; /* keyed by the text */
    eddy__link use;
    eddy__link doubt; /* among those that want a verdict */
    uint32_t references;

    const char *objection; /* from the text, or from a write that it tried: for good */
    eddy__verdict verdict;
    _Atomic eddy_instant judged_at; /* 0 if never */
    uint64_t judged_epoch;
    bool being_judged;

    _Atomic uint32_t credit; /* for quick runs */
    eddy_duration cost;      /* the server's time for one */
    _Atomic uint64_t requests, shared;
    char text[];
} eddy__fingerprint;

/* One pool's, on one loop. */
typedef struct eddy__sharing {
    eddy__desk *desk;
    eddy__link link; /* among its pool's */
    pthread_mutex_t lock;
    _Atomic uint64_t counters[EDDY__SHARE_COUNTERS];

    eddy__table fingerprints;
    eddy__list fingerprints_by_use;
    size_t fingerprint_bytes;
    eddy_buffer scratch;

    eddy__list doubts;
    struct eddy__hearing *hearing; /* the question that the catalog is being asked */
    eddy__alarm hearing_alarm;
    eddy_instant next_hearing_at;

    eddy__table parties;
    eddy__list arrivals; /* reads of this pass that have no place yet */
    eddy__deferred dispatch;
    uint32_t reads;      /* taken and not yet ended */
    int32_t copy_credit; /* each request earns 1 */
    eddy_instant suspended_until;
    eddy_duration jitter; /* how late replies have lately come for no fault of their own */
    eddy_instant jitter_at;
    eddy_instant slow_at;    /* when a shared read was last slow in earnest */
    eddy_instant wary_until; /* that keeps happening */
} eddy__sharing;

/* The reads that may travel together: those with the same settings and the same kind of server. */
typedef struct {
    eddy__entry entry;
    struct {
        eddy__settings *settings;
        uintptr_t replica;
    } key;
    eddy__settings *carrier_settings; /* NULL until they first share */
    eddy__list waiting;
    eddy__list carriers; /* that take more */
    uint32_t members;    /* reads and carriers */
} eddy__party;

typedef struct eddy__carrier eddy__carrier;

/* A request's place in a carrier's line. It outlasts a read that has gone elsewhere. */
typedef struct {
    eddy__link link;
    eddy__carrier *carrier;
    eddy__read *read; /* NULL if nobody wants the reply */
    eddy__fingerprint *fingerprint;
    eddy__statement *statement; /* that it prepares, under `number` */
    uint32_t number;
    uint32_t hidden_replies; /* to our own messages, which come first */
    eddy_duration cost;
    eddy_instant sent_at;
    bool accompanied;
    bool bound; /* from here on, an error is about the client's request and not our names */
    bool begun; /* part of the reply has gone to the client */
    bool failed, retry;
} eddy__seat;

struct eddy__read {
    eddy__session *session;
    eddy__sharing *sharing;
    eddy__fingerprint *fingerprint;
    eddy__party *party; /* NULL unless it may be shared */
    eddy__link waiting, arrival;
    eddy__seat *seat;

    eddy_slice request, unsent;
    eddy__pg_parse parse;       /* of the unnamed statement; NULL `sql.data` if there is none */
    eddy__pg_bind bind;         /* NULL `portal.data` for a Query */
    eddy__statement *statement; /* the named one that it binds */

    eddy_instant started_at;
    size_t reply_size;
    bool failed;
    bool harmless, split;
    char bytes[];
};

/* Only its own loop writes a counter. */
static inline void eddy__bump(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static inline eddy_loop *eddy__sharing_loop(const eddy__sharing *sharing)
{
    return sharing->desk->local->loop;
}

static inline eddy_instant eddy__sharing_now(const eddy__sharing *sharing)
{
    return eddy_loop_now(eddy__sharing_loop(sharing));
}

static inline eddy_duration eddy__sharing_lag(const eddy__sharing *sharing)
{
    return eddy__loop_own_lag(eddy__sharing_loop(sharing));
}

/* read.c */

/* Sends the read on a server of its own. If it keeps a seat meanwhile, that is a copy. */
void eddy__read_run_alone(eddy__read *read);
/* Takes it out of every queue, because a carrier will answer it. */
void eddy__read_stop_waiting(eddy__read *read);
/* Ends the read with the last of its reply. */
void eddy__read_answer(eddy__read *read, eddy_slice reply);

/* carrier.c */

/* Puts the read on a carrier that has room, if there is one. */
bool eddy__carrier_join(eddy__read *read);
/* Makes `server` carry this read, and as many as fit of those that wait in its party. */
void eddy__carrier_start(eddy__read *read, eddy__server *server);
/* The read no longer wants the reply that its seat will get. */
void eddy__carrier_unseat(eddy__read *read);

/* fingerprint.c */

/* Finds or makes it. It stays valid until the next call, unless it is held. */
eddy__fingerprint *eddy__fingerprint_of(eddy__sharing *sharing, eddy_slice text);
void eddy__fingerprints_free(eddy__sharing *sharing);
void eddy__fingerprint_release(eddy__fingerprint *fingerprint);

static inline eddy__fingerprint *eddy__fingerprint_hold(eddy__fingerprint *fingerprint)
{
    fingerprint->references++;
    return fingerprint;
}

bool eddy__fingerprint_is_quick(const eddy__fingerprint *fingerprint);
/* Only a time that is `exact` can raise the cost: others include waiting for a processor. */
void eddy__fingerprint_ran(const eddy__sharing *sharing, eddy__fingerprint *fingerprint,
                           eddy_duration took, bool exact, size_t reply_size);
void eddy__fingerprint_forget_history(eddy__fingerprint *fingerprint);
void eddy__fingerprint_wrote(eddy__sharing *sharing, eddy__fingerprint *fingerprint);

/* verdict.c */

bool eddy__verdict_holds(const eddy__sharing *sharing, const eddy__fingerprint *fingerprint);
/* Asks for a new one, if the present one is missing or about to expire. */
void eddy__verdict_renew(eddy__sharing *sharing, eddy__fingerprint *fingerprint);
void eddy__verdicts_stop(eddy__sharing *sharing);

/* report.c */

void eddy__sharing_enlist(eddy__sharing *sharing);
void eddy__sharing_delist(eddy__sharing *sharing);

#endif
