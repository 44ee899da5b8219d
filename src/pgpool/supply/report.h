/* What the pools are doing, for the console and for statistics. */
#ifndef EDDY_PGPOOL_SUPPLY_REPORT_H
#define EDDY_PGPOOL_SUPPLY_REPORT_H

#include "pgpool/supply/lend.h"

/* From any thread: sums over all loops, each figure read at a slightly different moment. */
typedef struct {
    uint32_t servers; /* all that count against the database's cap, closing ones too */
    uint32_t active;  /* lent, pinned or not */
    uint32_t pinned;
    uint32_t idle;
    uint32_t used;   /* idle, and due for a check */
    uint32_t tested; /* running a check or a reset */
    uint32_t login;
    uint32_t being_canceled; /* released, but a cancel for it is in flight */
    uint32_t cancels;        /* cancel connections */
    uint32_t waiting;
    eddy_duration longest_wait;
    uint64_t totals[EDDY__COUNTER_COUNT]; /* since the pool was made; times in nanoseconds */
} eddy__pool_report;

eddy__pool_report eddy__pool_report_of(eddy__pool *pool);

/* From any thread. */
uint32_t eddy__database_server_count(const eddy__database *database);

/* From any thread: false while no host of `hosts` can be reached. */
bool eddy__database_is_up(eddy__database *database);

/* The strings of these reports are borrowed for the visit. */
typedef struct {
    eddy__endpoint endpoint;
    bool replica; /* from `replicas` */
    bool up, read_only;
    eddy_breaker_state breaker;
    eddy_duration lag; /* of a replica; negative if unknown */
    const char *error; /* why it is down, or "" */
} eddy__host_report;

/* From any thread. `visit` must not call the pools. */
void eddy__database_visit_hosts(eddy__database *database,
                                void (*visit)(void *arg, const eddy__host_report *host), void *arg);

typedef struct {
    const eddy__server *server;
    uint64_t id;
    const char *database, *user;
    const char *state;       /* active, idle, used, tested, new or being_canceled */
    const char *replication; /* none, logical or physical */
    eddy__address address, local_address;
    eddy_instant connected_at, requested_at;
    bool close_needed;
    const void *holder; /* as the borrower named it, or NULL */
    uint32_t backend_pid;
    const char *tls; /* "" without */
    const char *application_name;
    uint32_t prepared_statements;
} eddy__server_report;

/* Visits the servers of the calling thread's loop, in all pools. */
void eddy__servers_visit(void (*visit)(void *arg, const eddy__server_report *server), void *arg);

/* From any thread: the zones whose serial numbers are watched. `visit` must not call the pools. */
void eddy__zones_visit(void (*visit)(void *arg, const char *zone, uint32_t serial, uint32_t hosts),
                       void *arg);

#endif
