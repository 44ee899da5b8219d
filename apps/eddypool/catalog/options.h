/* Turns a snapshot into the pool's options. Precedence is decided here: the user's entry, then the
 * database's, then the setting. */
#ifndef EDDYPOOL_CATALOG_OPTIONS_H
#define EDDYPOOL_CATALOG_OPTIONS_H

#include "config/config.h"
#include "pgpool/supply/pool.h"

static inline int count_or(int value, int inherited)
{
    return value != INHERITED ? value : inherited;
}

/* The result points into `config` and `arena`. */
eddy__database_options options_for_database(const struct config *config,
                                            const struct database_entry *entry, const char *name,
                                            eddy_arena *arena);

/* `role` is the user on the server, and `user` the one who logged in. Either may be NULL, for a
 * user who has no entry. */
eddy__pool_options options_for_pool(const struct config *config, const struct database_entry *entry,
                                    const char *role);
eddy__session_options options_for_session(const struct config *config,
                                          const struct database_entry *entry, const char *user);

eddy__socket_options options_for_sockets(const struct settings *settings);

/* Zero is no limit. */
int limit_of_database_servers(const struct config *config, const struct database_entry *entry);
int limit_of_database_clients(const struct config *config, const struct database_entry *entry);
int limit_of_user_servers(const struct config *config, const char *user);
int limit_of_user_clients(const struct config *config, const char *user);

#endif
