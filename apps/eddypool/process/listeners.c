#include "process/listeners.h"

#include "catalog/options.h"
#include "client/client.h"
#include "config/endpoints.h"
#include "process/systemd.h"

#include <netdb.h>
#include <netinet/tcp.h>

static struct listener_set doors;
static int inherited;

static bool is_tcp(const eddy__listener *listener)
{
    return !eddy__address_is_unix(eddy__listener_address(listener));
}

static void add(struct listener_set *set, eddy__listener *listener)
{
    set->items = eddy__realloc(set->items, set->count + 1, sizeof(eddy__listener *));
    set->items[set->count++] = listener;
    eddy_log(
        EDDY_LOG_INFO, "%s on %s%s", set == &doors ? "listening" : "serving metrics",
        is_tcp(listener) ? "" : "unix:", eddy__address_text(eddy__listener_address(listener)).text);
}

static eddy_status open_address(struct listener_set *set, const eddy__address *address,
                                const eddy__listener_options *options)
{
    eddy__listener *listener = NULL;
    EDDY_TRY(eddy__listener_open(address, options, &listener));
    add(set, listener);
    return EDDY_OK;
}

/* As in PgBouncer one address may fail, such as the ::1 of "localhost" on a host without IPv6. */
eddy_status listener_set_open(struct listener_set *set, eddy_slice name, int port,
                              const eddy__listener_options *options)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    char *host = eddy_slice_is(name, "*") ? NULL : eddy__copy(name);
    int error = getaddrinfo(host, "0", &hints, &found);
    free(host);
    if (error != 0)
        return eddy_fail(EDDY_EDNS, "cannot look up \"%.*s\" to listen on: %s",
                         EDDY_SLICE_ARGS(name), gai_strerror(error));
    for (const struct addrinfo *each = found; each != NULL; each = each->ai_next) {
        eddy__address address = {.len = each->ai_addrlen};
        memcpy(&address, each->ai_addr, each->ai_addrlen);
        eddy__address_set_port(&address, (uint16_t)port);
        if (open_address(set, &address, options) != EDDY_OK)
            eddy_log(EDDY_LOG_WARNING, "%s", eddy_last_error());
    }
    freeaddrinfo(found);
    return EDDY_OK;
}

static eddy_status open_own(const struct settings *settings, const eddy__listener_options *options)
{
    eddy_slice names = eddy_slice_of(settings->listen_addr);
    for (eddy_slice name; name_list_next(&names, &name);)
        EDDY_TRY(listener_set_open(&doors, name, settings->listen_port, options));
    if (settings->listen_addr != NULL && doors.count == 0)
        return eddy_fail(EDDY_ESYSTEM, "failed to listen on any address in listen_addr list: %s",
                         settings->listen_addr);

    eddy__address address;
    if (settings->unix_socket_dir != NULL) {
        EDDY_TRY(socket_address_in(settings->unix_socket_dir, settings->listen_port, &address));
        EDDY_TRY(open_address(&doors, &address, options));
    }
    if (doors.count == 0)
        return eddy_fail(EDDY_EINVAL, "nowhere to listen on: set listen_addr or unix_socket_dir");
    return EDDY_OK;
}

static eddy_status open_all(const struct settings *settings)
{
    const eddy__listener_options options = {
        .backlog = settings->listen_backlog,
        .reuse_port = settings->so_reuseport,
        .defer_accept = settings->tcp_defer_accept,
        .unix_mode = (unsigned)settings->unix_socket_mode,
        .unix_group = settings->unix_socket_group,
        .socket = options_for_sockets(settings),
    };
    inherited = systemd_socket_count();
    if (inherited == 0)
        EDDY_TRY(open_own(settings, &options));
    for (int i = 0; i < inherited; i++) {
        eddy__listener *listener = NULL;
        EDDY_TRY(eddy__listener_adopt(SYSTEMD_FIRST_SOCKET + i, &options, &listener));
        add(&doors, listener);
    }
    return EDDY_OK;
}

eddy_status listeners_open(const struct settings *settings)
{
    eddy_status status = open_all(settings);
    if (status != EDDY_OK)
        listener_set_close(&doors);
    return status;
}

void listeners_start(struct worker *worker, void *unused)
{
    (void)unused;
    for (size_t i = 0; worker->index == 0 && i < doors.count; i++)
        eddy__listener_start(doors.items[i], workers_threads(), client_accept, NULL);
}

void listeners_configure(struct worker *worker, void *unused)
{
    (void)unused;
    if (worker->index != 0)
        return;
    const struct settings *settings = &worker->config->settings;
    eddy__socket_options options = options_for_sockets(settings);
    int defer_seconds = settings->tcp_defer_accept;
    for (size_t i = 0; i < doors.count; i++) {
        if (eddy__listener_configure(doors.items[i], &options) != EDDY_OK)
            eddy_log(EDDY_LOG_WARNING, "%s", eddy_last_error());
        if (is_tcp(doors.items[i]))
            setsockopt(eddy__listener_fd(doors.items[i]), IPPROTO_TCP, TCP_DEFER_ACCEPT,
                       &defer_seconds, sizeof defer_seconds);
    }
}

void listeners_close_tcp(struct worker *worker, void *unused)
{
    (void)unused;
    if (worker->index != 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < doors.count; i++) {
        if (!is_tcp(doors.items[i])) {
            doors.items[kept++] = doors.items[i];
            continue;
        }
        /* systemd keeps its sockets open, with their backlog, for the next process. */
        if (inherited == 0)
            eddy__listener_drain(doors.items[i]);
        eddy__listener_close(doors.items[i]);
    }
    doors.count = kept;
}

void listener_set_close(struct listener_set *set)
{
    while (set->count > 0)
        eddy__listener_close(set->items[--set->count]);
    free(set->items);
    set->items = NULL;
}

void listeners_close(struct worker *worker, void *unused)
{
    (void)unused;
    if (worker->index == 0)
        listener_set_close(&doors);
}
