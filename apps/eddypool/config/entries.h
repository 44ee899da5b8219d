/* Filling the sections whose lines have names. */
#ifndef EDDYPOOL_CONFIG_ENTRIES_H
#define EDDYPOOL_CONFIG_ENTRIES_H

#include "config/config.h"
#include "config/keys.h"

/* Adds a record of `table` that holds its defaults. It replaces any of the same name. */
void *entries_add(struct entries *entries, const struct key_table *table, eddy_slice name,
                  eddy_arena *arena);

/* NULL if there is none. */
const void *entries_find(const struct entries *entries, eddy_slice name);

void entries_copy(const struct entries *from, const struct key_table *table, eddy_arena *arena,
                  struct entries *to);

#endif
