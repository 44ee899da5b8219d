/* A Redis client for tasks, and on it a cache and a rate limiter that several processes share.
 *
 * One client serves all loops. Each loop has one connection, made at first need and again after a
 * loss, on which the commands of all its tasks are pipelined. */
#ifndef EDDY_REDIS_H
#define EDDY_REDIS_H

#include <eddy/breaker.h>
#include <eddy/cache.h>
#include <eddy/limiter.h>

typedef struct eddy_redis eddy_redis;

typedef struct {
    /* redis://[[user]:password@]host[:port][/database], rediss:// for TLS, or unix:///path.
     * NULL: redis://127.0.0.1:6379 */
    const char *url;
    const char *ca_file;   /* for TLS; NULL: the system's roots */
    eddy_duration timeout; /* to connect, and for silence while a reply is due; 0: 2 s */
    unsigned max_pending;  /* commands on one loop; 0: 10,000 */
    size_t max_bytes;      /* of one reply, and of one loop's unsent commands; 0: 64 MiB */
    eddy_breaker_options breaker;
} eddy_redis_options;

/* Copies `options`, which may be NULL, and does not connect yet. The caller frees the client, from
 * any thread, when no task, cache or limiter uses it any more.
 * EDDY_EINVAL: the URL is malformed. EDDY_ETLS: `ca_file` cannot be used. */
EDDY_MUST_CHECK eddy_status eddy_redis_new(const eddy_redis_options *options, eddy_redis **redis);
void eddy_redis_free(eddy_redis *redis);

typedef enum {
    EDDY_REDIS_NIL,
    EDDY_REDIS_INTEGER,
    EDDY_REDIS_TEXT,
    EDDY_REDIS_ARRAY,
    EDDY_REDIS_ERROR, /* only inside an array */
} eddy_redis_kind;

typedef struct eddy_redis_reply {
    eddy_redis_kind kind;
    int64_t integer;
    eddy_slice text; /* ends in a NUL */
    size_t count;
    const struct eddy_redis_reply *items;
} eddy_redis_reply;

typedef struct {
    const eddy_slice *items;
    size_t count;
} eddy_redis_words;

#define EDDY_REDIS_WORDS(...)                                                                      \
    ((eddy_redis_words){(const eddy_slice[]){__VA_ARGS__},                                         \
                        sizeof((const eddy_slice[]){__VA_ARGS__}) / sizeof(eddy_slice)})

/* Sends one command and waits for its reply, which lives in `arena`. To drop the reply, pass NULL
 * for both. The words are any bytes, borrowed for the call. A command is never sent twice. One
 * whose wait ended early may still have run.
 *
 * EDDY_EINVAL    Redis answered with an error. Or the command would block the shared connection or
 *                change its state, as BLPOP, SUBSCRIBE, MULTI and SELECT do, and was not sent.
 * EDDY_ECONNECT, EDDY_EDNS, EDDY_ETLS, EDDY_EDENIED, EDDY_EBREAKER, EDDY_EBUSY
 *                it was not sent
 * EDDY_EUNKNOWN  the connection was lost or fell silent; it may have run
 * EDDY_ELIMIT    the command or its reply is over max_bytes */
EDDY_MUST_CHECK eddy_status eddy_redis_command(eddy_redis *redis, eddy_redis_words words,
                                               eddy_arena *arena, eddy_redis_reply *reply);

eddy_breaker_state eddy_redis_breaker_state(const eddy_redis *redis);

/* A cache that every process with the same `name` shares. Its size is bounded by the server's
 * maxmemory. A `ttl` of 0 is one minute. Misses are merged within each process, and while Redis
 * cannot be reached eddy_cache_fetch() just loads. The caller frees it with eddy_cache_free(). */
eddy_cache *eddy_redis_cache(eddy_redis *redis, const char *name, eddy_duration ttl);

/* Likewise a limiter. The caller frees it with eddy_limiter_free(). */
eddy_limiter *eddy_redis_limiter(eddy_redis *redis, const char *name,
                                 const eddy_limiter_options *options);

#endif
