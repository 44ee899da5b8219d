/* From a pool's URLs to what the connection pool needs in order to reach its servers. */
#ifndef EDDY_PG_TARGET_H
#define EDDY_PG_TARGET_H

#include <eddy/pg.h>

#include "pgpool/supply/pool.h"

typedef struct {
    eddy__database_options database; /* with hosts, TLS, socket options and start-up parameters */
    const char *user, *password;
    bool pgbouncer;
    /* Behind PgBouncer, which would refuse or leak settings: a statement that makes them for one
     * transaction. NULL if none is needed. */
    const char *local_settings;
} eddy__pg_target;

/* All of `*target` belongs to `arena`. Fails as eddy_pg_open() does. */
EDDY_MUST_CHECK eddy_status eddy__pg_target_of(eddy_arena *arena, const eddy_pg_options *options,
                                               eddy__pg_target *target);

#endif
