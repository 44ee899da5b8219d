/* Reading and printing the value of a key. `record` is the struct that the key's table fills. */
#ifndef EDDYPOOL_CONFIG_VALUE_H
#define EDDYPOOL_CONFIG_VALUE_H

#include <eddy/arena.h>
#include <eddy/buffer.h>

#include "config/keys.h"

/* Ignores letter case. NULL if there is no such key. */
const struct key *key_find(const struct key_table *table, eddy_slice name);

/* As key_find(), but fails with EDDY_EINVAL and the likeliest correction. */
EDDY_MUST_CHECK eddy_status key_require(const struct key_table *table, eddy_slice name,
                                        const struct key **key);

/* Text goes into `arena`, which wipes a secret when it ends. EDDY_EINVAL says what is expected. */
EDDY_MUST_CHECK eddy_status value_parse(const struct key *key, eddy_slice text, eddy_arena *arena,
                                        void *record);

void value_set_defaults(const struct key_table *table, eddy_arena *arena, void *record);
void value_copy(const struct key *key, const void *from, eddy_arena *arena, void *to);
bool value_equal(const struct key *key, const void *record, const void *other);

/* Appends the value as SHOW CONFIG spells it. False if it is unset. */
bool value_print(const struct key *key, const void *record, eddy_buffer *out);

/* NULL if no choice has that value. */
const char *choice_name(const struct choice *choices, int value);

/* Appends "a, b or c". */
void choice_print_all(const struct choice *choices, eddy_buffer *out);

#endif
