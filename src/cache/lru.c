#include "cache/lru.h"

eddy__lru_item *eddy__lru_item_new(eddy_slice key, eddy_slice value, eddy_instant expires)
{
    eddy__lru_item *item = eddy__alloc(sizeof(*item) + key.len + value.len + 1);
    char *copy = item->bytes + key.len;
    *item = (eddy__lru_item){.entry.key = {item->bytes, key.len},
                             .expires = expires,
                             .value = {copy, value.len},
                             .references = 1};
    if (key.len > 0)
        memcpy(item->bytes, key.data, key.len);
    if (value.len > 0)
        memcpy(copy, value.data, value.len);
    copy[value.len] = '\0';
    return item;
}

void eddy__lru_item_release(void *item)
{
    if (--((eddy__lru_item *)item)->references == 0)
        free(item);
}

static size_t size_of(const eddy__lru_item *item)
{
    return sizeof(*item) + item->entry.key.len + item->value.len + 1;
}

static void drop(eddy__lru *lru, eddy__lru_item *item)
{
    lru->bytes -= size_of(item);
    eddy__table_remove(&lru->items, &item->entry);
    eddy__link_remove(&item->link);
    eddy__lru_item_release(item);
}

eddy__lru_item *eddy__lru_find(eddy__lru *lru, eddy_slice key, eddy_instant now)
{
    eddy__lru_item *item = EDDY__TABLE_FIND(&lru->items, key, eddy__lru_item, entry);
    if (item == NULL)
        return NULL;
    if (item->expires <= now) {
        drop(lru, item);
        return NULL;
    }
    eddy__link_remove(&item->link);
    eddy__list_prepend(&lru->by_use, &item->link);
    return item;
}

void eddy__lru_remove(eddy__lru *lru, eddy_slice key)
{
    eddy__lru_item *item = EDDY__TABLE_FIND(&lru->items, key, eddy__lru_item, entry);
    if (item != NULL)
        drop(lru, item);
}

bool eddy__lru_put(eddy__lru *lru, eddy__lru_item *item)
{
    eddy__lru_remove(lru, item->entry.key);
    size_t size = size_of(item);
    if (size > lru->max_bytes)
        return false;
    while (lru->items.count >= lru->max_entries || size > lru->max_bytes - lru->bytes) {
        drop(lru, EDDY__OWNER(eddy__list_last(&lru->by_use), eddy__lru_item, link));
        lru->evictions++;
    }
    item->references++;
    lru->bytes += size;
    eddy__table_add(&lru->items, &item->entry, item->entry.key);
    eddy__list_prepend(&lru->by_use, &item->link);
    return true;
}

void eddy__lru_clear(eddy__lru *lru)
{
    EDDY__LIST_EACH(&lru->by_use, eddy__lru_item, link, item)
        drop(lru, item);
    eddy__table_free(&lru->items);
}
