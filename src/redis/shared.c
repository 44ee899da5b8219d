/* The cache and the limiter that processes share through Redis. */
#include <eddy/redis.h>

#include "base/ascii.h"
#include "base/memory.h"
#include "cache/remote.h"

#include <inttypes.h>

/* A cache key holds 'V' and the value, or while it is being loaded 'L' and a lease. Changing the
 * key removes the lease, so a load that began before the change cannot store what it read. */
static const char take_lease[] = "local held = redis.call('GET', KEYS[1]) "
                                 "if held then return held end "
                                 "redis.call('SET', KEYS[1], ARGV[1], 'PX', 60000) "
                                 "return ARGV[1]";

static const char store_if_leased[] = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "
                                      "redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) "
                                      "return 1";

static const char count_hit[] = "local hits = tonumber(redis.call('GET', KEYS[1]) or 0) + 1 "
                                "if hits <= tonumber(ARGV[1]) then redis.call('INCR', KEYS[1]) end "
                                "if redis.call('PTTL', KEYS[1]) < 0 then "
                                "  redis.call('PEXPIRE', KEYS[1], ARGV[2]) end "
                                "return {hits, redis.call('PTTL', KEYS[1])}";

static const char refund_hit[] = "if tonumber(redis.call('GET', KEYS[1]) or 0) > 0 then "
                                 "  redis.call('DECR', KEYS[1]) end";

struct store {
    eddy_redis *redis;
    size_t prefix_len;
    char prefix[];
};

/* One operation. It has its own arena, so that a long-lived task's does not grow. */
struct call {
    eddy_redis *redis;
    eddy_arena *arena;
    eddy_slice key;
    eddy_redis_reply reply;
};

/* The name is escaped, so that no prefix starts another or reads as a pattern. */
static struct store *store_new(eddy_redis *redis, const char *kind, const char *name)
{
    eddy_buffer prefix = {0};
    eddy_buffer_printf(&prefix, "eddy:%s:", kind);
    for (; *name != '\0'; name++) {
        if (eddy__ascii_is_letter(*name) || eddy__ascii_is_digit(*name) || strchr("-_.", *name))
            eddy_buffer_append_byte(&prefix, *name);
        else
            eddy_buffer_printf(&prefix, "%%%02X", (unsigned char)*name);
    }
    eddy_buffer_append_byte(&prefix, ':');
    struct store *store = eddy__alloc(sizeof(*store) + prefix.len);
    *store = (struct store){redis, prefix.len};
    memcpy(store->prefix, prefix.data, prefix.len);
    eddy_buffer_free(&prefix);
    return store;
}

static eddy_slice join(eddy_arena *arena, eddy_slice first, eddy_slice second)
{
    char *bytes = eddy_arena_alloc(arena, first.len + second.len);
    memcpy(bytes, first.data, first.len);
    if (second.len > 0)
        memcpy(bytes + first.len, second.data, second.len);
    return (eddy_slice){bytes, first.len + second.len};
}

static struct call call_begin(const struct store *store, eddy_slice key)
{
    eddy_arena *arena = eddy_arena_new();
    eddy_slice prefix = {store->prefix, store->prefix_len};
    return (struct call){store->redis, arena, .key = join(arena, prefix, key)};
}

static eddy_status call_end(struct call *call, eddy_status status)
{
    eddy_arena_free(call->arena);
    return status;
}

#define SEND(call, ...)                                                                            \
    eddy_redis_command((call)->redis, EDDY_REDIS_WORDS(__VA_ARGS__), (call)->arena, &(call)->reply)
#define EVAL(call, script, ...)                                                                    \
    SEND(call, EDDY_LITERAL("EVAL"), eddy_slice_of(script), EDDY_LITERAL("1"), __VA_ARGS__)

static eddy_slice number(struct call *call, int64_t value)
{
    return eddy_slice_of(eddy_arena_printf(call->arena, "%" PRId64, value));
}

/* Rounded up. EDDY_NEVER comes to 292 years. */
static eddy_slice milliseconds(struct call *call, eddy_duration duration)
{
    return number(call, duration > 0 ? (duration - 1) / EDDY_MILLISECONDS(1) + 1 : 1);
}

static eddy_slice lease_text(struct call *call, const eddy__cache_lease *lease)
{
    return join(call->arena, EDDY_LITERAL("L"), (eddy_slice){lease->bytes, sizeof(lease->bytes)});
}

static eddy_status look_up(struct call *call, eddy__cache_lease *lease, eddy_buffer *value)
{
    EDDY_TRY(SEND(call, EDDY_LITERAL("GET"), call->key));
    if (call->reply.kind == EDDY_REDIS_NIL && lease != NULL) {
        eddy__random(lease, sizeof(*lease));
        EDDY_TRY(EVAL(call, take_lease, call->key, lease_text(call, lease)));
    }
    eddy_slice held = call->reply.text;
    if (eddy_slice_starts(held, "V")) {
        eddy_buffer_append(value, eddy_slice_skip(held, 1));
        return EDDY_OK;
    }
    if (lease != NULL && held.len != 1 + sizeof(*lease))
        return eddy_fail(EDDY_EPROTOCOL, "something else has written to a key of the cache");
    if (lease != NULL)
        memcpy(lease, held.data + 1, sizeof(*lease));
    return eddy_fail(EDDY_ENOTFOUND, "the key is not in the cache");
}

static eddy_status cache_get(void *store, eddy_slice key, eddy__cache_lease *lease,
                             eddy_buffer *value)
{
    struct call call = call_begin(store, key);
    return call_end(&call, look_up(&call, lease, value));
}

static eddy_status cache_set(void *store, eddy_slice key, const eddy__cache_lease *lease,
                             eddy_slice value, eddy_duration ttl)
{
    struct call call = call_begin(store, key);
    eddy_slice held = join(call.arena, EDDY_LITERAL("V"), value), life = milliseconds(&call, ttl);
    eddy_status status =
        lease ? EVAL(&call, store_if_leased, call.key, lease_text(&call, lease), held, life)
              : SEND(&call, EDDY_LITERAL("SET"), call.key, held, EDDY_LITERAL("PX"), life);
    if (status == EDDY_ELIMIT && lease == NULL && SEND(&call, EDDY_LITERAL("UNLINK"), call.key))
        status = EDDY_EUNKNOWN;
    return call_end(&call, status);
}

static eddy_status cache_remove(void *store, eddy_slice key)
{
    struct call call = call_begin(store, key);
    return call_end(&call, SEND(&call, EDDY_LITERAL("UNLINK"), call.key));
}

static bool is_pair(const eddy_redis_reply *reply)
{
    return reply->kind == EDDY_REDIS_ARRAY && reply->count == 2;
}

static eddy_status fail_reply(void)
{
    return eddy_fail(EDDY_EPROTOCOL, "Redis gave a reply of the wrong shape");
}

/* Removes one batch of the keys that match, and moves `cursor` on. */
static eddy_status remove_batch(struct call *call, eddy_buffer *cursor)
{
    EDDY_TRY(SEND(call, EDDY_LITERAL("SCAN"), eddy_buffer_slice(cursor), EDDY_LITERAL("MATCH"),
                  call->key, EDDY_LITERAL("COUNT"), EDDY_LITERAL("1000")));
    if (!is_pair(&call->reply))
        return fail_reply();
    cursor->len = 0;
    eddy_buffer_append(cursor, call->reply.items[0].text);
    const eddy_redis_reply *keys = &call->reply.items[1];
    if (keys->count == 0)
        return EDDY_OK;
    eddy_slice *words = eddy_arena_zalloc(call->arena, keys->count + 1, sizeof(*words));
    words[0] = EDDY_LITERAL("UNLINK");
    for (size_t i = 0; i < keys->count; i++)
        words[i + 1] = keys->items[i].text;
    return eddy_redis_command(call->redis, (eddy_redis_words){words, keys->count + 1}, NULL, NULL);
}

static eddy_status cache_clear(void *store)
{
    eddy_buffer cursor = {0};
    eddy_buffer_append_text(&cursor, "0");
    eddy_status status;
    do {
        struct call call = call_begin(store, EDDY_LITERAL("*"));
        status = call_end(&call, remove_batch(&call, &cursor));
    } while (status == EDDY_OK && !eddy_slice_is(eddy_buffer_slice(&cursor), "0"));
    eddy_buffer_free(&cursor);
    return status;
}

eddy_cache *eddy_redis_cache(eddy_redis *redis, const char *name, eddy_duration ttl)
{
    static const eddy__cache_remote remote = {cache_get, cache_set, cache_remove, cache_clear};
    return eddy__cache_new_remote(&(eddy_cache_options){.name = name, .ttl = ttl}, &remote,
                                  store_new(redis, "cache", name));
}

static eddy_status limiter_hit(void *store, eddy_slice key, uint32_t limit, eddy_duration length,
                               eddy__limiter_window *window)
{
    struct call call = call_begin(store, key);
    eddy_status status =
        EVAL(&call, count_hit, call.key, number(&call, limit), milliseconds(&call, length));
    if (status == EDDY_OK && !is_pair(&call.reply))
        status = fail_reply();
    if (status == EDDY_OK) {
        int64_t left = call.reply.items[1].integer;
        bool sane = left >= 0 && left <= length / EDDY_MILLISECONDS(1);
        *window = (eddy__limiter_window){(uint64_t)call.reply.items[0].integer,
                                         sane ? EDDY_MILLISECONDS(left) : length};
    }
    return call_end(&call, status);
}

static eddy_status limiter_refund(void *store, eddy_slice key)
{
    struct call call = call_begin(store, key);
    return call_end(&call, EVAL(&call, refund_hit, call.key));
}

eddy_limiter *eddy_redis_limiter(eddy_redis *redis, const char *name,
                                 const eddy_limiter_options *options)
{
    static const eddy__limiter_remote remote = {limiter_hit, limiter_refund};
    return eddy__limiter_new_remote(options, &remote, store_new(redis, "limit", name));
}
