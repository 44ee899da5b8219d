/* An ini file with the files that it names. One that loads can be reloaded and copied. */
#include "fuzz.h"

#include "config/config.h"
#include "config/value.h"

void fuzz(eddy_arena *arena, eddy_slice input)
{
    (void)arena;
    const struct config *first, *second, *copy;
    fuzz_set_files(input);
    if (config_load("0", NULL, &first) != EDDY_OK)
        return;
    REQUIRE(config_load("0", first, &second) == EDDY_OK);
    REQUIRE(config_set(second, "verbose", "0", &copy) == EDDY_OK);
    config_release(second);
    KEYS_EACH(&setting_keys, key)
        REQUIRE(strcmp(key->name, "verbose") == 0 ||
                value_equal(key, &first->settings, &copy->settings));
    ENTRIES_EACH(&first->databases, struct database_entry, entry) {
        KEYS_EACH(&database_keys, key)
            REQUIRE(value_equal(key, entry, config_database(copy, entry->entry.name)));
    }
    config_release(first);
    config_release(copy);
}
