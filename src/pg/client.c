#include "pg/client.h"

#include "pgpool/supply/lend.h"
#include "task/task.h"

#include <stdio.h>

enum {
    MAX_IDLE = 1024,
    MAX_IDLE_WITH_BUFFERS = 64,
    MAX_KEPT_BUFFER = 64 * 1024,
    READ_AHEAD = 128 * 1024,
};

/* One pool's clients on one loop. */
typedef struct eddy__pg_shelf {
    eddy__link link;
    eddy__pg_pool *pool;
    eddy__list idle; /* most recently used first */
    size_t idle_count, taken_count;
} shelf;

static void client_destroy(eddy__pg_client *client)
{
    eddy__session_free(client->session);
    eddy__pg_statements_free(&client->statements);
    eddy_buffer_free(&client->out);
    eddy_buffer_free(&client->in);
    free(client->failure_text);
    free(client);
}

static void shelf_free(shelf *clients)
{
    EDDY__LIST_EACH(&clients->idle, eddy__pg_client, link, client)
        client_destroy(client);
    eddy__link_remove(&clients->link);
    eddy__pg_pool_unref(clients->pool);
    free(clients);
}

static void shelf_free_if_abandoned(shelf *clients)
{
    if (clients->taken_count == 0 && clients->pool->freed)
        shelf_free(clients);
}

static _Thread_local eddy__list shelves;

static void free_shelves(void *state)
{
    (void)state;
    EDDY__LIST_EACH(&shelves, shelf, link, clients)
        shelf_free(clients);
}

static shelf *shelf_of(eddy__pg_pool *pool)
{
    EDDY__LIST_EACH(&shelves, shelf, link, clients) {
        if (clients->pool == pool)
            return clients;
    }
    /* Joining the pool first makes the loop free our sessions before it leaves the pool. */
    static eddy__local_key at_loop_end = {.size = 1, .destroy = free_shelves};
    eddy__pool_local_of(pool->servers);
    eddy__loop_local(eddy_loop_current(), &at_loop_end);

    shelf *clients = EDDY__NEW(shelf);
    clients->pool = pool;
    pool->references++;
    eddy__list_append(&shelves, &clients->link);
    return clients;
}

static void sweep_here(eddy__message *message)
{
    free(message);
    EDDY__LIST_EACH(&shelves, shelf, link, clients)
        shelf_free_if_abandoned(clients);
}

static void ask_to_sweep(eddy_loop *loop, void *arg)
{
    (void)arg;
    eddy__loop_send(loop, EDDY__NEW(eddy__message), sweep_here);
}

void eddy__pg_clients_sweep(void)
{
    eddy__loops_each(ask_to_sweep, NULL);
}

static bool on_reply(void *owner, eddy_slice bytes)
{
    eddy__pg_client *client = owner;
    eddy_buffer_append(&client->in, bytes);
    eddy__task_wake(client->waiter);
    client->paused |= client->in.len >= READ_AHEAD;
    return !client->paused;
}

static void on_hungry(void *owner)
{
    eddy__pg_client *client = owner;
    client->blocked = false;
    if (client->out.len > 0)
        eddy__task_wake(client->waiter);
}

static void on_end(void *owner, const eddy__session_end *end)
{
    eddy__pg_client *client = owner;
    if (client->failure != EDDY_OK)
        return;
    /* A refused login is the service's fault and not its caller's, like any failure to connect. */
    client->failure = end->status == EDDY_EDENIED ? EDDY_ECONNECT : end->status;
    client->failure_text = eddy__copy_text(end->message);
    eddy__task_wake(client->waiter);
}

void eddy__pg_client_break(eddy__pg_client *client, const char *reason)
{
    on_end(client, &(eddy__session_end){.status = EDDY_ECLOSED, .message = reason});
}

static void describe(void *owner, char *text, size_t size)
{
    const eddy__pg_client *client = owner;
    snprintf(text, size, "%s:%d", client->file ? client->file : "unknown", client->line);
}

static eddy__pg_client *client_new(shelf *clients)
{
    static const eddy__session_handler handler = {
        .on_reply = on_reply, .on_hungry = on_hungry, .on_end = on_end, .describe = describe};
    eddy__pg_client *client = EDDY__NEW(eddy__pg_client);
    client->shelf = clients;
    client->pool = clients->pool;
    client->session = eddy__session_new(&(eddy__session_config){
        .pool = client->pool->servers,
        .options = &client->pool->session_options[client->use],
        .handler = &handler,
        .owner = client,
    });
    return client;
}

eddy__pg_client *eddy__pg_client_take(eddy__pg_pool *pool)
{
    shelf *clients = shelf_of(pool);
    clients->taken_count++;
    EDDY__LIST_EACH(&clients->idle, eddy__pg_client, link, client) {
        eddy__link_remove(&client->link);
        clients->idle_count--;
        if (client->failure == EDDY_OK && client->in.len == 0)
            return client;
        client_destroy(client);
    }
    return client_new(clients);
}

void eddy__pg_client_free(eddy__pg_client *client)
{
    shelf *clients = client->shelf;
    client_destroy(client);
    clients->taken_count--;
    shelf_free_if_abandoned(clients);
}

static void trim(eddy_buffer *buffer, size_t kept)
{
    if (buffer->capacity > kept)
        eddy_buffer_free(buffer);
}

void eddy__pg_client_give_back(eddy__pg_client *client)
{
    shelf *clients = client->shelf;
    eddy__session_status session = eddy__session_status_of(client->session);
    if (!session.idle || session.pin_reason != NULL || session.has_own_settings ||
        client->in.len + client->out.len > 0 || clients->idle_count == MAX_IDLE) {
        eddy__pg_client_free(client);
        return;
    }
    size_t kept = clients->idle_count < MAX_IDLE_WITH_BUFFERS ? MAX_KEPT_BUFFER : 0;
    trim(&client->in, kept);
    trim(&client->out, kept);
    trim(&client->statements.key, kept);
    client->file = NULL;
    eddy__list_prepend(&clients->idle, &client->link);
    clients->idle_count++;
    clients->taken_count--;
    shelf_free_if_abandoned(clients);
}

void eddy__pg_client_use_for(eddy__pg_client *client, eddy__pg_use use)
{
    if (client->use != use && client->failure == EDDY_OK)
        eddy__session_set_options(client->session, &client->pool->session_options[use]);
    client->use = use;
}

bool eddy__pg_client_has_message(const eddy__pg_client *client)
{
    eddy__pg_message message;
    return eddy__pg_peek(eddy_buffer_slice(&client->in), EDDY__PG_MESSAGE_LIMIT, &message) ==
           EDDY__PG_WHOLE;
}

static eddy_status park(eddy__pg_client *client)
{
    eddy_duration patience = client->use == EDDY__PG_FOR_STREAM ? client->pool->stream_patience : 0;
    eddy_instant until = patience ? eddy_clock_now() + patience : EDDY_NEVER;
    client->waiter = eddy_task_current();
    eddy_status status = eddy__task_park_until("the database", until);
    client->waiter = NULL;
    if (status != EDDY_OK || !patience || eddy_clock_now() < until)
        return status;
    /* The wait for a connection has a limit and an error of its own. */
    if (client->failure != EDDY_OK || eddy__pg_client_has_message(client) ||
        eddy__session_status_of(client->session).waiting)
        return EDDY_OK;
    return eddy_fail(EDDY_ETIMEDOUT, "a stream waited for the database for query_timeout");
}

/* Moves bytes both ways, and waits if none would move. */
static eddy_status exchange(eddy__pg_client *client)
{
    if (client->failure != EDDY_OK)
        return eddy_fail(client->failure, "database: %s", client->failure_text);
    EDDY_TRY(eddy_task_check());
    size_t had = client->in.len;
    size_t taken = 0;
    if (client->paused) {
        client->paused = false;
        eddy__session_resume(client->session);
    }
    if (client->out.len > 0 && !client->blocked) {
        taken =
            eddy__session_feed(client->session, eddy_buffer_slice(&client->out), &client->blocked);
        eddy_buffer_consume(&client->out, taken);
    }
    return taken > 0 || client->in.len > had ? EDDY_OK : park(client);
}

eddy_status eddy__pg_client_receive(eddy__pg_client *client, eddy__pg_message *message)
{
    for (;;) {
        switch (
            eddy__pg_peek(eddy_buffer_slice(&client->in), client->pool->max_result_size, message)) {
        case EDDY__PG_WHOLE:
            /* Consuming moves no bytes, and none are added before the next call or wait. */
            eddy_buffer_consume(&client->in, message->size);
            return EDDY_OK;
        case EDDY__PG_BAD_SIZE:
            return eddy_fail(EDDY_ELIMIT, "a row is over max_result_size, %zu bytes",
                             client->pool->max_result_size);
        default:
            EDDY_TRY(exchange(client));
        }
    }
}

eddy_status eddy__pg_client_flush(eddy__pg_client *client)
{
    while (client->out.len > 0 && !eddy__pg_client_has_message(client))
        EDDY_TRY(exchange(client));
    return EDDY_OK;
}
