/* What stands behind an eddy_pg. */
#ifndef EDDY_PG_POOL_H
#define EDDY_PG_POOL_H

#include <eddy/pg.h>

#include "pgpool/session/session.h"
#include "pgpool/supply/pool.h"

#include <stdatomic.h>

typedef struct eddy__pg_pool eddy__pg_pool;

struct eddy_pg {
    eddy__pg_pool *pool;
    struct eddy__pg_scope *scope; /* of a transaction, else NULL */
    bool replica;
    eddy_instant written_at;
};

/* How a session is used, which decides its options. */
typedef enum {
    EDDY__PG_FOR_QUERIES,
    EDDY__PG_FOR_STREAM, /* its time is the reader's, so the pool must not limit it */
    EDDY__PG_USE_COUNT,
} eddy__pg_use;

/* Constant once opened, but for the atomics. */
struct eddy__pg_pool {
    eddy_pg handle;
    eddy__database *database;
    eddy__pool *servers;
    eddy__session_options session_options[EDDY__PG_USE_COUNT];
    bool pgbouncer;
    bool has_replicas;
    char *local_settings; /* see eddy__pg_target */
    size_t max_result_size;
    eddy_duration stream_patience; /* for each wait; 0 for no limit */
    eddy_duration drain_timeout;
    void (*on_event)(void *arg, const eddy_pg_event *event);
    void *event_arg;

    atomic_uint references; /* the owner's, and one for each loop that has sessions */
    atomic_bool draining;
    atomic_bool freed;
};

void eddy__pg_pool_unref(eddy__pg_pool *pool);

#endif
