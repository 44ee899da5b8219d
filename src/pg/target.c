#include "pg/target.h"

#include "pg/conninfo.h"
#include "pg/param.h"
#include "pgwire/decode.h"

#include <errno.h>
#include <inttypes.h>

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Leaves `*value` alone without a `text`. */
static eddy_status read_number(const char *keyword, eddy_slice text, int64_t min, int64_t max,
                               int64_t *value)
{
    if (text.data == NULL ||
        (eddy_slice_to_i64(eddy_slice_trim(text), value) && *value >= min && *value <= max))
        return EDDY_OK;
    return eddy_fail(EDDY_EINVAL, "%s must be a number from %" PRId64 " to %" PRId64, keyword, min,
                     max);
}

#define READ_NUMBER(info, keyword, value)                                                          \
    read_number(#keyword, eddy_slice_of((info)->keyword), 0, INT32_MAX, value)

/* Leaves `*index` alone without a `text`. */
static eddy_status read_choice(const char *keyword, const char *text, const char *const *choices,
                               int *index)
{
    if (text == NULL)
        return EDDY_OK;
    for (int i = 0; choices[i] != NULL; i++) {
        if (eddy_slice_is_nocase(eddy_slice_of(text), choices[i])) {
            *index = i;
            return EDDY_OK;
        }
    }
    eddy_status status = eddy_fail(EDDY_EINVAL, "%s must be %s", keyword, choices[0]);
    for (int i = 1; choices[i] != NULL; i++)
        eddy_fail(status, "%s%s %s", eddy_last_error(), choices[i + 1] ? "," : " or", choices[i]);
    return status;
}

#define READ_CHOICE(info, keyword, choices, index)                                                 \
    read_choice(#keyword, (info)->keyword, choices, index)

static eddy_status add_endpoints(eddy_arena *arena, const eddy__conninfo *info,
                                 eddy__endpoint *endpoints, size_t limit, size_t *count)
{
    eddy_slice hosts = eddy_slice_of(info->hostaddr ? info->hostaddr : info->host);
    eddy_slice ports = eddy_slice_of(info->port);
    bool one_port = strchr(info->port, ',') == NULL;
    eddy_slice port = {0};
    for (eddy_slice host; eddy_slice_split(&hosts, ',', &host);) {
        eddy_slice_split(&ports, ',', &port);
        if (!one_port && (hosts.data == NULL) != (ports.data == NULL))
            return eddy_fail(EDDY_EINVAL, "there must be one port, or one for each host");
        if (*count == limit)
            return eddy_fail(EDDY_EINVAL, "there are more than %zu hosts", limit);
        int64_t number = 0;
        EDDY_TRY(read_number("port", port, 1, UINT16_MAX, &number));
        endpoints[(*count)++] = (eddy__endpoint){eddy_arena_copy(arena, host), (uint16_t)number};
    }
    return EDDY_OK;
}

static bool same(const char *a, const char *b)
{
    return eddy_slice_is(eddy_slice_of(a), b);
}

static eddy_status read_replicas(eddy_arena *arena, const char *const *urls,
                                 const eddy__conninfo *primary, eddy__database_options *database)
{
    eddy__endpoint *replicas = eddy_arena_zalloc(arena, EDDY__REPLICA_LIMIT, sizeof(*replicas));
    database->replicas = replicas;
    for (; urls != NULL && *urls != NULL; urls++) {
        eddy__conninfo info;
        EDDY_TRY(eddy__conninfo_parse(arena, *urls, &info));
        const char *differing = eddy__conninfo_difference(&info, primary);
        if (differing != NULL)
            return eddy_fail(EDDY_EINVAL,
                             "a replica's %s differs from the primary's; open a second pool for it",
                             differing);
        EDDY_TRY(eddy__conninfo_complete(arena, &info));
        EDDY_TRY(
            add_endpoints(arena, &info, replicas, EDDY__REPLICA_LIMIT, &database->replica_count));
    }
    return EDDY_OK;
}

static eddy_status read_socket_options(const eddy__conninfo *info, eddy__database_options *database)
{
    int64_t connect_seconds = 5;
    int64_t keepalive = 1;
    int64_t idle_seconds = 30;
    int64_t interval_seconds = 10;
    int64_t count = 3;
    int64_t user_milliseconds = 0;
    EDDY_TRY(READ_NUMBER(info, connect_timeout, &connect_seconds));
    EDDY_TRY(READ_NUMBER(info, keepalives, &keepalive));
    EDDY_TRY(READ_NUMBER(info, keepalives_idle, &idle_seconds));
    EDDY_TRY(READ_NUMBER(info, keepalives_interval, &interval_seconds));
    EDDY_TRY(READ_NUMBER(info, keepalives_count, &count));
    EDDY_TRY(READ_NUMBER(info, tcp_user_timeout, &user_milliseconds));
    database->connect_timeout = EDDY_SECONDS(connect_seconds);
    database->socket = (eddy__socket_options){
        .keepalive = keepalive != 0,
        .keepalive_idle = EDDY_SECONDS(idle_seconds),
        .keepalive_interval = EDDY_SECONDS(interval_seconds),
        .keepalive_count = (int)count,
        .user_timeout = EDDY_MILLISECONDS(user_milliseconds),
    };
    return EDDY_OK;
}

static eddy_status read_protocols(eddy_arena *arena, const eddy__conninfo *info, const char **list)
{
    const char *const *versions = CHOICES("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3");
    int oldest = 2;
    int newest = 3;
    EDDY_TRY(READ_CHOICE(info, ssl_min_protocol_version, versions, &oldest));
    EDDY_TRY(READ_CHOICE(info, ssl_max_protocol_version, versions, &newest));
    if (oldest > newest)
        return eddy_fail(EDDY_EINVAL, "ssl_min_protocol_version is above the maximum");
    *list = eddy_arena_printf(arena, "tlsv1.%d", oldest);
    while (oldest < newest)
        *list = eddy_arena_printf(arena, "%s,tlsv1.%d", *list, ++oldest);
    return EDDY_OK;
}

static const char *given_or_home(eddy_arena *arena, const char *given, const char *name)
{
    return given ? given : eddy__home_file(arena, eddy_arena_printf(arena, ".postgresql/%s", name));
}

static void release_tls(void *context)
{
    eddy__tls_context_unref(context);
}

static eddy_status read_tls(eddy_arena *arena, const eddy__conninfo *info,
                            eddy__database_options *database)
{
    /* Anybody can get a certificate from the system's roots, so only its name proves anything. */
    bool system_roots = same(info->sslrootcert, "system");
    eddy__tls_options tls = {.mode = system_roots ? EDDY__TLS_VERIFY_FULL : EDDY__TLS_PREFER,
                             .key_password = info->sslpassword};
    if (info->sslmode != NULL && !eddy__tls_mode_parse(eddy_slice_of(info->sslmode), &tls.mode))
        return eddy_fail(EDDY_EINVAL, "sslmode must be disable, allow, prefer, require, verify-ca "
                                      "or verify-full");
    if (system_roots && tls.mode != EDDY__TLS_VERIFY_FULL)
        return eddy_fail(EDDY_EINVAL, "sslrootcert=system needs sslmode=verify-full");
    database->tls_mode = tls.mode;
    if (tls.mode == EDDY__TLS_DISABLE)
        return EDDY_OK;
    if (tls.mode == EDDY__TLS_VERIFY_FULL && info->hostaddr && !same(info->hostaddr, info->host))
        return eddy_fail(EDDY_EINVAL, "sslmode=verify-full cannot be used with hostaddr");
    tls.ca_file = given_or_home(arena, info->sslrootcert, "root.crt");
    tls.crl_file = given_or_home(arena, info->sslcrl, "root.crl");
    tls.cert_file = given_or_home(arena, info->sslcert, "postgresql.crt");
    tls.key_file = tls.cert_file ? given_or_home(arena, info->sslkey, "postgresql.key") : NULL;
    if (tls.mode == EDDY__TLS_VERIFY_CA && tls.ca_file == NULL)
        return eddy_fail(EDDY_EINVAL, "sslmode=verify-ca needs sslrootcert");
    EDDY_TRY(read_protocols(arena, info, &tls.protocols));
    if (tls.mode == EDDY__TLS_VERIFY_FULL || tls.ca_file || tls.crl_file || tls.cert_file ||
        info->ssl_min_protocol_version || info->ssl_max_protocol_version)
        EDDY_TRY(eddy__tls_context_new(&tls, &database->tls));
    else
        database->tls = eddy__tls_context_unchecked();
    eddy_arena_defer(arena, release_tls, database->tls);
    return EDDY_OK;
}

static eddy_status read_modes(const eddy__conninfo *info, eddy__pg_target *target)
{
    int ignored;
    EDDY_TRY(READ_CHOICE(info, channel_binding, CHOICES("disable", "prefer"), &ignored));
    EDDY_TRY(READ_CHOICE(info, gssencmode, CHOICES("disable", "prefer"), &ignored));
    EDDY_TRY(READ_CHOICE(info, client_encoding, CHOICES("UTF8", "UTF-8", "auto"), &ignored));
    int role = 0;
    int pgbouncer = 0;
    EDDY_TRY(
        READ_CHOICE(info, target_session_attrs, CHOICES("any", "read-write", "primary"), &role));
    EDDY_TRY(READ_CHOICE(info, pgbouncer, CHOICES("false", "true", "0", "1"), &pgbouncer));
    target->database.require_writable = role > 0;
    target->pgbouncer |= pgbouncer % 2;
    return EDDY_OK;
}

static void add_setting(eddy_buffer *pairs, const char *name, const char *value)
{
    eddy__pg_put_string(pairs, eddy_slice_of(name));
    eddy__pg_put_string(pairs, eddy_slice_of(value));
}

/* Later ones win, so the URL, which the operator writes, overrides the program. */
static eddy_status gather_settings(eddy_arena *arena, const eddy_pg_options *options,
                                   const eddy__conninfo *info, eddy_slice *settings)
{
    eddy_buffer pairs = {0};
    for (const eddy_pg_setting *each = options->settings; each && each->name; each++)
        add_setting(&pairs, each->name, each->value);
    eddy_duration limit = options->statement_timeout;
    if (limit > 0) {
        int64_t milliseconds = limit == EDDY_NEVER ? 0 : (limit - 1) / EDDY_MILLISECONDS(1) + 1;
        add_setting(&pairs, "statement_timeout",
                    eddy_arena_printf(arena, "%" PRId64, milliseconds));
    }
    bool valid = eddy__pg_decode_options(eddy_slice_of(info->options), &pairs);
    *settings = (eddy_slice){eddy_arena_copy(arena, eddy_buffer_slice(&pairs)), pairs.len};
    eddy_buffer_free(&pairs);
    return valid ? EDDY_OK : eddy_fail(EDDY_EINVAL, "options may hold only -c name=value");
}

static const char *local_settings_of(eddy_arena *arena, eddy_slice settings)
{
    eddy_buffer sql = {0};
    for (eddy_slice name, value; eddy__pg_next_parameter(&settings, &name, &value);) {
        eddy_buffer_printf(&sql, "%s pg_catalog.set_config(E", sql.len ? "," : "SELECT");
        eddy__pg_append_quoted(&sql, name, '\'');
        eddy_buffer_append_text(&sql, ", E");
        eddy__pg_append_quoted(&sql, value, '\'');
        eddy_buffer_append_text(&sql, ", true)");
    }
    const char *text = sql.len ? eddy_arena_copy(arena, eddy_buffer_slice(&sql)) : NULL;
    eddy_buffer_free(&sql);
    return text;
}

static void set_parameter(eddy__pg_parameter *parameters, size_t *count, const char *name,
                          const char *value)
{
    size_t at = 0;
    while (at < *count && !eddy_slice_is_nocase(eddy_slice_of(name), parameters[at].name))
        at++;
    parameters[at] = (eddy__pg_parameter){name, value};
    *count += at == *count;
}

static eddy_status read_parameters(eddy_arena *arena, const eddy_pg_options *options,
                                   const eddy__conninfo *info, eddy__pg_target *target)
{
    eddy_slice settings;
    EDDY_TRY(gather_settings(arena, options, info, &settings));
    eddy__pg_parameter *parameters =
        eddy_arena_zalloc(arena, settings.len + 3, sizeof(*parameters));
    size_t *count = &target->database.parameter_count;
    target->database.parameters = parameters;

    const char *program =
        info->application_name ? info->application_name : info->fallback_application_name;
    set_parameter(parameters, count, "application_name",
                  program ? program : program_invocation_short_name);
    set_parameter(parameters, count, "client_encoding", "UTF8");
    set_parameter(parameters, count, "DateStyle", "ISO");
    if (target->pgbouncer)
        target->local_settings = local_settings_of(arena, settings);
    for (eddy_slice name, value; eddy__pg_next_parameter(&settings, &name, &value);) {
        if ((eddy_slice_is_nocase(name, "client_encoding") &&
             !eddy_slice_is_nocase(value, "UTF8")) ||
            (eddy_slice_is_nocase(name, "DateStyle") && strcasestr(value.data, "ISO") == NULL))
            return eddy_fail(EDDY_EINVAL, "client_encoding must stay UTF8, and DateStyle ISO");
        if (!target->pgbouncer)
            set_parameter(parameters, count, name.data, value.data);
    }
    return EDDY_OK;
}

eddy_status eddy__pg_target_of(eddy_arena *arena, const eddy_pg_options *options,
                               eddy__pg_target *target)
{
    eddy__conninfo info;
    EDDY_TRY(eddy__conninfo_parse(arena, options->url, &info));
    EDDY_TRY(eddy__conninfo_complete(arena, &info));
    eddy__endpoint *hosts = eddy_arena_zalloc(arena, EDDY__HOST_LIMIT, sizeof(*hosts));
    *target = (eddy__pg_target){
        .database = {.dbname = info.dbname, .hosts = hosts, .stick_to_host = true},
        .user = info.user,
        .password = info.password,
        .pgbouncer = options->pgbouncer,
    };
    eddy__database_options *database = &target->database;
    EDDY_TRY(add_endpoints(arena, &info, hosts, EDDY__HOST_LIMIT, &database->host_count));
    EDDY_TRY(read_replicas(arena, options->replica_urls, &info, database));
    EDDY_TRY(read_socket_options(&info, database));
    EDDY_TRY(read_modes(&info, target));
    EDDY_TRY(read_parameters(arena, options, &info, target));
    return read_tls(arena, &info, database);
}
