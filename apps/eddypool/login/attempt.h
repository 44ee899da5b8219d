/* The state of one login, which login.c takes as far as the start-up packet and authenticate.c
 * from there. */
#ifndef EDDYPOOL_LOGIN_ATTEMPT_H
#define EDDYPOOL_LOGIN_ATTEMPT_H

#include <eddy/lane.h>

#include "login/login.h"
#include "login/rules.h"
#include "login/startup.h"
#include "loop/loop.h"
#include "pgwire/challenge.h"

enum login_stage {
    LOGIN_OPENING, /* until the start-up packet */
    LOGIN_ASKING,  /* for the client's answer to a challenge */
    LOGIN_WAITING, /* for auth_query or a lane; the connection is paused */
    LOGIN_ENDED,
};

struct login {
    eddy__conn *conn;
    const struct config *config;
    const struct login_handler *handler;
    void *owner;
    enum login_stage stage;
    eddy__alarm deadline;
    /* The memory outlives the end while a callback of ours is running or a lane has a job. */
    int holds;

    bool heard, asked_for_tls, asked_for_gss;
    eddy__address address;
    struct ucred peer; /* over a Unix socket, once it is needed */
    eddy_arena *arena; /* from the start-up packet on */
    struct startup startup;

    const struct method *method;
    struct listed_user *listed; /* if auth_file has the user */
    char *queried_secret;
    eddy__pool *auth_pool;
    struct auth_query *query;
    eddy__challenge challenge;
    eddy_lane_job *job;
    const char *refusal; /* by PAM or LDAP */
};

void login_log(struct login *login, eddy_log_level level, const char *format, ...)
    EDDY_PRINTF(3, 4);

/* Whoever may end a login holds it, and does not touch it after letting go. */
void login_hold(struct login *login);
void login_let_go(struct login *login);

/* Both end the login. */
void login_refuse(struct login *login, const char *reason);
void login_accept(struct login *login, const struct login_result *result);

void authenticate_begin(struct login *login);
void authenticate_answer(struct login *login, eddy_slice body);

/* Stops whatever is being waited for. */
void authenticate_stop(struct login *login);

#endif
