#include "config/entries.h"

#include "config/value.h"

void *entries_add(struct entries *entries, const struct key_table *table, eddy_slice name,
                  eddy_arena *arena)
{
    struct named_entry *old =
        EDDY__TABLE_FIND(&entries->by_name, name, struct named_entry, by_name);
    if (old != NULL) {
        eddy__table_remove(&entries->by_name, &old->by_name);
        eddy__link_remove(&old->in_order);
    }
    struct named_entry *entry = eddy_arena_zalloc(arena, 1, table->size);
    entry->name = eddy_arena_copy(arena, name);
    eddy__table_add(&entries->by_name, &entry->by_name, (eddy_slice){entry->name, name.len});
    eddy__list_append(&entries->in_order, &entry->in_order);
    value_set_defaults(table, arena, entry);
    return entry;
}

const void *entries_find(const struct entries *entries, eddy_slice name)
{
    return EDDY__TABLE_FIND(&entries->by_name, name, struct named_entry, by_name);
}

void entries_copy(const struct entries *from, const struct key_table *table, eddy_arena *arena,
                  struct entries *to)
{
    EDDY__LIST_EACH(&from->in_order, struct named_entry, in_order, entry) {
        void *copy = entries_add(to, table, eddy_slice_of(entry->name), arena);
        KEYS_EACH(table, key)
            value_copy(key, entry, arena, copy);
    }
}
