#include "base/table.h"

#include <xxhash.h>

enum {
    FIRST_BUCKET_COUNT = 4
};

static uint64_t seed;

__attribute__((constructor(101))) static void choose_seed(void)
{
    eddy__random(&seed, sizeof(seed));
}

uint64_t eddy__hash(eddy_slice bytes)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.len, seed);
}

static eddy__entry **bucket_of(const eddy__table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

eddy__entry *eddy__table_find(const eddy__table *table, eddy_slice key)
{
    if (table->count == 0)
        return NULL;
    uint64_t hash = eddy__hash(key);
    for (eddy__entry *entry = *bucket_of(table, hash); entry != NULL; entry = entry->next)
        if (entry->hash == hash && eddy_slice_equal(entry->key, key))
            return entry;
    return NULL;
}

static void link_entry(eddy__table *table, eddy__entry *entry)
{
    eddy__entry **bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(eddy__table *table)
{
    eddy__table old = *table;
    table->bucket_count = old.bucket_count ? old.bucket_count * 2 : FIRST_BUCKET_COUNT;
    table->buckets = eddy__zalloc(table->bucket_count, sizeof(eddy__entry *));
    for (uint32_t i = 0; i < old.bucket_count; i++) {
        for (eddy__entry *entry = old.buckets[i], *next; entry != NULL; entry = next) {
            next = entry->next;
            link_entry(table, entry);
        }
    }
    free(old.buckets);
}

void eddy__table_add(eddy__table *table, eddy__entry *entry, eddy_slice key)
{
    if (table->count == table->bucket_count)
        grow(table);
    entry->key = key;
    entry->hash = eddy__hash(key);
    link_entry(table, entry);
    table->count++;
}

void eddy__table_remove(eddy__table *table, eddy__entry *entry)
{
    eddy__entry **place = bucket_of(table, entry->hash);
    while (*place != entry)
        place = &(*place)->next;
    *place = entry->next;
    table->count--;
}

eddy__entry *eddy__table_next(const eddy__table *table, const eddy__entry *entry)
{
    if (entry != NULL && entry->next != NULL)
        return entry->next;
    size_t i = entry ? (size_t)(bucket_of(table, entry->hash) - table->buckets) + 1 : 0;
    for (; i < table->bucket_count; i++)
        if (table->buckets[i] != NULL)
            return table->buckets[i];
    return NULL;
}

void eddy__table_free(eddy__table *table)
{
    free(table->buckets);
    *table = (eddy__table){0};
}
