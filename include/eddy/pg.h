/* PostgreSQL for tasks.
 *
 * An eddy_pg is where statements run: a pool, its replicas, or a transaction. Every call that
 * returns a status waits (see task.h), except eddy_pg_open(). Results belong to the arena of the
 * calling task. Statements are prepared and cached unasked. Any of them can fail with:
 *
 * Nothing was sent
 *   EDDY_EINVAL     the call is misused, and the message says how
 *   EDDY_EBUSY      too many are waiting for a connection
 *   EDDY_EPOOLWAIT  none came free within `wait_timeout`
 *   EDDY_ECONNECT   the server cannot be reached, or refused the login
 *   EDDY_EBREAKER   it could not be reached lately, so nothing was tried
 * The statement had no effect; after the first two, see eddy_pg_last_error()
 *   EDDY_ESQL       the server refused it
 *   EDDY_ESTOPPED   the server stopped it, at `statement_timeout` or on request
 *   EDDY_ECLOSED    the connection was lost or given up, or the pool is draining
 * It may have had an effect, and is never sent again
 *   EDDY_ETIMEDOUT  `query_timeout` or the task's deadline passed; it is being canceled
 *   EDDY_ECANCELED  the task was canceled; likewise
 *   EDDY_ELIMIT     the result is over `max_result_size`
 *   EDDY_EUNKNOWN   no answer came to something that may have committed */
#ifndef EDDY_PG_H
#define EDDY_PG_H

#include <eddy/breaker.h>
#include <eddy/pg_value.h>
#include <eddy/stream.h>

typedef struct eddy_pg eddy_pg;
typedef struct eddy_pg_cursor eddy_pg_cursor;
typedef struct eddy_pg_listener eddy_pg_listener;

/* Pools */

typedef enum {
    EDDY_PG_CONNECT,
    EDDY_PG_ACQUIRE,
    EDDY_PG_RELEASE,
    EDDY_PG_REMOVE,
    EDDY_PG_ERROR,   /* a connect or login failed */
    EDDY_PG_BREAKER, /* a host's breaker changed its state */
    EDDY_PG_LEAK,    /* a connection has been held for `leak_threshold` */
} eddy_pg_event_kind;

/* Borrowed for the call. */
typedef struct {
    eddy_pg_event_kind kind;
    const char *host;
    uint16_t port;
    bool replica;
    uint32_t backend_pid; /* 0 if there is none */
    const char *detail;   /* the reason or the error; never NULL */
    eddy_breaker_state breaker;
} eddy_pg_event;

typedef struct {
    const char *name, *value;
} eddy_pg_setting;

/* Counts are for the whole process. EDDY_NEVER turns a time limit off. */
typedef struct {
    /* A URL or keyword string as libpq reads it; the PG* variables fill in what it leaves out. */
    const char *url;
    /* Streaming replicas, ended by NULL. They may differ from `url` only in host and port. */
    const char *const *replica_urls;
    const char *name;                /* in logs and metrics; default: the database's */
    const eddy_pg_setting *settings; /* of every session; ended by a NULL name */

    uint32_t max_connections; /* 10, and as many for each replica; listeners are not counted */
    int min_connections;      /* 2; negative for none */
    uint32_t max_waiting;     /* 10,000 */
    size_t max_result_size;   /* 64 MiB for a call, or for one row of a stream */

    eddy_duration wait_timeout;      /* 5 s */
    eddy_duration query_timeout;     /* 30 s, or 1 s more than `statement_timeout` if that is set */
    eddy_duration statement_timeout; /* the server's own setting */
    eddy_duration idle_timeout;      /* 10 minutes, for connections above the minimum */
    eddy_duration max_age;           /* an hour, less up to a tenth */
    eddy_duration leak_threshold;    /* 30 s */
    eddy_duration max_replica_lag;   /* 10 s */
    eddy_duration drain_timeout;     /* 5 s */
    eddy_breaker_options breaker;    /* the thresholds only */

    /* Keeps concurrent reads from travelling together on one connection. */
    bool no_shared_reads;
    /* For PgBouncer in transaction mode; "pgbouncer=true" in the URL does the same. Statements are
     * unnamed, reads are not shared, and settings are sent with each transaction. */
    bool pgbouncer;

    /* Called on any loop, outside a task. It must not call the pool. May be NULL. */
    void (*on_event)(void *arg, const eddy_pg_event *event);
    void *event_arg;
} eddy_pg_options;

/* Makes a pool for all threads, and copies `options`. It needs no loop and no running server:
 * connections are opened in the background. The caller frees it.
 *
 * EDDY_EINVAL  a URL or option is wrong; the message never shows a password
 * EDDY_ETLS    a certificate or key cannot be used */
EDDY_MUST_CHECK eddy_status eddy_pg_open(const eddy_pg_options *options, eddy_pg **pool);

/* Refuses new work for good, lets transactions end until `drain_timeout`, and waits until every
 * connection has closed. */
EDDY_MUST_CHECK eddy_status eddy_pg_drain(eddy_pg *db);

/* From any thread, when no task uses the pool any more. It does not wait. NULL is allowed. */
void eddy_pg_free(eddy_pg *db);

/* A handle for the running task whose reads go to a replica within the lag limit, or else to the
 * primary. They see all that this task has done on the primary, and all that was committed before
 * `written_at`: the eddy_clock_now() after an earlier task's write, or 0. */
eddy_pg *eddy_pg_replica(eddy_pg *db, eddy_instant written_at);

typedef struct {
    uint32_t total, idle, active, waiting;
    bool reachable; /* the primary, as far as is known */
} eddy_pg_stats;

/* From any thread. */
eddy_pg_stats eddy_pg_measure(eddy_pg *db);

/* Statements */

/* After a failure, results are empty or NULL. */
EDDY_MUST_CHECK eddy_status eddy_pg_query(eddy_pg *db, eddy_sql sql, eddy_pg_rows *rows);

/* `*row` is NULL if nothing matched. EDDY_EROWS: there was more than one; the statement has had its
 * effect all the same. */
EDDY_MUST_CHECK eddy_status eddy_pg_query_row(eddy_pg *db, eddy_sql sql, const eddy_pg_row **row);

/* Keeps no rows. `affected` may be NULL. */
EDDY_MUST_CHECK eddy_status eddy_pg_execute(eddy_pg *db, eddy_sql sql, int64_t *affected);

/* Runs `count` statements in one round trip. On a pool they are one transaction. `results` is NULL
 * or has room for each. */
EDDY_MUST_CHECK eddy_status eddy_pg_batch(eddy_pg *db, const eddy_sql *statements, size_t count,
                                          eddy_pg_rows *results);

/* Runs statements that are separated by semicolons and have no parameters, and keeps no rows. */
EDDY_MUST_CHECK eddy_status eddy_pg_script(eddy_pg *db, eddy_sql script);

/* What the server did not say is "". */
typedef struct eddy_pg_error {
    const char *sqlstate, *message, *detail, *hint, *schema, *table, *column, *constraint;
} eddy_pg_error;

/* The server's error for the running task's last call, if that failed with one. Else all is "". */
const eddy_pg_error *eddy_pg_last_error(void);

/* Transactions */

typedef enum {
    EDDY_PG_DEFAULT_ISOLATION,
    EDDY_PG_READ_COMMITTED,
    EDDY_PG_REPEATABLE_READ,
    EDDY_PG_SERIALIZABLE,
} eddy_pg_isolation;

typedef struct {
    eddy_pg_isolation isolation;
    bool read_only;
    unsigned retries; /* for eddy_pg_transact() */
} eddy_pg_tx_options;

/* Opens a transaction, or inside one a savepoint, for which `options` must be NULL. It belongs to
 * the running task, whose end rolls it back. BEGIN travels with the first statement, and only that
 * takes a connection. Once it has ended, calls on the handle fail with EDDY_EINVAL. */
EDDY_MUST_CHECK eddy_status eddy_pg_begin(eddy_pg *db, const eddy_pg_tx_options *options,
                                          eddy_pg **tx);

/* Ends the transaction, whatever the result, unless that is EDDY_EINVAL.
 *
 * EDDY_ESQL      it was rolled back, also if that is because an earlier statement failed
 * EDDY_EUNKNOWN  COMMIT was sent, and the wait for its answer failed in any way */
EDDY_MUST_CHECK eddy_status eddy_pg_commit(eddy_pg *tx);

/* Ends the transaction if it is open, and with it its savepoints and streams. It may wait, and
 * leaves eddy_last_error() and eddy_pg_last_error() as they are. */
void eddy_pg_rollback(eddy_pg *tx);

/* Runs `body` in a transaction, and commits if it succeeds. After a serialisation failure or a
 * deadlock it pauses briefly and starts again, up to `options->retries` times. */
EDDY_MUST_CHECK eddy_status eddy_pg_transact(eddy_pg *db, const eddy_pg_tx_options *options,
                                             eddy_status (*body)(eddy_pg *tx, void *arg),
                                             void *arg);

/* Streams. Each belongs to the running task and holds a connection until it has been read to its
 * end or closed, which cancels the statement. Memory stays constant, and `query_timeout` bounds
 * each wait instead of the whole. */

EDDY_MUST_CHECK eddy_status eddy_pg_stream(eddy_pg *db, eddy_sql sql, eddy_pg_cursor **cursor);

/* `*row` is borrowed until the next call, and is NULL at the end. */
EDDY_MUST_CHECK eddy_status eddy_pg_cursor_next(eddy_pg_cursor *cursor, const eddy_pg_row **row);
void eddy_pg_cursor_close(eddy_pg_cursor *cursor);

/* The rows as eddy_pg_append_csv() writes them, under a line of column names. */
EDDY_MUST_CHECK eddy_status eddy_pg_stream_csv(eddy_pg *db, eddy_sql sql, eddy_reader **csv);

/* COPY ... TO STDOUT and COPY ... FROM STDIN, which have no parameters. Nothing is stored unless
 * the writer is finished. */
EDDY_MUST_CHECK eddy_status eddy_pg_copy_out(eddy_pg *db, eddy_sql sql, eddy_reader **reader);
EDDY_MUST_CHECK eddy_status eddy_pg_copy_in(eddy_pg *db, eddy_sql sql, eddy_writer **writer);

/* Notifications */

typedef struct {
    const char *payload; /* borrowed until the next call */
    uint32_t sender_pid;
    bool missed; /* no notification: the connection was replaced, and some may have been lost */
} eddy_pg_notification;

/* Listens on `channel` from the moment this returns, with a connection of its own; a pool
 * allows 64. The listener belongs to the running task. */
EDDY_MUST_CHECK eddy_status eddy_pg_listen(eddy_pg *pool, const char *channel,
                                           eddy_pg_listener **listener);

/* Waits for the next notification, and reconnects for as long as it takes. After the task's
 * deadline has been restored, it may be called again. EDDY_ECLOSED: the pool is draining. */
EDDY_MUST_CHECK eddy_status eddy_pg_listener_next(eddy_pg_listener *listener,
                                                  eddy_pg_notification *notification);
void eddy_pg_listener_close(eddy_pg_listener *listener);

/* Migrations */

typedef struct {
    const char *name;
    const char *script; /* without BEGIN and COMMIT */
    /* NULL, or a query that says true if the database has this change from elsewhere. */
    const char *is_present;
} eddy_pg_migration;

/* Brings the database to version `count`; migrations[0] makes version 1. Each runs in a transaction
 * under a lock, so instances may start together, and is noted in the table eddy_migrations.
 *
 * EDDY_EINVAL  the database noted another name for one of these versions */
EDDY_MUST_CHECK eddy_status eddy_pg_migrate(eddy_pg *pool, const eddy_pg_migration *migrations,
                                            size_t count);

#endif
