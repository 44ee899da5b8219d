#include "pg/conninfo.h"

#include <eddy/buffer.h>
#include <eddy/log.h>

#include "base/ascii.h"
#include "base/memory.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPACE " \t\n\v\f\r"
#define DEFAULT_SOCKET_DIRECTORY "/var/run/postgresql"

static const struct keyword {
    const char *name, *variable;
    size_t offset;
} keywords[] = {
#define KEYWORD(name, variable) {#name, variable, offsetof(eddy__conninfo, name)},
    EDDY__CONNINFO_KEYWORDS(KEYWORD)
#undef KEYWORD
};

static const char **field_of(eddy__conninfo *info, const struct keyword *keyword)
{
    return (const char **)(void *)((char *)info + keyword->offset);
}

static eddy_status set_keyword(eddy__conninfo *info, eddy_slice name, const char *value)
{
    for (size_t i = 0; i < EDDY__COUNT(keywords); i++) {
        if (eddy_slice_is(name, keywords[i].name)) {
            *field_of(info, &keywords[i]) = value;
            return EDDY_OK;
        }
    }
    return eddy_fail(EDDY_EINVAL, "\"%.*s\" is not a supported connection option",
                     EDDY_SLICE_ARGS(eddy_slice_first(name, 40)));
}

static void wipe(void *arg)
{
    eddy_slice *secret = arg;
    explicit_bzero((void *)secret->data, secret->len);
}

/* Any value may be a password. */
static char *copy_secret(eddy_arena *arena, eddy_slice text)
{
    char *copy = eddy_arena_copy(arena, text);
    eddy_slice *secret = eddy_arena_alloc(arena, sizeof(*secret));
    *secret = (eddy_slice){copy, text.len};
    eddy_arena_defer(arena, wipe, secret);
    return copy;
}

/* Cuts `*rest` at the first of `ends` that no backslash escapes, and drops the backslashes. Returns
 * the byte that it stopped at. */
static char cut_escaped(char **rest, const char *ends)
{
    char *out = *rest;
    char *in = *rest;
    for (; strchr(ends, *in) == NULL; in++) {
        in += in[0] == '\\' && in[1] != '\0';
        *out++ = *in;
    }
    char end = *in;
    *out = '\0';
    *rest = in + (end != '\0');
    return end;
}

static eddy_status parse_keywords(char *rest, eddy__conninfo *info)
{
    while (*(rest += strspn(rest, SPACE)) != '\0') {
        eddy_slice name = {rest, strcspn(rest, "=" SPACE)};
        rest += name.len + strspn(rest + name.len, SPACE);
        if (*rest != '=' || memchr(name.data, ':', name.len) != NULL)
            return eddy_fail(EDDY_EINVAL, "it must be postgres://... or keyword=value pairs");
        rest += 1 + strspn(rest + 1, SPACE);
        bool quoted = *rest == '\'';
        const char *value = rest += quoted;
        if (cut_escaped(&rest, quoted ? "'" : SPACE) == '\0' && quoted)
            return eddy_fail(EDDY_EINVAL, "a quoted value is not closed");
        EDDY_TRY(set_keyword(info, name, value));
    }
    return EDDY_OK;
}

/* Leaves `*value` alone if `text` is empty. */
static eddy_status decode(eddy_arena *arena, eddy_slice text, const char **value)
{
    if (text.len == 0)
        return EDDY_OK;
    char *out = copy_secret(arena, text);
    *value = out;
    for (const char *in = out; *in != '\0'; out++) {
        int byte = (uint8_t)*in++;
        if (byte == '%') {
            int high = eddy__ascii_hex_value(in[0]);
            int low = high < 0 ? -1 : eddy__ascii_hex_value(in[1]);
            if (low < 0 || high + low == 0)
                return eddy_fail(EDDY_EINVAL, "the URL has a bad percent escape; write %% as %%25");
            byte = high * 16 + low;
            in += 2;
        }
        *out = (char)byte;
    }
    *out = '\0';
    return EDDY_OK;
}

/* Turns "a:1,[::1]:2" into the lists "a,::1" and "1,2". */
static eddy_status parse_hosts(eddy_arena *arena, eddy_slice list, eddy__conninfo *info)
{
    const char *hosts = "";
    const char *ports = "";
    for (eddy_slice port; eddy_slice_split(&list, ',', &port);) {
        eddy_slice host;
        if (eddy_slice_starts(port, "[")) {
            port = eddy_slice_skip(port, 1);
            eddy_slice_split(&port, ']', &host);
            if (host.len == 0 || port.data == NULL || (port.len > 0 && port.data[0] != ':'))
                return eddy_fail(EDDY_EINVAL, "the URL has a malformed IPv6 address");
            port = eddy_slice_skip(port, port.len > 0);
        } else {
            eddy_slice_split(&port, ':', &host);
        }
        const char *comma = list.data ? "," : "";
        hosts = eddy_arena_printf(arena, "%s%.*s%s", hosts, EDDY_SLICE_ARGS(host), comma);
        ports = eddy_arena_printf(arena, "%s%.*s%s", ports, EDDY_SLICE_ARGS(port), comma);
    }
    EDDY_TRY(decode(arena, eddy_slice_of(hosts), &info->host));
    return decode(arena, eddy_slice_of(ports), &info->port);
}

static eddy_status parse_query(eddy_arena *arena, eddy_slice query, eddy__conninfo *info)
{
    for (eddy_slice pair; query.len > 0 && eddy_slice_split(&query, '&', &pair);) {
        eddy_slice key;
        eddy_slice_split(&pair, '=', &key);
        if (pair.data == NULL || memchr(pair.data, '=', pair.len) != NULL)
            return eddy_fail(EDDY_EINVAL, "each parameter of the URL needs exactly one \"=\"");
        const char *name = "";
        const char *value = "";
        EDDY_TRY(decode(arena, key, &name));
        EDDY_TRY(decode(arena, pair, &value));
        if (strcmp(name, "ssl") == 0 && strcmp(value, "true") == 0)
            info->sslmode = "require";
        else
            EDDY_TRY(set_keyword(info, eddy_slice_of(name), value));
    }
    return EDDY_OK;
}

static eddy_status parse_url(eddy_arena *arena, const char *rest, eddy__conninfo *info)
{
    eddy_slice login = {rest, strcspn(rest, "@/")};
    if (rest[login.len] == '@') {
        rest += login.len + 1;
        eddy_slice user;
        eddy_slice_split(&login, ':', &user);
        EDDY_TRY(decode(arena, user, &info->user));
        EDDY_TRY(decode(arena, login, &info->password));
    }
    eddy_slice query = eddy_slice_of(rest);
    eddy_slice path;
    eddy_slice hosts;
    eddy_slice_split(&query, '?', &path);
    eddy_slice_split(&path, '/', &hosts);
    EDDY_TRY(parse_hosts(arena, hosts, info));
    EDDY_TRY(decode(arena, path, &info->dbname));
    return parse_query(arena, query, info);
}

eddy_status eddy__conninfo_parse(eddy_arena *arena, const char *text, eddy__conninfo *info)
{
    *info = (eddy__conninfo){0};
    eddy_slice trimmed = eddy_slice_trim(eddy_slice_of(text));
    char *copy = copy_secret(arena, trimmed);
    if (eddy_slice_starts(trimmed, "postgresql://") || eddy_slice_starts(trimmed, "postgres://"))
        return parse_url(arena, strchr(copy, '/') + 2, info);
    return parse_keywords(copy, info);
}

const char *eddy__conninfo_difference(const eddy__conninfo *info, const eddy__conninfo *base)
{
    eddy__conninfo given = *info;
    eddy__conninfo wanted = *base;
    given.host = given.hostaddr = given.port = NULL;
    for (const struct keyword *each = keywords; each < keywords + EDDY__COUNT(keywords); each++) {
        const char *value = *field_of(&given, each);
        if (value != NULL && !eddy_slice_is(eddy_slice_of(value), *field_of(&wanted, each)))
            return each->name;
    }
    return NULL;
}

static const struct passwd *own_account(eddy_arena *arena)
{
    enum {
        ROOM = 4096
    };
    struct passwd *account = NULL;
    getpwuid_r(geteuid(), eddy_arena_alloc(arena, sizeof(*account)), eddy_arena_alloc(arena, ROOM),
               ROOM, &account);
    return account;
}

const char *eddy__home_file(eddy_arena *arena, const char *name)
{
    const char *home = getenv("HOME");
    if (home == NULL || home[0] == '\0') {
        const struct passwd *account = own_account(arena);
        home = account ? account->pw_dir : NULL;
    }
    const char *path = home ? eddy_arena_printf(arena, "%s/%s", home, name) : NULL;
    return path != NULL && access(path, F_OK) == 0 ? path : NULL;
}

/* All of a small file, or NULL `data`. */
static eddy_slice read_file(eddy_arena *arena, const char *path)
{
    FILE *file = path ? fopen(path, "re") : NULL;
    if (file == NULL)
        return (eddy_slice){0};
    char *bytes = NULL;
    size_t room = 0;
    ssize_t len = getdelim(&bytes, &room, '\0', file);
    eddy_slice text = {bytes, len > 0 ? (size_t)len : 0};
    eddy_slice copy = {copy_secret(arena, text), text.len};
    if (bytes != NULL)
        wipe(&text);
    free(bytes);
    fclose(file);
    return eddy_slice_starts(copy, "\ufeff") ? eddy_slice_skip(copy, 3) : copy;
}

static eddy_status read_service(eddy_arena *arena, const char *path, const char *service,
                                eddy__conninfo *info)
{
    const char *heading = eddy_arena_printf(arena, "[%s]", service);
    eddy_slice rest = read_file(arena, path);
    bool inside = false;
    for (eddy_slice line; eddy_slice_split(&rest, '\n', &line);) {
        line = eddy_slice_trim(line);
        if (eddy_slice_starts(line, "[")) {
            if (inside)
                break;
            inside = eddy_slice_is(line, heading);
        } else if (inside && line.len > 0 && line.data[0] != '#') {
            eddy_slice name;
            eddy_slice_split(&line, '=', &name);
            if (line.data == NULL)
                return eddy_fail(EDDY_EINVAL, "%s has a line without \"=\"", path);
            EDDY_TRY(set_keyword(info, name, copy_secret(arena, line)));
        }
    }
    return inside ? EDDY_OK : EDDY_ENOTFOUND;
}

static eddy_status find_service(eddy_arena *arena, const char *service, eddy__conninfo *info)
{
    const char *own = getenv("PGSERVICEFILE");
    const char *folder = getenv("PGSYSCONFDIR");
    const char *paths[] = {
        own ? own : eddy__home_file(arena, ".pg_service.conf"),
        eddy_arena_printf(arena, "%s/pg_service.conf", folder ? folder : "/etc/postgresql-common"),
    };
    for (size_t i = 0; i < EDDY__COUNT(paths); i++) {
        eddy_status status = read_service(arena, paths[i], service, info);
        if (status != EDDY_ENOTFOUND)
            return status;
    }
    return eddy_fail(EDDY_EINVAL, "no service file defines \"%s\"", service);
}

static const char *password_in_line(char *line, const eddy_slice wanted[static 4])
{
    for (int i = 0; i < 4; i++) {
        const char *field = line;
        bool is_wildcard = strncmp(field, "*:", 2) == 0;
        if (cut_escaped(&line, ":") != ':' || !(is_wildcard || eddy_slice_is(wanted[i], field)))
            return NULL;
    }
    const char *password = line;
    cut_escaped(&line, ":\r");
    return password;
}

static eddy_slice first_item(const char *list)
{
    return (eddy_slice){list, strcspn(list, ",")};
}

/* A pool has one password, so of several hosts the first decides. */
static const char *find_password(eddy_arena *arena, const eddy__conninfo *info)
{
    const char *path = info->passfile ? info->passfile : eddy__home_file(arena, ".pgpass");
    struct stat file;
    if (path == NULL || stat(path, &file) != 0)
        return NULL;
    if (!S_ISREG(file.st_mode) || (file.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        eddy_log(EDDY_LOG_WARNING, "ignoring %s: it must be a plain file with mode 0600", path);
        return NULL;
    }
    eddy_slice wanted[] = {first_item(info->host), first_item(info->port),
                           eddy_slice_of(info->dbname), eddy_slice_of(info->user)};
    if (eddy_slice_is(wanted[0], DEFAULT_SOCKET_DIRECTORY))
        wanted[0] = EDDY_LITERAL("localhost");
    eddy_slice rest = read_file(arena, path);
    const char *password = NULL;
    for (eddy_slice line; password == NULL && eddy_slice_split(&rest, '\n', &line);)
        password = password_in_line(copy_secret(arena, line), wanted);
    return password;
}

/* Puts `fallback` in the empty places of a comma-separated list. */
static const char *fill_list(eddy_arena *arena, const char *list, const char *fallback)
{
    const char *filled = "";
    eddy_slice rest = eddy_slice_of(list ? list : "");
    for (eddy_slice item; eddy_slice_split(&rest, ',', &item);) {
        item = item.len > 0 ? item : eddy_slice_of(fallback);
        filled = eddy_arena_printf(arena, "%s%.*s%s", filled, EDDY_SLICE_ARGS(item),
                                   rest.data ? "," : "");
    }
    return filled;
}

eddy_status eddy__conninfo_complete(eddy_arena *arena, eddy__conninfo *info)
{
    eddy__conninfo from_service = {0};
    const char *service = info->service ? info->service : getenv("PGSERVICE");
    if (service != NULL && service[0] != '\0')
        EDDY_TRY(find_service(arena, service, &from_service));
    for (const struct keyword *each = keywords; each < keywords + EDDY__COUNT(keywords); each++) {
        const char **value = field_of(info, each);
        if (*value == NULL)
            *value = *field_of(&from_service, each);
        if (*value == NULL && each->variable != NULL)
            *value = getenv(each->variable);
        if (*value != NULL && **value == '\0')
            *value = NULL;
    }

    if (info->user == NULL) {
        const struct passwd *account = own_account(arena);
        if (account == NULL)
            return eddy_fail(EDDY_EINVAL, "no user is given, and this process's has no name");
        info->user = account->pw_name;
    }
    if (info->dbname == NULL)
        info->dbname = info->user;
    info->host =
        fill_list(arena, info->host ? info->host : info->hostaddr, DEFAULT_SOCKET_DIRECTORY);
    info->port = fill_list(arena, info->port, "5432");
    if (info->password == NULL)
        info->password = find_password(arena, info);
    return EDDY_OK;
}
