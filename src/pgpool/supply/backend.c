#include "pgpool/supply/backend.h"

#include "pgpool/supply/parameters.h"
#include "pgwire/decode.h"

#include <stdio.h>

void eddy__backend_init(eddy__backend *backend, eddy_loop *loop, eddy__route *route,
                        eddy__host *host)
{
    backend->loop = loop;
    backend->route = eddy__route_ref(route);
    backend->host = host;
}

void eddy__backend_interrupt(eddy__backend *backend)
{
    eddy__alarm_stop(&backend->alarm);
    backend->querying = false;
    if (backend->dial == NULL)
        return;
    eddy__dial_free(backend->dial);
    backend->dial = NULL;
    if (backend->server.conn)
        eddy__conn_abort(backend->server.conn);
    backend->server.conn = NULL;
}

void eddy__backend_finish(eddy__backend *backend, const eddy__failure *failure)
{
    eddy__backend_interrupt(backend);
    backend->done(backend, failure);
}

void eddy__backend_fail(eddy__backend *backend, eddy_status status, const char *reason,
                        const char *message)
{
    eddy__failure failure = {.status = status, .reason = reason};
    (void)snprintf(failure.message, sizeof(failure.message), "%s", message ? message : reason);
    eddy__backend_finish(backend, &failure);
}

void eddy__backend_note_parameter(eddy__backend *backend, eddy_slice body)
{
    eddy_slice name;
    eddy_slice value;
    if (eddy__pg_decode_parameter_status(body, &name, &value))
        eddy__parameters_set(&backend->server.parameters, name, value);
}

static void note_error(eddy__backend *backend, eddy_slice body)
{
    eddy__pg_error error = {0};
    (void)eddy__pg_decode_error(body, &error);
    if (backend->sql_error == NULL)
        backend->sql_error = eddy__copy(error.message.data ? error.message : EDDY_LITERAL("error"));
}

/* False if the operation has ended, and the backend may be gone. */
static bool take_message(eddy__backend *backend, const eddy__pg_message *message)
{
    if (message->type == 'S') {
        eddy__backend_note_parameter(backend, message->body);
    } else if (message->type == 'N' || message->type == 'A') {
        return true;
    } else if (!backend->querying) {
        eddy__backend_fail(backend, EDDY_ECLOSED,
                           message->type == 'E' ? "server conn crashed?" : "idle server got dirty",
                           NULL);
        return false;
    } else if (message->type == 'E') {
        note_error(backend, message->body);
    } else if (message->type == 'D' && backend->row.len == 0) {
        eddy_buffer_append(&backend->row, message->body);
    } else if (message->type == 'Z') {
        backend->transaction = message->body.len == 1 ? message->body.data[0] : 'E';
        eddy__backend_finish(backend, NULL);
        return false;
    }
    return true;
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__backend *backend = owner;
    size_t used = 0;
    for (;;) {
        size_t skipped = eddy_slice_first(eddy_slice_skip(bytes, used), backend->skipping).len;
        backend->skipping -= skipped;
        used += skipped;

        eddy__pg_message message;
        eddy__pg_framing framing =
            eddy__pg_peek(eddy_slice_skip(bytes, used), EDDY__PG_MESSAGE_LIMIT, &message);
        if (framing == EDDY__PG_NO_HEADER)
            return used;
        bool too_large = message.size > EDDY__BACKEND_MESSAGE_LIMIT;
        if (too_large && backend->querying && message.type == 'D') {
            backend->skipping = message.size;
            continue;
        }
        if (framing == EDDY__PG_BAD_SIZE || too_large) {
            eddy__backend_fail(backend, EDDY_EPROTOCOL, "bad pkt header", NULL);
            return bytes.len;
        }
        if (framing == EDDY__PG_PARTIAL)
            return used;
        used += message.size;
        if (!take_message(backend, &message))
            return used;
    }
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    eddy__backend_fail(owner, EDDY_ECLOSED, "server conn crashed?", NULL);
}

static void on_silence(eddy__alarm *alarm)
{
    eddy__backend_fail(EDDY__OWNER(alarm, eddy__backend, alarm), EDDY_ETIMEDOUT, "query timeout",
                       NULL);
}

void eddy__backend_rest(eddy__backend *backend, eddy__backend_callback lost)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    backend->done = lost;
    eddy__conn_set_handler(backend->server.conn, &handler, backend);
    eddy__conn_resume(backend->server.conn);
}

void eddy__backend_query(eddy__backend *backend, const char *sql, eddy_duration timeout,
                         eddy__backend_callback done)
{
    eddy__backend_rest(backend, done);
    backend->querying = true;
    eddy_buffer_free(&backend->row);
    free(backend->sql_error);
    backend->sql_error = NULL;
    eddy__pg_put_query(eddy__conn_output(backend->server.conn), eddy_slice_of(sql));
    if (timeout > 0)
        eddy__alarm_set(backend->loop, &backend->alarm, eddy_loop_now(backend->loop) + timeout,
                        on_silence);
}

void eddy__backend_clear(eddy__backend *backend, bool politely)
{
    eddy__backend_interrupt(backend);
    eddy__conn *conn = backend->server.conn;
    if (conn && politely) {
        eddy__pg_put_empty(eddy__conn_output(conn), 'X');
        eddy__conn_close(conn);
    } else if (conn) {
        eddy__conn_abort(conn);
    }
    eddy__parameters_free(&backend->server.parameters);
    eddy_buffer_free(&backend->row);
    free(backend->sql_error);
    eddy__route_unref(backend->route);
}
