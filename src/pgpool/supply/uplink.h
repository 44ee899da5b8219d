/* A connection to PostgreSQL while the pool itself talks on it: to log in, to cancel, to run a
 * query of its own, or to watch it idle. Pooled servers, probes and cancels all embed one. */
#ifndef EDDY_PGPOOL_SUPPLY_UPLINK_H
#define EDDY_PGPOOL_SUPPLY_UPLINK_H

#include "pgpool/supply/route.h"

typedef struct eddy__uplink eddy__uplink;

/* Ends an operation, never before the call that began it returns. `failure` is NULL on success;
 * otherwise nothing but closing is left. It may free the uplink. */
typedef void (*eddy__uplink_callback)(eddy__uplink *uplink, const eddy__failure *failure);

struct eddy__uplink {
    eddy__server server;
    eddy_loop *loop;
    eddy__route *route;
    eddy__host *host;
    eddy__address address; /* zeroed until it is known */

    /* Of the last query. */
    eddy_buffer row; /* the body of its first DataRow */
    char *sql_error; /* NULL if it succeeded */
    char transaction;

    void (*on_connect)(eddy__uplink *uplink); /* before TLS and the login; may be NULL */
    eddy__uplink_callback done;
    eddy__alarm alarm;
    struct eddy__dial *dial; /* until it has logged in */
    size_t skipping;         /* what is left of a message too large to keep */
    bool querying;
};

void eddy__uplink_init(eddy__uplink *uplink, eddy_loop *loop, eddy__route *route, eddy__host *host);

/* Connects and logs in as the pool's user. `extra` is copied. */
void eddy__uplink_open(eddy__uplink *uplink, eddy__pool *pool, const eddy__pg_parameter *extra,
                       size_t extra_count, eddy__uplink_callback done);

/* Sends a CancelRequest for `target`, and is done when the server has closed the connection. */
void eddy__uplink_send_cancel(eddy__uplink *uplink, const eddy__uplink *target,
                              eddy__uplink_callback done);

/* An SQL error is no failure. A `timeout` of 0 means none. */
void eddy__uplink_query(eddy__uplink *uplink, const char *sql, eddy_duration timeout,
                        eddy__uplink_callback done);

/* Watches it while it is idle. `lost` is only ever called with a failure. */
void eddy__uplink_rest(eddy__uplink *uplink, eddy__uplink_callback lost);

void eddy__uplink_set_parameter(eddy__uplink *uplink, eddy_slice name, eddy_slice value);

/* Ends any operation without a callback. A connection that has not logged in is dropped. */
void eddy__uplink_interrupt(eddy__uplink *uplink);

/* Sends Terminate if `politely`, closes the connection and frees what the uplink holds. */
void eddy__uplink_clear(eddy__uplink *uplink, bool politely);

/* For dial.c: the rest of this file's work. */

enum {
    EDDY__UPLINK_MESSAGE_LIMIT = 1024 * 1024
};

void eddy__uplink_finish(eddy__uplink *uplink, const eddy__failure *failure);
void eddy__uplink_fail(eddy__uplink *uplink, eddy_status status, const char *reason,
                       const char *message);
void eddy__uplink_note_parameter(eddy__uplink *uplink, eddy_slice body);
void eddy__dial_free(struct eddy__dial *self);

#endif
