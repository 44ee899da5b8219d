/* Logging in to a server: the answers to its Authentication messages. */
#ifndef EDDY_PGWIRE_LOGIN_H
#define EDDY_PGWIRE_LOGIN_H

#include "pgwire/secret.h"

typedef enum {
    EDDY__LOGIN_CONTINUE, /* send what was appended, and wait for the next Authentication */
    EDDY__LOGIN_DERIVE,   /* eddy__scram_derive(secret, &login->keys), then eddy__login_resume() */
    EDDY__LOGIN_DONE,     /* AuthenticationOk; after SCRAM, `keys` is worth caching */
    EDDY__LOGIN_FAILED,   /* eddy_last_error() says why */
} eddy__login_step;

/* Zero it, then set the first three fields. The strings are borrowed until it is cleared. */
typedef struct {
    const char *user;
    const char *secret; /* a password, an MD5 or SCRAM secret, or NULL */

    /* Optional: keys from an earlier login with this secret, or from a client's proof. They are
     * used, with no derivation, if they have the client key and the server names the same salt. */
    eddy__scram_keys keys;

    int stage;
    eddy_buffer transcript;
    size_t final_size; /* of our last message, with which the transcript ends */
} eddy__login;

/* Takes the body of an Authentication ('R') message and appends any answer to `out`. A secret that
 * cannot serve the server's method fails with "server login failed: wrong password type". */
eddy__login_step eddy__login_answer(eddy__login *login, eddy_slice body, eddy_buffer *out);

/* Appends the answer that waited for a derivation. Go on as after EDDY__LOGIN_CONTINUE. */
void eddy__login_resume(eddy__login *login, eddy_buffer *out);

/* Wipes the keys and frees the memory. */
void eddy__login_clear(eddy__login *login);

#endif
