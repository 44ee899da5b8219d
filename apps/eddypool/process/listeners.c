#include "process/listeners.h"

#include "catalog/options.h"
#include "client/client.h"
#include "config/endpoints.h"
#include "net/listener.h"
#include "process/systemd.h"

#include <netdb.h>
#include <netinet/tcp.h>

static eddy__listener **listeners;
static size_t listener_count;
static int inherited;

static bool is_tcp(const eddy__listener *listener)
{
    return !eddy__address_is_unix(eddy__listener_address(listener));
}

static void add(eddy__listener *listener)
{
    listeners = eddy__realloc(listeners, listener_count + 1, sizeof(eddy__listener *));
    listeners[listener_count++] = listener;
    eddy_log(EDDY_LOG_INFO, "listening on %s%s", is_tcp(listener) ? "" : "unix:",
             eddy__address_text(eddy__listener_address(listener)).text);
}

static eddy_status open_address(const eddy__address *address, const eddy__listener_options *options)
{
    eddy__listener *listener = NULL;
    EDDY_TRY(eddy__listener_open(address, options, &listener));
    add(listener);
    return EDDY_OK;
}

/* As in PgBouncer one address may fail, such as the ::1 of "localhost" on a host without IPv6. */
static eddy_status open_name(eddy_slice name, int port, const eddy__listener_options *options)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    char *host = eddy_slice_is(name, "*") ? NULL : eddy__copy(name);
    int error = getaddrinfo(host, "0", &hints, &found);
    free(host);
    if (error != 0)
        return eddy_fail(EDDY_EDNS, "listen_addr: cannot look up \"%.*s\": %s",
                         EDDY_SLICE_ARGS(name), gai_strerror(error));
    for (const struct addrinfo *each = found; each != NULL; each = each->ai_next) {
        eddy__address address = {.len = each->ai_addrlen};
        memcpy(&address, each->ai_addr, each->ai_addrlen);
        eddy__address_set_port(&address, (uint16_t)port);
        if (open_address(&address, options) != EDDY_OK)
            eddy_log(EDDY_LOG_WARNING, "%s", eddy_last_error());
    }
    freeaddrinfo(found);
    return EDDY_OK;
}

static eddy_status open_own(const struct settings *settings, const eddy__listener_options *options)
{
    eddy_slice names = eddy_slice_of(settings->listen_addr);
    for (eddy_slice name; name_list_next(&names, &name);)
        EDDY_TRY(open_name(name, settings->listen_port, options));
    if (settings->listen_addr != NULL && listener_count == 0)
        return eddy_fail(EDDY_ESYSTEM, "failed to listen on any address in listen_addr list: %s",
                         settings->listen_addr);

    eddy__address address;
    if (settings->unix_socket_dir != NULL) {
        EDDY_TRY(socket_address_in(settings->unix_socket_dir, settings->listen_port, &address));
        EDDY_TRY(open_address(&address, options));
    }
    if (listener_count == 0)
        return eddy_fail(EDDY_EINVAL, "nowhere to listen on: set listen_addr or unix_socket_dir");
    return EDDY_OK;
}

eddy_status listeners_open(const struct settings *settings)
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
        add(listener);
    }
    for (size_t i = 0; i < listener_count; i++)
        eddy__listener_start(listeners[i], workers_threads(), client_accept, NULL);
    return EDDY_OK;
}

void listeners_configure(const struct settings *settings)
{
    eddy__socket_options options = options_for_sockets(settings);
    int defer_seconds = settings->tcp_defer_accept;
    for (size_t i = 0; i < listener_count; i++) {
        if (eddy__listener_configure(listeners[i], &options) != EDDY_OK)
            eddy_log(EDDY_LOG_WARNING, "%s", eddy_last_error());
        if (is_tcp(listeners[i]))
            setsockopt(eddy__listener_fd(listeners[i]), IPPROTO_TCP, TCP_DEFER_ACCEPT,
                       &defer_seconds, sizeof defer_seconds);
    }
}

void listeners_close_tcp(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < listener_count; i++) {
        if (!is_tcp(listeners[i])) {
            listeners[kept++] = listeners[i];
            continue;
        }
        /* systemd keeps its sockets open, with their backlog, for the next process. */
        if (inherited == 0)
            eddy__listener_drain(listeners[i]);
        eddy__listener_close(listeners[i]);
    }
    listener_count = kept;
}

void listeners_close(void)
{
    while (listener_count > 0)
        eddy__listener_close(listeners[--listener_count]);
    free(listeners);
    listeners = NULL;
}
