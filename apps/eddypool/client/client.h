/* A client's connection, from the accept to the close. It stays with one worker. */
#ifndef EDDYPOOL_CLIENT_CLIENT_H
#define EDDYPOOL_CLIENT_CLIENT_H

#include "catalog/catalog.h"
#include "client/worker.h"

enum client_state {
    CLIENT_LOGIN,
    CLIENT_GREETING, /* authenticated, and waiting for the server's parameters */
    CLIENT_SERVED,
    CLIENT_CONSOLE,
    CLIENT_CANCEL, /* it brought a cancel request, which is on its way */
};

struct client {
    eddy__conn *conn;
    eddy__session *session;
    eddy__session_options options;
    struct worker *worker;
    struct login *login;
    struct seat seat;
    struct pool *lookup; /* borrowed for auth_query */
    eddy__alarm alarm;
    eddy__entry by_key;
    eddy__pg_cancel_key key;
    uint64_t id;
    eddy_instant connected_at;
    char *origin, *database, *user; /* the names are NULL until it has sent them */
    const char *replication;        /* none, logical or physical */
    enum client_state state;
    enum console_access console;
    bool counted;      /* against max_client_conn */
    bool has_database; /* the one that it named exists */
    bool hung_up;
    bool command_sent; /* the console's answer is awaited */
};

#define CLIENTS_EACH(worker, item) EDDY__TABLE_EACH(&(worker)->clients, struct client, by_key, item)

/* For the whole process. */
struct client_counts {
    int connected; /* in any state */
    int logging_in;
    int console;
};

struct client_counts client_counts(void);

/* An eddy__accept_callback. */
void client_accept(void *unused, eddy__conn *conn, const eddy__address *peer);

/* Other threads name a client by its key, since it may be gone before they are answered. */
struct client *client_find(const struct worker *worker, eddy__pg_cancel_key key);

void client_log(const struct client *client, eddy_log_level level, const char *format, ...)
    EDDY_PRINTF(3, 4);
void client_log_error(const struct client *client, const char *text);

/* Sends what follows the parameters of the greeting. */
void client_finish_greeting(struct client *client);

/* These free the client. `reason` is logged unless it is NULL. A refusal is sent as FATAL 08P01,
 * and an eviction as 57P01. */
void client_close(struct client *client, const char *reason);
void client_refuse(struct client *client, const char *reason);
void client_evict(struct client *client);

/* Takes up the catalog's snapshot, or refuses the client if its database has been removed. */
void client_reconfigure(struct client *client);

bool client_is_between_transactions(const struct client *client);

#endif
