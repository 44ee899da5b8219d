/* A cache of bytes by key, bounded by entries and bytes, that drops the least recently used.
 *
 * One cache serves every thread: a change is seen on all loops by the time its call returns. Only
 * eddy_cache_fetch() needs a task. A cache made by eddy_redis_cache() has the same calls, but they
 * all wait and may fail as eddy_redis_command() does. */
#ifndef EDDY_CACHE_H
#define EDDY_CACHE_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/clock.h>

typedef struct eddy_cache eddy_cache;

typedef struct {
    const char *name;   /* labels its metrics; copied. NULL: "default" */
    size_t max_entries; /* 0: 10,000 */
    size_t max_bytes;   /* of keys, values and about 100 for each entry; 0: 64 MiB */
    eddy_duration ttl;  /* 0: one minute. EDDY_NEVER is allowed. */
} eddy_cache_options;

/* `options` may be NULL. The caller frees the cache when no thread uses it any more. */
eddy_cache *eddy_cache_new(const eddy_cache_options *options);
void eddy_cache_free(eddy_cache *cache);

/* `*value` ends in a NUL and lasts as long as `arena`, whatever happens to the entry.
 * EDDY_ENOTFOUND: the key is absent or has expired. */
EDDY_MUST_CHECK eddy_status eddy_cache_get(eddy_cache *cache, eddy_slice key, eddy_arena *arena,
                                           eddy_slice *value);

/* Appends the value for `key` to `value`. It runs in the task that missed, and may wait. Other
 * tasks get its result too, so that must depend on `key` alone, and it must not stage a reply. */
typedef eddy_status (*eddy_cache_loader)(void *arg, eddy_slice key, eddy_buffer *value);

/* As eddy_cache_get(), but a miss calls `load` and stores its value. Tasks on any loop that miss
 * the key meanwhile wait and share the result, or the failure, which is not stored. If the loading
 * task is canceled or late, one of them loads instead. A value whose key was changed or invalidated
 * during the load is returned but not stored. */
EDDY_MUST_CHECK eddy_status eddy_cache_fetch(eddy_cache *cache, eddy_slice key,
                                             eddy_cache_loader load, void *arg, eddy_arena *arena,
                                             eddy_slice *value);

/* Copies both. A `ttl` of 0 is the cache's.
 * EDDY_ELIMIT: the entry alone exceeds max_bytes. The old value is gone all the same. */
EDDY_MUST_CHECK eddy_status eddy_cache_set(eddy_cache *cache, eddy_slice key, eddy_slice value,
                                           eddy_duration ttl);

/* Drop one key, or all. Only a cache in Redis can fail. */
EDDY_MUST_CHECK eddy_status eddy_cache_invalidate(eddy_cache *cache, eddy_slice key);
EDDY_MUST_CHECK eddy_status eddy_cache_clear(eddy_cache *cache);

typedef struct {
    size_t entries, bytes; /* in this process */
    uint64_t hits, misses;
    uint64_t merged; /* misses that waited for another task's load */
    uint64_t evictions;
} eddy_cache_stats;

eddy_cache_stats eddy_cache_measure(eddy_cache *cache);

#endif
