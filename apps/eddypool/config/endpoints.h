/* The lists of servers in a database entry. */
#ifndef EDDYPOOL_CONFIG_ENDPOINTS_H
#define EDDYPOOL_CONFIG_ENDPOINTS_H

#include <eddy/arena.h>

#include "config/settings.h"
#include "pgpool/supply/pool.h"

struct endpoints {
    eddy__endpoint *items; /* in the arena */
    size_t count;
};

/* These cannot fail for an entry of a snapshot. */
eddy_status endpoints_of_hosts(const struct database_entry *entry, const struct settings *settings,
                               eddy_arena *arena, struct endpoints *endpoints);
eddy_status endpoints_of_replicas(const struct database_entry *entry, eddy_arena *arena,
                                  struct endpoints *endpoints);

/* The address of the PostgreSQL socket for `port` in `folder`. */
EDDY_MUST_CHECK eddy_status socket_address_in(const char *folder, int port, eddy__address *address);

static inline bool is_socket_folder(const char *host)
{
    return host[0] == '/' || host[0] == '@';
}

#endif
