/* A client's login: from an accepted connection to a user who has proved who they are. It covers
 * TLS, the start-up packet, authentication, access to the console and client_login_timeout. */
#ifndef EDDYPOOL_LOGIN_LOGIN_H
#define EDDYPOOL_LOGIN_LOGIN_H

#include <eddy/log.h>

#include "config/config.h"
#include "net/conn.h"
#include "pgwire/encode.h"
#include "pgwire/secret.h"

struct login;

enum console_access {
    CONSOLE_NONE, /* the client asked for a real database */
    CONSOLE_STATS,
    CONSOLE_ADMIN,
};

/* All of it is borrowed for the call. */
struct login_result {
    const char *database, *user;
    const char *replication; /* "database", "true" or NULL */
    enum console_access console;

    /* With `options` taken apart, the ignored names left out, and application_name_add_host. */
    const eddy__session_setting *settings;
    size_t setting_count;

    /* For logging in to a server as `user`; either may be NULL. The secret is from auth_file or
     * auth_query, or is the password that PAM or LDAP accepted. The keys are the client's own. */
    const char *secret;
    const eddy__scram_keys *keys;
};

/* No callback runs inside login_start(), and none may call login_abort(). */
struct login_handler {
    /* The start-up packet has been read; the names are borrowed. Returns a reason to refuse the
     * client before it is asked for a password, or NULL. */
    const char *(*on_named)(void *owner, const char *database, const char *user);

    /* Logs a line about this client. */
    void (*log)(void *owner, eddy_log_level level, const char *text);

    /* The pool in which `user` runs auth_query, on an entry that config_database() finds. It lasts
     * until release_auth_pool(). With NULL, eddy_last_error() is the reason to refuse the client.
     */
    eddy__pool *(*acquire_auth_pool)(void *owner, const char *database, const char *user);
    void (*release_auth_pool)(void *owner, eddy__pool *pool);

    /* One of these three comes last, and the login then frees itself. The callback must close the
     * connection or give it another handler. */

    /* The owner sends AuthenticationOk, or refuses the database, which need not exist. */
    void (*on_authenticated)(void *owner, const struct login_result *result);
    void (*on_cancel_request)(void *owner, eddy__pg_cancel_key key);
    /* `reason` is for "closing because", and with `tell_client` also for a FATAL 08P01. It is NULL
     * if the peer left without a word, as health checks do, which is not worth a line. */
    void (*on_failed)(void *owner, const char *reason, bool tell_client);
};

/* Reads from `conn`, which remains the owner's, on its loop. Keeps a reference to `config`. */
struct login *login_start(eddy__conn *conn, const struct config *config,
                          const struct login_handler *handler, void *owner);

/* Ends a login before its last callback. The owner closes the connection. */
void login_abort(struct login *login);

#endif
