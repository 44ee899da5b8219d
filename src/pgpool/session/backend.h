/* What the pool knows of the PostgreSQL session behind one server connection, and the queries that
 * it runs there on its own account. It moves between loops with its server. */
#ifndef EDDY_PGPOOL_SESSION_BACKEND_H
#define EDDY_PGPOOL_SESSION_BACKEND_H

#include "pgpool/session/cache.h"
#include "pgpool/sql/inquiry.h"
#include "pgpool/supply/lend.h"

enum {
    /* Values of `unnamed`, beside the id of a statement. */
    EDDY__UNNAMED_NONE,
    EDDY__UNNAMED_OTHER,
};

/* How one of the pool's own queries ended. Borrowed for the call. */
typedef struct {
    bool lost;            /* the server is of no more use, and must be discarded */
    bool host_fault;      /* because it broke or stayed silent */
    const char *sqlstate; /* NULL if the query succeeded */
    const char *message;
} eddy__errand_result;

/* The callbacks get the server's `holder`. */
typedef struct {
    /* The holder must now set a handler on the connection, start an errand or give it back. */
    void (*done)(void *holder, const eddy__errand_result *result);
    /* A whole NotificationResponse. May be NULL. */
    void (*notified)(void *holder, eddy_slice message);
} eddy__errand_handler;

typedef struct eddy__backend {
    eddy__server *server;
    eddy__statement_cache cache;
    uint64_t unnamed;

    eddy__settings *settings; /* all that is set here */
    eddy__settings *baseline; /* what connect_query sets */
    eddy__settings *dressed_for;
    bool dressed; /* `settings` is `dressed_for` over `baseline` */
    bool baseline_known;

    eddy__settings *reported; /* the server's parameters, as of `reported_version` */
    uint32_t reported_version;
    eddy__sql_dialect dialect;

    eddy__inquiry inquiry; /* what its holder may have changed */
    eddy_buffer shape;     /* of the statement that is being described */

    /* While an errand runs. */
    const eddy__errand_handler *errand_handler;
    void (*errand_step)(struct eddy__backend *backend, const eddy__errand_result *result);
    eddy__alarm errand_alarm;
    eddy_buffer errand_error; /* SQLSTATE, then the message */
    unsigned attempts;
    eddy__transition way;
    bool spoiled; /* it has refused a setting that a new server would take */
} eddy__backend;

/* For a server that has just been granted. */
eddy__backend *eddy__backend_of(eddy__server *server);

/* Its parameters as a set, which is borrowed. Also brings `dialect` up to date. */
eddy__settings *eddy__backend_reported(eddy__backend *backend);
eddy__settings *eddy__settings_of_parameters(const eddy__parameters *parameters);
eddy__sql_dialect eddy__dialect_of_settings(const eddy__settings *reported);

/* Takes a ParameterStatus, and gives the parameter's name, or NULL if it is malformed. */
const char *eddy__backend_take_parameter(eddy__backend *backend, eddy_slice body);

static inline bool eddy__backend_is_dressed(const eddy__backend *backend,
                                            const eddy__settings *client)
{
    return backend->dressed && backend->dressed_for == client;
}

/* Records that a setting has changed to a value that will not be read back. */
void eddy__backend_doubt(eddy__backend *backend, const char *name);

/* Records that it has exactly these settings over its baseline. */
void eddy__backend_assume(eddy__backend *backend, eddy__settings *client);

/* True if it has a client's settings, with no need to be dressed. */
bool eddy__backend_fits(eddy__backend *backend, eddy__settings *client);

/* Errands. The server must have nothing outstanding. None ends before its call returns. */

/* Gives the server a client's settings in place of any other's. On an error it is unchanged. */
void eddy__backend_dress(eddy__backend *backend, eddy__settings *client,
                         const eddy__errand_handler *handler);

/* Answers `backend->inquiry`. */
void eddy__backend_inquire(eddy__backend *backend, const eddy__errand_handler *handler);

void eddy__backend_roll_back(eddy__backend *backend, const eddy__errand_handler *handler);

/* For a server that is revoked: its errand, if any, ends without a callback. */
void eddy__backend_abandon_errand(eddy__backend *backend);

#endif
