/* Checking a client's login: the Authentication messages to send, and the verdict on its answers.
 */
#ifndef EDDY_PGWIRE_CHALLENGE_H
#define EDDY_PGWIRE_CHALLENGE_H

#include "pgwire/secret.h"

typedef enum {
    EDDY__CHALLENGE_PASSWORD,
    EDDY__CHALLENGE_MD5, /* becomes SCRAM for a SCRAM secret */
    EDDY__CHALLENGE_SCRAM,
    EDDY__CHALLENGE_EXTERNAL, /* asks for the password, which the caller checks */
} eddy__challenge_method;

typedef enum {
    EDDY__VERDICT_PENDING, /* send what was appended, and wait for the next 'p' message */
    EDDY__VERDICT_DERIVE,  /* eddy__scram_derive(password, &keys), then eddy__challenge_resume() */
    EDDY__VERDICT_YOURS,   /* the caller decides about `password` */
    EDDY__VERDICT_PASSED,  /* the caller adds AuthenticationOk */
    EDDY__VERDICT_FAILED,  /* eddy_last_error() is fit to send to the client */
} eddy__verdict;

/* Zero it, then set the first five fields. The strings are borrowed until it is cleared. */
typedef struct {
    eddy__challenge_method method;
    const char *user;
    /* With NULL, or a secret that cannot serve the method, the exchange runs as usual and fails at
     * its end, so that it tells nothing about the user. */
    const char *secret;
    uint32_t iterations; /* for SCRAM without a SCRAM secret */

    /* Optional: what an earlier derivation from this plain secret gave, to save another. After a
     * pass against a SCRAM secret it has the client key, with which to log in to the server. */
    eddy__scram_keys keys;

    char *password;

    bool doomed, has_keys, sent_salt, client_could_bind;
    char md5_salt[4];
    uint8_t proof[EDDY__SCRAM_KEY_SIZE];
    size_t nonce_at, nonce_size; /* in the transcript */
    eddy_buffer transcript;
} eddy__challenge;

/* Appends the first Authentication message. */
void eddy__challenge_begin(eddy__challenge *challenge, eddy_buffer *out);

/* Takes the body of a 'p' message. */
eddy__verdict eddy__challenge_check(eddy__challenge *challenge, eddy_slice body, eddy_buffer *out);
eddy__verdict eddy__challenge_resume(eddy__challenge *challenge, eddy_buffer *out);

/* Wipes the secrets and frees the memory. */
void eddy__challenge_clear(eddy__challenge *challenge);

#endif
