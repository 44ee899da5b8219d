#include "http/syntax.h"
#include "redis/client.h"

enum {
    DEFAULT_PORT = 6379
};

static eddy_status fail_url(const char *why)
{
    return eddy_fail(EDDY_EINVAL, "the Redis URL %s", why);
}

static eddy_status decode(eddy_arena *arena, eddy_slice text, const char **out)
{
    *out = text.len > 0 ? eddy__url_decode(arena, text, false) : NULL;
    return *out || text.len == 0 ? EDDY_OK : fail_url("has a broken %-escape");
}

static bool take_scheme(eddy_slice *rest, const char *scheme)
{
    bool found = eddy_slice_is_nocase(eddy_slice_first(*rest, strlen(scheme)), scheme);
    if (found)
        *rest = eddy_slice_skip(*rest, strlen(scheme));
    return found;
}

static eddy_status take_login(eddy_slice *rest, eddy_arena *arena, eddy__redis_url *url)
{
    const char *at = memrchr(rest->data, '@', rest->len);
    if (at == NULL)
        return EDDY_OK;
    eddy_slice password = eddy_slice_first(*rest, (size_t)(at - rest->data)), user = {0};
    *rest = eddy_slice_skip(*rest, password.len + 1);
    if (memchr(password.data, ':', password.len) != NULL) /* else as redis-cli reads it */
        eddy_slice_split(&password, ':', &user);
    EDDY_TRY(decode(arena, user, &url->user));
    return decode(arena, password, &url->password);
}

static eddy_status read_host(eddy_slice text, eddy_arena *arena, eddy__redis_url *url)
{
    bool bracketed = text.len > 2 && text.data[0] == '[' && text.data[text.len - 1] == ']';
    eddy_slice host = bracketed ? (eddy_slice){text.data + 1, text.len - 2} : text;
    if (!bracketed && memchr(text.data, ':', text.len) != NULL &&
        (eddy__address_split(text, &host, &url->port) != EDDY_OK || url->port == 0))
        return fail_url("has a bad port");
    url->host = eddy_arena_copy(arena, host);
    return host.len > 0 ? EDDY_OK : fail_url("has no host");
}

eddy_status eddy__redis_url_parse(const char *text, eddy_arena *arena, eddy__redis_url *url)
{
    eddy_slice rest = eddy_slice_trim(eddy_slice_of(text));
    *url = (eddy__redis_url){.port = DEFAULT_PORT, .tls = take_scheme(&rest, "rediss://")};
    bool is_path = !url->tls && take_scheme(&rest, "unix://");
    if (!url->tls && !is_path && !take_scheme(&rest, "redis://"))
        return fail_url("must start with redis://, rediss:// or unix://");
    if (!is_path || !eddy_slice_starts(rest, "/"))
        EDDY_TRY(take_login(&rest, arena, url));
    if (memchr(rest.data, '?', rest.len) != NULL)
        return fail_url("takes no parameters after a ?");
    if (is_path)
        return eddy_slice_starts(rest, "/") ? decode(arena, rest, &url->host)
                                            : fail_url("needs the absolute path of a socket");
    eddy_slice authority;
    eddy_slice_split(&rest, '/', &authority);
    int64_t database = 0;
    if (rest.len > 0 && (!eddy_slice_to_i64(rest, &database) || database < 0))
        return fail_url("has a database that is not a number");
    if (database > 0)
        url->database = eddy_arena_copy(arena, rest);
    return read_host(authority, arena, url);
}
