/* A snapshot of the whole configuration. Once built it never changes, so any thread that holds a
 * reference reads it without a lock. A reload or a SET builds a new one. */
#ifndef EDDYPOOL_CONFIG_CONFIG_H
#define EDDYPOOL_CONFIG_CONFIG_H

#include <eddy/arena.h>
#include <eddy/buffer.h>

#include "config/settings.h"

#include <stdatomic.h>

#define CONSOLE_DATABASE "pgbouncer"
#define WILDCARD_DATABASE "*"

/* The lines of one section, as struct named_entry. */
struct entries {
    eddy__table by_name;
    eddy__list in_order;
};

struct config {
    struct settings settings;
    struct entries databases, users, peers;
    /* What the files that the settings name hold: users, HBA rules, maps and certificates. */
    struct login_rules *login;
    eddy__tls_context *server_tls; /* NULL if it is disabled */

    eddy_buffer warnings;       /* lines to log when the snapshot comes into use */
    bool *given_without_effect; /* for each of setting_keys */

    eddy_arena *arena; /* holds all of the above, and ends with the last reference */
    atomic_int references;
};

#define ENTRIES_EACH(entries, type, item)                                                          \
    EDDY__LIST_EACH(&(entries)->in_order, const type, entry.in_order, item)

/* Reads the file and those that it names. Where the `running` snapshot is not NULL, the settings
 * that need a restart keep their values from it. A fault reads "FILE:LINE: cause". The caller holds
 * one reference. */
EDDY_MUST_CHECK eddy_status config_load(const char *path, const struct config *running,
                                        const struct config **config);

/* A copy of `running` with one setting changed. */
EDDY_MUST_CHECK eddy_status config_set(const struct config *running, const char *name,
                                       const char *value, const struct config **config);

/* Both from any thread. config_retain() returns its argument. */
const struct config *config_retain(const struct config *config);
void config_release(const struct config *config);

/* The entry called `name`, else the `*` entry, else NULL. The console has no entry. */
const struct database_entry *config_database(const struct config *config, const char *name);

/* These two give NULL if there is no such line. */
const struct user_entry *config_user(const struct config *config, const char *name);
const struct peer_entry *config_peer(const struct config *config, int id);

/* They point into `tls`. */
eddy__tls_options tls_options_of(const struct tls_settings *tls);

/* Takes the next name from a list that commas or white space separate. False at its end. */
bool name_list_next(eddy_slice *list, eddy_slice *name);

/* `list` may be NULL. */
bool name_list_has(const char *list, const char *name);

#endif
