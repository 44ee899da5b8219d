/* A connection's input and output. */
#include "net/conn_state.h"

#include <fcntl.h>
#include <sys/stat.h>

static void flush(eddy__deferred *turn);

static void flush_soon(eddy__conn *conn)
{
    eddy__defer_output(conn->io.loop, &conn->turn, flush);
}

static bool may_offer(const eddy__conn *conn)
{
    return conn->phase == EDDY__CONN_OPEN && conn->handler != NULL && !conn->paused &&
           (conn->tls == NULL || (conn->tls->established && conn->tls->secured == NULL));
}

static void hold_input(eddy__conn *conn, eddy_slice bytes)
{
    if (conn->input.data == NULL && bytes.len > 0)
        eddy__buffer_borrow(conn->io.loop, &conn->input);
    eddy_buffer_append(&conn->input, bytes);
}

static void offer_held_input(eddy__conn *conn)
{
    conn->offer_due = false;
    if (conn->input.len > 0)
        eddy_buffer_consume(&conn->input,
                            conn->handler->on_data(conn->owner, eddy_buffer_slice(&conn->input)));
    if (conn->input.len == 0)
        eddy__buffer_return(conn->io.loop, &conn->input);
}

static void tell_secured(eddy__conn *conn)
{
    void (*secured)(void *owner) = conn->tls->secured;
    if (secured == NULL || !conn->tls->established)
        return;
    conn->tls->secured = NULL;
    secured(conn->owner);
}

static void tell_drain(eddy__conn *conn)
{
    size_t unsent = eddy__conn_unsent(conn);
    bool relieved = conn->congested && unsent <= EDDY__CONN_HIGH_WATER / 2;
    bool flushed = conn->flush_awaited && unsent == 0;
    /* Output that a broken connection has dropped must not pass for written. */
    if (conn->error != 0 || (!relieved && !flushed))
        return;
    conn->congested = false;
    conn->flush_awaited &= !flushed;
    if (conn->handler->on_drain)
        conn->handler->on_drain(conn->owner);
}

static void tell_end(eddy__conn *conn)
{
    if (conn->offer_due && may_offer(conn))
        return; /* attention is due, and the input comes first */
    /* After a failed write, the peer's last words may still be there to read. */
    if (conn->error != 0 && !conn->error_told && (conn->input_ended || !conn->io.receiving)) {
        conn->error_told = conn->end_told = true;
        conn->handler->on_end(conn->owner, conn->tls && conn->tls->failure
                                               ? eddy_fail(EDDY_ETLS, "%s", conn->tls->failure)
                                               : eddy_fail_errno(conn->error, "connection lost"));
    } else if (conn->input_ended && !conn->end_told) {
        conn->end_told = true;
        conn->handler->on_end(conn->owner, eddy_fail(EDDY_EEOF, "the peer closed the connection"));
    }
}

static void keep_receiving(eddy__conn *conn)
{
    conn->io.sparing = conn->paused;
    if (!conn->io.receiving && !conn->wire_ended && !conn->input_ended &&
        (!conn->paused || conn->input.len < EDDY__CONN_READ_AHEAD))
        eddy__io_receive(&conn->io);
}

static bool is_served(const eddy__conn *conn)
{
    return conn->phase == EDDY__CONN_OPEN && conn->handler != NULL;
}

/* Does whatever the connection's state calls for. Any callback may change that state. */
static void advance(eddy__conn *conn)
{
    if (conn->tls && is_served(conn)) {
        if (!conn->tls->started)
            eddy__tls_receive(conn, (eddy_slice){0});
        tell_secured(conn);
    }
    if (conn->offer_due && may_offer(conn))
        offer_held_input(conn);
    if ((conn->congested || conn->flush_awaited) && is_served(conn))
        tell_drain(conn);
    if (is_served(conn))
        keep_receiving(conn);
    if ((conn->error != 0 || conn->input_ended) && is_served(conn))
        tell_end(conn);
    if (conn->phase == EDDY__CONN_CLOSING)
        eddy__conn_advance_close(conn);
    if (conn->phase > EDDY__CONN_CLOSING || conn->io.sending)
        return;
    if (eddy__conn_has_output(conn) || conn->output.data != NULL)
        flush_soon(conn);
    else if (conn->ending)
        eddy__conn_end_output(conn);
}

static void attend(eddy__deferred *turn)
{
    eddy__conn *conn = EDDY__OWNER(turn, eddy__conn, turn);
    conn->attention_due = false;
    advance(conn);
}

void eddy__conn_attend_soon(eddy__conn *conn)
{
    if (conn->attention_due || conn->phase > EDDY__CONN_CLOSING)
        return;
    conn->attention_due = true;
    eddy__deferred_cancel(&conn->turn);
    eddy__defer(conn->io.loop, &conn->turn, attend);
}

static void take_input(eddy__conn *conn, eddy_slice bytes)
{
    if (conn->tls) {
        eddy__tls_receive(conn, bytes);
    } else if (conn->input.len == 0 && may_offer(conn)) {
        conn->offer_due = false;
        size_t consumed = conn->handler->on_data(conn->owner, bytes);
        EDDY__ASSERT(consumed <= bytes.len);
        hold_input(conn, eddy_slice_skip(bytes, consumed));
    } else {
        hold_input(conn, bytes);
        conn->offer_due = true;
    }
}

static void record_failure(eddy__conn *conn, ssize_t result)
{
    conn->write_failed = true;
    if (conn->error == 0)
        conn->error = (int)-result;
}

static void received(eddy__io *io, const char *bytes, ssize_t result)
{
    eddy__conn *conn = EDDY__OWNER(io, eddy__conn, io);
    bool wanted = conn->phase == EDDY__CONN_OPEN || conn->phase == EDDY__CONN_DETACHING;
    if (result > 0 && wanted && !conn->input_ended)
        take_input(conn, (eddy_slice){bytes, (size_t)result});
    if (result < 0)
        record_failure(conn, result);
    if (result <= 0) {
        if (conn->tls && wanted)
            eddy__tls_receive_end(conn);
        conn->wire_ended = conn->input_ended = true;
    }
    advance(conn);
}

static void sent(eddy__io *io, ssize_t result)
{
    eddy__conn *conn = EDDY__OWNER(io, eddy__conn, io);
    if (result < 0) {
        record_failure(conn, result);
        /* Receiving now ends as soon as it has taken what had arrived. */
        shutdown(io->fd, SHUT_RD);
    } else {
        conn->sent += (size_t)result;
        eddy_buffer_consume(&conn->sending, (size_t)result);
    }
    if (conn->sending.len == 0 || result < 0)
        eddy__buffer_return(io->loop, &conn->sending);
    advance(conn);
}

static const eddy__io_handler io_handler = {received, sent, eddy__conn_released};

static void discard_output(eddy__conn *conn)
{
    eddy__buffer_return(conn->io.loop, &conn->output);
    if (conn->tls)
        eddy__buffer_return(conn->io.loop, &conn->tls->outgoing);
    if (!conn->io.sending)
        eddy__buffer_return(conn->io.loop, &conn->sending);
}

static void flush(eddy__deferred *turn)
{
    eddy__conn *conn = EDDY__OWNER(turn, eddy__conn, turn);
    if (conn->write_failed)
        discard_output(conn);
    conn->congested |= eddy__conn_unsent(conn) >= EDDY__CONN_HIGH_WATER;
    if (conn->io.sending)
        return;
    if (conn->sending.len == 0) {
        if (conn->tls)
            eddy__tls_seal(conn);
        eddy_buffer *ready = conn->tls ? &conn->tls->outgoing : &conn->output;
        conn->sending = *ready;
        *ready = (eddy_buffer){0};
    }
    if (conn->output.len == 0)
        eddy__buffer_return(conn->io.loop, &conn->output);
    if (conn->sending.len > 0) {
        eddy__io_send(&conn->io, eddy_buffer_slice(&conn->sending));
        return;
    }
    eddy__buffer_return(conn->io.loop, &conn->sending);
    if (conn->output.data == NULL) /* else it waits for the handshake */
        advance(conn);
}

bool eddy__conn_has_output(const eddy__conn *conn)
{
    const eddy__tls *tls = conn->tls;
    if (conn->write_failed)
        return false;
    if (tls == NULL)
        return conn->sending.len > 0 || conn->output.len > 0;
    return conn->sending.len > 0 || tls->outgoing.len > 0 ||
           (eddy__tls_is_usable(tls) && (conn->output.len > 0 || conn->ending));
}

void eddy__conn_end_output(eddy__conn *conn)
{
    if (!conn->output_ended && conn->io.is_socket)
        shutdown(conn->io.fd, SHUT_WR);
    conn->output_ended = true;
}

eddy__conn *eddy__conn_of_socket(eddy_loop *loop, int fd, int family)
{
    eddy__conn *conn = eddy__alloc(sizeof(*conn));
    *conn = (eddy__conn){.io = {.loop = loop, .handler = &io_handler, .fd = fd, .is_socket = true}};
    conn->io.is_tcp = family == AF_INET || family == AF_INET6;
    return conn;
}

eddy__conn *eddy__conn_wrap(eddy_loop *loop, int fd)
{
    int flags = fcntl(fd, F_GETFL);
    fcntl(fd, F_SETFL, flags | O_NONBLOCK);
    struct stat file;
    eddy__conn *conn = eddy__conn_of_socket(loop, fd, AF_UNSPEC);
    conn->io.is_socket = fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode);
    conn->wire_ended = (flags & O_ACCMODE) == O_WRONLY;
    return conn;
}

void eddy__conn_set_handler(eddy__conn *conn, const eddy__conn_handler *handler, void *owner)
{
    if (handler == conn->handler && owner == conn->owner)
        return;
    conn->handler = handler;
    conn->owner = owner;
    conn->end_told = conn->error_told = false;
    conn->offer_due = true;
    eddy__conn_attend_soon(conn);
}

void eddy__conn_pause(eddy__conn *conn)
{
    conn->paused = true;
}

void eddy__conn_resume(eddy__conn *conn)
{
    if (!conn->paused)
        return;
    conn->paused = conn->io.sparing = false;
    if (conn->input.len > 0 || !conn->io.receiving) {
        conn->offer_due = true;
        eddy__conn_attend_soon(conn);
    }
}

eddy_slice eddy__conn_unread(const eddy__conn *conn)
{
    return eddy_buffer_slice(&conn->input);
}

eddy_buffer *eddy__conn_output(eddy__conn *conn)
{
    if (conn->phase <= EDDY__CONN_CLOSING) {
        if (conn->output.data == NULL)
            eddy__buffer_borrow(conn->io.loop, &conn->output);
        flush_soon(conn);
    }
    return &conn->output;
}

void eddy__conn_write_buffer(eddy__conn *conn, eddy_buffer *bytes)
{
    eddy_buffer *output = eddy__conn_output(conn);
    if (bytes->len < EDDY__CONN_HIGH_WATER || conn->tls || conn->sending.data != NULL) {
        eddy_buffer_append(output, eddy_buffer_slice(bytes));
        return;
    }
    conn->sending = *output;
    *output = *bytes;
    *bytes = (eddy_buffer){0};
    if (conn->sending.len == 0)
        eddy__buffer_return(conn->io.loop, &conn->sending);
}

size_t eddy__conn_unsent(const eddy__conn *conn)
{
    return conn->output.len + conn->sending.len + (conn->tls ? conn->tls->outgoing.len : 0);
}

uint64_t eddy__conn_sent(const eddy__conn *conn)
{
    return conn->sent;
}

bool eddy__conn_is_congested(eddy__conn *conn)
{
    bool congested = eddy__conn_unsent(conn) >= EDDY__CONN_HIGH_WATER;
    conn->congested |= congested;
    return congested;
}

void eddy__conn_await_flush(eddy__conn *conn)
{
    conn->flush_awaited = true;
    eddy__conn_attend_soon(conn);
}

void eddy__conn_shutdown(eddy__conn *conn)
{
    conn->ending = true;
    eddy__conn_attend_soon(conn);
}

int eddy__conn_fd(const eddy__conn *conn)
{
    return conn->io.fd;
}

eddy_loop *eddy__conn_loop(const eddy__conn *conn)
{
    return conn->io.loop;
}

void eddy__conn_peer_address(const eddy__conn *conn, eddy__address *address)
{
    *address = (eddy__address){.len = sizeof(address->local)};
    if (getpeername(conn->io.fd, &address->any, &address->len) != 0)
        *address = (eddy__address){0};
}

void eddy__conn_local_address(const eddy__conn *conn, eddy__address *address)
{
    eddy__address_of_socket(conn->io.fd, address);
}

bool eddy__conn_peer_credentials(const eddy__conn *conn, struct ucred *credentials)
{
    socklen_t size = sizeof(*credentials);
    return getsockopt(conn->io.fd, SOL_SOCKET, SO_PEERCRED, credentials, &size) == 0 &&
           credentials->uid != (uid_t)-1;
}
