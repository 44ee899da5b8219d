#include "login/startup.h"

#include "login/userlist.h"

#include <sys/utsname.h>

#define EXTENSION_PREFIX "_pq_."
#define ALWAYS_TRACKED                                                                             \
    "application_name client_encoding DateStyle TimeZone standard_conforming_strings"

static bool is_listed(const char *names, eddy_slice name)
{
    eddy_slice rest = eddy_slice_of(names);
    for (eddy_slice listed; names != NULL && name_list_next(&rest, &listed);) {
        if (eddy_slice_equal_nocase(listed, name))
            return true;
    }
    return false;
}

/* In PgBouncer, ignoring applies only to what it would otherwise refuse. */
static bool is_ignored(const struct settings *settings, eddy_slice name, bool in_options)
{
    const char *ignored = settings->ignore_startup_parameters;
    return (is_listed(ignored, name) ||
            (in_options && is_listed(ignored, EDDY_LITERAL("options")))) &&
           !is_listed(ALWAYS_TRACKED, name) && !is_listed(settings->track_extra_parameters, name);
}

static size_t count_parameters(eddy_slice pairs)
{
    size_t count = 0;
    for (eddy_slice name, value; eddy__pg_next_parameter(&pairs, &name, &value);)
        count++;
    return count;
}

static eddy__session_setting *find_setting(const struct startup *startup, eddy_slice name)
{
    for (size_t i = 0; i < startup->setting_count; i++) {
        if (eddy_slice_equal_nocase(startup->settings[i].name, name))
            return &startup->settings[i];
    }
    return NULL;
}

static eddy_status put_setting(struct startup *startup, eddy_slice name, eddy_slice value)
{
    eddy__session_setting *setting = find_setting(startup, name);
    if (setting == NULL && startup->setting_count == STARTUP_SETTING_LIMIT)
        return eddy_fail(EDDY_ELIMIT, "more than %d startup parameters", STARTUP_SETTING_LIMIT);
    if (setting == NULL)
        setting = &startup->settings[startup->setting_count++];
    *setting = (eddy__session_setting){name, value};
    return EDDY_OK;
}

static eddy_status read_replication(struct startup *startup, eddy_slice value)
{
    if (eddy_slice_is(value, "database"))
        startup->replication = REPLICATION_LOGICAL;
    else if (is_listed("true on yes 1 t y", value))
        startup->replication = REPLICATION_PHYSICAL;
    else if (is_listed("false off no 0 f n", value))
        startup->replication = REPLICATION_NONE;
    else
        return eddy_fail(EDDY_EINVAL, "invalid value for parameter \"replication\"");
    return EDDY_OK;
}

static eddy_status read_parameter(struct startup *startup, const struct settings *settings,
                                  eddy_slice name, eddy_slice value)
{
    if (eddy_slice_is(name, "user"))
        startup->user = value.data;
    else if (eddy_slice_is(name, "database"))
        startup->database = value.data;
    else if (eddy_slice_is(name, "replication"))
        return read_replication(startup, value);
    else if (!eddy_slice_is(name, "options") && !eddy_slice_starts(name, EXTENSION_PREFIX) &&
             !is_ignored(settings, name, false))
        return put_setting(startup, name, value);
    return EDDY_OK;
}

static eddy_slice keep(eddy_arena *arena, eddy_slice bytes)
{
    return (eddy_slice){eddy_arena_copy(arena, bytes), bytes.len};
}

static eddy_status split_options(eddy_arena *arena, const struct settings *settings,
                                 eddy_slice parameters, eddy_slice *options)
{
    eddy_buffer pairs = {0};
    bool valid = true;
    for (eddy_slice name, value; eddy__pg_next_parameter(&parameters, &name, &value);) {
        if (eddy_slice_is(name, "options"))
            valid &= eddy__pg_decode_options(value, &pairs) || is_ignored(settings, name, false);
    }
    *options = keep(arena, eddy_buffer_slice(&pairs));
    eddy_buffer_free(&pairs);
    return valid ? EDDY_OK
                 : eddy_fail(EDDY_EINVAL, "unsupported options startup parameter: only '-c "
                                          "config=val' and '--config=val' are allowed");
}

static const char *describe_origin(eddy_arena *arena, eddy__conn *conn, int listen_port)
{
    struct ucred peer;
    struct utsname machine;
    if (eddy__conn_peer_credentials(conn, &peer) && uname(&machine) == 0)
        return eddy_arena_printf(arena, "unix(%d@%s):%d", peer.pid, machine.nodename, listen_port);
    eddy__address address;
    eddy__conn_peer_address(conn, &address);
    return eddy_arena_printf(arena, "%s", eddy__address_text(&address).text);
}

static eddy_status add_origin_to_name(struct startup *startup, eddy_arena *arena,
                                      const char *origin)
{
    eddy_slice key = EDDY_LITERAL("application_name");
    const eddy__session_setting *given = find_setting(startup, key);
    const char *name =
        eddy_arena_printf(arena, "%s - %s", given ? given->value.data : "app", origin);
    return put_setting(startup, key, eddy_slice_of(name));
}

static void negotiate(const eddy__pg_startup *packet, eddy__conn *conn)
{
    eddy_buffer extensions = {0};
    uint32_t count = 0;
    eddy_slice rest = packet->parameters;
    for (eddy_slice name, value; eddy__pg_next_parameter(&rest, &name, &value);) {
        if (eddy_slice_starts(name, EXTENSION_PREFIX)) {
            eddy__pg_put_string(&extensions, name);
            count++;
        }
    }
    if (count != 0 || packet->code != EDDY__PG_PROTOCOL_3_0) {
        eddy_buffer *out = eddy__conn_output(conn);
        eddy__pg_put_header(out, 'v', 8 + extensions.len);
        eddy__pg_put_u32(out, EDDY__PG_PROTOCOL_3_0);
        eddy__pg_put_u32(out, count);
        eddy_buffer_append(out, eddy_buffer_slice(&extensions));
    }
    eddy_buffer_free(&extensions);
}

eddy_status startup_read(struct startup *startup, eddy_arena *arena, const eddy__pg_startup *packet,
                         const struct settings *settings, eddy__conn *conn)
{
    negotiate(packet, conn);
    eddy_slice parameters = keep(arena, packet->parameters);
    eddy_slice options, name, value;
    EDDY_TRY(split_options(arena, settings, parameters, &options));
    size_t most = count_parameters(parameters) + count_parameters(options) + 1;
    most = most < STARTUP_SETTING_LIMIT ? most : STARTUP_SETTING_LIMIT;
    startup->settings = eddy_arena_zalloc(arena, most, sizeof(*startup->settings));

    /* As in PostgreSQL, a parameter of its own overrides one in `options`. */
    while (eddy__pg_next_parameter(&options, &name, &value)) {
        if (!is_ignored(settings, name, true))
            EDDY_TRY(put_setting(startup, name, value));
    }
    while (eddy__pg_next_parameter(&parameters, &name, &value))
        EDDY_TRY(read_parameter(startup, settings, name, value));

    if (startup->user == NULL || startup->user[0] == '\0')
        return eddy_fail(EDDY_EINVAL, "no username supplied");
    if (strlen(startup->user) > USER_NAME_LIMIT)
        return eddy_fail(EDDY_ELIMIT, "username too long");
    if (startup->database == NULL || startup->database[0] == '\0')
        startup->database = startup->user;
    if (!settings->application_name_add_host)
        return EDDY_OK;
    return add_origin_to_name(startup, arena, describe_origin(arena, conn, settings->listen_port));
}
