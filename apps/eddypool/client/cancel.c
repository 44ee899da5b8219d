#include "client/cancel.h"

#include "client/peers.h"
#include "console/console.h"

/* The pid is not negative. Its low byte, modulo their number, names the worker. Among peers its
 * middle bytes hold the peer's id, and the secret's low bits count the hops that are left. */
enum {
    WORKER_MASK = 0xff,
    PEER_MASK = 0xffff00,
    HOPS_MASK = 3,
};

struct delivery {
    eddy__pg_cancel_key key;
    struct worker *origin;
    eddy__pg_cancel_key bearer;
    const char *failure; /* static */
};

static unsigned worker_of(eddy__pg_cancel_key key)
{
    return (key.pid & WORKER_MASK) % workers_count();
}

static int peer_of(eddy__pg_cancel_key key)
{
    return __builtin_bswap16((uint16_t)((key.pid & PEER_MASK) >> 8));
}

eddy__pg_cancel_key cancel_key_new(const struct worker *worker)
{
    uint16_t peer = (uint16_t)worker->config->settings.peer_id;
    unsigned count = workers_count();
    eddy__pg_cancel_key key;
    do {
        eddy__random(&key, sizeof key);
        unsigned low =
            (key.pid & WORKER_MASK) % ((WORKER_MASK + 1) / count) * count + worker->index;
        key.pid = (key.pid & INT32_MAX & ~(unsigned)WORKER_MASK) | low;
        if (peer != 0) {
            key.pid = (key.pid & ~(unsigned)PEER_MASK) | (uint32_t)__builtin_bswap16(peer) << 8;
            key.secret |= HOPS_MASK;
        }
    } while (client_find(worker, key) != NULL);
    return key;
}

static void close_bearer(void *arg)
{
    struct delivery *delivery = arg;
    struct client *bearer = client_find(delivery->origin, delivery->bearer);
    if (bearer != NULL)
        client_close(bearer, delivery->failure);
    free(delivery);
}

static void report(void *arg, const char *failure)
{
    struct delivery *delivery = arg;
    delivery->failure = failure;
    eddy_loop_post(delivery->origin->loop, close_bearer, delivery);
}

static void cancel_here(void *arg)
{
    const struct delivery *delivery = arg;
    struct client *client = client_find(worker_current(), delivery->key);
    if (client != NULL && client->state == CLIENT_SERVED)
        eddy__session_cancel(client->session);
    else if (client != NULL && client->command_sent)
        console_cancel(client);
    report(arg, client ? NULL : "failed cancel request");
}

static void cancel_at_peer(void *arg)
{
    const struct delivery *delivery = arg;
    peers_forward(peer_of(delivery->key), delivery->key, report, arg);
}

static size_t ignore_data(void *owner, eddy_slice bytes)
{
    (void)owner;
    return bytes.len;
}

/* Many clients hang up as soon as they have sent the request. */
static void ignore_end(void *owner, eddy_status why)
{
    (void)owner, (void)why;
}

void cancel_deliver(struct client *bearer, eddy__pg_cancel_key key)
{
    static const eddy__conn_handler waiting = {.on_data = ignore_data, .on_end = ignore_end};
    eddy__conn_set_handler(bearer->conn, &waiting, bearer);

    struct delivery *delivery = EDDY__NEW(struct delivery);
    *delivery = (struct delivery){.key = key, .origin = bearer->worker, .bearer = bearer->key};
    int own_id = bearer->worker->config->settings.peer_id;
    if (own_id == 0 || peer_of(key) == own_id) {
        delivery->key.secret |= own_id != 0 ? HOPS_MASK : 0;
        eddy_loop_post(worker_at(worker_of(key))->loop, cancel_here, delivery);
    } else if ((key.secret & HOPS_MASK) == 0) {
        report(delivery, "failed to forward cancel request because its TTL was exhausted");
    } else {
        delivery->key.secret--;
        eddy_loop_post(workers_main_loop(), cancel_at_peer, delivery);
    }
}
