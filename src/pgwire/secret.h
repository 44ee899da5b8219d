/* Passwords in the forms that PostgreSQL stores, and the keys of SCRAM-SHA-256 (RFC 7677). */
#ifndef EDDY_PGWIRE_SECRET_H
#define EDDY_PGWIRE_SECRET_H

#include <eddy/buffer.h>

enum {
    EDDY__SCRAM_KEY_SIZE = 32,
    EDDY__SCRAM_SALT_LIMIT = 96,
    /* A derivation cannot be interrupted, and this many take seconds. */
    EDDY__SCRAM_ITERATION_LIMIT = 10 * 1000 * 1000,
    EDDY__MD5_TEXT_SIZE = 36, /* "md5", 32 digits and a NUL */
};

typedef enum {
    EDDY__SECRET_PLAIN,
    EDDY__SECRET_MD5,   /* "md5", then the MD5 of password and user name in hexadecimal */
    EDDY__SECRET_SCRAM, /* "SCRAM-SHA-256$iterations:salt$StoredKey:ServerKey" */
} eddy__secret_kind;

/* A plain value that may be copied and cached. Wipe it after use. */
typedef struct {
    uint32_t iterations;
    uint32_t salt_len;
    uint8_t salt[EDDY__SCRAM_SALT_LIMIT];
    uint8_t stored_key[EDDY__SCRAM_KEY_SIZE];
    uint8_t server_key[EDDY__SCRAM_KEY_SIZE];

    /* Needed to log in, but not to check a login. It comes from the password or from a client's
     * proof, and is not part of a stored secret. */
    uint8_t client_key[EDDY__SCRAM_KEY_SIZE];
    bool has_client_key;
} eddy__scram_keys;

eddy__secret_kind eddy__secret_kind_of(const char *secret);

/* False if `secret` is not a SCRAM secret. */
bool eddy__scram_parse_secret(const char *secret, eddy__scram_keys *keys);

/* Computes all three keys from `password` and the salt and iterations that `keys` has. It takes
 * milliseconds: call it on a lane, never on a loop. */
void eddy__scram_derive(const char *password, eddy__scram_keys *keys);

/* Whether the salt and iterations are the same. */
bool eddy__scram_same_salt(const eddy__scram_keys *a, const eddy__scram_keys *b);

/* "md5" and the digest of `first` followed by `second`. */
void eddy__md5_text(eddy_slice first, eddy_slice second, char text[EDDY__MD5_TEXT_SIZE]);

/* Takes a time that does not depend on where the two differ. */
bool eddy__secret_equal(eddy_slice a, eddy_slice b);

/* Wipes a string. It suits eddy_arena_defer(). */
void eddy__secret_wipe(void *text);

/* Wipes and frees a string from the heap. NULL is allowed. */
void eddy__secret_free(char *secret);

#endif
