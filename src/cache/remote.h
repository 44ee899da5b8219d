/* How a cache or a limiter keeps its state somewhere that several processes share. The operations
 * wait. `store` is theirs, and is passed to free() with the cache or limiter. */
#ifndef EDDY_CACHE_REMOTE_H
#define EDDY_CACHE_REMOTE_H

#include <eddy/cache.h>
#include <eddy/limiter.h>

/* The right to store a loaded value, which a change of its key revokes. */
typedef struct {
    char bytes[16];
} eddy__cache_lease;

typedef struct {
    /* Appends to `value`, or fails with EDDY_ENOTFOUND and then fills `lease` if it is given. */
    eddy_status (*get)(void *store, eddy_slice key, eddy__cache_lease *lease, eddy_buffer *value);
    /* With a `lease`, does nothing unless it still holds. */
    eddy_status (*set)(void *store, eddy_slice key, const eddy__cache_lease *lease,
                       eddy_slice value, eddy_duration ttl);
    eddy_status (*remove)(void *store, eddy_slice key);
    eddy_status (*clear)(void *store);
} eddy__cache_remote;

eddy_cache *eddy__cache_new_remote(const eddy_cache_options *options,
                                   const eddy__cache_remote *remote, void *store);

typedef struct {
    uint64_t hits;
    eddy_duration left;
} eddy__limiter_window;

typedef struct {
    eddy_status (*hit)(void *store, eddy_slice key, uint32_t limit, eddy_duration length,
                       eddy__limiter_window *window);
    eddy_status (*refund)(void *store, eddy_slice key);
} eddy__limiter_remote;

eddy_limiter *eddy__limiter_new_remote(const eddy_limiter_options *options,
                                       const eddy__limiter_remote *remote, void *store);

#endif
