#include "http/connection.h"

#include "http/request.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

enum {
    SURPLUS_LIMIT = 64,      /* connections past the limit that are told so */
    SKIP_LIMIT = 256 * 1024, /* an unread body is cheaper to skip than a connection to replace */
    STALL_CHECKS = 6,        /* for each write timeout */
    REPRIEVE_LIMIT = 250,
    BLANK_LINE_LIMIT = 64, /* before a request */
};

/* A client that trusts "Keep-Alive: timeout" to the last moment must still find us there. */
static const eddy_duration idle_margin = EDDY_SECONDS(1);
/* A client that has just been answered may have its next request on the way. */
static const eddy_duration drain_grace = EDDY_MILLISECONDS(300);
static const eddy_duration surplus_time = EDDY_SECONDS(1);
static const eddy_duration reprieve = EDDY_MILLISECONDS(100);

static void on_alarm(eddy__alarm *alarm);

static const eddy__http_limits *limits_of(const eddy__connection *connection)
{
    return &connection->worker->server->limits;
}

static eddy_instant now_of(const eddy__connection *connection)
{
    return eddy_loop_now(connection->worker->loop);
}

static void enter(eddy__connection *connection, eddy__phase phase, eddy_instant deadline)
{
    connection->phase = phase;
    connection->deadline = deadline;
}

static void enter_idle(eddy__connection *connection, eddy_duration patience)
{
    connection->since = now_of(connection);
    enter(connection, EDDY__PHASE_IDLE,
          connection->since + (connection->worker->draining ? drain_grace : patience));
}

static void enter_closed(eddy__connection *connection)
{
    enter(connection, EDDY__PHASE_CLOSED, EDDY_NEVER);
}

static void watch_for_stall(eddy__connection *connection)
{
    if (!connection->congested)
        connection->taken_at = now_of(connection);
    connection->congested = true;
}

static void enter_sending(eddy__connection *connection)
{
    enter(connection, EDDY__PHASE_SENDING, EDDY_NEVER);
    watch_for_stall(connection);
    if (connection->closing)
        eddy__conn_await_flush(connection->conn);
}

static void close_after_output(eddy__connection *connection)
{
    connection->closing = true;
    enter_sending(connection);
}

static void await_next_request(eddy__connection *connection)
{
    if (connection->closing || eddy__conn_is_congested(connection->conn))
        enter_sending(connection);
    else
        enter_idle(connection, limits_of(connection)->idle_timeout + idle_margin);
}

static void cut_off(eddy__connection *connection, eddy_status why)
{
    if (connection->request != NULL)
        eddy__request_abandon(connection->request, why);
    connection->request = NULL;
    eddy__conn_abort(connection->conn);
    connection->conn = NULL;
    enter_closed(connection);
}

static void destroy(eddy__connection *connection)
{
    if (connection->conn != NULL && connection->said_last)
        eddy__conn_expect_no_input(connection->conn);
    if (connection->conn != NULL)
        eddy__conn_close(connection->conn);
    eddy__alarm_stop(&connection->alarm);
    eddy__link_remove(&connection->link);
    connection->worker->server->connections--;
    eddy__worker_note_end(connection->worker);
    free(connection);
}

static bool awaits_body(const eddy__connection *connection)
{
    return connection->phase == EDDY__PHASE_HANDLING &&
           !eddy__framing_is_done(&connection->framing) &&
           connection->request->input.fault.status == 0;
}

static bool wants_input(const eddy__connection *connection)
{
    switch (connection->phase) {
    case EDDY__PHASE_HANDLING:
        return awaits_body(connection) && eddy__body_has_room(connection->request);
    case EDDY__PHASE_SENDING:
        return connection->closing;
    default:
        return connection->phase != EDDY__PHASE_CLOSED;
    }
}

static void fail_body(eddy__connection *connection, eddy__http_fault fault)
{
    connection->deadline = EDDY_NEVER;
    eddy__body_fail(connection->request, fault);
}

static void end_input(eddy__connection *connection)
{
    if (awaits_body(connection))
        fail_body(connection, (eddy__http_fault){400, "the body was cut short"});
    else if (connection->phase == EDDY__PHASE_IDLE || connection->phase == EDDY__PHASE_HEAD ||
             connection->phase == EDDY__PHASE_SKIPPING)
        close_after_output(connection);
}

/* A deadline that moves later leaves the alarm alone, so a request costs no work on timers. */
static void set_alarm(eddy__connection *connection)
{
    eddy_instant due = connection->deadline;
    if (connection->congested) {
        eddy_instant check =
            now_of(connection) + limits_of(connection)->write_timeout / STALL_CHECKS;
        due = check < due ? check : due;
    }
    if (due < (eddy__alarm_is_set(&connection->alarm) ? connection->alarm.due : EDDY_NEVER))
        eddy__alarm_set(connection->worker->loop, &connection->alarm, due, on_alarm);
}

/* Every event ends here. It acts on the new state, and may free the connection. */
static void advance(eddy__connection *connection)
{
    if (connection->busy)
        return;
    if (connection->paused && wants_input(connection)) {
        connection->paused = false;
        eddy__conn_resume(connection->conn);
    }
    if (connection->peer_done && !connection->backlog)
        end_input(connection);
    if (connection->phase == EDDY__PHASE_CLOSED)
        destroy(connection);
    else
        set_alarm(connection);
}

static void take_body(eddy__connection *connection, eddy_slice *input)
{
    while (input->len > 0 && awaits_body(connection)) {
        eddy_slice data;
        eddy__http_fault fault = eddy__framing_take(&connection->framing, input, &data);
        if (fault.status != 0)
            fail_body(connection, fault);
        else
            eddy__body_add(connection->request, data);
    }
    if (!awaits_body(connection))
        connection->deadline = EDDY_NEVER;
}

/* With a fault, the request is only there to be refused. */
static void begin_request(eddy__connection *connection, eddy_slice *input, eddy__http_fault fault)
{
    eddy_request *request = eddy__request_new(connection);
    if (fault.status == 0)
        fault = eddy__head_parse(request->arena, *input, &connection->scan, &request->head);
    connection->request = request;
    enter(connection, EDDY__PHASE_HANDLING,
          connection->since + limits_of(connection)->request_timeout);
    if (fault.status == 0) {
        *input = eddy_slice_skip(*input, connection->scan.len);
        connection->framing = eddy__framing_of(&request->head);
        /* Behind a body, some clients still send a line break. */
        connection->said_last =
            !request->head.keep_alive && eddy__framing_is_done(&connection->framing);
    } else {
        connection->closing = true;
    }
    connection->scan = (eddy__head_scan){0};
    eddy__request_route(request, fault);
    take_body(connection, input);
    eddy__request_run(request);
}

/* False if the head is not all there. */
static bool take_head(eddy__connection *connection, eddy_slice *input)
{
    if (connection->phase == EDDY__PHASE_IDLE) {
        for (; eddy_slice_starts(*input, "\r\n") && connection->blank_lines < BLANK_LINE_LIMIT;
             connection->blank_lines++)
            *input = eddy_slice_skip(*input, 2);
        if (input->len == 0 || eddy_slice_is(*input, "\r"))
            return false;
        connection->blank_lines = 0;
        connection->since = now_of(connection);
        enter(connection, EDDY__PHASE_HEAD,
              connection->since + limits_of(connection)->head_timeout);
    }
    eddy__http_fault fault =
        eddy__head_find(&connection->scan, *input, (size_t)limits_of(connection)->head_size);
    if (fault.status == 0 && !connection->scan.complete)
        return false;
    begin_request(connection, input, fault);
    return true;
}

static void skip_body(eddy__connection *connection, eddy_slice *input)
{
    eddy_slice data;
    /* Only a body of known length is skipped, and that has no framing to be wrong. */
    eddy__framing_take(&connection->framing, input, &data);
    if (eddy__framing_is_done(&connection->framing))
        await_next_request(connection);
}

/* False if it needs more input to go on. */
static bool take_input(eddy__connection *connection, eddy_slice *input)
{
    switch (connection->phase) {
    case EDDY__PHASE_IDLE:
    case EDDY__PHASE_HEAD:
        return take_head(connection, input);
    case EDDY__PHASE_HANDLING:
        take_body(connection, input);
        return true;
    case EDDY__PHASE_SKIPPING:
        skip_body(connection, input);
        return true;
    default: /* dropped, since a client may send all it has before it reads */
        *input = (eddy_slice){0};
        connection->said_last = false;
        return true;
    }
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__connection *connection = owner;
    eddy_slice rest = bytes;
    connection->busy = true;
    while (rest.len > 0 && wants_input(connection) && take_input(connection, &rest))
        continue;
    connection->busy = false;
    connection->backlog = rest.len > 0 && !wants_input(connection);
    if (connection->backlog && connection->phase != EDDY__PHASE_CLOSED) {
        connection->paused = true;
        eddy__conn_pause(connection->conn);
    }
    advance(connection);
    return bytes.len - rest.len;
}

static void on_drain(void *owner)
{
    eddy__connection *connection = owner;
    connection->congested = false;
    if (connection->phase == EDDY__PHASE_HANDLING)
        eddy__task_wake_all(&connection->request->output.waiting);
    else if (connection->phase == EDDY__PHASE_SENDING && connection->closing &&
             eddy__conn_unsent(connection->conn) == 0)
        enter_closed(connection);
    else if (connection->phase == EDDY__PHASE_SENDING)
        await_next_request(connection);
    advance(connection);
}

static void on_end(void *owner, eddy_status why)
{
    eddy__connection *connection = owner;
    if (why != EDDY_EEOF) {
        cut_off(connection, EDDY_ECANCELED);
    } else {
        connection->peer_done = true;
        if (connection->request != NULL)
            eddy__events_probe(connection->request);
    }
    advance(connection);
}

/* The kernel takes output in large steps, so a slow reader shows only in what it has acknowledged.
 */
static bool has_stalled(eddy__connection *connection)
{
    int queued = 0;
    ioctl(eddy__conn_fd(connection->conn), SIOCOUTQ, &queued);
    uint64_t taken = eddy__conn_sent(connection->conn) - (uint64_t)queued;
    if (taken != connection->taken)
        connection->taken_at = now_of(connection);
    connection->taken = taken;
    return now_of(connection) - connection->taken_at >= limits_of(connection)->write_timeout;
}

static void time_out(eddy__connection *connection)
{
    const eddy__http_fault too_slow = {408, "the request did not arrive in time"};
    switch (connection->phase) {
    case EDDY__PHASE_HEAD:
        connection->busy = true;
        begin_request(connection, &(eddy_slice){0}, too_slow);
        connection->busy = false;
        break;
    case EDDY__PHASE_HANDLING:
        fail_body(connection, too_slow);
        break;
    default:
        close_after_output(connection);
    }
}

/* What the client sent in time may wait unread while the loop is behind. The first time is for
 * input that has left the socket but not yet reached us. */
static bool put_off(eddy__connection *connection)
{
    int unread = 0;
    if (!connection->paused)
        ioctl(eddy__conn_fd(connection->conn), SIOCINQ, &unread);
    if (connection->reprieves == REPRIEVE_LIMIT || (connection->reprieves > 0 && unread == 0))
        return false;
    connection->reprieves++;
    connection->deadline = eddy_clock_now() + (unread > 0 ? reprieve : EDDY_MILLISECONDS(1));
    return true;
}

static void on_alarm(eddy__alarm *alarm)
{
    eddy__connection *connection = EDDY__OWNER(alarm, eddy__connection, alarm);
    if (connection->congested && has_stalled(connection))
        cut_off(connection, EDDY_ETIMEDOUT);
    else if (now_of(connection) >= connection->deadline && !put_off(connection))
        time_out(connection);
    advance(connection);
}

struct in6_addr eddy__mapped_address(const eddy__address *address)
{
    if (address->any.sa_family == AF_INET)
        return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address->v4.sin_addr.s_addr}};
    return address->any.sa_family == AF_INET6 ? address->v6.sin6_addr : in6addr_any;
}

void eddy__connection_open(eddy__http_worker *worker, eddy__conn *conn, const eddy__address *peer)
{
    static const eddy__conn_handler handler = {on_data, on_drain, on_end};
    eddy__http_server *server = worker->server;
    int64_t excess = ++server->connections - server->limits.connections;
    if (excess > SURPLUS_LIMIT) {
        server->connections--;
        eddy__conn_abort(conn);
        return;
    }
    eddy__connection *connection = EDDY__NEW(eddy__connection);
    connection->worker = worker;
    connection->conn = conn;
    connection->peer = eddy__mapped_address(peer);
    connection->surplus = excess > 0;
    eddy__list_append(&worker->connections, &connection->link);
    eddy__conn_set_handler(conn, &handler, connection);
    if (server->tls != NULL)
        eddy__conn_start_tls(conn, server->tls, NULL, NULL);
    enter_idle(connection, connection->surplus ? surplus_time : server->limits.head_timeout);
    advance(connection);
}

void eddy__connection_drain(eddy__connection *connection)
{
    if (connection->phase == EDDY__PHASE_IDLE || connection->phase == EDDY__PHASE_SKIPPING)
        connection->deadline = connection->since + drain_grace;
    else if (connection->request != NULL && connection->request->output.has_events)
        eddy_task_cancel(connection->request->task);
    advance(connection);
}

void eddy__connection_drop(eddy__connection *connection)
{
    cut_off(connection, EDDY_ECANCELED);
    advance(connection);
}

void eddy__connection_want_body(eddy__connection *connection)
{
    if (connection->paused)
        advance(connection);
}

void eddy__connection_allow_time(eddy__connection *connection, eddy_duration timeout)
{
    connection->deadline = timeout == EDDY_NEVER ? EDDY_NEVER : connection->since + timeout;
}

bool eddy__connection_settle(eddy__connection *connection, bool keep_alive)
{
    const eddy__framing *framing = &connection->framing;
    const eddy_request *request = connection->request;
    bool body_is_lost =
        request->input.fault.status != 0 ||
        (!eddy__framing_is_done(framing) &&
         (framing->chunked || framing->remaining > SKIP_LIMIT || request->head.expects_continue));
    if (!keep_alive || body_is_lost || connection->surplus ||
        atomic_load_explicit(&connection->worker->server->closing, memory_order_relaxed))
        connection->closing = true;
    return !connection->closing;
}

bool eddy__connection_must_wait(eddy__connection *connection)
{
    if (!eddy__conn_is_congested(connection->conn))
        return false;
    watch_for_stall(connection);
    advance(connection);
    return true;
}

void eddy__connection_finish(eddy__connection *connection)
{
    const eddy_request *request = connection->request;
    /* A task that could get no stack has sent nothing. */
    connection->closing |= request->input.fault.status != 0 || !eddy__reply_has_begun(request);
    connection->request = NULL;
    connection->reprieves = 0;
    if (!eddy__framing_is_done(&connection->framing) && !connection->closing)
        connection->phase = EDDY__PHASE_SKIPPING;
    else
        await_next_request(connection);
    advance(connection);
}
