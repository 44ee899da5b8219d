/* Asking the database for a user's secret. */
#ifndef EDDYPOOL_LOGIN_AUTH_QUERY_H
#define EDDYPOOL_LOGIN_AUTH_QUERY_H

#include "pgpool/session/session.h"

struct auth_query;

enum auth_query_outcome {
    AUTH_QUERY_FOUND,     /* the text is the secret, or NULL if there is none or it has expired */
    AUTH_QUERY_NO_USER,   /* no text */
    AUTH_QUERY_FAULT,     /* the text says what is wrong with the query */
    AUTH_QUERY_NO_SERVER, /* the text is the pool's reason */
};

/* Runs `sql` with `user` as $1, in a session with none of the client's settings. `done` comes once,
 * from the loop; its text lasts until the query is freed, which it may do. */
struct auth_query *auth_query_start(eddy__pool *pool, const char *sql, const char *user,
                                    void (*done)(void *arg, enum auth_query_outcome outcome,
                                                 const char *text),
                                    void *arg);

/* Abandons the query if it is not done. */
void auth_query_free(struct auth_query *query);

#endif
