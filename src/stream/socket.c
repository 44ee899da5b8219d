#include <eddy/log.h>
#include <eddy/socket.h>

#include "net/connect.h"
#include "net/listener.h"
#include "stream/duplex.h"
#include "stream/stream.h"
#include "task/task.h"

enum {
    READ_AHEAD = 128 * 1024,
    DEFAULT_MAX_CONNECTIONS = 10000,
};

#define HANDSHAKE_TIMEOUT EDDY_SECONDS(10)

static const eddy__socket_options socket_options = {.keepalive = true};

eddy_status eddy_tls_new(const eddy_tls_options *options, eddy_tls **tls)
{
    eddy__tls_options settings = {
        .server = options->server,
        .mode = options->server && !options->ca_file ? EDDY__TLS_REQUIRE : EDDY__TLS_VERIFY_FULL,
        .ca_file = options->ca_file,
        .cert_file = options->cert_file,
        .key_file = options->key_file,
    };
    eddy__tls_context *context = NULL;
    eddy_status status = eddy__tls_context_new(&settings, &context);
    *tls = (eddy_tls *)context;
    return status;
}

void eddy_tls_free(eddy_tls *tls)
{
    eddy__tls_context_unref((eddy__tls_context *)tls);
}

static eddy_status open_streams(eddy__conn *conn, eddy_tls *tls, const char *host,
                                eddy_socket *socket)
{
    static const eddy__duplex_options options = {.name = "a socket", .read_ahead = READ_AHEAD};
    eddy__duplex *duplex = eddy__duplex_new(conn, &options);
    eddy_status status =
        tls ? eddy__duplex_secure(duplex, (eddy__tls_context *)tls, host) : EDDY_OK;
    if (status == EDDY_OK)
        *socket = (eddy_socket){eddy__duplex_reader(duplex), eddy__duplex_writer(duplex)};
    eddy__duplex_release(duplex);
    return status;
}

struct attempt {
    eddy_task *task;
    eddy__conn *conn;
    eddy__failure failure;
};

static void on_connected(void *arg, eddy_status status, eddy__conn *conn)
{
    struct attempt *attempt = arg;
    attempt->conn = conn;
    eddy__failure_keep(&attempt->failure, status);
    eddy__task_wake(attempt->task);
}

eddy_status eddy_socket_connect(const char *host, uint16_t port, eddy_tls *tls, eddy_socket *socket)
{
    static const char awaited[] = "a connection";
    *socket = (eddy_socket){0};
    EDDY_TRY(eddy__task_may_wait(awaited));
    struct attempt attempt = {.task = eddy_task_current()};
    eddy__connecting *connecting =
        eddy__connect_host(eddy_loop_current(), host, port, &socket_options, eddy_task_deadline(),
                           on_connected, &attempt);
    eddy_status status = eddy__task_park(awaited);
    if (status != EDDY_OK) {
        eddy__connect_cancel(connecting);
        return status;
    }
    status = eddy__failure_repeat(&attempt.failure);
    free(attempt.failure.message);
    return status == EDDY_OK ? open_streams(attempt.conn, tls, host, socket) : status;
}

struct eddy_listener {
    eddy__owned owned;
    eddy__listener *accepting;
    eddy_tls *tls;
    unsigned connections, max_connections;
    eddy_group *handlers;
    eddy_status (*handle)(eddy_socket socket, void *arg);
    void *arg;
};

struct client {
    eddy_listener *listener;
    eddy__conn *conn;
};

void eddy_listener_close(eddy_listener *listener)
{
    if (listener == NULL)
        return;
    eddy__task_disown(&listener->owned);
    eddy__listener_close(listener->accepting);
    free(listener);
}

static void release(eddy__owned *owned)
{
    eddy_listener_close(EDDY__OWNER(owned, eddy_listener, owned));
}

eddy_status eddy_listener_open(const eddy_listener_options *options, eddy_listener **listener)
{
    *listener = NULL;
    const char *host = options->host ? options->host : "127.0.0.1";
    eddy__address address;
    if (eddy__address_parse(host, options->port, &address) != EDDY_OK)
        return eddy_fail(EDDY_EINVAL, "\"%s\" is not an address or path to listen on", host);
    eddy__listener *accepting;
    EDDY_TRY(eddy__listener_open(&address, &(eddy__listener_options){.socket = socket_options},
                                 &accepting));
    *listener = EDDY__NEW(eddy_listener);
    **listener = (eddy_listener){
        .accepting = accepting,
        .tls = options->tls,
        .max_connections =
            options->max_connections ? options->max_connections : DEFAULT_MAX_CONNECTIONS,
    };
    eddy__task_own(&(*listener)->owned, release);
    return EDDY_OK;
}

uint16_t eddy_listener_port(const eddy_listener *listener)
{
    return eddy__address_port(eddy__listener_address(listener->accepting));
}

static eddy_status handle_client(const struct client *client)
{
    const eddy_listener *listener = client->listener;
    eddy_socket socket;
    eddy_instant before = eddy_task_tighten_deadline(HANDSHAKE_TIMEOUT);
    EDDY_TRY(open_streams(client->conn, listener->tls, NULL, &socket));
    eddy_task_restore_deadline(before);
    return listener->handle(socket, listener->arg);
}

/* It always succeeds, so that one connection does not end the others. */
static eddy_status serve_client(void *arg)
{
    struct client *client = arg;
    eddy_listener *listener = client->listener;
    eddy_status status = handle_client(client);
    bool ordinary = status == EDDY_ECANCELED || status == EDDY_EEOF || status == EDDY_ECLOSED;
    if (status != EDDY_OK)
        eddy_log(ordinary ? EDDY_LOG_DEBUG : EDDY_LOG_WARNING, "a connection failed: %s",
                 eddy_last_error());
    if (listener->connections-- == listener->max_connections && listener->accepting != NULL)
        eddy__listener_resume(listener->accepting);
    free(client);
    return EDDY_OK;
}

static void on_accepted(void *arg, eddy__conn *conn, const eddy__address *peer)
{
    (void)peer;
    eddy_listener *listener = arg;
    struct client *client = EDDY__NEW(struct client);
    *client = (struct client){listener, conn};
    eddy_group_start(listener->handlers, &(eddy_task_options){.name = "connection"}, serve_client,
                     client);
    if (++listener->connections == listener->max_connections)
        eddy__listener_pause(listener->accepting);
}

eddy_status eddy_listener_serve(eddy_listener *listener,
                                eddy_status (*handle)(eddy_socket socket, void *arg), void *arg)
{
    eddy__task_own(&listener->owned, release);
    listener->handlers = eddy_group_new();
    listener->handle = handle;
    listener->arg = arg;
    eddy__listener_start(listener->accepting, NULL, on_accepted, listener);
    eddy_status status;
    while ((status = eddy__task_park("connections")) == EDDY_OK)
        continue;
    eddy__listener_close(listener->accepting);
    listener->accepting = NULL;
    (void)!eddy_group_wait(listener->handlers);
    eddy_listener_close(listener);
    return status;
}
