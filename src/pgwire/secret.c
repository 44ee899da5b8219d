#include "pgwire/exchange.h"

#include "base/memory.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stringprep.h>

eddy__secret_kind eddy__secret_kind_of(const char *secret)
{
    if (strncmp(secret, "md5", 3) == 0 && strlen(secret) == EDDY__MD5_TEXT_SIZE - 1 &&
        strspn(secret + 3, "0123456789abcdef") == 32)
        return EDDY__SECRET_MD5;
    eddy__scram_keys keys;
    bool is_scram = eddy__scram_parse_secret(secret, &keys);
    explicit_bzero(&keys, sizeof(keys));
    return is_scram ? EDDY__SECRET_SCRAM : EDDY__SECRET_PLAIN;
}

bool eddy__scram_parse_secret(const char *secret, eddy__scram_keys *keys)
{
    eddy_slice rest = eddy_slice_of(secret);
    eddy_slice mechanism, iterations, salt, stored_key;
    *keys = (eddy__scram_keys){0};
    return eddy_slice_split(&rest, '$', &mechanism) &&
           eddy_slice_is(mechanism, EDDY__SCRAM_MECHANISM) &&
           eddy_slice_split(&rest, ':', &iterations) && eddy_slice_split(&rest, '$', &salt) &&
           eddy_slice_split(&rest, ':', &stored_key) &&
           eddy__scram_read_salt(iterations, salt, keys) &&
           eddy__scram_read_key(stored_key, keys->stored_key) &&
           eddy__scram_read_key(rest, keys->server_key);
}

/* As in PostgreSQL, a password that SASLprep refuses or empties is used as it is. */
static char *prepare_password(const char *password)
{
    char *prepared = NULL;
    int result = stringprep_profile(password, &prepared, "SASLprep", STRINGPREP_NO_UNASSIGNED);
    if (result == STRINGPREP_OK && prepared[0] != '\0')
        return prepared;
    free(prepared);
    return eddy__copy(eddy_slice_of(password));
}

void eddy__scram_derive(const char *password, eddy__scram_keys *keys)
{
    char *prepared = prepare_password(password);
    uint8_t salted[EDDY__SCRAM_KEY_SIZE];
    int derived = PKCS5_PBKDF2_HMAC(prepared, -1, keys->salt, (int)keys->salt_len,
                                    (int)keys->iterations, EVP_sha256(), sizeof(salted), salted);
    EDDY__ASSERT(derived == 1);
    eddy__secret_free(prepared);

    eddy__scram_sign(salted, EDDY_LITERAL("Client Key"), keys->client_key);
    eddy__scram_sign(salted, EDDY_LITERAL("Server Key"), keys->server_key);
    SHA256(keys->client_key, sizeof(keys->client_key), keys->stored_key);
    keys->has_client_key = true;
    explicit_bzero(salted, sizeof(salted));
}

bool eddy__scram_same_salt(const eddy__scram_keys *a, const eddy__scram_keys *b)
{
    return a->iterations == b->iterations && a->salt_len == b->salt_len &&
           memcmp(a->salt, b->salt, a->salt_len) == 0;
}

void eddy__md5_text(eddy_slice first, eddy_slice second, char text[EDDY__MD5_TEXT_SIZE])
{
    uint8_t digest[16];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool hashed = context != NULL && EVP_DigestInit(context, EVP_md5()) &&
                  EVP_DigestUpdate(context, first.data, first.len) &&
                  EVP_DigestUpdate(context, second.data, second.len) &&
                  EVP_DigestFinal(context, digest, NULL);
    EVP_MD_CTX_free(context);
    /* Where policy forbids MD5, noise makes the login fail and leaves the process running. */
    if (!hashed)
        eddy__random(digest, sizeof(digest));

    char *end = stpcpy(text, "md5");
    for (size_t i = 0; i < sizeof(digest); i++) {
        *end++ = "0123456789abcdef"[digest[i] >> 4];
        *end++ = "0123456789abcdef"[digest[i] & 15];
    }
    *end = '\0';
}

bool eddy__secret_equal(eddy_slice a, eddy_slice b)
{
    return a.len == b.len && CRYPTO_memcmp(a.data, b.data, a.len) == 0;
}

void eddy__secret_wipe(void *text)
{
    explicit_bzero(text, strlen(text));
}

void eddy__secret_free(char *secret)
{
    if (secret != NULL)
        eddy__secret_wipe(secret);
    free(secret);
}
