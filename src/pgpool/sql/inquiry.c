#include "pgpool/sql/inquiry.h"

#include "base/ascii.h"
#include "base/memory.h"
#include "pgpool/sql/effects.h"
#include "pgwire/decode.h"

enum {
    NAMES_LIMIT = 16 * 1024,
    SETTINGS_LIMIT = 1024 * 1024,
};

/* Each row of the answer is a letter for its kind, a name and a value. Values come as the hex of
 * the server's own bytes, so that the client's encoding cannot alter them. They are cut
 * one character past SETTINGS_LIMIT. */
#define HEX_OPEN "pg_catalog.encode(pg_catalog.convert_to(pg_catalog.left("
#define HEX_CLOSE ",1048577),'SQL_ASCII'),'hex')"
#define IS " OPERATOR(pg_catalog.=) "

static const struct {
    uint8_t pin;
    const char *source;
} pin_evidence[] = {
    {EDDY__PIN_TEMPORARY, "pg_depend WHERE refobjid" IS "pg_catalog.pg_my_temp_schema() AND "
                          "refclassid" IS "'pg_catalog.pg_namespace'::pg_catalog.regclass"},
    {EDDY__PIN_ADVISORY,
     "pg_locks WHERE locktype" IS "'advisory' AND pid" IS "pg_catalog.pg_backend_pid()"},
    {EDDY__PIN_LISTEN, "pg_listening_channels()"},
    {EDDY__PIN_PREPARE, "pg_prepared_statements WHERE from_sql"},
    {EDDY__PIN_CURSOR, "pg_cursors WHERE is_holdable"},
};

static const char *find(const eddy_buffer *pairs, const char *name)
{
    return eddy__pairs_get(eddy_buffer_slice(pairs), name);
}

bool eddy__inquiry_touch(eddy__inquiry *inquiry, const char *name, const char *how)
{
    /* These end with their transaction, or cannot be read back. */
    static const char *const transient[] = {"transaction_isolation", "transaction_read_only",
                                            "transaction_deferrable", "seed"};
    for (size_t i = 0; i < EDDY__COUNT(transient); i++)
        if (strcmp(name, transient[i]) == 0)
            return true;
    if (inquiry->touched.len > NAMES_LIMIT)
        return false;
    if (strcmp(name, "session_authorization") == 0)
        eddy__settings_put(&inquiry->touched, "role", EDDY__TOUCH_MAYBE);
    eddy__settings_put(&inquiry->touched, name, how);
    return true;
}

static void put_value_query(eddy_buffer *sql, const char *name)
{
    eddy_buffer_append_text(sql, "SELECT 'v',");
    eddy__sql_put_literal(sql, name);
    eddy_buffer_append_text(sql, "," HEX_OPEN "pg_catalog.current_setting(");
    eddy__sql_put_literal(sql, name);
    eddy_buffer_append_text(sql, ",true)" HEX_CLOSE ";");
}

/* A reset that ends with this query gives the default of any setting, listed or not. */
static void put_default_query(eddy_buffer *sql, const char *name, const char *how)
{
    /* A custom setting reads '' once it has been reset, and must do so on the next server too. */
    bool custom = strchr(name, '.') != NULL && *how != *EDDY__TOUCH_RESET;
    if (*how == *EDDY__TOUCH_SET || custom)
        return;
    eddy_buffer_append_text(sql, "SELECT 'd',n," HEX_OPEN
                                 "pg_catalog.set_config(n,NULL,true)" HEX_CLOSE " FROM (SELECT ");
    eddy__sql_put_literal(sql, name);
    eddy_buffer_append_text(sql, " n) s WHERE pg_catalog.current_setting(n,true) IS NOT NULL;");
}

void eddy__inquiry_put_query(eddy__inquiry *inquiry, eddy_buffer *sql, bool find_defaults)
{
    inquiry->values.len = inquiry->defaults.len = 0;
    inquiry->pins = 0;

    const char *name, *how;
    for (eddy_slice rest = eddy_buffer_slice(&inquiry->touched);
         eddy__settings_next(&rest, &name, &how);)
        put_value_query(sql, name);
    if (inquiry->all_listed)
        eddy_buffer_append_text(
            sql, "SELECT 'v',pg_catalog.lower(name COLLATE pg_catalog.\"C\")," HEX_OPEN
                 "pg_catalog.current_setting(name)" HEX_CLOSE
                 " FROM pg_catalog.pg_settings WHERE source" IS "'session' AND NOT name" IS
                 "ANY('{transaction_isolation,transaction_read_only,"
                 "transaction_deferrable}');");

    for (size_t i = 0; i < EDDY__COUNT(pin_evidence); i++)
        if (inquiry->suspects & pin_evidence[i].pin)
            eddy_buffer_printf(sql, "SELECT 'p','%d',NULL FROM pg_catalog.%s LIMIT 1;",
                               pin_evidence[i].pin, pin_evidence[i].source);

    for (eddy_slice rest = eddy_buffer_slice(&inquiry->touched);
         find_defaults && eddy__settings_next(&rest, &name, &how);)
        put_default_query(sql, name, how);
}

static void put_answer(eddy_buffer *pairs, eddy_slice name, eddy_slice hex)
{
    eddy_buffer pair = {0};
    eddy__pg_put_string(&pair, name);
    for (size_t i = 0; i + 1 < hex.len; i += 2)
        eddy_buffer_append_byte(&pair, (char)(eddy__ascii_hex_value(hex.data[i]) * 16 +
                                              eddy__ascii_hex_value(hex.data[i + 1])));
    const char *text = eddy_buffer_text(&pair);
    eddy__settings_put(pairs, text, text + name.len + 1);
    eddy_buffer_free(&pair);
}

void eddy__inquiry_take_row(eddy__inquiry *inquiry, eddy_slice row)
{
    eddy_slice columns[3];
    int64_t pin;
    if (!eddy__pg_decode_row(row, columns, EDDY__COUNT(columns)))
        return;
    if (eddy_slice_is(columns[0], "p") && eddy_slice_to_i64(columns[1], &pin))
        inquiry->pins |= (uint8_t)pin;
    else if (columns[2].data != NULL && inquiry->values.len <= SETTINGS_LIMIT)
        put_answer(eddy_slice_is(columns[0], "v") ? &inquiry->values : &inquiry->defaults,
                   columns[1], columns[2]);
}

static bool equals(const char *value, const char *other)
{
    return other != NULL && strcmp(value, other) == 0;
}

bool eddy__inquiry_apply(const eddy__inquiry *inquiry, eddy__inquiry_sets sets)
{
    eddy_buffer server = {0}, client = {0};
    eddy_buffer_append(&server, eddy__atom_bytes(*sets.server));
    eddy_buffer_append(&client, eddy__atom_bytes(*sets.client));

    const char *name, *value;
    for (eddy_slice rest = eddy_buffer_slice(&inquiry->values);
         eddy__settings_next(&rest, &name, &value);) {
        const char *how = find(&inquiry->touched, name);
        const char *below = eddy__settings_get(sets.baseline, name);
        bool is_default = equals(value, find(&inquiry->defaults, name));
        eddy__settings_put(&server, name, is_default ? NULL : value);

        const char *first = eddy__settings_get(sets.startup, name);
        if (is_default && equals(EDDY__TOUCH_RESET, how))
            value = first != NULL || below != NULL || strchr(name, '.') == NULL ? first : value;
        else if (below != NULL ? equals(value, below) && !equals(EDDY__TOUCH_SET, how) : is_default)
            value = NULL;
        eddy__settings_put(&client, name, value);
    }

    bool fits = client.len <= SETTINGS_LIMIT && inquiry->values.len <= SETTINGS_LIMIT;
    if (fits) {
        eddy__atom_move(sets.server, eddy__atom_of(eddy_buffer_slice(&server)));
        eddy__atom_move(sets.client, eddy__atom_of(eddy_buffer_slice(&client)));
    }
    eddy_buffer_free(&server);
    eddy_buffer_free(&client);
    return fits;
}

void eddy__inquiry_clear(eddy__inquiry *inquiry)
{
    eddy_buffer_free(&inquiry->touched);
    eddy_buffer_free(&inquiry->values);
    eddy_buffer_free(&inquiry->defaults);
    *inquiry = (eddy__inquiry){0};
}
