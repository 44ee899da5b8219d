#include "base/list.h"
#include "base/table.h"
#include "cache/remote.h"

#include <pthread.h>

enum {
    DEFAULT_LIMIT = 100,
    DEFAULT_MAX_KEYS = 100000,
};

/* Keys are kept as their hash, which has a secret seed, so that long ones cost no more memory. */
struct window {
    eddy__entry entry;
    eddy__link link;
    uint64_t key;
    eddy_instant opened;
    uint64_t hits;
};

struct eddy_limiter {
    eddy_limiter_options options;
    const eddy__limiter_remote *remote;
    void *store;
    pthread_mutex_t mutex;
    eddy__table windows;
    eddy__list by_age; /* all are equally long, so the first ends first */
};

eddy_limiter *eddy__limiter_new_remote(const eddy_limiter_options *options,
                                       const eddy__limiter_remote *remote, void *store)
{
    eddy_limiter_options chosen = options ? *options : (eddy_limiter_options){0};
    chosen.limit = chosen.limit ? chosen.limit : DEFAULT_LIMIT;
    chosen.window = chosen.window > 0 ? chosen.window : EDDY_SECONDS(60);
    chosen.max_keys = chosen.max_keys ? chosen.max_keys : DEFAULT_MAX_KEYS;
    eddy_limiter *limiter = EDDY__NEW(eddy_limiter);
    *limiter =
        (eddy_limiter){chosen, remote, store, .mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    return limiter;
}

eddy_limiter *eddy_limiter_new(const eddy_limiter_options *options)
{
    return eddy__limiter_new_remote(options, NULL, NULL);
}

void eddy_limiter_free(eddy_limiter *limiter)
{
    if (limiter == NULL)
        return;
    EDDY__LIST_EACH(&limiter->by_age, struct window, link, window)
        free(window);
    eddy__table_free(&limiter->windows);
    pthread_mutex_destroy(&limiter->mutex);
    free(limiter->store);
    free(limiter);
}

static eddy_slice bytes_of(const uint64_t *key)
{
    return (eddy_slice){(const char *)key, sizeof(*key)};
}

static struct window *find(const eddy_limiter *limiter, uint64_t key)
{
    return EDDY__TABLE_FIND(&limiter->windows, bytes_of(&key), struct window, entry);
}

static eddy_duration time_left(const eddy_limiter *limiter, const struct window *window,
                               eddy_instant now)
{
    return limiter->options.window - (now - window->opened);
}

static void forget(eddy_limiter *limiter, struct window *window)
{
    eddy__table_remove(&limiter->windows, &window->entry);
    eddy__link_remove(&window->link);
    free(window);
}

static struct window *open_window(eddy_limiter *limiter, uint64_t key, eddy_instant now)
{
    /* Two for each new one is enough to shrink, and no caller pays for a whole burst. */
    for (int i = 0; i < 2; i++) {
        struct window *oldest = EDDY__LIST_FIRST(&limiter->by_age, struct window, link);
        if (oldest != NULL && (time_left(limiter, oldest, now) <= 0 ||
                               limiter->windows.count >= limiter->options.max_keys))
            forget(limiter, oldest);
    }
    struct window *window = EDDY__NEW(struct window);
    window->key = key;
    window->opened = now;
    eddy__table_add(&limiter->windows, &window->entry, bytes_of(&window->key));
    eddy__list_append(&limiter->by_age, &window->link);
    return window;
}

static eddy__limiter_window hit_here(eddy_limiter *limiter, uint64_t key)
{
    pthread_mutex_lock(&limiter->mutex);
    eddy_instant now = eddy_clock_now();
    struct window *window = find(limiter, key);
    if (window != NULL && time_left(limiter, window, now) <= 0) {
        forget(limiter, window);
        window = NULL;
    }
    if (window == NULL)
        window = open_window(limiter, key, now);
    eddy__limiter_window seen = {window->hits + 1, time_left(limiter, window, now)};
    if (window->hits < limiter->options.limit)
        window->hits++;
    pthread_mutex_unlock(&limiter->mutex);
    return seen;
}

eddy_limiter_verdict eddy_limiter_hit(eddy_limiter *limiter, eddy_slice key)
{
    uint32_t limit = limiter->options.limit;
    eddy__limiter_window window;
    if (limiter->remote == NULL ||
        limiter->remote->hit(limiter->store, key, limit, limiter->options.window, &window) !=
            EDDY_OK)
        window = hit_here(limiter, eddy__hash(key));
    return (eddy_limiter_verdict){
        .allowed = window.hits <= limit,
        .limit = limit,
        .remaining = window.hits < limit ? limit - (uint32_t)window.hits : 0,
        .reset = window.left,
    };
}

void eddy_limiter_refund(eddy_limiter *limiter, eddy_slice key)
{
    if (limiter->remote != NULL && limiter->remote->refund(limiter->store, key) == EDDY_OK)
        return;
    pthread_mutex_lock(&limiter->mutex);
    struct window *window = find(limiter, eddy__hash(key));
    if (window != NULL && window->hits > 0)
        window->hits--;
    pthread_mutex_unlock(&limiter->mutex);
}
