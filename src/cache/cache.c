#include <eddy/metrics.h>

#include "base/error.h"
#include "cache/lru.h"
#include "cache/remote.h"
#include "task/shared_wait.h"

enum {
    DEFAULT_MAX_ENTRIES = 10000,
    DEFAULT_MAX_BYTES = 64 * 1024 * 1024,
    /* Up to this, copying a value is cheaper than counting a reference to it. */
    SMALL_VALUE = 256,
};

/* One lock, held for tens of nanoseconds, buys exact bounds and invalidation without delay. */
struct eddy_cache {
    pthread_mutex_t mutex;
    eddy__lru lru; /* empty if the cache is remote */
    eddy__table loads;
    uint64_t hits, misses, merged;
    char *name;
    eddy_duration ttl;
    const eddy__cache_remote *remote;
    void *store;
};

/* A load in progress, on its task's stack. */
struct load {
    eddy__entry entry;
    eddy__list followers;
    bool outdated; /* its key has changed, and it has left the table */
};

/* What a follower is told. With neither an item nor a failure, it must try again. */
struct outcome {
    eddy__lru_item *item;
    eddy_status status;
    eddy__error_slot error;
};

static void collect(eddy_scrape *scrape, void *arg)
{
    static eddy_metric metrics[] = {
        {EDDY_COUNTER, "cache_hits_total", "Look-ups that found a value.", .labels = {"cache"}},
        {EDDY_COUNTER, "cache_misses_total", "Look-ups that found none.", .labels = {"cache"}},
        {EDDY_COUNTER, "cache_evictions_total", "Entries dropped for room.", .labels = {"cache"}},
        {EDDY_GAUGE, "cache_entries", "Entries in this process.", .labels = {"cache"}},
        {EDDY_GAUGE, "cache_bytes", "Memory that they take.", .labels = {"cache"}},
    };
    eddy_cache *cache = arg;
    eddy_cache_stats stats = eddy_cache_measure(cache);
    const uint64_t values[] = {stats.hits, stats.misses, stats.evictions, stats.entries,
                               stats.bytes};
    for (size_t i = 0; i < EDDY__COUNT(metrics); i++)
        eddy_scrape_add(scrape, &metrics[i], EDDY_LABELS(cache->name), (double)values[i]);
}

eddy_cache *eddy_cache_new(const eddy_cache_options *options)
{
    eddy_cache_options chosen = options ? *options : (eddy_cache_options){0};
    eddy_cache *cache = EDDY__NEW(eddy_cache);
    *cache = (eddy_cache){
        .mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .lru.max_entries = chosen.max_entries ? chosen.max_entries : DEFAULT_MAX_ENTRIES,
        .lru.max_bytes = chosen.max_bytes ? chosen.max_bytes : DEFAULT_MAX_BYTES,
        .ttl = chosen.ttl ? chosen.ttl : EDDY_SECONDS(60),
        .name = eddy__copy_text(chosen.name ? chosen.name : "default"),
    };
    eddy_metrics_add_collector(collect, cache);
    return cache;
}

eddy_cache *eddy__cache_new_remote(const eddy_cache_options *options,
                                   const eddy__cache_remote *remote, void *store)
{
    eddy_cache *cache = eddy_cache_new(options);
    cache->remote = remote;
    cache->store = store;
    return cache;
}

void eddy_cache_free(eddy_cache *cache)
{
    if (cache == NULL)
        return;
    eddy_metrics_remove_collector(collect, cache);
    free(cache->name);
    eddy__lru_clear(&cache->lru);
    eddy__table_free(&cache->loads);
    pthread_mutex_destroy(&cache->mutex);
    free(cache->store);
    free(cache);
}

static eddy_instant recent_now(void)
{
    const eddy_loop *loop = eddy_loop_current();
    return loop ? eddy_loop_now(loop) : eddy_clock_now();
}

/* Takes over a reference. */
static eddy_slice lend(eddy__lru_item *item, eddy_arena *arena)
{
    eddy_arena_defer(arena, eddy__lru_item_release, item);
    return item->value;
}

/* With the lock held. */
static bool look_up(eddy_cache *cache, eddy_slice key, eddy_arena *arena, eddy_slice *value)
{
    eddy__lru_item *item = eddy__lru_find(&cache->lru, key, recent_now());
    if (item == NULL)
        return false;
    cache->hits++;
    if (item->value.len <= SMALL_VALUE) {
        *value = (eddy_slice){eddy_arena_copy(arena, item->value), item->value.len};
    } else {
        item->references++;
        *value = lend(item, arena);
    }
    return true;
}

static eddy_status get_remote(eddy_cache *cache, eddy_slice key, eddy__cache_lease *lease,
                              eddy_buffer *value)
{
    eddy_status status = cache->remote->get(cache->store, key, lease, value);
    pthread_mutex_lock(&cache->mutex);
    cache->hits += status == EDDY_OK;
    cache->misses += status != EDDY_OK;
    pthread_mutex_unlock(&cache->mutex);
    return status;
}

eddy_status eddy_cache_get(eddy_cache *cache, eddy_slice key, eddy_arena *arena, eddy_slice *value)
{
    *value = (eddy_slice){0};
    if (cache->remote != NULL) {
        eddy_buffer bytes = {0};
        eddy_status status = get_remote(cache, key, NULL, &bytes);
        if (status == EDDY_OK)
            *value = (eddy_slice){eddy_arena_copy(arena, eddy_buffer_slice(&bytes)), bytes.len};
        eddy_buffer_free(&bytes);
        return status;
    }
    pthread_mutex_lock(&cache->mutex);
    bool found = look_up(cache, key, arena, value);
    cache->misses += !found;
    pthread_mutex_unlock(&cache->mutex);
    return found ? EDDY_OK : eddy_fail(EDDY_ENOTFOUND, "the key is not in the cache");
}

/* A store that cannot be reached only makes the cache slower, so its failures are passed over. */
static eddy_status load_through_remote(eddy_cache *cache, eddy_slice key, eddy_cache_loader loader,
                                       void *arg, eddy_buffer *value)
{
    eddy__cache_lease lease;
    eddy_status lookup = get_remote(cache, key, &lease, value);
    if (lookup == EDDY_OK)
        return EDDY_OK;
    EDDY_TRY(eddy_task_check());
    EDDY_TRY(loader(arg, key, value));
    if (lookup == EDDY_ENOTFOUND)
        cache->remote->set(cache->store, key, &lease, eddy_buffer_slice(value), cache->ttl);
    return EDDY_OK;
}

static void outdate(eddy_cache *cache, struct load *load)
{
    if (load == NULL || load->outdated)
        return;
    load->outdated = true;
    eddy__table_remove(&cache->loads, &load->entry);
}

static void publish(eddy_cache *cache, struct load *load, const struct outcome *outcome)
{
    pthread_mutex_lock(&cache->mutex);
    if (outcome->item != NULL && !load->outdated && cache->remote == NULL)
        eddy__lru_put(&cache->lru, outcome->item);
    outdate(cache, load);
    for (struct outcome *told; (told = eddy__shared_first(&load->followers)) != NULL;) {
        *told = *outcome;
        if (told->item != NULL)
            told->item->references++;
        eddy__shared_wake_first(&load->followers);
    }
    pthread_mutex_unlock(&cache->mutex);
}

/* Called with the lock held, which it releases. */
static eddy_status lead(eddy_cache *cache, eddy_slice key, eddy_cache_loader loader, void *arg,
                        struct outcome *outcome)
{
    struct load load = {0};
    eddy__table_add(&cache->loads, &load.entry, key);
    cache->misses += cache->remote == NULL;
    pthread_mutex_unlock(&cache->mutex);

    eddy_buffer value = {0};
    eddy_status status = cache->remote ? load_through_remote(cache, key, loader, arg, &value)
                                       : loader(arg, key, &value);
    *outcome = (struct outcome){0};
    if (status == EDDY_OK) {
        outcome->item =
            eddy__lru_item_new(key, eddy_buffer_slice(&value), eddy__from_now(cache->ttl));
    } else if (!eddy__task_is_interrupted()) {
        outcome->status = status;
        memcpy(outcome->error.text, eddy_last_error(), strlen(eddy_last_error()) + 1);
    }
    eddy_buffer_free(&value);
    publish(cache, &load, outcome);
    return status;
}

static struct load *find_load(const eddy_cache *cache, eddy_slice key)
{
    return EDDY__TABLE_FIND(&cache->loads, key, struct load, entry);
}

eddy_status eddy_cache_fetch(eddy_cache *cache, eddy_slice key, eddy_cache_loader load, void *arg,
                             eddy_arena *arena, eddy_slice *value)
{
    *value = (eddy_slice){0};
    struct outcome outcome;
    do {
        pthread_mutex_lock(&cache->mutex);
        if (look_up(cache, key, arena, value)) {
            pthread_mutex_unlock(&cache->mutex);
            return EDDY_OK;
        }
        struct load *running = find_load(cache, key);
        if (running == NULL) {
            EDDY_TRY(lead(cache, key, load, arg, &outcome));
            break;
        }
        cache->misses++;
        cache->merged++;
        EDDY_TRY(eddy__shared_park(&running->followers, &cache->mutex,
                                   "another task to load a cache entry", &outcome));
        if (outcome.status != EDDY_OK)
            return eddy_fail(outcome.status, "%s", outcome.error.text);
    } while (outcome.item == NULL);
    *value = lend(outcome.item, arena);
    return EDDY_OK;
}

/* Replaces the entry for `key`, or with a NULL `item` removes it. False if it does not fit. */
static bool change(eddy_cache *cache, eddy_slice key, eddy__lru_item *item)
{
    pthread_mutex_lock(&cache->mutex);
    outdate(cache, find_load(cache, key));
    eddy__lru_remove(&cache->lru, key);
    bool fits = item == NULL || eddy__lru_put(&cache->lru, item);
    pthread_mutex_unlock(&cache->mutex);
    return fits;
}

eddy_status eddy_cache_set(eddy_cache *cache, eddy_slice key, eddy_slice value, eddy_duration ttl)
{
    ttl = ttl ? ttl : cache->ttl;
    if (cache->remote != NULL) {
        eddy_status status = cache->remote->set(cache->store, key, NULL, value, ttl);
        change(cache, key, NULL);
        return status;
    }
    eddy__lru_item *item = eddy__lru_item_new(key, value, eddy__from_now(ttl));
    bool fits = change(cache, key, item);
    eddy__lru_item_release(item);
    return fits ? EDDY_OK
                : eddy_fail(EDDY_ELIMIT, "a value of %zu bytes cannot fit a cache of %zu",
                            value.len, cache->lru.max_bytes);
}

eddy_status eddy_cache_invalidate(eddy_cache *cache, eddy_slice key)
{
    eddy_status status = cache->remote ? cache->remote->remove(cache->store, key) : EDDY_OK;
    change(cache, key, NULL);
    return status;
}

eddy_status eddy_cache_clear(eddy_cache *cache)
{
    eddy_status status = cache->remote ? cache->remote->clear(cache->store) : EDDY_OK;
    pthread_mutex_lock(&cache->mutex);
    EDDY__TABLE_EACH(&cache->loads, struct load, entry, load)
        outdate(cache, load);
    eddy__lru_clear(&cache->lru);
    pthread_mutex_unlock(&cache->mutex);
    return status;
}

eddy_cache_stats eddy_cache_measure(eddy_cache *cache)
{
    pthread_mutex_lock(&cache->mutex);
    eddy_cache_stats stats = {.entries = cache->lru.items.count,
                              .bytes = cache->lru.bytes,
                              .hits = cache->hits,
                              .misses = cache->misses,
                              .merged = cache->merged,
                              .evictions = cache->lru.evictions};
    pthread_mutex_unlock(&cache->mutex);
    return stats;
}
