/* A hash table of entries that are embedded in their items and keyed by bytes. Zeroed, it is empty
 * and holds no memory. The hash has a random seed, so peers cannot choose colliding keys. */
#ifndef EDDY_BASE_TABLE_H
#define EDDY_BASE_TABLE_H

#include "base/memory.h"

typedef struct eddy__entry {
    struct eddy__entry *next;
    uint64_t hash;
    eddy_slice key;
} eddy__entry;

typedef struct {
    eddy__entry **buckets;
    uint32_t bucket_count;
    uint32_t count;
} eddy__table;

uint64_t eddy__hash(eddy_slice bytes);

eddy__entry *eddy__table_find(const eddy__table *table, eddy_slice key);

/* `key` must not be in the table, and is borrowed until the entry is removed. */
void eddy__table_add(eddy__table *table, eddy__entry *entry, eddy_slice key);
void eddy__table_remove(eddy__table *table, eddy__entry *entry);

/* The entry after `entry`, or with NULL the first, in no set order. */
eddy__entry *eddy__table_next(const eddy__table *table, const eddy__entry *entry);

/* Frees the buckets, not the items, and leaves the table empty and usable. */
void eddy__table_free(eddy__table *table);

static inline void *eddy__entry_item(eddy__entry *entry, size_t offset)
{
    return entry ? (char *)entry - offset : NULL;
}

#define EDDY__TABLE_FIND(table, key, type, member)                                                 \
    ((type *)eddy__entry_item(eddy__table_find(table, key), offsetof(type, member)))
#define EDDY__TABLE_NEXT(table, entry, type, member)                                               \
    ((type *)eddy__entry_item(eddy__table_next(table, entry), offsetof(type, member)))

/* Declares `item` and visits each. The body may remove or free `item`, but add none. */
#define EDDY__TABLE_EACH(table, type, member, item)                                                \
    for (type *item = EDDY__TABLE_NEXT(table, NULL, type, member), *item##_next = NULL;            \
         item != NULL &&                                                                           \
         (item##_next = EDDY__TABLE_NEXT(table, &item->member, type, member), true);               \
         item = item##_next)

#endif
