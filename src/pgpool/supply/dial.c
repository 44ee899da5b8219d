/* From a host's name to a logged-in connection or a delivered cancel: DNS, connect, TLS, login. */
#include <eddy/lane.h>

#include "net/connect.h"
#include "net/dns.h"
#include "pgpool/supply/host.h"
#include "pgpool/supply/state.h"
#include "pgpool/supply/uplink.h"
#include "pgwire/decode.h"
#include "pgwire/login.h"

#include <netinet/tcp.h>
#include <stdio.h>

/* It has its own copies, because the dial may end while a lane works on it. */
typedef struct {
    struct eddy__dial *dial;
    char *password;
    eddy__scram_keys keys;
} derivation;

typedef struct eddy__dial {
    eddy__uplink *uplink;
    eddy__pool *pool;    /* NULL for a cancel */
    eddy_buffer request; /* the start-up packet or the CancelRequest */
    eddy_instant deadline;

    eddy__dns_waiter *lookup;
    eddy__address *addresses;
    size_t address_count, first_address, tried;
    eddy__connecting *connecting;

    eddy__tls_mode tls_mode;
    bool asking_for_tls, request_sent, authenticated;
    char *secret;
    eddy__login login;
    derivation *deriving;
} dial;

static void connect_next(dial *self);

void eddy__dial_free(dial *self)
{
    if (self->lookup)
        eddy__dns_cancel(self->lookup);
    if (self->connecting)
        eddy__connect_cancel(self->connecting);
    if (self->deriving)
        self->deriving->dial = NULL;
    eddy__login_clear(&self->login);
    eddy__secret_free(self->secret);
    eddy_buffer_free(&self->request);
    free(self->addresses);
    free(self);
}

/* Gives false, for handlers of messages to return. */
static bool fail(dial *self, eddy_status status, const char *reason, const char *message)
{
    eddy__uplink_fail(self->uplink, status, reason, message);
    return false;
}

static void send_request(void *owner)
{
    dial *self = owner;
    eddy__conn_write(self->uplink->server.conn, eddy_buffer_slice(&self->request));
    self->request_sent = true;
}

static void derive(void *arg)
{
    derivation *job = arg;
    eddy__scram_derive(job->password, &job->keys);
}

static void on_derived(void *arg)
{
    derivation *job = arg;
    dial *self = job->dial;
    if (self) {
        self->deriving = NULL;
        self->login.keys = job->keys;
        eddy__login_resume(&self->login, eddy__conn_output(self->uplink->server.conn));
    }
    eddy__secret_free(job->password);
    explicit_bzero(job, sizeof(*job));
    free(job);
}

static bool start_derivation(dial *self)
{
    derivation *job = EDDY__NEW(derivation);
    *job = (derivation){.password = eddy__copy_text(self->secret), .keys = self->login.keys};
    if (eddy_lane_submit(eddy_lane_cpu(), derive, on_derived, job, NULL) != EDDY_OK) {
        on_derived(job);
        return fail(self, EDDY_EDENIED, "login failed", eddy_last_error());
    }
    job->dial = self;
    self->deriving = job;
    return true;
}

static bool take_authentication(dial *self, eddy_slice body)
{
    if (self->deriving || self->authenticated)
        return fail(self, EDDY_EPROTOCOL, "unknown pkt from server", NULL);
    switch (eddy__login_answer(&self->login, body, eddy__conn_output(self->uplink->server.conn))) {
    case EDDY__LOGIN_CONTINUE:
        return true;
    case EDDY__LOGIN_DERIVE:
        return start_derivation(self);
    case EDDY__LOGIN_DONE:
        self->authenticated = true;
        if (self->login.keys.has_client_key)
            eddy__pool_keep_keys(self->pool, self->secret, &self->login.keys);
        return true;
    default:
        return fail(self, EDDY_EDENIED, "failed to answer authreq", eddy_last_error());
    }
}

/* With sslmode = allow, a server that turns a plain connection away is asked again with TLS. */
static bool retry_with_tls(dial *self, eddy_slice sqlstate)
{
    if (self->tls_mode != EDDY__TLS_ALLOW || !eddy_slice_is(sqlstate, "28000") ||
        self->login.stage != 0 || eddy__address_is_unix(&self->uplink->address))
        return false;
    eddy__conn_abort(self->uplink->server.conn);
    self->uplink->server.conn = NULL;
    self->tls_mode = EDDY__TLS_PREFER;
    self->request_sent = self->authenticated = false;
    self->tried--;
    connect_next(self);
    return true;
}

static void take_refusal(dial *self, eddy_slice body)
{
    eddy__pg_error error = {0};
    (void)eddy__pg_decode_error(body, &error);
    if (retry_with_tls(self, error.sqlstate))
        return;
    if (error.sqlstate.len != 5)
        error.sqlstate = EDDY_LITERAL("08P01");
    if (error.message.len == 0)
        error.message = EDDY_LITERAL("the server refused the login and gave no reason");

    /* A server that is starting or stopping is as good as absent. */
    bool absent = eddy_slice_starts(error.sqlstate, "57P0");
    eddy__failure failure = {absent ? EDDY_ECONNECT : EDDY_EDENIED, .reason = "login failed"};
    memcpy(failure.sqlstate, error.sqlstate.data, 5);
    (void)snprintf(failure.message, sizeof(failure.message), "%.*s",
                   EDDY_SLICE_ARGS(error.message));
    eddy__uplink_finish(self->uplink, &failure);
}

static void finish_login(dial *self)
{
    eddy__uplink *uplink = self->uplink;
    struct tcp_info info;
    socklen_t size = sizeof(info);
    if (getsockopt(eddy__conn_fd(uplink->server.conn), IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
        uplink->server.round_trip = EDDY_MICROSECONDS(info.tcpi_rtt);
    uplink->dial = NULL;
    eddy__dial_free(self);
    eddy__uplink_finish(uplink, NULL);
}

/* False if the dial has ended or started again. */
static bool take_message(dial *self, const eddy__pg_message *message)
{
    if (message->type == 'R')
        return take_authentication(self, message->body);
    if (message->type == 'E') {
        take_refusal(self, message->body);
        return false;
    }
    if (message->type == 'N' || message->type == 'v')
        return true;
    if (self->authenticated && message->type == 'S') {
        eddy__uplink_note_parameter(self->uplink, message->body);
        return true;
    }
    if (self->authenticated && message->type == 'K' &&
        eddy__pg_decode_backend_key(message->body, &self->uplink->server.cancel_key))
        return true;
    if (self->authenticated && message->type == 'Z') {
        finish_login(self);
        return false;
    }
    return fail(self, EDDY_EPROTOCOL, "unknown pkt from server", NULL);
}

static void take_tls_answer(dial *self, eddy_slice answer)
{
    eddy__uplink *uplink = self->uplink;
    self->asking_for_tls = false;
    if (eddy_slice_is(answer, "S"))
        eddy__conn_start_tls(uplink->server.conn, uplink->route->options.tls,
                             uplink->host->endpoint.name, send_request);
    else if (answer.data[0] == 'S')
        fail(self, EDDY_ETLS, "received unencrypted data after SSL response", NULL);
    else if (!eddy_slice_is(answer, "N"))
        fail(self, EDDY_EPROTOCOL, "bad sslreq response", NULL);
    else if (self->tls_mode >= EDDY__TLS_REQUIRE)
        fail(self, EDDY_ETLS, "server refused SSL", NULL);
    else
        send_request(self);
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    dial *self = owner;
    if (self->asking_for_tls) {
        take_tls_answer(self, bytes);
        return bytes.len;
    }
    if (self->pool == NULL)
        return bytes.len;
    for (size_t used = 0;;) {
        eddy__pg_message message;
        eddy__pg_framing framing =
            eddy__pg_peek(eddy_slice_skip(bytes, used), EDDY__UPLINK_MESSAGE_LIMIT, &message);
        if (framing == EDDY__PG_BAD_SIZE) {
            fail(self, EDDY_EPROTOCOL, "bad pkt header", NULL);
            return bytes.len;
        }
        if (framing != EDDY__PG_WHOLE)
            return used;
        used += message.size;
        if (!take_message(self, &message))
            return used;
    }
}

static void on_end(void *owner, eddy_status why)
{
    dial *self = owner;
    if (self->pool == NULL && self->request_sent)
        eddy__uplink_finish(self->uplink, NULL);
    else if (why == EDDY_ETLS)
        fail(self, why, "TLS handshake error", eddy_last_error());
    else
        fail(self, EDDY_ECONNECT, "server conn crashed?",
             "the server closed the connection during the login");
}

static void on_connected(void *arg, eddy_status status, eddy__conn *conn)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    dial *self = arg;
    self->connecting = NULL;
    if (status != EDDY_OK) {
        if (self->tried < self->address_count)
            connect_next(self);
        else
            fail(self, EDDY_ECONNECT, "connect failed", eddy_last_error());
        return;
    }
    self->uplink->server.conn = conn;
    eddy__conn_set_handler(conn, &handler, self);
    if (self->uplink->on_connect)
        self->uplink->on_connect(self->uplink);
    self->asking_for_tls =
        self->tls_mode >= EDDY__TLS_PREFER && !eddy__address_is_unix(&self->uplink->address);
    if (self->asking_for_tls)
        eddy__pg_put_ssl_request(eddy__conn_output(conn));
    else
        send_request(self);
}

static void connect_next(dial *self)
{
    eddy__uplink *uplink = self->uplink;
    size_t left = self->address_count - self->tried;
    uplink->address = self->addresses[(self->first_address + self->tried++) % self->address_count];

    /* One silent address must not use up the time of the others. */
    eddy_instant now = eddy_loop_now(uplink->loop);
    eddy_instant deadline = EDDY_NEVER;
    if (left > 1 && self->deadline != EDDY_NEVER)
        deadline = now + (self->deadline - now) / (eddy_duration)left;
    self->connecting = eddy__connect(uplink->loop, &uplink->address, &uplink->route->options.socket,
                                     deadline, on_connected, self);
}

static void connect_to_any(dial *self, const eddy__address *addresses, size_t count)
{
    self->addresses =
        memcpy(eddy__zalloc(count, sizeof(*addresses)), addresses, count * sizeof(*addresses));
    self->address_count = count;
    connect_next(self);
}

static void on_resolved(void *arg, eddy_status status, const eddy__address *addresses, size_t count)
{
    dial *self = arg;
    self->lookup = NULL;
    if (status != EDDY_OK) {
        fail(self, EDDY_ECONNECT, "server DNS lookup failed", eddy_last_error());
        return;
    }
    /* The server would hang up without a word, and be taken for down. */
    if (self->request.len > EDDY__PG_STARTUP_LIMIT) {
        fail(self, EDDY_EDENIED, "login failed", "the start-up packet for the server is too long");
        return;
    }
    eddy__host *host = self->uplink->host;
    if (host->has_name)
        eddy__host_note_addresses(host, addresses, count);
    if (!self->uplink->route->options.stick_to_host)
        self->first_address = host->next_address++;
    connect_to_any(self, addresses, count);
}

static void on_timeout(eddy__alarm *alarm)
{
    eddy__uplink_fail(EDDY__OWNER(alarm, eddy__uplink, alarm), EDDY_ECONNECT, "connect timeout",
                      NULL);
}

static dial *dial_new(eddy__uplink *uplink, eddy__uplink_callback done)
{
    dial *self = EDDY__NEW(dial);
    self->uplink = uplink;
    uplink->dial = self;
    uplink->done = done;
    eddy_duration timeout = uplink->route->options.connect_timeout;
    self->deadline = eddy__deadline_after(eddy_loop_now(uplink->loop), timeout);
    if (self->deadline != EDDY_NEVER)
        eddy__alarm_set(uplink->loop, &uplink->alarm, self->deadline, on_timeout);
    return self;
}

static void write_startup(dial *self, const eddy__pg_parameter *extra, size_t extra_count)
{
    const eddy__database_options *options = &self->uplink->route->options;
    eddy__pg_parameter *all =
        eddy__zalloc(2 + options->parameter_count + extra_count, sizeof(*all));
    size_t count = 0;
    all[count++] = (eddy__pg_parameter){"user", self->pool->user};
    all[count++] = (eddy__pg_parameter){"database", options->dbname};
    for (size_t i = 0; i < options->parameter_count; i++)
        all[count++] = options->parameters[i];
    for (size_t i = 0; i < extra_count; i++)
        all[count++] = extra[i];
    eddy__pg_put_startup(&self->request, all, count);
    free(all);
}

void eddy__uplink_open(eddy__uplink *uplink, eddy__pool *pool, const eddy__pg_parameter *extra,
                       size_t extra_count, eddy__uplink_callback done)
{
    dial *self = dial_new(uplink, done);
    self->pool = pool;
    self->tls_mode = uplink->route->options.tls_mode;
    write_startup(self, extra, extra_count);

    eddy__supply_lock();
    self->secret = eddy__copy_text(pool->secret);
    self->login = (eddy__login){.user = pool->user, .secret = self->secret, .keys = pool->keys};
    eddy__supply_unlock();

    eddy__endpoint endpoint = uplink->host->endpoint;
    eddy_buffer name = {0};
    eddy_buffer_append_text(&name, endpoint.name);
    if (endpoint.name[0] == '/' || endpoint.name[0] == '@')
        eddy_buffer_printf(&name, "/.s.PGSQL.%u", endpoint.port);
    self->lookup = eddy__dns_lookup(uplink->loop, eddy_buffer_text(&name), endpoint.port,
                                    EDDY_NEVER, on_resolved, self);
    eddy_buffer_free(&name);
}

void eddy__uplink_send_cancel(eddy__uplink *uplink, const eddy__uplink *target,
                              eddy__uplink_callback done)
{
    dial *self = dial_new(uplink, done);
    /* The key is a secret, and travels as the login did. */
    self->tls_mode = eddy__conn_is_tls(target->server.conn) ? EDDY__TLS_REQUIRE : EDDY__TLS_DISABLE;
    eddy__pg_put_cancel_request(&self->request, target->server.cancel_key);
    connect_to_any(self, &target->address, 1);
}
