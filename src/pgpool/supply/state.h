/* What the files of this folder share.
 *
 *   database ── pool ── source ── shelf ── member
 *
 * A source is where a pool's servers come from: the primary, one replica, or dedicated connections.
 * A shelf is a source's part on one loop, with that loop's waiters and idle servers. A member is
 * one server. A station is a loop's own part in all pools.
 *
 * Lending touches only the shelf. Opening, closing and handing over take the one lock. Atomic
 * fields are written under the lock or by the owning loop, and read from anywhere. */
#ifndef EDDY_PGPOOL_SUPPLY_STATE_H
#define EDDY_PGPOOL_SUPPLY_STATE_H

#include "pgpool/supply/report.h"
#include "pgpool/supply/uplink.h"

#define EDDY__PEEK(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define EDDY__PUBLISH(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

typedef struct eddy__shelf eddy__shelf;

enum {
    EDDY__SOURCE_PRIMARY,
    EDDY__SOURCE_DEDICATED,
    EDDY__SOURCE_FIRST_REPLICA,
    EDDY__SOURCE_LIMIT = EDDY__SOURCE_FIRST_REPLICA + EDDY__REPLICA_LIMIT,

    /* Each server takes a place under its user's cap, then under its database's. */
    EDDY__CAP_USER = 0,
    EDDY__CAP_DATABASE = 1,
    EDDY__CAP_COUNT = 2,

    EDDY__CACHE_LINE = 64,
};

/* A cap that several pools share. */
struct eddy__quota {
    _Atomic unsigned references;
    _Atomic uint32_t used;
    /* How many servers the poorest starved source has; UINT32_MAX if nobody need give one up. */
    _Atomic uint32_t poorest;

    /* Under the lock. */
    uint32_t limit, pinned;
    uint32_t evicting; /* servers that are closing to make room */
    eddy__list starved;
    eddy__list places; /* of members */
};

struct eddy__database {
    _Atomic unsigned references;
    char *name;
    eddy__quota *cap;
    void (*on_event)(void *arg, const eddy__pool_event *event);
    void *event_arg;
    _Atomic bool paused;
    _Atomic uint32_t servers, probes;

    /* Under the lock. */
    eddy__link link;
    eddy__route *route;
    eddy__list pools, members;
    eddy_instant drain_deadline; /* 0 unless it drains */
    eddy_instant killed_at;
    const char *kill_reason;
    eddy_callback on_gone;
    void *gone_arg;
};

typedef struct {
    eddy__pool *pool;
    unsigned index;
    _Atomic(eddy__shelf *) shelves; /* it only grows, at the front */

    _Atomic uint32_t members; /* all of them */
    _Atomic uint32_t sized;   /* those that count against the pool's size */
    _Atomic uint32_t opening;
    _Atomic uint32_t live; /* logged in, and neither pinned nor closing */
    _Atomic bool claiming;
    _Atomic bool starved;     /* it waits for a place, and is poked when it has one */
    _Atomic bool refused;     /* its last login was */
    _Atomic bool was_evicted; /* its last close made room for another pool */
    _Atomic unsigned greeting_version;

    /* Under the lock. */
    unsigned claimed; /* under how many caps the next server has its place */
    eddy__link starved_link;
    eddy__failure refusal;
    eddy_instant refused_at;
    eddy__parameters greeting;
} eddy__source;

struct eddy__pool {
    _Atomic unsigned references;
    eddy__database *database;
    eddy__quota *caps[EDDY__CAP_COUNT];
    char *user;
    eddy_series *wait_seconds, *query_seconds;
    _Atomic(struct eddy__branch *) branches; /* it only grows, at the front */
    _Atomic unsigned version;                /* of what branches keep a copy of */
    _Atomic bool dormant;
    _Atomic uint32_t members, pinned;
    _Atomic(void *) state;

    /* Under the lock. */
    void (*destroy_state)(void *state);
    eddy__link link;
    eddy__pool_options options;
    bool freed;
    char *secret;
    eddy__scram_keys keys;
    eddy__source *sources[EDDY__SOURCE_LIMIT];
};

/* The whole of a pool's part on one loop. Its memory lasts as long as the pool. */
typedef struct eddy__branch {
    eddy__pool_local local;
    struct eddy__branch *next;
    _Atomic(struct eddy__station *) station; /* NULL once it has retired */
    eddy__link link;
    eddy__shelf *shelves[EDDY__SOURCE_LIMIT];
    eddy__list monitors;
    eddy_instant polls_barred_until; /* after a monitor's login was refused */
    unsigned next_replica;

    /* Copies, as of `version`. */
    unsigned version;
    eddy__pool_options options;
    eddy__route *route;
    bool freed;
    eddy_instant drain_deadline, killed_at;
    const char *kill_reason;
} eddy__branch;

typedef enum {
    EDDY__MEMBER_LOGIN,
    EDDY__MEMBER_IDLE,
    EDDY__MEMBER_LENT,
    EDDY__MEMBER_CHECKING,
    EDDY__MEMBER_RESETTING,
    EDDY__MEMBER_AWAITING_CANCEL,
    EDDY__MEMBER_MOVING,
    EDDY__MEMBER_CLOSING,
    EDDY__MEMBER_STATE_COUNT,
} eddy__member_state;

typedef enum {
    EDDY__RESET_NONE,
    EDDY__RESET_QUERY,
    EDDY__RESET_WIPE,
} eddy__member_reset;

struct eddy__shelf {
    /* Other loops read these at every release, so they are kept apart from what changes often. */
    eddy__shelf *next;
    eddy__source *source;
    eddy__branch *branch;
    _Atomic eddy_instant waiting_since; /* EDDY_NEVER without waiters */
    char apart[EDDY__CACHE_LINE];

    _Atomic uint32_t waiting;
    _Atomic uint32_t in_state[EDDY__MEMBER_STATE_COUNT];
    _Atomic uint32_t arriving; /* on their way from other loops */
    _Atomic uint32_t pinned, due_for_check, cancels;
    _Atomic bool poked;
    _Atomic bool unsettled; /* an option has changed, or a member has been retired */
    eddy__link inbox_link;  /* under the lock */

    eddy__list waiters;
    eddy__list idle; /* the most recently used first */
    eddy__list members;
    eddy__deferred service;
    eddy__alarm alarm;
    eddy__parameters greeting;
    unsigned greeting_version;
    bool greets_as_standby;
};

typedef struct {
    eddy__link link;
    struct eddy__member *member;
} eddy__place;

typedef struct eddy__member {
    eddy__uplink uplink;
    eddy__source *source;
    eddy__shelf *shelf; /* changed under the lock */
    eddy__member_state state;
    eddy__link shelf_link, idle_link;
    _Atomic(const char *) retired; /* why it must close when it is next free */
    _Atomic(const char *) killed;  /* why it must close now */

    eddy_instant opened_at, ready_at, lent_at, released_at;
    eddy_instant heard_at; /* when it was last known to work */
    double life_share;     /* of the pool's lifetime that it gets */
    uint32_t answers;      /* not yet counted by the breaker */
    bool leak_reported;
    bool closing_busy;
    bool closing_unheard; /* its backend's end may never reach us */
    eddy_instant closing_deadline;
    eddy__member_reset pending_reset;
    eddy__parameters greeting;
    eddy__shelf *destination;

    struct eddy__cancel *cancel;
    void (*on_canceled)(void *holder, eddy__server *server);

    eddy__waiter *dedicated_to;
    const char *replication;

    /* Under the lock. */
    eddy__link database_link;
    eddy__place places[EDDY__CAP_COUNT];
    bool is_sized, is_opening, is_live;
    bool logged_in; /* so its address no longer changes */
    eddy__quota *evicted_for;
} eddy__member;

typedef struct eddy__station {
    eddy_loop *loop;
    eddy__list branches;
    eddy__alarm tick;
    struct eddy__doorbell *doorbell; /* under the lock; NULL unless one is on its way */
    eddy__list inbox, arrivals;      /* under the lock */
} eddy__station;

static inline eddy__member *eddy__member_of(const eddy__server *server)
{
    return EDDY__OWNER(server, eddy__member, uplink.server);
}

static inline eddy__branch *eddy__branch_of(const eddy__pool_local *local)
{
    return EDDY__OWNER(local, eddy__branch, local);
}

static inline eddy_instant eddy__shelf_now(const eddy__shelf *shelf)
{
    return eddy_loop_now(shelf->branch->local.loop);
}

static inline bool eddy__member_is_due_for_check(const eddy__member *member)
{
    const eddy__branch *branch = member->shelf->branch;
    return branch->route->options.check_query &&
           eddy__shelf_now(member->shelf) - member->heard_at >= branch->options.check_delay;
}

/* A timeout of 0 never ends. */
static inline eddy_instant eddy__deadline_after(eddy_instant start, eddy_duration timeout)
{
    return timeout <= 0 || timeout > EDDY_NEVER - start ? EDDY_NEVER : start + timeout;
}

/* Adds to a figure that only the calling loop writes. */
static inline void eddy__tally(_Atomic uint32_t *figure, int change)
{
    EDDY__PUBLISH(*figure, EDDY__PEEK(*figure) + (uint32_t)change);
}

#define EDDY__EACH_SHELF(source, shelf)                                                            \
    for (eddy__shelf *shelf = (source)->shelves; shelf != NULL; shelf = shelf->next)

/* database.c */

/* The lock is never held while a callback of a borrower or an owner runs. */
void eddy__supply_lock(void);
void eddy__supply_unlock(void);

const eddy__list *eddy__databases_locked(void);
void eddy__database_unref(eddy__database *database);

/* The reason for a reconnect. PgBouncer logs it only for idle servers. */
extern const char eddy__reason_obsolete[];

/* From any thread: the member is to close when it is next free. `reason` is static. */
void eddy__member_retire_locked(eddy__member *member, const char *reason);

/* Has every loop look at the database's pools again. */
void eddy__database_announce_locked(eddy__database *database);

/* pool.c */

void eddy__pool_unref(eddy__pool *pool);
void eddy__pool_announce_locked(eddy__pool *pool);
void eddy__pool_forget_refusals_locked(eddy__pool *pool);
void eddy__pool_keep_keys(eddy__pool *pool, const char *secret, const eddy__scram_keys *keys);

/* The branch's shelf for a source, made at first need. */
eddy__shelf *eddy__branch_shelf(eddy__branch *branch, unsigned source);

void eddy__branch_copy_options(eddy__branch *branch);

static inline void eddy__branch_refresh(eddy__branch *branch)
{
    if (EDDY__PEEK(branch->local.pool->version) != branch->version)
        eddy__branch_copy_options(branch);
}

static inline bool eddy__branch_is_ending(const eddy__branch *branch)
{
    return branch->freed || branch->drain_deadline != 0;
}

/* Takes it off its loop, with any servers and waiters that it still has. It may free the pool. */
void eddy__branch_retire(eddy__branch *branch);

/* station.c */

eddy__station *eddy__station_here(void);
void eddy__station_add(eddy__station *station, eddy__branch *branch);

/* From any thread: has the shelf's loop serve it. */
void eddy__shelf_poke_locked(eddy__shelf *shelf);
void eddy__source_poke_waiting_locked(eddy__source *source);

/* Moves an idle member to another loop's shelf. */
void eddy__member_hand_over(eddy__member *member, eddy__shelf *destination);

/* upkeep.c */

/* Closes what has been retired or killed, and fails the waiters of a killed database. */
void eddy__shelf_settle(eddy__shelf *shelf);

/* What is done a few times a second: timeouts, the minimum size, leaks and monitors. */
void eddy__branch_upkeep(eddy__branch *branch);

/* metrics.c */

void eddy__pool_metrics_join(eddy__pool *pool);

/* report.c */

eddy__pool_report eddy__pool_report_locked(const eddy__pool *pool);

#endif
