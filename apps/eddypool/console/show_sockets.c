#include "console/show_sockets.h"

#include "client/client.h"
#include "pgpool/supply/report.h"

enum listing {
    LIST_ONE_SIDE,
    LIST_SOCKETS,
    LIST_ACTIVE_SOCKETS, /* those that hold bytes */
};

/* What clients and servers have in common. */
struct row {
    const char *type, *user, *database, *replication, *state, *tls, *application_name;
    eddy__address address, local_address;
    eddy_instant connected_at, requested_at;
    eddy_duration wait;
    bool close_needed;
    const void *self, *partner;
    const eddy__conn *conn; /* may be NULL */
    int64_t remote_pid, prepared_statements, id;
};

static void put_address(struct table *table, const eddy__address *address, int unix_port)
{
    bool is_unix = eddy__address_is_unix(address);
    bool known = address->any.sa_family != AF_UNSPEC;
    table_text(table, is_unix ? "unix" : known ? eddy__address_host(address).text : "");
    table_number(table, is_unix ? unix_port : known ? eddy__address_port(address) : 0);
}

static void put_pointer(struct table *table, const void *pointer)
{
    if (pointer != NULL)
        table_printf(table, "%p", pointer);
    else
        table_text(table, "");
}

/* A server's socket has its port at the end of its name. */
static int unix_port_of(const struct row *row)
{
    const eddy__address *named = row->type[0] == 'S' ? &row->address : &row->local_address;
    if (!eddy__address_is_unix(named))
        return 0;
    eddy__address_string path = eddy__address_host(named);
    const char *dot = strrchr(path.text, '.');
    return dot ? (int)strtol(dot + 1, NULL, 10) : 0;
}

static void put_row(struct table *table, const struct row *row, enum listing listing)
{
    int64_t unread = row->conn ? (int64_t)eddy__conn_unread(row->conn).len : 0;
    int64_t unsent = row->conn ? (int64_t)eddy__conn_unsent(row->conn) : 0;
    if (listing == LIST_ACTIVE_SOCKETS && unread == 0 && unsent == 0)
        return;
    table_text(table, row->type);
    table_text(table, row->user);
    table_text(table, row->database);
    table_text(table, row->replication);
    table_text(table, row->state);
    put_address(table, &row->address, unix_port_of(row));
    put_address(table, &row->local_address, unix_port_of(row));
    table_time(table, row->connected_at);
    table_time(table, row->requested_at ? row->requested_at : row->connected_at);
    table_wait(table, row->wait);
    table_number(table, row->close_needed);
    put_pointer(table, row->self);
    put_pointer(table, row->partner);
    table_number(table, row->remote_pid);
    table_text(table, row->tls);
    table_text(table, row->application_name ? row->application_name : "");
    table_number(table, row->prepared_statements);
    table_number(table, row->id);
    const int64_t buffers[] = {unread, 0, 0, 0, unsent, unread, unsent};
    for (size_t i = 0; listing != LIST_ONE_SIDE && i < EDDY__COUNT(buffers); i++)
        table_number(table, buffers[i]);
}

static eddy__session_status status_of(const struct client *client)
{
    return client->session ? eddy__session_status_of(client->session) : (eddy__session_status){0};
}

static const char *state_of(const struct client *client, const eddy__session_status *status,
                            enum listing listing)
{
    bool waiting = status->waiting || client->state == CLIENT_GREETING;
    if (listing != LIST_ONE_SIDE)
        return client->state == CLIENT_LOGIN ? "cl_login" : waiting ? "cl_waiting" : "cl_active";
    if (client->state == CLIENT_CANCEL)
        return "active_cancel_req";
    return waiting ? "waiting" : status->server || client->command_sent ? "active" : "idle";
}

static void put_client(struct table *table, const struct client *client, enum listing listing)
{
    eddy__session_status status = status_of(client);
    eddy_buffer tls = {0};
    struct ucred process = {0};
    eddy__conn_tls_describe(client->conn, &tls);
    eddy__conn_peer_credentials(client->conn, &process);
    struct row row = {
        .type = "C",
        .user = client->user ? client->user : "(nouser)",
        .database = client->database ? client->database : "(nodb)",
        .replication = client->replication,
        .state = state_of(client, &status, listing),
        .tls = eddy_buffer_text(&tls),
        .application_name = status.application_name,
        .connected_at = client->connected_at,
        .requested_at = status.last_request_at,
        .wait = status.waiting ? eddy_clock_now() - status.waiting_since : 0,
        .self = client,
        .partner = status.server,
        .conn = client->conn,
        .remote_pid = process.pid,
        .prepared_statements = status.prepared_statements,
        .id = (int64_t)client->id,
    };
    eddy__conn_peer_address(client->conn, &row.address);
    eddy__conn_local_address(client->conn, &row.local_address);
    put_row(table, &row, listing);
    eddy_buffer_free(&tls);
}

static void put_clients(struct table *table, struct worker *worker, enum listing listing)
{
    CLIENTS_EACH(worker, client) {
        if (listing != LIST_ONE_SIDE || client->state != CLIENT_LOGIN)
            put_client(table, client, listing);
    }
}

/* A server knows only the session that holds it, so its client is found from the other end. */
struct holding {
    eddy__entry by_server;
    const eddy__server *server;
    const struct client *client;
};

struct server_listing {
    struct table *table;
    enum listing listing;
    eddy__table holdings;
    eddy_arena *arena;
};

static eddy_slice key_of(const eddy__server *const *server)
{
    return (eddy_slice){(const char *)server, sizeof(const eddy__server *)};
}

static void put_server(void *arg, const eddy__server_report *server)
{
    struct server_listing *list = arg;
    const struct holding *holding =
        EDDY__TABLE_FIND(&list->holdings, key_of(&server->server), struct holding, by_server);
    const char *state = server->state;
    if (list->listing != LIST_ONE_SIDE)
        state = eddy_arena_printf(list->arena, "sv_%s", strcmp(state, "new") ? state : "login");
    struct row row = {
        .type = "S",
        .user = server->user,
        .database = server->database,
        .replication = server->replication,
        .state = state,
        .tls = server->tls,
        .application_name = server->application_name,
        .address = server->address,
        .local_address = server->local_address,
        .connected_at = server->connected_at,
        .requested_at = server->requested_at,
        .close_needed = server->close_needed,
        .self = server->server,
        .partner = holding ? holding->client : NULL,
        .conn = holding ? server->server->conn : NULL,
        .remote_pid = server->backend_pid,
        .prepared_statements = server->prepared_statements,
        .id = (int64_t)server->id,
    };
    put_row(list->table, &row, list->listing);
}

static void put_servers(struct table *table, struct worker *worker, enum listing listing)
{
    struct server_listing list = {.table = table, .listing = listing, .arena = eddy_arena_new()};
    CLIENTS_EACH(worker, client) {
        const eddy__server *server = status_of(client).server;
        if (server == NULL || eddy__table_find(&list.holdings, key_of(&server)) != NULL)
            continue;
        struct holding *holding = eddy_arena_alloc(list.arena, sizeof(*holding));
        *holding = (struct holding){.server = server, .client = client};
        eddy__table_add(&list.holdings, &holding->by_server, key_of(&holding->server));
    }
    eddy__servers_visit(put_server, &list);
    eddy__table_free(&list.holdings);
    eddy_arena_free(list.arena);
}

void show_clients(struct table *table, struct worker *worker)
{
    put_clients(table, worker, LIST_ONE_SIDE);
}

void show_servers(struct table *table, struct worker *worker)
{
    put_servers(table, worker, LIST_ONE_SIDE);
}

void show_sockets(struct table *table, struct worker *worker)
{
    put_clients(table, worker, LIST_SOCKETS);
    put_servers(table, worker, LIST_SOCKETS);
}

void show_active_sockets(struct table *table, struct worker *worker)
{
    put_clients(table, worker, LIST_ACTIVE_SOCKETS);
    put_servers(table, worker, LIST_ACTIVE_SOCKETS);
}

void show_pins(struct table *table, struct worker *worker)
{
    CLIENTS_EACH(worker, client) {
        eddy__session_status status = status_of(client);
        if (status.pin_reason == NULL)
            continue;
        eddy__address address;
        eddy__conn_peer_address(client->conn, &address);
        table_text(table, client->database);
        table_text(table, client->user);
        put_address(table, &address, worker->config->settings.listen_port);
        table_text(table, status.application_name ? status.application_name : "");
        table_number(table, (int64_t)client->id);
        table_number(table, status.server ? status.server->cancel_key.pid : 0);
        table_text(table, status.pin_reason);
    }
}

void show_thread(struct table *table, struct worker *worker)
{
    eddy_loop_load load = eddy_loop_measure(worker->loop);
    table_number(table, worker->index);
    table_text(table, eddy_loop_backend(worker->loop));
    table_number(table, worker->clients.count);
    table_number(table, (int64_t)(load.utilisation * 100));
    table_number(table, load.delay / EDDY_MICROSECONDS(1));
}
