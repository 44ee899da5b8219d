/* Asks one server how many connections it takes. */
#ifndef EDDYPOOL_PROCESS_PROBE_H
#define EDDYPOOL_PROCESS_PROBE_H

#include "config/config.h"
#include "pgpool/supply/pool.h"

struct server_limits {
    int max_connections, reserved;
};

/* Blocks, on a loop of its own. EDDY_EDENIED: the server refused the login. */
EDDY_MUST_CHECK eddy_status probe_limits(const struct config *config,
                                         const struct database_entry *entry, eddy__endpoint server,
                                         const char *role, struct server_limits *limits);

#endif
