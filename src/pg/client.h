/* A session of the pool, for a task to talk to. Each loop keeps the idle ones, with the statements
 * that they have prepared. */
#ifndef EDDY_PG_CLIENT_H
#define EDDY_PG_CLIENT_H

#include <eddy/task.h>

#include "pg/pool.h"
#include "pg/statements.h"
#include "pgwire/message.h"

typedef struct {
    eddy__link link;
    struct eddy__pg_shelf *shelf;
    eddy__pg_pool *pool;
    eddy__session *session;
    eddy__pg_use use;
    eddy__pg_statements statements;

    eddy_buffer out; /* append requests here; they leave at the next wait */
    eddy_buffer in;
    eddy_task *waiter;
    bool blocked;        /* the session takes no bytes now */
    bool paused;         /* it gives none */
    eddy_status failure; /* why the session has ended, or EDDY_OK */
    char *failure_text;

    const char *file; /* of the statement that took the connection */
    int line;
} eddy__pg_client;

/* A client of this loop that has nothing outstanding. Give it back or free it. */
eddy__pg_client *eddy__pg_client_take(eddy__pg_pool *pool);

/* Keeps it for the next task, if it is idle and nothing was left behind in its session. */
void eddy__pg_client_give_back(eddy__pg_client *client);

/* The pool cancels what still runs, and rolls back. */
void eddy__pg_client_free(eddy__pg_client *client);

/* Fails its present and later waits with EDDY_ECLOSED. */
void eddy__pg_client_break(eddy__pg_client *client, const char *reason);

void eddy__pg_client_use_for(eddy__pg_client *client, eddy__pg_use use);

/* Waits for the next message, which is borrowed until the next call or wait. */
EDDY_MUST_CHECK eddy_status eddy__pg_client_receive(eddy__pg_client *client,
                                                    eddy__pg_message *message);

/* Whether a whole message can be had without waiting. */
bool eddy__pg_client_has_message(const eddy__pg_client *client);

/* Waits until the session has taken all of `out`, or there is a message to receive. */
EDDY_MUST_CHECK eddy_status eddy__pg_client_flush(eddy__pg_client *client);

/* From any thread: has every loop let go of the pools that have been freed. */
void eddy__pg_clients_sweep(void);

#endif
