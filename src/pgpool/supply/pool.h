/* Databases and their pools, as their owners set them up and steer them.
 *
 * A database is a way to reach one PostgreSQL database; a pool holds its connections for one role.
 * Owners keep these handles under whatever names they like. Every limit is exact for the process.
 * Calls are for any thread unless they say otherwise, and none waits. A loop joins a pool at first
 * use and leaves when it is freed.
 *
 * Here zero turns a limit or a timeout off: defaults are the owner's business. Options are copied.
 *
 * Every pool reports itself in the metrics, as eddy_pool_* with the labels database and user. */
#ifndef EDDY_PGPOOL_SUPPLY_POOL_H
#define EDDY_PGPOOL_SUPPLY_POOL_H

#include <eddy/breaker.h>

#include "loop/loop.h"
#include "net/socket.h"
#include "net/tls.h"
#include "pgwire/encode.h"
#include "pgwire/secret.h"

typedef struct eddy__database eddy__database;
typedef struct eddy__pool eddy__pool;
typedef struct eddy__quota eddy__quota;

enum {
    EDDY__HOST_LIMIT = 64,
    EDDY__REPLICA_LIMIT = 15,
};

typedef struct {
    const char *name; /* a host name, an address, or a socket's "/directory" or "@directory" */
    uint16_t port;
} eddy__endpoint;

typedef enum {
    EDDY__POOL_CONNECT,
    EDDY__POOL_ACQUIRE,
    EDDY__POOL_RELEASE,
    EDDY__POOL_REMOVE,
    EDDY__POOL_ERROR, /* a connect or login failed */
    EDDY__POOL_BREAKER,
    EDDY__POOL_LEAK,
} eddy__pool_event_kind;

/* Borrowed for the call. */
typedef struct {
    eddy__pool_event_kind kind;
    eddy__endpoint host;
    bool replica;
    uint32_t backend_pid;       /* 0 if there is none */
    const char *detail;         /* the reason or the error; never NULL */
    eddy_breaker_state breaker; /* the host's, now */
} eddy__pool_event;

typedef struct {
    const char *name;   /* for logs and metrics; it cannot be changed */
    const char *dbname; /* on the server */

    /* At least one. Of several, those that are down are skipped, and so are standbys while any
     * other host is writable. */
    const eddy__endpoint *hosts;
    size_t host_count;
    bool stick_to_host;    /* load_balance_hosts = disable */
    bool require_writable; /* never use a read-only host from `hosts` */

    const eddy__endpoint *replicas;
    size_t replica_count;
    eddy_duration max_replica_lag;

    const eddy__pg_parameter *parameters; /* for the start-up message */
    size_t parameter_count;
    const char *connect_query; /* may be NULL */
    const char *reset_query;   /* may be NULL */
    const char *check_query;   /* NULL for no check; "" is an empty query */

    eddy__tls_mode tls_mode;
    eddy__tls_context *tls; /* referenced; NULL only with EDDY__TLS_DISABLE */
    eddy__socket_options socket;

    uint32_t max_connections;      /* over all of its pools */
    eddy_duration connect_timeout; /* with the login; also bounds resets, checks and cancels */
    eddy_duration login_retry;     /* the pause after a refused login */
    eddy_duration zone_check_period;
    eddy_breaker_options breaker; /* the thresholds only, for each host; zero means the default */

    bool log_connections, log_disconnections;
    bool explain_failures; /* waiters are told the cause itself, not PgBouncer's words for it */

    /* Runs on the loop where it happened, and must not call the pool. `event_arg` must last until
     * the `done` of eddy__database_free(). May be NULL; neither can be changed. */
    void (*on_event)(void *arg, const eddy__pool_event *event);
    void *event_arg;
} eddy__database_options;

/* The counts must be within the limits above. */
eddy__database *eddy__database_new(const eddy__database_options *options);

/* If dbname, hosts, replicas, parameters, connect_query or TLS differ, acts as a reconnect too. */
void eddy__database_configure(eddy__database *database, const eddy__database_options *options);

/* Free its pools first. `done(arg)`, unless NULL, runs on some thread once they have all gone,
 * perhaps before this returns. */
void eddy__database_free(eddy__database *database, eddy_callback done, void *arg);

/* While paused, servers close as they are released, none is opened, and borrowers queue. */
void eddy__database_pause(eddy__database *database);
void eddy__database_resume(eddy__database *database);
bool eddy__database_is_paused(const eddy__database *database);

/* Every present server is to close when it is next free. */
void eddy__database_reconnect(eddy__database *database);

/* Takes every server from its borrower and closes it, and fails every waiter, on each loop's next
 * pass. `reason` is static, and is what they are told. It does not pause. */
void eddy__database_kill(eddy__database *database, const char *reason);

/* For good: new borrowers and waiters get EDDY_ECLOSED, servers close as they are released, and at
 * `deadline` the rest are killed. */
void eddy__database_drain(eddy__database *database, eddy_instant deadline);

typedef enum {
    EDDY__UNTIL_NO_SERVERS,       /* PAUSE, and a drain */
    EDDY__UNTIL_NO_STALE_SERVERS, /* WAIT_CLOSE */
    EDDY__UNTIL_NO_LENT_SERVERS,  /* SHUTDOWN WAIT_FOR_SERVERS */
} eddy__pool_goal;

/* With NULL, asks about all databases. */
bool eddy__database_has_reached(eddy__database *database, eddy__pool_goal goal);

/* Embedded in its owner, and zeroed at first. */
typedef struct eddy__pool_watch {
    eddy__alarm alarm;
    eddy__database *database;
    eddy__pool_goal goal;
    void (*reached)(struct eddy__pool_watch *watch);
} eddy__pool_watch;

/* From a loop, which it keeps alive: calls `reached` there, once and never before it returns.
 * `database` may be NULL, and may be freed meanwhile. Stopping an idle watch does nothing. */
void eddy__pool_watch_start(eddy__pool_watch *watch, eddy__database *database, eddy__pool_goal goal,
                            void (*reached)(eddy__pool_watch *watch));
void eddy__pool_watch_stop(eddy__pool_watch *watch);

/* A cap on servers that pools of several databases share: max_user_connections. Pools keep it
 * alive after it is freed. */
eddy__quota *eddy__quota_new(uint32_t limit);
void eddy__quota_set_limit(eddy__quota *quota, uint32_t limit);
uint32_t eddy__quota_used(const eddy__quota *quota);
void eddy__quota_free(eddy__quota *quota);

typedef struct {
    uint32_t size; /* for the primary, and again for each replica */
    uint32_t min_size;
    uint32_t reserve_size;
    uint32_t max_pinned;  /* here 0 allows none */
    uint32_t max_waiting; /* beyond it, EDDY_EBUSY */
    bool round_robin;     /* reuse the server that has been idle longest */
    eddy_duration reserve_timeout;
    eddy_duration wait_timeout;
    eddy_duration idle_timeout;
    eddy_duration lifetime;    /* less up to a tenth, at random; negative means a single use */
    eddy_duration check_delay; /* idle this long, a server is checked first; here 0 means always */
    eddy_duration leak_threshold;
} eddy__pool_options;

/* `user` is the role on the server. `quota` may be NULL. If the caller has a loop, that loop joins
 * and opens `min_size` servers; it must call eddy__pool_set_secret() in the same pass. */
eddy__pool *eddy__pool_new(eddy__database *database, const char *user, eddy__quota *quota,
                           const eddy__pool_options *options);
void eddy__pool_configure(eddy__pool *pool, const eddy__pool_options *options);

/* When its sessions have been freed. Its servers close, and its memory goes after the last. */
void eddy__pool_free(eddy__pool *pool);

/* A password, or an MD5 or SCRAM secret, or NULL. A changed one forgets the keys, and ends the
 * pause after a refused login. */
void eddy__pool_set_secret(eddy__pool *pool, const char *secret);

/* Keys from a client's proof against the present secret, for SCRAM pass-through. */
void eddy__pool_set_scram_keys(eddy__pool *pool, const eddy__scram_keys *keys);

/* A dormant pool ignores `min_size`. It is cheap, and false at first. */
void eddy__pool_set_dormant(eddy__pool *pool, bool dormant);

#endif
