#include "pgpool/session/cache.h"

#include <stdio.h>

/* Each process has its own, since the client of one pool may be another. */
static char name_prefix[sizeof("eddy:01234567:")];

__attribute__((constructor)) static void choose_name_prefix(void)
{
    uint32_t tag;
    eddy__random(&tag, sizeof(tag));
    snprintf(name_prefix, sizeof(name_prefix), "eddy:%08x:", tag);
}

struct cached {
    eddy__entry entry; /* keyed by the address in `key` */
    eddy__link use;
    eddy__atom *key, *shape;
    uint32_t number;
};

eddy_slice eddy__server_name_of(uint32_t number, eddy__server_name *storage)
{
    char *end = storage->text + sizeof(storage->text) - 1, *start = end;
    *end = '\0';
    if (number == 0)
        return (eddy_slice){end, 0};
    for (; number > 0; number /= 10)
        *--start = (char)('0' + number % 10);
    start -= sizeof(name_prefix) - 1;
    memcpy(start, name_prefix, sizeof(name_prefix) - 1);
    return (eddy_slice){start, (size_t)(end - start)};
}

bool eddy__is_server_name(eddy_slice name)
{
    return eddy_slice_starts(name, name_prefix);
}

static eddy_slice address_of(eddy__atom *const *key)
{
    return (eddy_slice){(const char *)key, sizeof(eddy__atom *)};
}

uint32_t eddy__cache_find(eddy__statement_cache *cache, const eddy__statement *statement)
{
    struct cached *cached =
        EDDY__TABLE_FIND(&cache->entries, address_of(&statement->key), struct cached, entry);
    if (cached == NULL || cached->shape != statement->shape)
        return 0;
    eddy__link_remove(&cached->use);
    eddy__list_append(&cache->by_use, &cached->use);
    return cached->number;
}

uint32_t eddy__cache_make_room(eddy__statement_cache *cache, uint32_t limit)
{
    cache->limit = limit ? limit : 1;
    eddy__cache_trim(cache, cache->limit - 1);
    if (++cache->last_number == 0)
        cache->last_number = 1;
    return cache->last_number;
}

static void forget(eddy__statement_cache *cache, struct cached *cached)
{
    eddy__table_remove(&cache->entries, &cached->entry);
    eddy__link_remove(&cached->use);
    eddy__atom_release(cached->key);
    eddy__atom_release(cached->shape);
    free(cached);
}

static void evict(eddy__statement_cache *cache, struct cached *cached)
{
    eddy__server_name name;
    eddy__cache_owe_close(cache, eddy__server_name_of(cached->number, &name));
    forget(cache, cached);
}

void eddy__cache_add(eddy__statement_cache *cache, eddy__atom *key, eddy__atom *shape,
                     uint32_t number)
{
    struct cached *cached =
        EDDY__TABLE_FIND(&cache->entries, address_of(&key), struct cached, entry);
    if (cached != NULL)
        evict(cache, cached);
    eddy__cache_trim(cache, cache->limit - 1); /* several may have been on their way */
    cached = EDDY__NEW(struct cached);
    cached->key = eddy__atom_hold(key);
    cached->shape = eddy__atom_hold(shape);
    cached->number = number;
    eddy__table_add(&cache->entries, &cached->entry, address_of(&cached->key));
    eddy__list_append(&cache->by_use, &cached->use);
}

void eddy__cache_trim(eddy__statement_cache *cache, uint32_t keep)
{
    EDDY__LIST_EACH(&cache->by_use, struct cached, use, cached) {
        if (cache->entries.count <= keep)
            break;
        evict(cache, cached);
    }
}

void eddy__cache_owe_close(eddy__statement_cache *cache, eddy_slice name)
{
    eddy__pg_put_close(&cache->closes, 'S', name);
    cache->close_count++;
}

uint32_t eddy__cache_take_closes(eddy__statement_cache *cache, eddy_buffer *out)
{
    uint32_t count = cache->close_count;
    eddy_buffer_append(out, eddy_buffer_slice(&cache->closes));
    eddy_buffer_free(&cache->closes);
    cache->close_count = 0;
    return count;
}

void eddy__cache_clear(eddy__statement_cache *cache)
{
    EDDY__LIST_EACH(&cache->by_use, struct cached, use, cached)
        forget(cache, cached);
    eddy__table_free(&cache->entries);
    eddy_buffer_free(&cache->closes);
    cache->close_count = 0;
}

void eddy__put_renamed_bind(eddy_buffer *out, const eddy__pg_bind *bind, eddy_slice name,
                            size_t more)
{
    size_t present = bind->portal.len + 1 + name.len + 1 + bind->arguments.len;
    eddy__pg_put_header(out, 'B', present + more);
    char *end = eddy_buffer_reserve(out, present);
    end = mempcpy(end, bind->portal.data, bind->portal.len + 1);
    end = mempcpy(end, name.data, name.len + 1);
    memcpy(end, bind->arguments.data, bind->arguments.len);
    out->len += present;
}
