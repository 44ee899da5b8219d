/* What the two sides of a login exchange have in common. */
#ifndef EDDY_PGWIRE_EXCHANGE_H
#define EDDY_PGWIRE_EXCHANGE_H

#include "pgwire/secret.h"

#define EDDY__SCRAM_MECHANISM "SCRAM-SHA-256"

/* The code that an Authentication message begins with. */
enum {
    EDDY__AUTH_OK = 0,
    EDDY__AUTH_PASSWORD = 3,
    EDDY__AUTH_MD5 = 5,
    EDDY__AUTH_SASL = 10,
    EDDY__AUTH_SASL_CONTINUE = 11,
    EDDY__AUTH_SASL_FINAL = 12,
};

enum {
    EDDY__SCRAM_NONCE_TEXT_SIZE = 24,
};

/* Moves the value of `name=value,` out of `*rest`. False if something else comes next. */
bool eddy__scram_attribute(eddy_slice *rest, char name, eddy_slice *value);

/* Both are as a SCRAM secret and a server's first message spell them. */
bool eddy__scram_read_salt(eddy_slice iterations, eddy_slice salt, eddy__scram_keys *keys);
bool eddy__scram_read_key(eddy_slice base64, uint8_t key[EDDY__SCRAM_KEY_SIZE]);

void eddy__scram_append_base64(eddy_buffer *out, const void *bytes, size_t size);
void eddy__scram_append_nonce(eddy_buffer *out);

void eddy__scram_sign(const uint8_t key[EDDY__SCRAM_KEY_SIZE], eddy_slice text,
                      uint8_t signature[EDDY__SCRAM_KEY_SIZE]);

/* Turns a client key into its proof for `transcript`, or a proof back into the key. */
void eddy__scram_mask(const eddy__scram_keys *keys, eddy_slice transcript,
                      uint8_t value[EDDY__SCRAM_KEY_SIZE]);

/* Whether the stored key is the hash of the client key. */
bool eddy__scram_client_key_fits(const eddy__scram_keys *keys);

/* The answer to an MD5 challenge, from a password or an MD5 secret. */
void eddy__md5_answer(const char *user, const char *secret, eddy_slice salt,
                      char answer[EDDY__MD5_TEXT_SIZE]);

#endif
