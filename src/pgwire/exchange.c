#include "pgwire/exchange.h"

#include "base/memory.h"

#include <openssl/evp.h>
#include <pthread.h>

bool eddy__scram_attribute(eddy_slice *rest, char name, eddy_slice *value)
{
    eddy_slice field;
    if (!eddy_slice_split(rest, ',', &field) || field.len < 2 || field.data[0] != name ||
        field.data[1] != '=')
        return false;
    *value = eddy_slice_skip(field, 2);
    return true;
}

/* Gives the number of bytes, or 0 if `text` is not base64 or holds more than `limit`. */
static size_t decode_base64(eddy_slice text, uint8_t *out, size_t limit)
{
    uint8_t bytes[EDDY__SCRAM_SALT_LIMIT];
    if (text.len == 0 || text.len / 4 * 3 > sizeof(bytes) || text.len % 4 != 0)
        return 0;
    size_t padded = text.len / 4 * 3;
    if (EVP_DecodeBlock(bytes, (const uint8_t *)text.data, (int)text.len) != (int)padded)
        return 0;
    size_t size = padded - (text.data[text.len - 1] == '=') - (text.data[text.len - 2] == '=');
    if (size > limit)
        return 0;
    memcpy(out, bytes, size);
    return size;
}

bool eddy__scram_read_salt(eddy_slice iterations, eddy_slice salt, eddy__scram_keys *keys)
{
    int64_t count;
    if (!eddy_slice_to_i64(iterations, &count) || count < 1 || count > EDDY__SCRAM_ITERATION_LIMIT)
        return false;
    keys->iterations = (uint32_t)count;
    keys->salt_len = (uint32_t)decode_base64(salt, keys->salt, sizeof(keys->salt));
    return keys->salt_len != 0;
}

bool eddy__scram_read_key(eddy_slice base64, uint8_t key[EDDY__SCRAM_KEY_SIZE])
{
    return decode_base64(base64, key, EDDY__SCRAM_KEY_SIZE) == EDDY__SCRAM_KEY_SIZE;
}

void eddy__scram_append_base64(eddy_buffer *out, const void *bytes, size_t size)
{
    uint8_t *text = (uint8_t *)eddy_buffer_reserve(out, (size + 2) / 3 * 4 + 1);
    out->len += (size_t)EVP_EncodeBlock(text, bytes, (int)size);
}

void eddy__scram_append_nonce(eddy_buffer *out)
{
    uint8_t nonce[EDDY__SCRAM_NONCE_TEXT_SIZE / 4 * 3];
    eddy__random(nonce, sizeof(nonce));
    eddy__scram_append_base64(out, nonce, sizeof(nonce));
}

/* The one-call HMAC() and SHA256() look their algorithms up by name, which costs more than hashing.
 */
static EVP_MD *sha256;
static EVP_MAC_CTX *unkeyed_hmac;
static pthread_once_t fetched = PTHREAD_ONCE_INIT;

static void fetch_algorithms(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EDDY__ASSERT(sha256 != NULL && hmac != NULL);
    unkeyed_hmac = EVP_MAC_CTX_new(hmac);
    EVP_MAC_free(hmac);
    const OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string("digest", (char[]){"SHA256"}, 0),
                                 OSSL_PARAM_END};
    bool ready = unkeyed_hmac != NULL && EVP_MAC_CTX_set_params(unkeyed_hmac, digest);
    EDDY__ASSERT(ready);
}

void eddy__scram_sign(const uint8_t key[EDDY__SCRAM_KEY_SIZE], eddy_slice text,
                      uint8_t signature[EDDY__SCRAM_KEY_SIZE])
{
    pthread_once(&fetched, fetch_algorithms);
    EVP_MAC_CTX *hmac = EVP_MAC_CTX_dup(unkeyed_hmac);
    bool done = hmac != NULL && EVP_MAC_init(hmac, key, EDDY__SCRAM_KEY_SIZE, NULL) &&
                EVP_MAC_update(hmac, (const uint8_t *)text.data, text.len) &&
                EVP_MAC_final(hmac, signature, NULL, EDDY__SCRAM_KEY_SIZE);
    EDDY__ASSERT(done);
    EVP_MAC_CTX_free(hmac);
}

void eddy__scram_mask(const eddy__scram_keys *keys, eddy_slice transcript,
                      uint8_t value[EDDY__SCRAM_KEY_SIZE])
{
    uint8_t signature[EDDY__SCRAM_KEY_SIZE];
    eddy__scram_sign(keys->stored_key, transcript, signature);
    for (size_t i = 0; i < sizeof(signature); i++)
        value[i] ^= signature[i];
    explicit_bzero(signature, sizeof(signature));
}

bool eddy__scram_client_key_fits(const eddy__scram_keys *keys)
{
    uint8_t hash[EDDY__SCRAM_KEY_SIZE];
    pthread_once(&fetched, fetch_algorithms);
    return EVP_Digest(keys->client_key, sizeof(keys->client_key), hash, NULL, sha256, NULL) &&
           CRYPTO_memcmp(hash, keys->stored_key, sizeof(hash)) == 0;
}

void eddy__md5_answer(const char *user, const char *secret, eddy_slice salt,
                      char answer[EDDY__MD5_TEXT_SIZE])
{
    char hashed[EDDY__MD5_TEXT_SIZE];
    if (eddy__secret_kind_of(secret) != EDDY__SECRET_MD5) {
        eddy__md5_text(eddy_slice_of(secret), eddy_slice_of(user), hashed);
        secret = hashed;
    }
    eddy__md5_text(eddy_slice_of(secret + strlen("md5")), salt, answer);
    explicit_bzero(hashed, sizeof(hashed));
}
