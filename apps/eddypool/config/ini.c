#include "config/ini.h"

#include "base/ascii.h"
#include "config/endpoints.h"
#include "config/entries.h"
#include "config/lines.h"
#include "config/spelling.h"
#include "config/value.h"

enum {
    INCLUDE_DEPTH = 10
};

enum section {
    SECTION_NONE,
    SECTION_PGBOUNCER,
    SECTION_EDDYPOOL,
    SECTION_DATABASES,
    SECTION_USERS,
    SECTION_PEERS,
};

static const char *const section_names[] = {
    [SECTION_PGBOUNCER] = "pgbouncer", [SECTION_EDDYPOOL] = "eddypool",
    [SECTION_DATABASES] = "databases", [SECTION_USERS] = "users",
    [SECTION_PEERS] = "peers",
};

struct reader {
    struct config *config;
    eddy_arena *scratch;
    struct lines sources[1 + INCLUDE_DEPTH]; /* the last one open is being read */
    size_t depth;
    enum section section;
    unsigned sections_seen;
};

static EDDY_PRINTF(2, 3) void warn(struct reader *reader, const char *format, ...)
{
    const struct lines *source = &reader->sources[reader->depth - 1];
    eddy_buffer *out = &reader->config->warnings;
    eddy_buffer_printf(out, "%s:%d: ", source->path, source->number);
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(out, format, args);
    va_end(args);
    eddy_buffer_append_byte(out, '\n');
}

/* The text may hold passwords. */
static void discard_text(void *arg)
{
    eddy_buffer *text = arg;
    if (text->len > 0)
        explicit_bzero(text->data, text->len);
    eddy_buffer_free(text);
}

static eddy_status open_source(struct reader *reader, eddy_slice path)
{
    if (reader->depth == EDDY__COUNT(reader->sources))
        return eddy_fail(EDDY_ELIMIT, "%%include is nested more than %d deep", INCLUDE_DEPTH);
    EDDY_TRY(lines_open(&reader->sources[reader->depth], eddy_arena_copy(reader->scratch, path)));
    reader->depth++;
    return EDDY_OK;
}

/* Moves the bytes up to one of `stops` out of `*rest`. */
static eddy_slice take_until(eddy_slice *rest, const char *stops)
{
    size_t len = 0;
    while (len < rest->len && strchr(stops, rest->data[len]) == NULL)
        len++;
    eddy_slice taken = {rest->data, len};
    *rest = eddy_slice_skip(*rest, len);
    return taken;
}

static bool take(eddy_slice *rest, const char *text)
{
    bool found = eddy_slice_starts(*rest, text);
    if (found)
        *rest = eddy_slice_skip(*rest, strlen(text));
    return found;
}

static bool take_equals(eddy_slice *rest)
{
    *rest = eddy_slice_trim(*rest);
    return take(rest, "=");
}

/* `*rest` begins with a quote, which is doubled inside. False if it is never closed. */
static bool take_quoted(struct reader *reader, eddy_slice *rest, eddy_slice *word)
{
    const char quote[] = {rest->data[0], '\0'};
    eddy_buffer *text = eddy_arena_zalloc(reader->scratch, 1, sizeof(*text));
    eddy_arena_defer(reader->scratch, discard_text, text);
    take(rest, quote);
    for (;;) {
        eddy_buffer_append(text, take_until(rest, quote));
        if (!take(rest, quote))
            return false;
        if (!take(rest, quote))
            break;
        eddy_buffer_append_text(text, quote);
    }
    *word = eddy_slice_of(eddy_buffer_text(text));
    return true;
}

static bool is_comment(eddy_slice text)
{
    return eddy_slice_starts(text, ";") || eddy_slice_starts(text, "#");
}

/* Text pasted from a page may hold one, which looks like a space and separates nothing. */
static eddy_status refuse_no_break_space(eddy_slice text)
{
    if (text.len > 0 && memmem(text.data, text.len, "\xC2\xA0", 2) != NULL)
        return eddy_fail(EDDY_EINVAL, "a no-break space (U+00A0) stands in place of a space");
    return EDDY_OK;
}

static eddy_status read_header(struct reader *reader, eddy_slice line)
{
    struct spelling spelling = {.typed = eddy_slice_trim(take_until(&line, "]"))};
    if (!take(&line, "]"))
        return eddy_fail(EDDY_EINVAL, "the section's name has no closing ]");
    line = eddy_slice_trim(line);
    if (line.len > 0 && !is_comment(line))
        return eddy_fail(EDDY_EINVAL, "a section's name needs a line of its own");

    for (enum section section = SECTION_PGBOUNCER; section <= SECTION_PEERS; section++) {
        spelling_consider(&spelling, section_names[section]);
        if (!eddy_slice_is_nocase(spelling.typed, section_names[section]))
            continue;
        if (section == SECTION_PGBOUNCER && (reader->sections_seen & (1U << section)))
            warn(reader, "a second [pgbouncer] keeps the settings above it; "
                         "PgBouncer would put them back to their defaults");
        reader->sections_seen |= 1U << section;
        reader->section = section;
        return EDDY_OK;
    }
    eddy_fail(EDDY_EINVAL, "unknown section [%.*s]",
              EDDY_SLICE_ARGS(eddy_slice_first(spelling.typed, 64)));
    if (spelling.best != NULL)
        eddy_fail(EDDY_EINVAL, "%s; did you mean [%s]?", eddy_last_error(), spelling.best);
    return EDDY_EINVAL;
}

static eddy_status read_setting(struct reader *reader, eddy_slice name, eddy_slice value)
{
    const struct key *key = NULL;
    EDDY_TRY(key_require(&setting_keys, name, &key));
    EDDY_TRY(refuse_no_break_space(value));
    if (key->flags & KEY_NO_EFFECT)
        reader->config->given_without_effect[key - setting_keys.keys] = true;
    return value_parse(key, value, reader->config->arena, &reader->config->settings);
}

static eddy_status take_pair_value(struct reader *reader, const struct key *key, eddy_slice *rest,
                                   eddy_slice *value)
{
    bool spaced = rest->len > 0 && eddy__ascii_is_space(rest->data[0]);
    *rest = eddy_slice_trim(*rest);
    if (!eddy_slice_starts(*rest, "'")) {
        *value = take_until(rest, " \t");
        EDDY_TRY(refuse_no_break_space(*value));
        /* In "host= port=5432" the second word is the next pair. */
        eddy_slice next = *value;
        if (spaced && key_find(&database_keys, take_until(&next, "=")) != NULL && next.len > 0)
            value->len = 0;
    } else if (!take_quoted(reader, rest, value)) {
        return eddy_fail(EDDY_EINVAL, "%s: the value has no closing quote", key->name);
    }
    if (value->len == 0)
        return eddy_fail(EDDY_EINVAL, "%s has no value", key->name);
    return EDDY_OK;
}

/* A stray word is never quoted in a message, since it may be part of a password. */
static eddy_status read_pairs(struct reader *reader, const struct key_table *table, eddy_slice rest,
                              void *record)
{
    const struct key *key = NULL;
    for (; rest.len > 0; rest = eddy_slice_trim(rest)) {
        if (is_comment(rest))
            return eddy_fail(EDDY_EINVAL, "a comment needs a line of its own");
        eddy_slice name = take_until(&rest, "= \t");
        EDDY_TRY(refuse_no_break_space(name));
        if (eddy_slice_starts(name, "\"") || eddy_slice_starts(name, "'"))
            return eddy_fail(EDDY_EINVAL, "quote a single value, not the list of pairs");
        bool paired = take_equals(&rest) && memchr(name.data, ':', name.len) == NULL;
        if (!paired && key == NULL)
            return eddy_fail(EDDY_EINVAL, "expected key=value pairs");
        if (!paired)
            return eddy_fail(EDDY_EINVAL,
                             "expected key=value after %s; put a value with spaces in 'quotes'",
                             key->name);
        eddy_slice value = {0};
        EDDY_TRY(key_require(table, name, &key));
        EDDY_TRY(take_pair_value(reader, key, &rest, &value));
        EDDY_TRY(value_parse(key, value, reader->config->arena, record));
    }
    return EDDY_OK;
}

static eddy_status read_entry(struct reader *reader, struct entries *entries,
                              const struct key_table *table, eddy_slice name, eddy_slice pairs)
{
    if (entries_find(entries, name) != NULL)
        warn(reader, "this line replaces an earlier one for \"%.*s\"", EDDY_SLICE_ARGS(name));
    void *record = entries_add(entries, table, name, reader->config->arena);
    if (read_pairs(reader, table, pairs, record) != EDDY_OK)
        return eddy_fail(EDDY_EINVAL, "%.*s: %s", EDDY_SLICE_ARGS(eddy_slice_first(name, 64)),
                         eddy_last_error());
    return EDDY_OK;
}

static eddy_status read_database(struct reader *reader, eddy_slice name, eddy_slice pairs)
{
    if (eddy_slice_is(name, CONSOLE_DATABASE))
        return eddy_fail(EDDY_EINVAL, "the database name \"" CONSOLE_DATABASE "\" is reserved");
    EDDY_TRY(read_entry(reader, &reader->config->databases, &database_keys, name, pairs));

    const struct database_entry *entry = entries_find(&reader->config->databases, name);
    struct endpoints endpoints;
    if (eddy_slice_is(eddy_slice_of(entry->auth_dbname), CONSOLE_DATABASE))
        return eddy_fail(EDDY_EINVAL, "auth_dbname cannot be the console, " CONSOLE_DATABASE);
    EDDY_TRY(endpoints_of_hosts(entry, &reader->config->settings, reader->scratch, &endpoints));
    return endpoints_of_replicas(entry, reader->scratch, &endpoints);
}

static eddy_status read_peer(struct reader *reader, eddy_slice name, eddy_slice pairs)
{
    int64_t id = 0;
    if (!eddy_slice_to_i64(name, &id) || id < 1 || id > PEER_ID_LIMIT)
        return eddy_fail(EDDY_EINVAL, "a peer's name is its peer_id, from 1 to %d", PEER_ID_LIMIT);
    name = eddy_slice_of(eddy_arena_printf(reader->scratch, "%d", (int)id));
    EDDY_TRY(read_entry(reader, &reader->config->peers, &peer_keys, name, pairs));
    if (config_peer(reader->config, (int)id)->host == NULL)
        return eddy_fail(EDDY_EINVAL, "peer %d needs a host", (int)id);
    return EDDY_OK;
}

static eddy_status read_assignment(struct reader *reader, eddy_slice line)
{
    eddy_slice name = {0};
    if (line.data[0] != '\'' && line.data[0] != '"') {
        name = take_until(&line, "= \t");
        EDDY_TRY(refuse_no_break_space(name));
    } else if (!take_quoted(reader, &line, &name)) {
        return eddy_fail(EDDY_EINVAL, "the name has no closing quote");
    }
    if (name.len == 0 || !take_equals(&line))
        return eddy_fail(EDDY_EINVAL, "expected \"name = value\" after \"%.*s\"",
                         EDDY_SLICE_ARGS(eddy_slice_first(name, 64)));
    line = eddy_slice_trim(line);

    switch (reader->section) {
    case SECTION_PGBOUNCER:
    case SECTION_EDDYPOOL:
        return read_setting(reader, name, line);
    case SECTION_DATABASES:
        return read_database(reader, name, line);
    case SECTION_USERS:
        return read_entry(reader, &reader->config->users, &user_keys, name, line);
    case SECTION_PEERS:
        return read_peer(reader, name, line);
    case SECTION_NONE:
        break;
    }
    return eddy_fail(EDDY_EINVAL, "\"%.*s\" comes before any section, such as [pgbouncer]",
                     EDDY_SLICE_ARGS(eddy_slice_first(name, 64)));
}

static eddy_status read_line(struct reader *reader, eddy_slice line)
{
    if (line.len == 0 || is_comment(line))
        return EDDY_OK;
    if (take(&line, "["))
        return read_header(reader, line);
    eddy_slice rest = line;
    if (!eddy_slice_is_nocase(take_until(&rest, " \t"), "%include"))
        return read_assignment(reader, line);
    if (rest.len == 0)
        return eddy_fail(EDDY_EINVAL, "%%include needs a file's name");
    return open_source(reader, eddy_slice_trim(rest));
}

static eddy_status read_sources(struct reader *reader)
{
    while (reader->depth > 0) {
        struct lines *source = &reader->sources[reader->depth - 1];
        eddy_slice line = {0};
        if (!lines_next(source, &line))
            lines_close(&reader->sources[--reader->depth]);
        else if (read_line(reader, line) != EDDY_OK)
            return lines_fail(source, "%s", eddy_last_error());
    }
    if (!(reader->sections_seen & (1U << SECTION_PGBOUNCER | 1U << SECTION_EDDYPOOL)))
        return eddy_fail(EDDY_EINVAL, "%s has no [pgbouncer] section", reader->sources[0].path);
    return EDDY_OK;
}

eddy_status ini_read(const char *path, struct config *config)
{
    struct reader reader = {.config = config, .scratch = eddy_arena_new()};
    eddy_status status = open_source(&reader, eddy_slice_of(path));
    if (status == EDDY_OK)
        status = read_sources(&reader);
    while (reader.depth > 0)
        lines_close(&reader.sources[--reader.depth]);
    eddy_arena_free(reader.scratch);
    return status;
}
