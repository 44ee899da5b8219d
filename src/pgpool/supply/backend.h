/* A connection to PostgreSQL while the pool itself talks on it: to log in, to cancel, to run a
 * query of its own, or to watch it idle. Pooled servers, probes and cancels all embed one. */
#ifndef EDDY_PGPOOL_SUPPLY_BACKEND_H
#define EDDY_PGPOOL_SUPPLY_BACKEND_H

#include "pgpool/supply/route.h"

typedef struct eddy__backend eddy__backend;

/* Ends an operation, never before the call that began it returns. `failure` is NULL on success;
 * otherwise nothing but closing is left. It may free the backend. */
typedef void (*eddy__backend_callback)(eddy__backend *backend, const eddy__failure *failure);

struct eddy__backend {
    eddy__server server;
    eddy_loop *loop;
    eddy__route *route;
    eddy__host *host;
    eddy__address address; /* zeroed until it is known */

    /* Of the last query. */
    eddy_buffer row; /* the body of its first DataRow */
    char *sql_error; /* NULL if it succeeded */
    char transaction;

    eddy__backend_callback done;
    eddy__alarm alarm;
    struct eddy__dial *dial; /* until it has logged in */
    size_t skipping;         /* what is left of a message too large to keep */
    bool querying;
};

void eddy__backend_init(eddy__backend *backend, eddy_loop *loop, eddy__route *route,
                        eddy__host *host);

/* Connects and logs in as the pool's user. `extra` is copied. */
void eddy__backend_open(eddy__backend *backend, eddy__pool *pool, const eddy__pg_parameter *extra,
                        size_t extra_count, eddy__backend_callback done);

/* Sends a CancelRequest for `target`, and is done when the server has closed the connection. */
void eddy__backend_send_cancel(eddy__backend *backend, const eddy__backend *target,
                               eddy__backend_callback done);

/* An SQL error is no failure. A `timeout` of 0 means none. */
void eddy__backend_query(eddy__backend *backend, const char *sql, eddy_duration timeout,
                         eddy__backend_callback done);

/* Watches it while it is idle. `lost` is only ever called with a failure. */
void eddy__backend_rest(eddy__backend *backend, eddy__backend_callback lost);

/* Ends any operation without a callback. A connection that has not logged in is dropped. */
void eddy__backend_interrupt(eddy__backend *backend);

/* Sends Terminate if `politely`, closes the connection and frees what the backend holds. */
void eddy__backend_clear(eddy__backend *backend, bool politely);

/* For dial.c: the rest of this file's work. */

enum {
    EDDY__BACKEND_MESSAGE_LIMIT = 1024 * 1024
};

void eddy__backend_finish(eddy__backend *backend, const eddy__failure *failure);
void eddy__backend_fail(eddy__backend *backend, eddy_status status, const char *reason,
                        const char *message);
void eddy__backend_note_parameter(eddy__backend *backend, eddy_slice body);
void eddy__dial_free(struct eddy__dial *dial);

#endif
