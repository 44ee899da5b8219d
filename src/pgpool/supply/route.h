/* A database's options at one time, and the state of its hosts. */
#ifndef EDDY_PGPOOL_SUPPLY_ROUTE_H
#define EDDY_PGPOOL_SUPPLY_ROUTE_H

#include <eddy/arena.h>

#include "pgpool/supply/lend.h"

/* Why a connection could not be made or used. */
typedef struct {
    eddy_status status;
    char sqlstate[6];   /* empty unless the server itself refused */
    const char *reason; /* static: PgBouncer's words for the close */
    char message[512];
} eddy__failure;

typedef enum {
    EDDY__ROLE_UNKNOWN,
    EDDY__ROLE_WRITABLE,
    EDDY__ROLE_STANDBY,
    EDDY__ROLE_DEPOSED, /* writable, but a standby of its list has since been promoted */
} eddy__host_role;

typedef struct eddy__host {
    struct eddy__topology *topology;
    eddy__endpoint endpoint;
    uint64_t id;
    bool is_replica;
    bool has_name; /* that must be looked up */
    eddy_breaker *breaker;

    _Atomic bool down;    /* no server is opened on it until a probe gets through */
    _Atomic bool suspect; /* a login is taking long */
    _Atomic bool monitored;
    _Atomic eddy_instant faulted_at; /* when one of its connections last broke or fell silent */
    _Atomic eddy__host_role role;
    _Atomic uint32_t servers;
    _Atomic unsigned next_address;

    /* Of a replica. */
    _Atomic eddy_duration lag;        /* negative if unknown */
    _Atomic eddy_instant fresh_as_of; /* it has all that the primary had then */

    /* Under the lock. */
    eddy__failure failure; /* why it is down */
    eddy_instant failed_at;
    uint32_t zone_serial;
} eddy__host;

/* The hosts of a database. It outlives changes to other options, so that their state does. */
typedef struct eddy__topology {
    _Atomic unsigned references;
    eddy_arena *arena;
    eddy__database *database;
    eddy__host *hosts, *replicas; /* one array, the replicas last */
    size_t host_count, replica_count;
    size_t next_host;                  /* under the lock */
    struct eddy__log_samples *samples; /* under the lock; NULL without replicas */
} eddy__topology;

/* It never changes. Each server keeps the one that it was opened with. */
typedef struct {
    _Atomic unsigned references;
    eddy_arena *arena;
    eddy__database_options options;
    eddy__topology *topology;
} eddy__route;

/* Takes over the hosts of `previous`, which may be NULL, if they are the same. */
eddy__route *eddy__route_new(eddy__database *database, const eddy__database_options *options,
                             const eddy__route *previous);
eddy__route *eddy__route_ref(eddy__route *route);
void eddy__route_unref(eddy__route *route); /* NULL is allowed */

/* Whether a server that was opened by one is as good as one opened by the other. */
bool eddy__route_leads_alike(const eddy__route *a, const eddy__route *b);

const eddy__pg_parameter *eddy__startup_parameters_copy(eddy_arena *arena,
                                                        const eddy__pg_parameter *parameters,
                                                        size_t count);

#endif
