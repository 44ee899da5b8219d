#include "pgwire/exchange.h"

#include "base/memory.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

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

void eddy__scram_sign(const uint8_t key[EDDY__SCRAM_KEY_SIZE], eddy_slice text,
                      uint8_t signature[EDDY__SCRAM_KEY_SIZE])
{
    const uint8_t *result = HMAC(EVP_sha256(), key, EDDY__SCRAM_KEY_SIZE,
                                 (const uint8_t *)text.data, text.len, signature, NULL);
    EDDY__ASSERT(result != NULL);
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
    return SHA256(keys->client_key, sizeof(keys->client_key), hash) != NULL &&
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
