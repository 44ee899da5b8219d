#include "http/jwt.h"

#include "base/memory.h"
#include "http/syntax.h"

#include <math.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

enum {
    DIGEST_SIZE = 32
};

struct eddy_jwt {
    char *issuer, *audience;
    eddy_duration leeway;
    size_t secret_len;
    char secret[];
};

eddy_status eddy_jwt_new(eddy_slice secret, const eddy_jwt_options *options, eddy_jwt **jwt)
{
    *jwt = NULL;
    if (secret.len < EDDY_JWT_MIN_SECRET)
        return eddy_fail(EDDY_EINVAL, "a JWT secret needs at least %d bytes", EDDY_JWT_MIN_SECRET);
    eddy_jwt *key = eddy__zalloc(1, sizeof(*key) + secret.len);
    if (options != NULL) {
        key->issuer = eddy__copy_text(options->issuer);
        key->audience = eddy__copy_text(options->audience);
        key->leeway = options->leeway;
    }
    key->secret_len = secret.len;
    memcpy(key->secret, secret.data, secret.len);
    *jwt = key;
    return EDDY_OK;
}

void eddy_jwt_free(eddy_jwt *jwt)
{
    if (jwt == NULL)
        return;
    explicit_bzero(jwt->secret, jwt->secret_len);
    free(jwt->issuer);
    free(jwt->audience);
    free(jwt);
}

static void replace_byte(char *text, size_t len, char from, char to)
{
    for (size_t i = 0; i < len; i++) {
        if (text[i] == from)
            text[i] = to;
    }
}

static eddy_slice encode(eddy_arena *arena, eddy_slice bytes)
{
    char *text = eddy_arena_alloc(arena, (bytes.len + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)bytes.data, (int)bytes.len);
    size_t len = (bytes.len * 4 + 2) / 3; /* without the padding */
    replace_byte(text, len, '+', '-');
    replace_byte(text, len, '/', '_');
    return (eddy_slice){text, len};
}

/* NULL unless `part` is a JSON object in base64url. */
static const eddy_json_value *decode(eddy_arena *arena, eddy_slice part)
{
    if (part.len == 0 || part.len > INT_MAX / 2 || !eddy__http_is_word(part, "-_"))
        return NULL;
    size_t padded = (part.len + 3) / 4 * 4;
    char *text = memcpy(memset(eddy_arena_alloc(arena, padded), '=', padded), part.data, part.len);
    replace_byte(text, part.len, '-', '+');
    replace_byte(text, part.len, '_', '/');
    char *bytes = eddy_arena_alloc(arena, padded);
    const eddy_json_value *value;
    if (EVP_DecodeBlock((uint8_t *)bytes, (const uint8_t *)text, (int)padded) < 0 ||
        eddy_json_parse(arena, (eddy_slice){bytes, part.len * 3 / 4}, &value) != EDDY_OK)
        return NULL;
    return eddy_json_type_of(value) == EDDY_JSON_OBJECT ? value : NULL;
}

static eddy_slice signature_of(const eddy_jwt *jwt, eddy_arena *arena, eddy_slice text)
{
    uint8_t digest[DIGEST_SIZE];
    const uint8_t *result = HMAC(EVP_sha256(), jwt->secret, (int)jwt->secret_len,
                                 (const uint8_t *)text.data, text.len, digest, NULL);
    EDDY__ASSERT(result != NULL);
    return encode(arena, (eddy_slice){(const char *)digest, sizeof(digest)});
}

const char *eddy_jwt_sign(const eddy_jwt *jwt, eddy_arena *arena, const char *subject,
                          eddy_duration lifetime, const char *more)
{
    int64_t now = eddy_clock_wall() / EDDY_SECONDS(1);
    eddy_buffer claims = {0};
    eddy_json json = {.out = &claims};
    eddy_json_object(&json, NULL);
    eddy_json_text(&json, "sub", subject);
    eddy_json_int(&json, "iat", now);
    eddy_json_int(&json, "exp", now + lifetime / EDDY_SECONDS(1));
    if (jwt->issuer != NULL)
        eddy_json_text(&json, "iss", jwt->issuer);
    if (jwt->audience != NULL)
        eddy_json_text(&json, "aud", jwt->audience);
    if (more != NULL && *more != '\0')
        eddy_buffer_printf(&claims, ",%s", more);
    eddy_json_end_object(&json);
    eddy_slice header = encode(arena, EDDY_LITERAL("{\"alg\":\"HS256\",\"typ\":\"JWT\"}"));
    eddy_slice payload = encode(arena, eddy_buffer_slice(&claims));
    eddy_buffer_free(&claims);
    const char *text =
        eddy_arena_printf(arena, "%.*s.%.*s", EDDY_SLICE_ARGS(header), EDDY_SLICE_ARGS(payload));
    eddy_slice signature = signature_of(jwt, arena, eddy_slice_of(text));
    return eddy_arena_printf(arena, "%s.%.*s", text, EDDY_SLICE_ARGS(signature));
}

struct parts {
    eddy_slice header, claims, signature;
};

static struct parts split(eddy_slice token)
{
    struct parts parts = {0};
    eddy_slice_split(&token, '.', &parts.header);
    eddy_slice_split(&token, '.', &parts.claims);
    parts.signature = token;
    return parts;
}

const eddy_json_value *eddy__jwt_claims(eddy_arena *arena, eddy_slice token)
{
    return decode(arena, split(token).claims);
}

/* A claim in seconds as nanoseconds, kept far enough from the ends of the range to add a leeway. */
static int64_t time_claim(const eddy_json_value *claims, const char *name, double otherwise)
{
    const double limit = 8e9;
    double seconds = eddy_json_get_double(claims, name, otherwise);
    return EDDY_SECONDS(seconds < 0 ? 0 : seconds > limit ? limit : seconds);
}

int64_t eddy__jwt_expiry(const eddy_jwt *jwt, const eddy_json_value *claims)
{
    return time_claim(claims, "exp", 0) + jwt->leeway;
}

static bool is_text(const eddy_json_value *value, const char *expected)
{
    const char *text = eddy_json_get_text(value, NULL, NULL);
    return text != NULL && strcmp(text, expected) == 0;
}

static bool names_audience(const eddy_json_value *claim, const char *audience)
{
    for (size_t i = 0; eddy_json_type_of(claim) == EDDY_JSON_ARRAY && i < eddy_json_count(claim);
         i++) {
        if (is_text(eddy_json_at(claim, i), audience))
            return true;
    }
    return is_text(claim, audience);
}

static eddy_status check_claims(const eddy_jwt *jwt, const eddy_json_value *claims)
{
    int64_t now = eddy_clock_wall();
    if (eddy_json_get(claims, "exp") == NULL)
        return eddy_fail(EDDY_EDENIED, "the token has no expiry");
    if (now >= eddy__jwt_expiry(jwt, claims))
        return eddy_fail(EDDY_EDENIED, "the token has expired");
    if (eddy_json_get(claims, "nbf") && now + jwt->leeway < time_claim(claims, "nbf", HUGE_VAL))
        return eddy_fail(EDDY_EDENIED, "the token is not valid yet");
    if (jwt->issuer != NULL && !is_text(eddy_json_get(claims, "iss"), jwt->issuer))
        return eddy_fail(EDDY_EDENIED, "the token is from another issuer");
    if (jwt->audience != NULL && !names_audience(eddy_json_get(claims, "aud"), jwt->audience))
        return eddy_fail(EDDY_EDENIED, "the token is for another audience");
    return EDDY_OK;
}

eddy_status eddy_jwt_verify(const eddy_jwt *jwt, eddy_arena *arena, eddy_slice token,
                            const eddy_json_value **claims)
{
    *claims = NULL;
    struct parts parts = split(token);
    if (parts.signature.data == NULL)
        return eddy_fail(EDDY_EDENIED, "the token is malformed");
    /* The signature comes first, so that no stranger's JSON is parsed. */
    eddy_slice expected =
        signature_of(jwt, arena, eddy_slice_first(token, token.len - parts.signature.len - 1));
    if (parts.signature.len != expected.len ||
        CRYPTO_memcmp(parts.signature.data, expected.data, expected.len) != 0)
        return eddy_fail(EDDY_EDENIED, "the token is not signed with our key");
    const eddy_json_value *header = decode(arena, parts.header);
    if (!is_text(eddy_json_get(header, "alg"), "HS256") || eddy_json_get(header, "crit") != NULL)
        return eddy_fail(EDDY_EDENIED, "the token is not plain HS256");
    const eddy_json_value *found = decode(arena, parts.claims);
    EDDY_TRY(check_claims(jwt, found));
    *claims = found;
    return EDDY_OK;
}
