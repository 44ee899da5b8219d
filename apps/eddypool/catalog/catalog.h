/* The databases, users and pools that exist now, by name, and the clients that each has.
 *
 * One lock guards it all. Clients take it to log in and to leave, never for a query. Only the main
 * thread removes anything, so a pointer that it holds lasts until it returns to its loop. */
#ifndef EDDYPOOL_CATALOG_CATALOG_H
#define EDDYPOOL_CATALOG_CATALOG_H

#include "catalog/traffic.h"
#include "config/config.h"
#include "login/login.h"
#include "pgpool/supply/pool.h"

enum {
    AUTOMATIC_DATABASE_LIMIT = 100000
};

struct database {
    eddy__entry by_name;
    eddy__link retired; /* once removed, until its last pool has gone */
    char *name;
    eddy__database *handle;
    const struct database_entry *entry; /* in the catalog's snapshot; NULL once removed */
    eddy__table pools;
    int clients;
    bool automatic; /* made from the `*` entry */
    bool paused, disabled;
    eddy_instant last_used;
};

struct user {
    eddy__entry by_name;
    char *name;
    eddy__quota *quota;
    int clients, pools;
};

struct pool {
    eddy__entry by_role;
    struct database *database;
    struct user *role;
    eddy__pool *handle;
    int clients, lookups; /* the latter are auth queries */
    uint64_t logins;
    eddy_instant last_used;
    struct traffic_marks marks;
};

/* A client's place. Its names and handles may be read without the lock. */
struct seat {
    struct pool *pool;
    struct user *user;
};

struct catalog {
    const struct config *config;
    eddy__table databases, users;
    eddy__list retired;
    size_t pool_count;
    bool paused, draining;
};

/* For the main thread's reports and commands. The functions further down lock by themselves,
 * except for those that take the catalog. */
struct catalog *catalog_lock(void);
void catalog_unlock(void);

/* Makes it from `*` if need be. NULL if there is none, with eddy_last_error() for the client. */
struct database *catalog_database(struct catalog *catalog, const char *name);

/* Passes on a change of either `paused` field. */
void catalog_apply_pause(struct catalog *catalog, struct database *database);

/* These are for the main thread. Applying a snapshot kills the databases that it lacks. */
void catalog_apply(const struct config *config);
void catalog_sweep(void);

/* Frees everything, once no client is left. `done` runs on some thread when the last server has
 * closed. */
void catalog_close(eddy_callback done);

/* The rest are for the threads that serve clients. */

/* Makes the pools that keep servers open without any client. */
void catalog_open_standing_pools(void);

/* Checks the limits and counts the client in. The error is the reason to give it. */
EDDY_MUST_CHECK eddy_status catalog_seat(const struct login_result *login, struct seat *seat);
void catalog_unseat(const struct seat *seat);

/* False if the seat's database has been removed. */
bool catalog_session_options(const struct seat *seat, eddy__session_options *options);

/* A pool for auth_query. NULL with eddy_last_error(). */
struct pool *catalog_borrow_pool(const char *database, const char *role);
void catalog_return_pool(struct pool *pool);

#endif
