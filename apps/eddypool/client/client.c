#include "client/client.h"

#include "client/cancel.h"
#include "console/console.h"
#include "process/shutdown.h"

#include <inttypes.h>
#include <stdio.h>

#define PROTOCOL_VIOLATION "08P01"
#define ADMIN_SHUTDOWN "57P01"

enum {
    SPARE_LOGINS =
        1024 /* beyond max_client_conn: room for cancels, and to refuse clients by name */
};

static atomic_int connected, logging_in, in_console, counted;
static _Atomic uint64_t last_id;

struct client_counts client_counts(void)
{
    return (struct client_counts){connected, logging_in, in_console};
}

struct client *client_find(const struct worker *worker, eddy__pg_cancel_key key)
{
    eddy_slice bytes = {(const char *)&key, sizeof key};
    return EDDY__TABLE_FIND(&worker->clients, bytes, struct client, by_key);
}

void client_log(const struct client *client, eddy_log_level level, const char *format, ...)
{
    if (!eddy_log_enabled(level))
        return;
    eddy_buffer text = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&text, format, args);
    va_end(args);
    eddy_log(level, "C-%p: %s/%s@%s %s", (const void *)client,
             client->has_database ? client->database : "(nodb)",
             client->user ? client->user : "(nouser)", client->origin, eddy_buffer_text(&text));
    eddy_buffer_free(&text);
}

static void end_login(struct client *client, enum client_state next)
{
    logging_in--;
    client->login = NULL;
    client->state = next;
}

static void log_close(const struct client *client, const char *reason)
{
    eddy_duration age = eddy_loop_now(client->worker->loop) - client->connected_at;
    if (reason != NULL && client->worker->config->settings.log_disconnections)
        client_log(client, EDDY_LOG_INFO, "closing because: %s (age=%" PRId64 "s)", reason,
                   age / EDDY_SECONDS(1));
}

void client_close(struct client *client, const char *reason)
{
    log_close(client, reason);
    if (client->login != NULL) {
        login_abort(client->login);
        logging_in--;
    }
    if (client->session != NULL)
        eddy__session_free(client->session);
    if (client->seat.pool != NULL)
        catalog_unseat(&client->seat);
    if (client->command_sent)
        console_abandon(client);
    in_console -= client->state == CLIENT_CONSOLE;
    counted -= client->counted;
    connected--;

    eddy__alarm_stop(&client->alarm);
    eddy__conn_close(client->conn);
    eddy__table_remove(&client->worker->clients, &client->by_key);
    free(client->origin);
    free(client->database);
    free(client->user);
    free(client);
}

void client_log_error(const struct client *client, const char *text)
{
    if (client->worker->config->settings.log_pooler_errors)
        client_log(client, EDDY_LOG_WARNING, "pooler error: %s", text);
}

/* Without a `sqlstate`, the error is only logged. */
static void fail(struct client *client, const char *sqlstate, const char *reason)
{
    log_close(client, reason);
    /* In the middle of a row, an error would be read as data. */
    bool framed = client->session == NULL || !eddy__session_status_of(client->session).mid_message;
    client_log_error(client, reason);
    if (sqlstate != NULL && framed && client->state != CLIENT_CANCEL)
        eddy__pg_put_error(eddy__conn_output(client->conn), "FATAL", sqlstate, "%s", reason);
    client_close(client, NULL);
}

void client_refuse(struct client *client, const char *reason)
{
    fail(client, PROTOCOL_VIOLATION, reason);
}

static void ring_soon(struct client *client, void (*ring)(eddy__alarm *alarm))
{
    eddy_loop *loop = client->worker->loop;
    eddy__alarm_set(loop, &client->alarm, eddy_loop_now(loop), ring);
}

void client_evict(struct client *client)
{
    fail(client, ADMIN_SHUTDOWN, "server shutting down");
}

bool client_is_between_transactions(const struct client *client)
{
    return client->state == CLIENT_LOGIN || client->state == CLIENT_GREETING ||
           (client->state == CLIENT_SERVED && eddy__session_status_of(client->session).idle);
}

void client_reconfigure(struct client *client)
{
    if (client->session == NULL)
        return;
    if (catalog_session_options(&client->seat, &client->options))
        eddy__session_set_options(client->session, &client->options);
    else
        client_refuse(client, "database removed");
}

/* The relay between the connection and its session. */

static size_t on_data(void *owner, eddy_slice bytes)
{
    struct client *client = owner;
    bool blocked = false;
    size_t taken = eddy__session_feed(client->session, bytes, &blocked);
    if (blocked)
        eddy__conn_pause(client->conn);
    return taken;
}

static void on_drain(void *owner)
{
    eddy__session_resume(((struct client *)owner)->session);
}

static void close_after_eof(eddy__alarm *alarm)
{
    client_close(EDDY__OWNER(alarm, struct client, alarm), "client unexpected eof");
}

/* The session gets this pass to report a Terminate that came just before. */
static void on_conn_end(void *owner, eddy_status why)
{
    (void)why;
    struct client *client = owner;
    client->hung_up = true;
    ring_soon(client, close_after_eof);
}

static void on_ready(void *owner)
{
    struct client *client = owner;
    client->state = CLIENT_SERVED;
    if (!client->hung_up)
        eddy__alarm_stop(&client->alarm);
    client_finish_greeting(client);
}

void client_finish_greeting(struct client *client)
{
    eddy_buffer *out = eddy__conn_output(client->conn);
    const char *notice = client->worker->config->settings.login_notify_message;
    eddy__pg_put_backend_key(out, client->key);
    if (notice != NULL)
        eddy__pg_put_notice(out, notice, NULL);
    eddy__pg_put_ready(out, 'I');
}

static bool on_reply(void *owner, eddy_slice bytes)
{
    struct client *client = owner;
    eddy__conn_write(client->conn, bytes);
    return !eddy__conn_is_congested(client->conn);
}

static void on_hungry(void *owner)
{
    eddy__conn_resume(((struct client *)owner)->conn);
}

static void evict(eddy__alarm *alarm)
{
    struct client *client = EDDY__OWNER(alarm, struct client, alarm);
    if (client_is_between_transactions(client))
        client_evict(client);
    else
        eddy__conn_resume(client->conn);
}

static void on_idle(void *owner)
{
    struct client *client = owner;
    if (client->worker->evicting && !client->hung_up) {
        eddy__conn_pause(client->conn);
        ring_soon(client, evict);
    }
}

static void on_session_end(void *owner, const eddy__session_end *end)
{
    struct client *client = owner;
    if (end->status != EDDY_EEOF) {
        fail(client, end->tell_client ? end->sqlstate : NULL, end->message);
        return;
    }
    eddy__conn_expect_no_input(client->conn);
    client_close(client, "client close request");
}

static void describe(void *owner, char *text, size_t size)
{
    (void)snprintf(text, size, "%s", ((const struct client *)owner)->origin);
}

static void end_greeting_wait(eddy__alarm *alarm)
{
    client_refuse(EDDY__OWNER(alarm, struct client, alarm), "client_login_timeout (server down)");
}

static void start_session(struct client *client, const struct login_result *login)
{
    static const eddy__conn_handler conn_handler = {on_data, on_drain, on_conn_end};
    static const eddy__session_handler session_handler = {
        .on_ready = on_ready,
        .on_reply = on_reply,
        .on_hungry = on_hungry,
        .on_idle = on_idle,
        .on_end = on_session_end,
        .describe = describe,
    };
    if (login->replication != NULL)
        client->replication = strcmp(login->replication, "database") == 0 ? "logical" : "physical";
    eddy__pg_put_authentication_ok(eddy__conn_output(client->conn));
    client->session = eddy__session_new(&(eddy__session_config){
        .pool = client->seat.pool->handle,
        .options = &client->options,
        .handler = &session_handler,
        .owner = client,
        .settings = login->settings,
        .setting_count = login->setting_count,
        .replication = login->replication,
    });
    eddy__conn_set_handler(client->conn, &conn_handler, client);
    eddy_duration timeout = client->worker->config->settings.client_login_timeout;
    if (timeout > 0)
        eddy__alarm_set(client->worker->loop, &client->alarm, client->connected_at + timeout,
                        end_greeting_wait);
}

/* The login. */

static bool is_local(const struct client *client)
{
    return eddy_slice_starts(eddy_slice_of(client->origin), "unix");
}

static const char *on_named(void *owner, const char *database, const char *user)
{
    struct client *client = owner;
    bool console = strcmp(database, CONSOLE_DATABASE) == 0;

    /* TCP listeners close at a shutdown, so their clients came before it and are served. */
    if (!console && is_local(client) && shutdown_has_begun())
        return "pooler is shutting down";
    int limit = client->worker->config->settings.max_client_conn;
    int count = counted;
    do {
        if (!console && count >= limit)
            return "no more connections allowed (max_client_conn)";
    } while (!atomic_compare_exchange_weak(&counted, &count, count + 1));
    client->counted = true;
    client->database = eddy__copy_text(database);
    client->user = eddy__copy_text(user);
    client->has_database = console || config_database(client->worker->config, database) != NULL;
    return NULL;
}

static void log_for_login(void *owner, eddy_log_level level, const char *text)
{
    client_log(owner, level, "%s", text);
}

static eddy__pool *acquire_auth_pool(void *owner, const char *database, const char *user)
{
    struct client *client = owner;
    client->lookup = catalog_borrow_pool(database, user);
    return client->lookup ? client->lookup->handle : NULL;
}

static void release_auth_pool(void *owner, eddy__pool *pool)
{
    (void)pool;
    catalog_return_pool(((struct client *)owner)->lookup);
}

static void on_authenticated(void *owner, const struct login_result *login)
{
    struct client *client = owner;
    if (login->console != CONSOLE_NONE) {
        end_login(client, CLIENT_CONSOLE);
        in_console++;
        client->console = login->console;
        console_start(client);
        return;
    }
    end_login(client, CLIENT_GREETING);
    eddy_status status = catalog_seat(login, &client->seat);
    if (status == EDDY_ENOTFOUND && client->worker->config->settings.log_connections)
        client_log(client, EDDY_LOG_INFO, "login failed: db=%s user=%s", login->database,
                   login->user);
    if (status != EDDY_OK)
        client_refuse(client, eddy_last_error());
    else if (!catalog_session_options(&client->seat, &client->options))
        client_refuse(client, "database removed");
    else
        start_session(client, login);
}

static void on_cancel_request(void *owner, eddy__pg_cancel_key key)
{
    end_login(owner, CLIENT_CANCEL);
    cancel_deliver(owner, key);
}

static void on_login_failed(void *owner, const char *reason, bool tell_client)
{
    end_login(owner, CLIENT_LOGIN);
    if (tell_client)
        client_refuse(owner, reason);
    else
        client_close(owner, reason);
}

static char *describe_origin(const struct worker *worker, eddy__conn *conn,
                             const eddy__address *peer)
{
    if (!eddy__address_is_unix(peer))
        return eddy__copy_text(eddy__address_text(peer).text);
    struct ucred process = {0};
    char text[40];
    eddy__conn_peer_credentials(conn, &process);
    (void)snprintf(text, sizeof text, "unix(%d):%d", process.pid,
                   worker->config->settings.listen_port);
    return eddy__copy_text(text);
}

void client_accept(void *unused, eddy__conn *conn, const eddy__address *peer)
{
    static const struct login_handler handler = {
        .on_named = on_named,
        .log = log_for_login,
        .acquire_auth_pool = acquire_auth_pool,
        .release_auth_pool = release_auth_pool,
        .on_authenticated = on_authenticated,
        .on_cancel_request = on_cancel_request,
        .on_failed = on_login_failed,
    };
    (void)unused;
    struct worker *worker = worker_current();
    struct client *client = EDDY__NEW(struct client);
    client->conn = conn;
    client->worker = worker;
    client->id = ++last_id;
    client->connected_at = eddy_loop_now(worker->loop);
    client->origin = describe_origin(worker, conn, peer);
    client->replication = "none";
    client->key = cancel_key_new(worker);
    eddy__table_add(&worker->clients, &client->by_key,
                    (eddy_slice){(const char *)&client->key, sizeof client->key});
    connected++;
    logging_in++;
    client_log(client, EDDY_LOG_DEBUG, "new connection");
    client->login = login_start(conn, worker->config, &handler, client);
    if (logging_in - SPARE_LOGINS > worker->config->settings.max_client_conn && !is_local(client))
        client_refuse(client, "too many logins in progress");
}
