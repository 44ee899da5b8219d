/* What a handler reads from the head of its request. */
#include "http/request.h"

#include "http/syntax.h"

#include <arpa/inet.h>
#include <inttypes.h>

struct eddy__request_value {
    const char *key;
    void *value;
    struct eddy__request_value *earlier;
};

eddy_arena *eddy_request_arena(const eddy_request *request)
{
    return request->arena;
}

const char *eddy_request_method(const eddy_request *request)
{
    return request->head.method.data;
}

const char *eddy_request_path(const eddy_request *request)
{
    return request->head.path.data;
}

const char *eddy_request_route(const eddy_request *request)
{
    return request->route->pattern;
}

const char *eddy_request_id(const eddy_request *request)
{
    return request->id;
}

const char *eddy_request_client(eddy_request *request)
{
    const struct in6_addr *client = &request->client;
    if (IN6_IS_ADDR_UNSPECIFIED(client))
        return "unix";
    char *text = eddy_arena_alloc(request->arena, INET6_ADDRSTRLEN);
    if (IN6_IS_ADDR_V4MAPPED(client))
        return inet_ntop(AF_INET, &client->s6_addr32[3], text, INET6_ADDRSTRLEN);
    return inet_ntop(AF_INET6, client, text, INET6_ADDRSTRLEN);
}

bool eddy_request_is_secure(const eddy_request *request)
{
    return request->secure;
}

const char *eddy_request_header(const eddy_request *request, const char *name)
{
    eddy_slice wanted = eddy_slice_of(name);
    const char *first = NULL;
    eddy_buffer joined = {0};
    for (size_t i = 0; i < request->head.field_count; i++) {
        const eddy__http_field *field = &request->head.fields[i];
        if (field->name.len != wanted.len || !eddy_slice_equal_nocase(field->name, wanted))
            continue;
        if (first == NULL)
            first = field->value.data;
        else
            eddy_buffer_printf(&joined, "%s%s", strcasecmp(name, "cookie") == 0 ? "; " : ", ",
                               field->value.data);
    }
    if (joined.len == 0)
        return first;
    const char *all = eddy_arena_printf(request->arena, "%s%s", first, eddy_buffer_text(&joined));
    eddy_buffer_free(&joined);
    return all;
}

bool eddy_request_has_type(const eddy_request *request, const char *media_type)
{
    eddy_slice value = eddy_slice_of(eddy_request_header(request, "Content-Type"));
    eddy_slice type;
    return eddy_slice_split(&value, ';', &type) &&
           eddy_slice_is_nocase(eddy_slice_trim(type), media_type);
}

const char *eddy_request_param(const eddy_request *request, const char *name)
{
    for (size_t i = 0; i < request->route->param_count; i++) {
        if (strcmp(request->route->param_names[i], name) == 0)
            return request->params[i];
    }
    return NULL;
}

static eddy_status read_integer(eddy_request *request, const char *name, const char *text,
                                int64_t min, int64_t max, int64_t *value)
{
    int64_t number;
    if (!eddy__http_parse_integer(eddy_slice_of(text), &number) || number < min || number > max)
        return eddy_reply_error(request, 400, "%s must be an integer from %" PRId64 " to %" PRId64,
                                name, min, max);
    *value = number;
    return EDDY_OK;
}

eddy_status eddy_request_param_int(eddy_request *request, const char *name, int64_t min,
                                   int64_t max, int64_t *value)
{
    const char *text = eddy_request_param(request, name);
    if (text == NULL)
        return eddy_fail(EDDY_EINVAL, "the route has no parameter \"%s\"", name);
    return read_integer(request, name, text, min, max, value);
}

static bool is_key(eddy_arena *arena, eddy_slice key, const char *name)
{
    if (memchr(key.data, '%', key.len) == NULL && memchr(key.data, '+', key.len) == NULL)
        return eddy_slice_is(key, name);
    const char *decoded = eddy__url_decode(arena, key, true);
    return decoded != NULL && strcmp(decoded, name) == 0;
}

/* Gives the next value of `name` in `*query`, or NULL after the last. */
static eddy_status next_value(eddy_request *request, eddy_slice *query, const char *name,
                              const char **value)
{
    *value = NULL;
    for (eddy_slice pair; eddy_slice_split(query, '&', &pair);) {
        eddy_slice key;
        if (!eddy_slice_split(&pair, '=', &key) || !is_key(request->arena, key, name))
            continue;
        *value = eddy__url_decode(request->arena, pair, true);
        return *value ? EDDY_OK
                      : eddy_reply_error(request, 400, "%s is not percent-encoded UTF-8", name);
    }
    return EDDY_OK;
}

eddy_status eddy_request_query(eddy_request *request, const char *name, const char **value)
{
    eddy_slice query = request->head.query;
    const char *first;
    const char *second;
    EDDY_TRY(next_value(request, &query, name, &first));
    EDDY_TRY(next_value(request, &query, name, &second));
    if (second != NULL)
        return eddy_reply_error(request, 400, "%s is given more than once", name);
    if (first != NULL)
        *value = first;
    return EDDY_OK;
}

eddy_status eddy_request_query_int(eddy_request *request, const char *name, int64_t min,
                                   int64_t max, int64_t *value)
{
    const char *text = NULL;
    EDDY_TRY(eddy_request_query(request, name, &text));
    return text ? read_integer(request, name, text, min, max, value) : EDDY_OK;
}

eddy_status eddy_request_query_choice(eddy_request *request, const char *name,
                                      const char *const *choices, const char **value)
{
    const char *text = NULL;
    EDDY_TRY(eddy_request_query(request, name, &text));
    if (text == NULL)
        return EDDY_OK;
    for (size_t i = 0; choices[i] != NULL; i++) {
        if (strcmp(choices[i], text) == 0) {
            *value = choices[i];
            return EDDY_OK;
        }
    }
    eddy_buffer list = {0};
    for (size_t i = 0; choices[i] != NULL; i++)
        eddy_buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
    eddy_status refused =
        eddy_reply_error(request, 400, "%s must be one of %s", name, eddy_buffer_text(&list));
    eddy_buffer_free(&list);
    return refused;
}

eddy_status eddy_request_query_all(eddy_request *request, const char *name,
                                   const char *const **values)
{
    eddy_slice query = request->head.query;
    size_t pairs = 1;
    for (size_t i = 0; i < query.len; i++)
        pairs += query.data[i] == '&';
    const char **next = eddy_arena_zalloc(request->arena, pairs + 1, sizeof(*next));
    *values = next;
    do {
        EDDY_TRY(next_value(request, &query, name, next));
    } while (*next++ != NULL);
    return EDDY_OK;
}

void eddy_request_set(eddy_request *request, const char *key, void *value)
{
    struct eddy__request_value *entry = eddy_arena_alloc(request->arena, sizeof(*entry));
    *entry = (struct eddy__request_value){key, value, request->values};
    request->values = entry;
}

void *eddy_request_get(const eddy_request *request, const char *key)
{
    for (const struct eddy__request_value *entry = request->values; entry != NULL;
         entry = entry->earlier) {
        if (strcmp(entry->key, key) == 0)
            return entry->value;
    }
    return NULL;
}
