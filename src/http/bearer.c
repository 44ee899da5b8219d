/* Middleware for bearer tokens. */
#include "cache/lru.h"
#include "http/jwt.h"
#include "http/request.h"
#include "http/syntax.h"

enum {
    CACHED_TOKENS = 16384, /* on each loop */
    CACHED_BYTES = 8 * 1024 * 1024,
};

/* How a cached value begins. The subject, if there is one, follows. */
struct verdict {
    const eddy_jwt *key;
    bool has_subject;
};

static void init_cache(void *cache, eddy_loop *loop)
{
    (void)loop;
    *(eddy__lru *)cache = (eddy__lru){.max_entries = CACHED_TOKENS, .max_bytes = CACHED_BYTES};
}

static void destroy_cache(void *cache)
{
    eddy__lru_clear(cache);
}

/* Its times are those of the wall clock, like a token's. Its hash has a secret seed and is compared
 * before any byte is, so the time of a look-up tells nothing about the tokens in it. */
static eddy__lru *cache_of(const eddy_request *request)
{
    static eddy__local_key key = {sizeof(eddy__lru), init_cache, destroy_cache, 0};
    return eddy__loop_local(request->worker->loop, &key);
}

static bool recall(eddy_request *request, const eddy_jwt *jwt, eddy_slice token)
{
    const eddy__lru_item *item = eddy__lru_find(cache_of(request), token, eddy_clock_wall());
    struct verdict verdict = {0};
    if (item != NULL)
        memcpy(&verdict, item->value.data, sizeof(verdict));
    if (item == NULL || verdict.key != jwt)
        return false;
    eddy_slice subject = eddy_slice_skip(item->value, sizeof(verdict));
    request->subject = verdict.has_subject ? eddy_arena_copy(request->arena, subject) : NULL;
    return true;
}

static eddy_status verify(eddy_request *request, const eddy_jwt *jwt, eddy_slice token)
{
    const eddy_json_value *claims;
    if (eddy_jwt_verify(jwt, request->arena, token, &claims) != EDDY_OK)
        return eddy_reply_error(request, 401, "%s", eddy_last_error());
    request->subject = eddy_json_get_text(claims, "sub", NULL);

    struct verdict verdict = {jwt, request->subject != NULL};
    eddy_buffer value = {0};
    eddy_buffer_append(&value, (eddy_slice){(const char *)&verdict, sizeof(verdict)});
    eddy_buffer_append_text(&value, request->subject);
    eddy__lru_item *item =
        eddy__lru_item_new(token, eddy_buffer_slice(&value), eddy__jwt_expiry(jwt, claims));
    eddy__lru_put(cache_of(request), item);
    eddy__lru_item_release(item);
    eddy_buffer_free(&value);
    return EDDY_OK;
}

static eddy_status require_token(eddy_request *request, void *jwt)
{
    eddy_slice credentials = eddy_slice_of(eddy_request_header(request, "Authorization"));
    eddy_slice scheme;
    if (!eddy_slice_split(&credentials, ' ', &scheme) || !eddy_slice_is_nocase(scheme, "Bearer") ||
        credentials.len == 0)
        return eddy_reply_error(request, 401, "a bearer token is required");
    eddy_slice token = eddy_slice_trim(credentials);
    if (!recall(request, jwt, token))
        EDDY_TRY(verify(request, jwt, token));
    request->token = token;
    return eddy_request_next(request);
}

void eddy_router_require_jwt(eddy_router *router, const eddy_jwt *jwt)
{
    eddy_router_use(router, require_token, (void *)jwt);
}

const char *eddy_request_subject(const eddy_request *request)
{
    return request->subject;
}

const eddy_json_value *eddy_request_claims(eddy_request *request)
{
    return eddy__jwt_claims(request->arena, request->token);
}

eddy_status eddy_request_subject_int(eddy_request *request, int64_t min, int64_t max,
                                     int64_t *value)
{
    if (!eddy__http_parse_integer(eddy_slice_of(request->subject), value) || *value < min ||
        *value > max)
        return eddy_reply_error(request, 401, "the token has no valid subject");
    return EDDY_OK;
}
