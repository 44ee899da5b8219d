#include "pgpool/sql/settings.h"

#include "base/ascii.h"
#include "base/memory.h"

static int compare_names(const char *a, const char *b)
{
    while (*a != '\0' && eddy__ascii_lower(*a) == eddy__ascii_lower(*b)) {
        a++;
        b++;
    }
    return (uint8_t)eddy__ascii_lower(*a) - (uint8_t)eddy__ascii_lower(*b);
}

bool eddy__settings_next(eddy_slice *rest, const char **name, const char **value)
{
    if (rest->len == 0)
        return false;
    *name = rest->data;
    *value = *name + strlen(*name) + 1;
    *rest = eddy_slice_skip(*rest, (size_t)(*value - *name) + strlen(*value) + 1);
    return true;
}

const char *eddy__pairs_get(eddy_slice pairs, const char *name)
{
    for (const char *other, *value; eddy__settings_next(&pairs, &other, &value);)
        if (compare_names(other, name) == 0)
            return value;
    return NULL;
}

bool eddy__settings_is_on(const eddy__settings *settings, const char *name)
{
    const char *value = eddy__settings_get(settings, name);
    return value != NULL && *value != '\0' &&
           (strchr("tTyY1", *value) != NULL || compare_names(value, "on") == 0);
}

void eddy__settings_put(eddy_buffer *pairs, const char *name, const char *value)
{
    eddy_slice rest = eddy_buffer_slice(pairs);
    size_t start = 0, old_len = 0;
    for (const char *other, *unused; eddy__settings_next(&rest, &other, &unused);) {
        int order = compare_names(other, name);
        if (order == 0)
            old_len = pairs->len - rest.len - start;
        if (order >= 0)
            break;
        start = pairs->len - rest.len;
    }
    size_t name_size = strlen(name) + 1;
    size_t new_len = value ? name_size + strlen(value) + 1 : 0;
    eddy_buffer_reserve(pairs, new_len);
    char *place = pairs->data + start;
    memmove(place + new_len, place + old_len, pairs->len - start - old_len);
    if (value != NULL)
        memcpy(mempcpy(place, name, name_size), value, new_len - name_size);
    pairs->len += new_len - old_len;
}

eddy__settings *eddy__settings_finish(eddy_buffer *pairs)
{
    eddy__settings *settings = eddy__atom_of(eddy_buffer_slice(pairs));
    eddy_buffer_free(pairs);
    return settings;
}

static bool same_value(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool eddy__settings_agree(const eddy__settings *a, const eddy__settings *b, const char *name)
{
    return same_value(eddy__settings_get(a, name), eddy__settings_get(b, name));
}

eddy__settings *eddy__settings_with(eddy__settings *settings, const char *name, const char *value)
{
    if (same_value(eddy__settings_get(settings, name), value))
        return eddy__atom_hold(settings);
    eddy_buffer pairs = {0};
    eddy_buffer_append(&pairs, eddy__atom_bytes(settings));
    eddy__settings_put(&pairs, name, value);
    return eddy__settings_finish(&pairs);
}

eddy__settings *eddy__settings_overlay(eddy__settings *under, eddy__settings *over)
{
    if (under == NULL || over == NULL)
        return eddy__atom_hold(under ? under : over);
    eddy_buffer pairs = {0};
    eddy_buffer_append(&pairs, eddy__atom_bytes(under));
    eddy_slice rest = eddy__atom_bytes(over);
    for (const char *name, *value; eddy__settings_next(&rest, &name, &value);)
        eddy__settings_put(&pairs, name, value);
    return eddy__settings_finish(&pairs);
}

bool eddy__setting_is_identity(const char *name)
{
    return strcmp(name, "role") == 0 || strcmp(name, "session_authorization") == 0;
}

void eddy__sql_put_literal(eddy_buffer *sql, const char *text)
{
    if (text == NULL) {
        eddy_buffer_append_text(sql, "NULL");
        return;
    }
    eddy_buffer_append_text(sql, "E'");
    for (; *text != '\0'; text++) {
        if (*text == '\'' || *text == '\\' || (uint8_t)*text < ' ' || (uint8_t)*text > '~') {
            eddy_buffer_append_text(sql, "\\x");
            eddy_buffer_append_hex(sql, (eddy_slice){text, 1});
        } else {
            eddy_buffer_append_byte(sql, *text);
        }
    }
    eddy_buffer_append_byte(sql, '\'');
}

/* SET is preferred: it is quicker than set_config() and takes no snapshot. But it would quote these
 * lists as one element, and it cannot spell every name. */
static bool needs_function(const char *name)
{
    size_t len = strlen(name);
    return len == 0 || len > 63 || strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.") != len ||
           strcmp(name, "search_path") == 0 || strcmp(name, "temp_tablespaces") == 0 ||
           strstr(name, "_preload_libraries") != NULL;
}

void eddy__sql_put_assignment(eddy_buffer *sql, const char *name, const char *value, bool local)
{
    bool function = needs_function(name);
    if (function) {
        eddy_buffer_append_text(sql, "SELECT pg_catalog.set_config(");
        eddy__sql_put_literal(sql, name);
        eddy_buffer_append_byte(sql, ',');
    } else {
        eddy_buffer_printf(sql, "SET %s\"%s\" TO ", local ? "LOCAL " : "", name);
    }
    if (value != NULL || function)
        eddy__sql_put_literal(sql, value);
    else
        eddy_buffer_append_text(sql, "DEFAULT");
    eddy_buffer_append_text(sql, !function ? ";" : local ? ",true);" : ",false);");
}

static void put_identity(eddy_buffer *sql, const eddy__settings *settings)
{
    /* In this order, because the first clears the second. */
    static const char *const names[] = {"session_authorization", "role"};
    for (size_t i = 0; i < EDDY__COUNT(names); i++) {
        const char *value = eddy__settings_get(settings, names[i]);
        if (value != NULL)
            eddy__sql_put_assignment(sql, names[i], value, false);
    }
}

static void put_change(eddy_buffer *sql, const char *name, const char *old, const char *value)
{
    if (same_value(old, value) || eddy__setting_is_identity(name))
        return;
    /* A DateStyle may give only one of its two parts, and would inherit the other. */
    if (old != NULL && value != NULL && strcmp(name, "datestyle") == 0)
        eddy__sql_put_assignment(sql, name, NULL, false);
    eddy__sql_put_assignment(sql, name, value, false);
}

void eddy__sql_put_transition(eddy_buffer *sql, const eddy__settings *from,
                              const eddy__settings *to, eddy__transition way)
{
    if (from == to)
        return;
    if (eddy__settings_get(from, "session_authorization") != NULL)
        eddy_buffer_append_text(sql, "RESET SESSION AUTHORIZATION;RESET ROLE;");
    else if (eddy__settings_get(from, "role") != NULL)
        eddy_buffer_append_text(sql, "RESET ROLE;");
    if (way != EDDY__BY_DIFFERENCE) {
        eddy_buffer_append_text(sql, "RESET ALL;");
        from = NULL;
    }
    bool identity_first = way == EDDY__BY_RESET_AND_IDENTITY_FIRST;
    if (identity_first)
        put_identity(sql, to);

    eddy_slice olds = eddy__atom_bytes(from), news = eddy__atom_bytes(to);
    while (olds.len > 0 || news.len > 0) {
        int order = olds.len == 0 ? 1 : news.len == 0 ? -1 : compare_names(olds.data, news.data);
        const char *name = NULL, *old = NULL, *value = NULL;
        if (order <= 0)
            eddy__settings_next(&olds, &name, &old);
        if (order >= 0)
            eddy__settings_next(&news, &name, &value);
        put_change(sql, name, old, value);
    }
    if (!identity_first)
        put_identity(sql, to);
}
