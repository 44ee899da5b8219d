/* No input passes as a token. Signed as a header and claims, with a line feed between them, it
 * passes only as HS256 and with the right audience. */
#include "fuzz.h"

#include "http/jwt.h"

#include <openssl/hmac.h>

#define SECRET "a secret that has at least 32 bytes"

static void put_base64url(eddy_arena *arena, eddy_buffer *out, eddy_slice bytes)
{
    char *text = eddy_arena_alloc(arena, 2 * bytes.len + 8);
    EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)bytes.data, (int)bytes.len);
    for (; *text != '\0' && *text != '='; text++)
        eddy_buffer_append_byte(out, *text == '+' ? '-' : *text == '/' ? '_' : *text);
}

static eddy_slice sign(eddy_arena *arena, eddy_slice header, eddy_slice claims)
{
    eddy_buffer *token = fuzz_buffer(arena);
    put_base64url(arena, token, header);
    eddy_buffer_append_byte(token, '.');
    put_base64url(arena, token, claims);
    uint8_t digest[32];
    HMAC(EVP_sha256(), SECRET, (int)strlen(SECRET), (uint8_t *)token->data, token->len, digest,
         NULL);
    eddy_buffer_append_byte(token, '.');
    put_base64url(arena, token, (eddy_slice){(char *)digest, sizeof(digest)});
    return fuzz_isolate(arena, eddy_buffer_slice(token));
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    eddy_jwt *jwt;
    const eddy_json_value *claims, *fields;
    eddy_jwt_options options = {.audience = "shop", .leeway = EDDY_SECONDS(5)};
    REQUIRE(eddy_jwt_new(EDDY_LITERAL(SECRET), &options, &jwt) == EDDY_OK);
    REQUIRE(eddy_jwt_verify(jwt, arena, input, &claims) == EDDY_EDENIED && claims == NULL);
    eddy__jwt_claims(arena, input);

    eddy_slice header = {0};
    eddy_slice_split(&input, '\n', &header);
    if (eddy_jwt_verify(jwt, arena, sign(arena, header, input), &claims) == EDDY_OK) {
        REQUIRE(eddy_json_parse(arena, header, &fields) == EDDY_OK);
        REQUIRE(strcmp(eddy_json_get_text(fields, "alg", ""), "HS256") == 0);
        REQUIRE(eddy_json_get_double(claims, "exp", 0) > 1e9);
        REQUIRE(eddy_json_count(eddy_json_get(claims, "aud")) > 0 ||
                strcmp(eddy_json_get_text(claims, "aud", ""), "shop") == 0);
    }
    eddy_jwt_free(jwt);
}
