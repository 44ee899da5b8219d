#include "redis/client.h"

#include "stream/stream.h"

enum {
    DEFAULT_MAX_PENDING = 10000
};

void eddy__redis_release(eddy_redis *redis)
{
    if (--redis->references > 0)
        return;
    if (redis->url.password != NULL)
        explicit_bzero((char *)redis->url.password, strlen(redis->url.password));
    eddy_breaker_free(redis->breaker);
    eddy__tls_context_unref(redis->tls);
    eddy_arena_free(redis->arena);
    free(redis);
}

static eddy_status set_address(eddy_redis *redis, const eddy_redis_options *options)
{
    const char *url = options->url ? options->url : "redis://127.0.0.1";
    EDDY_TRY(eddy__redis_url_parse(url, redis->arena, &redis->url));
    if (!redis->url.tls)
        return options->ca_file ? eddy_fail(EDDY_EINVAL, "ca_file needs a rediss:// URL") : EDDY_OK;
    eddy__tls_options tls = {.mode = EDDY__TLS_VERIFY_FULL, .ca_file = options->ca_file};
    return eddy__tls_context_new(&tls, &redis->tls);
}

eddy_status eddy_redis_new(const eddy_redis_options *options, eddy_redis **redis)
{
    eddy_redis_options chosen = options ? *options : (eddy_redis_options){0};
    chosen.breaker.name = chosen.breaker.name ? chosen.breaker.name : "Redis";
    eddy_redis *made = EDDY__NEW(eddy_redis);
    *made = (eddy_redis){
        .references = 1,
        .arena = eddy_arena_new(),
        .timeout = chosen.timeout ? chosen.timeout : EDDY_SECONDS(2),
        .max_pending = chosen.max_pending ? chosen.max_pending : DEFAULT_MAX_PENDING,
        .max_bytes = chosen.max_bytes ? chosen.max_bytes : EDDY__STREAM_DEFAULT_LIMIT,
        .breaker = eddy_breaker_new(&chosen.breaker),
    };
    eddy_status status = set_address(made, &chosen);
    *redis = status == EDDY_OK ? made : NULL;
    if (status != EDDY_OK)
        eddy__redis_release(made);
    return status;
}

void eddy_redis_free(eddy_redis *redis)
{
    if (redis == NULL)
        return;
    redis->freed = true;
    eddy__redis_release(redis);
    eddy__redis_sweep();
}

eddy_breaker_state eddy_redis_breaker_state(const eddy_redis *redis)
{
    return eddy_breaker_state_of(redis->breaker);
}

static bool is_among(eddy_slice word, const char *const *names)
{
    while (*names != NULL && !eddy_slice_is_nocase(word, *names))
        names++;
    return *names != NULL;
}

static bool needs_own_connection(eddy_redis_words words)
{
    static const char *const always[] = {"ASKING",    "AUTH",         "BLMOVE",     "BLMPOP",
                                         "BLPOP",     "BRPOP",        "BRPOPLPUSH", "BZMPOP",
                                         "BZPOPMAX",  "BZPOPMIN",     "DISCARD",    "EXEC",
                                         "HELLO",     "MONITOR",      "MULTI",      "PSUBSCRIBE",
                                         "PSYNC",     "PUNSUBSCRIBE", "QUIT",       "READONLY",
                                         "REPLCONF",  "RESET",        "SELECT",     "SSUBSCRIBE",
                                         "SUBSCRIBE", "SUNSUBSCRIBE", "SYNC",       "UNSUBSCRIBE",
                                         "WAIT",      "WAITAOF",      "WATCH",      NULL};
    static const char *const stream_reads[] = {"XREAD", "XREADGROUP", NULL};
    static const char *const client_modes[] = {"REPLY", "TRACKING", NULL};
    const eddy_slice *word = words.items;
    if (is_among(word[0], stream_reads)) {
        for (size_t i = 1; i < words.count && !eddy_slice_is_nocase(word[i], "STREAMS"); i++) {
            if (eddy_slice_is_nocase(word[i], "BLOCK"))
                return true;
        }
    }
    if (words.count > 1 && eddy_slice_is_nocase(word[0], "CLIENT"))
        return is_among(word[1], client_modes);
    return is_among(word[0], always);
}

static eddy_status check_command(const eddy_redis *redis, eddy_redis_words words)
{
    if (words.count == 0)
        return eddy_fail(EDDY_EINVAL, "a Redis command needs a name");
    if (needs_own_connection(words))
        return eddy_fail(EDDY_EINVAL, "%.*s would block or change a connection that tasks share",
                         EDDY_SLICE_ARGS(words.items[0]));
    size_t size = 0;
    for (size_t i = 0; i < words.count; i++)
        size += words.items[i].len;
    if (size > redis->max_bytes)
        return eddy_fail(EDDY_ELIMIT, "a Redis command is over %zu bytes", redis->max_bytes);
    return EDDY_OK;
}

/* hiredis bounds the nesting. Text stays in `from`. */
static eddy_redis_reply convert(const redisReply *from, eddy_arena *arena)
{
    eddy_slice text = {from->str, from->len};
    switch (from->type) {
    case REDIS_REPLY_INTEGER:
        return (eddy_redis_reply){EDDY_REDIS_INTEGER, .integer = from->integer};
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS:
        return (eddy_redis_reply){EDDY_REDIS_TEXT, .text = text};
    case REDIS_REPLY_ERROR:
        return (eddy_redis_reply){EDDY_REDIS_ERROR, .text = text};
    case REDIS_REPLY_ARRAY: {
        eddy_redis_reply *items = eddy_arena_zalloc(arena, from->elements, sizeof(*items));
        for (size_t i = 0; i < from->elements; i++)
            items[i] = convert(from->element[i], arena);
        return (eddy_redis_reply){EDDY_REDIS_ARRAY, .count = from->elements, .items = items};
    }
    default:
        return (eddy_redis_reply){.kind = EDDY_REDIS_NIL};
    }
}

eddy_status eddy_redis_command(eddy_redis *redis, eddy_redis_words words, eddy_arena *arena,
                               eddy_redis_reply *reply)
{
    if (reply != NULL)
        *reply = (eddy_redis_reply){0};
    EDDY_TRY(check_command(redis, words));
    redisReply *answer;
    EDDY_TRY(eddy__redis_exchange(redis, words, &answer));
    eddy_status status = EDDY_OK;
    if (answer->type == REDIS_REPLY_ERROR)
        status = eddy_fail(EDDY_EINVAL, "Redis refused %.*s: %s", EDDY_SLICE_ARGS(words.items[0]),
                           answer->str);
    if (status != EDDY_OK || reply == NULL) {
        freeReplyObject(answer);
        return status;
    }
    eddy_arena_defer(arena, freeReplyObject, answer);
    *reply = convert(answer, arena);
    return EDDY_OK;
}
