/* Borrowing logged-in server connections from a pool.
 *
 * Every call is for the loop that the pool's local part or the server belongs to, and takes no lock
 * on the usual path. No call here runs a waiter's or a holder's callback before it returns. */
#ifndef EDDY_PGPOOL_SUPPLY_LEND_H
#define EDDY_PGPOOL_SUPPLY_LEND_H

#include <eddy/metrics.h>

#include "pgpool/supply/pool.h"

#include <stdatomic.h>

typedef struct eddy__server eddy__server;

/* The borrower's own state. `destroy` is called unless `state` is NULL. */
typedef struct {
    void *state;
    void (*destroy)(void *state);
} eddy__slot;

typedef enum {
    /* The borrower counts these. */
    EDDY__COUNT_TRANSACTIONS,
    EDDY__COUNT_QUERIES,
    EDDY__COUNT_BYTES_RECEIVED, /* from clients */
    EDDY__COUNT_BYTES_SENT,
    EDDY__COUNT_TRANSACTION_TIME,
    EDDY__COUNT_QUERY_TIME,
    EDDY__COUNT_CLIENT_PARSES,
    EDDY__COUNT_SERVER_PARSES,
    EDDY__COUNT_BINDS,
    /* The pool counts these. */
    EDDY__COUNT_ASSIGNMENTS,
    EDDY__COUNT_WAIT_TIME,
    EDDY__COUNT_WAIT_TIMEOUTS,
    EDDY__COUNT_REFUSALS, /* all other waiters that failed */
    EDDY__COUNT_CONNECTS,
    EDDY__COUNT_CONNECT_ERRORS,
    EDDY__COUNT_CLOSES,
    EDDY__COUNT_HANDOVERS,
    EDDY__COUNT_LEAKS,
    EDDY__COUNTER_COUNT,
} eddy__pool_counter;

/* A pool's part on one loop. */
typedef struct {
    eddy__pool *pool;
    eddy_loop *loop;
    /* Destroyed on this loop: when the pool has been freed and has no servers left, or else when
     * the loop is, after its servers have been revoked and its waiters failed. */
    eddy__slot borrower;
    eddy_series *query_seconds;
    _Atomic uint64_t counters[EDDY__COUNTER_COUNT];
} eddy__pool_local;

/* The part for the calling thread's loop. It lasts as long as its slot: look it up once. */
eddy__pool_local *eddy__pool_local_of(eddy__pool *pool);

/* From any thread: the borrower's state for the whole pool, made by `create` at the first call
 * (which must not call the pool), and destroyed on some thread after every local slot. */
void *eddy__pool_state(eddy__pool *pool, void *(*create)(void), void (*destroy)(void *state));

/* From any thread. Both last as long as the pool. */
const char *eddy__pool_user(const eddy__pool *pool);
const char *eddy__pool_database_name(const eddy__pool *pool);

/* Only this loop writes a counter, so this is a plain addition. */
static inline void eddy__pool_count(eddy__pool_local *local, eddy__pool_counter counter,
                                    uint64_t amount)
{
    _Atomic uint64_t *total = &local->counters[counter];
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* Counts a query and its time, in the histogram too. */
static inline void eddy__pool_count_query(eddy__pool_local *local, eddy_duration took)
{
    eddy__pool_count(local, EDDY__COUNT_QUERIES, 1);
    eddy__pool_count(local, EDDY__COUNT_QUERY_TIME, (uint64_t)took);
    eddy_series_observe_duration(local->query_seconds, took);
}

/* Zeroed, it asks for any server of the primary. */
typedef struct {
    uint64_t key; /* among the first few idle servers, one with this key is preferred */
    bool replica; /* a replica within the lag limit if there is one, else the primary */
    /* Only a replica that has replayed all that the primary had committed at this time: pass the
     * moment when the client's last write was answered. The pool samples the primary's log
     * position, so the borrower need never ask for one. */
    eddy_instant written_at;
} eddy__want;

/* Borrowed for the call.
 *
 * EDDY_EPOOLWAIT  query_wait_timeout
 * EDDY_EBUSY      the queue is full
 * EDDY_ECONNECT   the host cannot be reached
 * EDDY_EBREAKER   the same, and its breaker is open
 * EDDY_EDENIED    the server refused the login; these are its own SQLSTATE and message
 * EDDY_ECLOSED    the database was killed or is draining */
typedef struct {
    eddy_status status;
    const char *sqlstate;
    const char *message;
} eddy__refusal;

/* Embedded in its owner. Zero it once, and set the first group of fields before each use. */
typedef struct eddy__waiter {
    eddy__want want;
    bool for_greeting; /* see eddy__pool_greeting() */
    /* One of these is called, once, unless the waiter leaves first. They may call anything. */
    void (*granted)(struct eddy__waiter *waiter, eddy__server *server);
    void (*failed)(struct eddy__waiter *waiter, const eddy__refusal *refusal);

    eddy_instant since; /* when it was queued */

    eddy__link link;
    struct eddy__shelf *shelf; /* NULL unless it waits */
    eddy__server *opening;
    struct eddy__dedication *dedication;
} eddy__waiter;

/* A server at once, or NULL: then the waiter is queued, first in, first out. Even an immediate
 * refusal comes through `failed`, later in this pass. */
eddy__server *eddy__pool_acquire(eddy__pool_local *local, eddy__waiter *waiter);

/* An idle server of this loop, or NULL. It never queues, overtakes a waiter or opens a server. */
eddy__server *eddy__pool_try_acquire(eddy__pool_local *local, const eddy__want *want);

/* Queues for a new connection with more start-up parameters, which are copied. It is outside the
 * pool's size but inside the database's and user's caps, and is closed when it is released. */
void eddy__pool_acquire_dedicated(eddy__pool_local *local, eddy__waiter *waiter,
                                  const eddy__pg_parameter *parameters, size_t count);

/* Does nothing to a waiter that is not queued. */
void eddy__waiter_leave(eddy__waiter *waiter);

/* Since when the oldest waiter for the primary on this loop has waited, or EDDY_NEVER. */
eddy_instant eddy__pool_waiting_since(const eddy__pool_local *local);

/* Whether `want.replica` can make any difference. */
bool eddy__pool_has_replicas(const eddy__pool_local *local);

/* What a server has reported. Each string has a NUL behind it. */
typedef struct {
    eddy_slice name, value;
} eddy__reported;

typedef struct {
    eddy__reported *items;
    size_t count;
} eddy__parameters;

/* Ignores the name's letter case. NULL `data` if it is absent. */
eddy_slice eddy__parameters_get(const eddy__parameters *parameters, eddy_slice name);

/* What a new client is to be told: a fresh server's parameters, after connect_query. They last
 * until the next call on the pool. NULL if they are unknown or may be out of date: then acquire
 * with `for_greeting`, use eddy__server_greeting() and release. */
const eddy__parameters *eddy__pool_greeting(eddy__pool_local *local, const eddy__want *want);
const eddy__parameters *eddy__server_greeting(const eddy__server *server);

/* Who holds a server. */
typedef struct {
    /* The pool takes the server away, at a kill or the end of a drain. Forget it: the pool closes
     * it when this returns. `reason` is static and fit for the client. */
    void (*revoke)(void *holder, eddy__server *server, const char *reason);
    /* For leak reports: appends who it is, and its last statement without parameters. Returning
     * false says that holding on is in order, as in session mode. */
    bool (*describe)(void *holder, eddy_buffer *who, eddy_buffer *statement);
} eddy__holder_handler;

/* The part of a server that the borrower uses. */
struct eddy__server {
    /* The borrower sets its own handler at once. At a release it must have consumed all up to the
     * last ReadyForQuery, or be about to return that count from on_data. */
    eddy__conn *conn;

    /* These are the borrower's to write. They stay with the server, from loop to loop. */
    eddy__slot borrower;
    uint64_t key;
    uint32_t prepared_statements; /* for reports */
    bool was_reset;               /* set by the pool after a reset query; the borrower clears it */
    bool was_checked;             /* the same after a check, which drops the unnamed statement */

    /* The borrower sets these at once too, and may change them; a release clears them. */
    const eddy__holder_handler *holder_handler;
    void *holder;

    eddy__parameters parameters;
    uint32_t parameters_version; /* rises whenever they change */
    const char *connect_query;   /* as it was run after the login, or NULL */
    uint64_t id;                 /* no other server has had it */
    eddy_duration round_trip;
    bool is_replica;
    bool is_pinned;
    eddy__pg_cancel_key cancel_key;
};

/* Pass on each ParameterStatus. */
void eddy__server_set_parameter(eddy__server *server, eddy_slice name, eddy_slice value);

/* Whether the pool wants it back: it is obsolete or too old, the database is paused or draining, or
 * a waiter on another loop or in another pool has a better claim. Give it no more shared work. */
bool eddy__server_is_wanted_back(eddy__server *server);

/* Only the first of those: close_needed, for server_fast_close. */
bool eddy__server_should_close(const eddy__server *server);

/* Marks it so, as after an unexpected 25006. `reason` is static. */
void eddy__server_retire(eddy__server *server, const char *reason);

/* A proper answer came, even an SQL error. For the host's breaker. */
void eddy__server_answered(eddy__server *server);

/* The server has said that it is idle, and nothing is outstanding. With `reset`, the reset query
 * runs first. A pinned one is unpinned; it closes if the pool is full. */
void eddy__server_release(eddy__server *server, bool reset);

/* The same, but with DISCARD ALL, whatever the reset query is: for one that was pinned. One that
 * has run a connect_query is closed instead. */
void eddy__server_release_wiped(eddy__server *server);

enum {
    /* The connection broke, or stayed silent past a timeout. It counts for the breaker. */
    EDDY__DISCARD_HOST_FAULT = 1,
    /* A query may be running. The pool cancels it, and sends no Terminate into a part message. */
    EDDY__DISCARD_BUSY = 2,
};

/* Closes it, with `reason` in the log. It counts against the caps until its backend has gone, or
 * for two seconds at most. */
void eddy__server_discard(eddy__server *server, const char *reason, unsigned flags);

/* Takes it out of the pool's size. False if max_pinned is reached. A pinned server still counts
 * against the database's and user's caps, and is refused the last place under one. */
bool eddy__server_pin(eddy__server *server);
void eddy__server_unpin(eddy__server *server);

/* Sends a CancelRequest, and calls `done(holder, server)`, unless it is NULL or the server has been
 * given back, when no cancel connection for it is open any more. It may be released meanwhile, and
 * is not lent again before then. If the request may still arrive later, the server is retired. */
void eddy__server_cancel(eddy__server *server, void (*done)(void *holder, eddy__server *server));
bool eddy__server_is_being_canceled(const eddy__server *server);

#endif
