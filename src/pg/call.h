/* One request to the database and its reply. Every statement starts and ends here. */
#ifndef EDDY_PG_CALL_H
#define EDDY_PG_CALL_H

#include "pg/client.h"
#include "task/task.h"
#include "trace/trace.h"

typedef struct eddy__pg_call eddy__pg_call;

typedef struct {
    eddy__owned owned;
    eddy_arena *arena;       /* of its task */
    eddy__pg_client *client; /* NULL once it has ended, or its connection has been given up */
    const char *begin;       /* until it has been sent */
    struct eddy__pg_scope *innermost;
    eddy_instant *holding_since; /* in its task's context */
    eddy__pg_call *call;         /* in progress */
    bool reply_unread;           /* of a stream that was closed early */
    bool failed;                 /* the server takes nothing but a rollback */
    char cause[6];               /* the SQLSTATE that made it so */
} eddy__pg_transaction;

/* A transaction, or a savepoint in one. It is open if it is the innermost or encloses that. */
typedef struct eddy__pg_scope {
    eddy_pg handle;
    eddy__pg_transaction *transaction;
    struct eddy__pg_scope *outer;
    unsigned depth;
} eddy__pg_scope;

struct eddy__pg_call {
    eddy__pg_client *client; /* NULL once it has ended */
    eddy__pg_transaction *transaction;
    const eddy_pg *db;
    bool outstanding; /* a request is not answered to its end */
    bool copying_in;
    bool went_stale; /* a prepared statement no longer fits the schema */
    bool ends_transaction;
    unsigned preamble; /* statements of our own whose replies are still to be passed over */
};

/* After success the caller must end the call. `sql` names it for diagnosis. */
EDDY_MUST_CHECK eddy_status eddy__pg_call_begin(eddy_pg *db, const eddy_sql *sql, eddy__pg_use use,
                                                eddy__pg_call *call);

/* Queues prepared statements under one Sync. */
EDDY_MUST_CHECK eddy_status eddy__pg_call_put(eddy__pg_call *call, const eddy_sql *statements,
                                              size_t count);

/* Begins a call, and queues a simple query. */
EDDY_MUST_CHECK eddy_status eddy__pg_call_script(eddy_pg *db, const eddy_sql *script,
                                                 eddy__pg_use use, eddy__pg_call *call);

/* Waits for the next message that bears on the result; ReadyForQuery is the last. An error of the
 * server is returned once the reply has been read to its end. */
EDDY_MUST_CHECK eddy_status eddy__pg_call_next(eddy__pg_call *call, eddy__pg_message *message);

/* Reads the reply to its end and drops it. */
EDDY_MUST_CHECK eddy_status eddy__pg_call_skip_reply(eddy__pg_call *call);

/* Whether the request failed only for a stale statement, and is safe to put again. */
static inline bool eddy__pg_call_may_repeat(const eddy__pg_call *call)
{
    return call->went_stale && call->transaction == NULL;
}

/* Ends the call, unless it has ended, and returns `status`. It does not wait. */
eddy_status eddy__pg_call_end(eddy__pg_call *call, eddy_status status);

/* The same, and it ends the call's span, which may be NULL. */
eddy_status eddy__pg_call_end_traced(eddy__pg_call *call, eddy_span *span, eddy_status status);

/* The same for a stream that its owner closes: a transaction stays usable. */
void eddy__pg_call_abandon(eddy__pg_call *call);

/* For streams, whose call a rollback may have ended. */
EDDY_MUST_CHECK eddy_status eddy__pg_call_check_open(const eddy__pg_call *call);

/* Waits for the next message of `type`. Any other result ends the call; EDDY_EEOF ends it well. */
EDDY_MUST_CHECK eddy_status eddy__pg_call_pull(eddy__pg_call *call, char type, eddy_slice *body);

/* The pool rolls it back. */
void eddy__pg_transaction_give_up(eddy__pg_transaction *transaction);

#endif
