/* The entries of a cache, in order of use. Its owner does the locking. */
#ifndef EDDY_CACHE_LRU_H
#define EDDY_CACHE_LRU_H

#include <eddy/clock.h>

#include "base/list.h"
#include "base/table.h"

/* It is counted, so that readers on any thread can keep it after the cache has dropped it. */
typedef struct {
    eddy__entry entry;
    eddy__link link;
    eddy_instant expires;
    eddy_slice value; /* ends in a NUL */
    _Atomic size_t references;
    char bytes[];
} eddy__lru_item;

typedef struct {
    size_t max_entries, max_bytes;
    size_t bytes;
    uint64_t evictions;
    eddy__table items;
    eddy__list by_use; /* the latest first */
} eddy__lru;

/* Copies both. The caller has the one reference. */
eddy__lru_item *eddy__lru_item_new(eddy_slice key, eddy_slice value, eddy_instant expires);
void eddy__lru_item_release(void *item);

/* Marks the item as used and lends it, or gives NULL. */
eddy__lru_item *eddy__lru_find(eddy__lru *lru, eddy_slice key, eddy_instant now);

/* Takes its own reference, in place of any item with that key. False if it can never fit. */
bool eddy__lru_put(eddy__lru *lru, eddy__lru_item *item);

void eddy__lru_remove(eddy__lru *lru, eddy_slice key);
void eddy__lru_clear(eddy__lru *lru);

#endif
