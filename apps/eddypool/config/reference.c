#include "config/reference.h"

#include "config/value.h"

static const char introduction[] =
    "# Settings\n\n"
    "Every key of eddypool's ini file. This page is the output of `eddypool --settings`;\n"
    "[eddypool.md](eddypool.md) describes the file's syntax.\n\n"
    "A time is in seconds and may have a fraction; 0 turns a timeout off. A switch is `1`, `0`, "
    "`on` or\n`off`. Numbers follow C, so `0777` is octal. A key in `[users]` wins over the same "
    "key in\n`[databases]`, and that over the setting. A reload or a `SET` changes all but the "
    "keys marked\n*restart*. Keys marked *new* are not in PgBouncer. Settings go in `[pgbouncer]` "
    "or in `[eddypool]`.\n";

static void print_key(const struct key *key, eddy_buffer *out)
{
    static const char *const types[] = {
        [KEY_TEXT] = "text",    [KEY_NUMBER] = "number", [KEY_SWITCH] = "switch",
        [KEY_SECONDS] = "time", [KEY_CHOICE] = "choice",
    };
    bool effective = !(key->flags & KEY_NO_EFFECT);
    eddy_buffer_printf(out, "| `%s`%s%s | %s | ", key->name, key->flags & KEY_OWN ? " *new*" : "",
                       effective && (key->flags & KEY_FIXED) ? " *restart*" : "", types[key->type]);
    if (key->fallback != NULL && key->fallback[0] != '\0')
        eddy_buffer_printf(out, "`%s` ", key->fallback);
    eddy_buffer_printf(out, "| %s%s", effective ? "" : "No effect. ", key->meaning);
    if (key->choices != NULL) {
        eddy_buffer_append_text(out, ": ");
        choice_print_all(key->choices, out);
    }
    eddy_buffer_append_text(out, " |\n");
}

void reference_print(eddy_buffer *out)
{
    const struct key_table *const tables[] = {&setting_keys, &database_keys, &user_keys,
                                              &peer_keys};
    eddy_buffer_append_text(out, introduction);
    for (size_t i = 0; i < EDDY__COUNT(tables); i++) {
        eddy_buffer_printf(out,
                           "\n## [%s]\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n",
                           tables[i]->section);
        KEYS_EACH(tables[i], key)
            print_key(key, out);
    }
}
