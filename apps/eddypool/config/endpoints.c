#include "config/endpoints.h"

#include <limits.h>
#include <unistd.h>

static bool has_port(eddy_slice item)
{
    const char *colon = memchr(item.data, ':', item.len);
    return item.data[0] == '[' || (colon != NULL && colon == memrchr(item.data, ':', item.len));
}

static eddy_status parse_list(const char *key, const char *list, int port, size_t limit,
                              eddy_arena *arena, struct endpoints *endpoints)
{
    *endpoints = (struct endpoints){0};
    eddy_slice rest = eddy_slice_of(list);
    size_t room = 1;
    for (size_t i = 0; i < rest.len; i++)
        room += rest.data[i] == ',';
    if (room > limit)
        return eddy_fail(EDDY_ELIMIT, "%s: more than %zu in the list", key, limit);

    endpoints->items = eddy_arena_zalloc(arena, room, sizeof(*endpoints->items));
    for (eddy_slice item; eddy_slice_split(&rest, ',', &item);) {
        eddy__endpoint *endpoint = &endpoints->items[endpoints->count++];
        endpoint->port = (uint16_t)port;
        eddy_slice name = item = eddy_slice_trim(item);
        if (item.len > 0 && has_port(item) &&
            eddy__address_split(item, &name, &endpoint->port) != EDDY_OK)
            return eddy_fail(EDDY_EINVAL, "%s: %s", key, eddy_last_error());
        if (name.len == 0)
            return eddy_fail(EDDY_EINVAL, "%s: an empty name in \"%s\"", key, list);
        endpoint->name = eddy_arena_copy(arena, name);
    }
    return EDDY_OK;
}

eddy_status endpoints_of_hosts(const struct database_entry *entry, const struct settings *settings,
                               eddy_arena *arena, struct endpoints *endpoints)
{
    if (entry->host != NULL)
        return parse_list("host", entry->host, entry->port, EDDY__HOST_LIMIT, arena, endpoints);
    *endpoints = (struct endpoints){eddy_arena_alloc(arena, sizeof(eddy__endpoint)), 1};
    endpoints->items[0] = (eddy__endpoint){
        .name = settings->unix_socket_dir ? settings->unix_socket_dir : "/var/run/postgresql",
        .port = (uint16_t)entry->port,
    };
    return EDDY_OK;
}

eddy_status endpoints_of_replicas(const struct database_entry *entry, eddy_arena *arena,
                                  struct endpoints *endpoints)
{
    if (entry->replicas == NULL && (entry->read_only || entry->read_split))
        return eddy_fail(EDDY_EINVAL,
                         "%s needs replicas=", entry->read_only ? "read_only" : "read_split");
    return parse_list("replicas", entry->replicas, entry->port, EDDY__REPLICA_LIMIT, arena,
                      endpoints);
}

eddy_status socket_address_in(const char *folder, int port, eddy__address *address)
{
    eddy_buffer path = {0};
    char current[PATH_MAX];
    if (!is_socket_folder(folder) && getcwd(current, sizeof current) != NULL)
        eddy_buffer_printf(&path, "%s/", current);
    eddy_buffer_printf(&path, "%s/.s.PGSQL.%d", folder, port);
    eddy_status status = eddy__address_parse(eddy_buffer_text(&path), 0, address);
    eddy_buffer_free(&path);
    return status;
}
