#include "client/peers.h"

#include <eddy/log.h>

#include "catalog/options.h"
#include "config/endpoints.h"
#include "net/connect.h"
#include "process/control.h"

/* A peer has one of these while it has requests. Each request holds a client's connection open, so
 * the limit on descriptors bounds the queue. */
struct route {
    eddy__entry by_id;
    int id;
    eddy__list queued, started;
    struct peer_load load;
    eddy__deferred advance;
};

struct forward {
    eddy__link link;
    struct route *route;
    eddy__pg_cancel_key key;
    eddy__connecting *connecting;
    eddy__conn *conn;
    eddy__alarm deadline;
    forward_callback done;
    void *arg;
};

static eddy__table routes;

static void advance(eddy__deferred *deferred);

static struct route *find_route(int id)
{
    eddy_slice key = {(const char *)&id, sizeof id};
    return EDDY__TABLE_FIND(&routes, key, struct route, by_id);
}

static void finish(struct forward *forward, const char *failure)
{
    struct route *route = forward->route;
    if (forward->conn != NULL) {
        eddy__conn_abort(forward->conn);
        route->load.sent--;
    } else if (forward->connecting != NULL) {
        eddy__connect_cancel(forward->connecting);
        route->load.connecting--;
    } else {
        route->load.waiting--;
    }
    eddy__link_remove(&forward->link);
    eddy__alarm_stop(&forward->deadline);
    eddy__defer(eddy_loop_current(), &route->advance, advance);
    forward->done(forward->arg, failure);
    free(forward);
}

static void on_deadline(eddy__alarm *alarm)
{
    finish(EDDY__OWNER(alarm, struct forward, deadline), "cancel_wait_timeout");
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    (void)owner;
    return bytes.len;
}

static void on_end(void *owner, eddy_status why)
{
    finish(owner, why == EDDY_EEOF ? NULL : "failed to forward cancel request");
}

static void on_connected(void *arg, eddy_status status, eddy__conn *conn)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    struct forward *forward = arg;
    struct route *route = forward->route;
    forward->connecting = NULL;
    route->load.connecting--;
    if (status != EDDY_OK) {
        eddy_log(EDDY_LOG_WARNING, "peer %d: %s", route->id, eddy_last_error());
        route->load.waiting++;
        finish(forward, "failed to forward cancel request");
        return;
    }
    route->load.sent++;
    forward->conn = conn;
    eddy__conn_set_handler(conn, &handler, forward);
    eddy__pg_put_cancel_request(eddy__conn_output(conn), forward->key);
}

static void start(struct forward *forward, const struct peer_entry *peer)
{
    eddy__address socket;
    bool local = is_socket_folder(peer->host);
    if (local && socket_address_in(peer->host, peer->port, &socket) != EDDY_OK) {
        finish(forward, "failed to forward cancel request");
        return;
    }
    struct route *route = forward->route;
    route->load.waiting--;
    route->load.connecting++;
    eddy__link_remove(&forward->link);
    eddy__list_append(&route->started, &forward->link);
    eddy__socket_options options = options_for_sockets(&control_config()->settings);
    forward->connecting = eddy__connect_host(
        eddy_loop_current(), local ? eddy__address_host(&socket).text : peer->host,
        (uint16_t)peer->port, &options, EDDY_NEVER, on_connected, forward);
}

static void free_route(struct route *route)
{
    eddy__deferred_cancel(&route->advance);
    eddy__table_remove(&routes, &route->by_id);
    free(route);
}

static void advance(eddy__deferred *deferred)
{
    struct route *route = EDDY__OWNER(deferred, struct route, advance);
    const struct peer_entry *peer = config_peer(control_config(), route->id);
    int size = peer ? peers_pool_size(control_config(), peer) : 0;
    EDDY__LIST_EACH(&route->queued, struct forward, link, forward) {
        if (size > 0 && route->load.connecting + route->load.sent >= size)
            break;
        if (peer != NULL)
            start(forward, peer);
        else
            finish(forward, "could not find peer to forward request to");
    }
    if (eddy__list_is_empty(&route->queued) && eddy__list_is_empty(&route->started))
        free_route(route);
}

void peers_forward(int id, eddy__pg_cancel_key key, forward_callback done, void *arg)
{
    struct route *route = find_route(id);
    if (route == NULL) {
        route = EDDY__NEW(struct route);
        route->id = id;
        eddy__table_add(&routes, &route->by_id, (eddy_slice){(const char *)&route->id, sizeof id});
    }
    struct forward *forward = EDDY__NEW(struct forward);
    *forward = (struct forward){.route = route, .key = key, .done = done, .arg = arg};
    eddy__list_append(&route->queued, &forward->link);
    route->load.waiting++;

    eddy_loop *loop = eddy_loop_current();
    eddy_duration timeout = control_config()->settings.cancel_wait_timeout;
    if (timeout > 0)
        eddy__alarm_set(loop, &forward->deadline, eddy_loop_now(loop) + timeout, on_deadline);
    eddy__defer(loop, &route->advance, advance);
}

struct peer_load peers_load(int id)
{
    const struct route *route = find_route(id);
    return route ? route->load : (struct peer_load){0};
}

int peers_pool_size(const struct config *config, const struct peer_entry *peer)
{
    return count_or(peer->pool_size, config->settings.default_pool_size);
}

void peers_close(void)
{
    EDDY__TABLE_EACH(&routes, struct route, by_id, route) {
        EDDY__LIST_EACH(&route->queued, struct forward, link, forward)
            finish(forward, NULL);
        EDDY__LIST_EACH(&route->started, struct forward, link, forward)
            finish(forward, NULL);
        free_route(route);
    }
    eddy__table_free(&routes);
}
