#include "pgpool/supply/uplink.h"

#include "base/ascii.h"
#include "pgpool/supply/parameters.h"
#include "pgwire/decode.h"

#include <stdio.h>

void eddy__uplink_init(eddy__uplink *uplink, eddy_loop *loop, eddy__route *route, eddy__host *host)
{
    uplink->loop = loop;
    uplink->route = eddy__route_ref(route);
    uplink->host = host;
}

void eddy__uplink_interrupt(eddy__uplink *uplink)
{
    eddy__alarm_stop(&uplink->alarm);
    uplink->querying = false;
    if (uplink->dial == NULL)
        return;
    eddy__dial_free(uplink->dial);
    uplink->dial = NULL;
    if (uplink->server.conn)
        eddy__conn_abort(uplink->server.conn);
    uplink->server.conn = NULL;
}

void eddy__uplink_finish(eddy__uplink *uplink, const eddy__failure *failure)
{
    eddy__uplink_interrupt(uplink);
    uplink->done(uplink, failure);
}

void eddy__uplink_fail(eddy__uplink *uplink, eddy_status status, const char *reason,
                       const char *message)
{
    eddy__failure failure = {.status = status, .reason = reason};
    (void)snprintf(failure.message, sizeof(failure.message), "%s", message ? message : reason);
    eddy__uplink_finish(uplink, &failure);
}

void eddy__uplink_set_parameter(eddy__uplink *uplink, eddy_slice name, eddy_slice value)
{
    eddy__parameters_set(&uplink->server.parameters, name, value);
    uplink->server.parameters_version++;
}

void eddy__uplink_note_parameter(eddy__uplink *uplink, eddy_slice body)
{
    eddy_slice name;
    eddy_slice value;
    if (eddy__pg_decode_parameter_status(body, &name, &value))
        eddy__uplink_set_parameter(uplink, name, value);
}

static void note_error(eddy__uplink *uplink, eddy_slice body)
{
    eddy__pg_error error = {0};
    (void)eddy__pg_decode_error(body, &error);
    if (uplink->sql_error == NULL)
        uplink->sql_error = eddy__copy(error.message.data ? error.message : EDDY_LITERAL("error"));
}

/* False if the operation has ended, and the uplink may be gone. */
static bool take_message(eddy__uplink *uplink, const eddy__pg_message *message)
{
    if (message->type == 'S') {
        eddy__uplink_note_parameter(uplink, message->body);
    } else if (message->type == 'N' || message->type == 'A') {
        return true;
    } else if (!uplink->querying) {
        char text[48];
        (void)snprintf(text, sizeof(text), "got packet '%c' from server when not linked",
                       eddy__ascii_is_letter(message->type) ? message->type : '?');
        eddy__uplink_fail(uplink, EDDY_ECLOSED,
                          message->type == 'E' ? "server conn crashed?" : "idle server got dirty",
                          text);
        return false;
    } else if (message->type == 'E') {
        note_error(uplink, message->body);
    } else if (message->type == 'D' && uplink->row.len == 0) {
        eddy_buffer_append(&uplink->row, message->body);
    } else if (message->type == 'Z') {
        uplink->transaction = message->body.len == 1 ? message->body.data[0] : 'E';
        eddy__uplink_finish(uplink, NULL);
        return false;
    }
    return true;
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__uplink *uplink = owner;
    size_t used = 0;
    for (;;) {
        size_t skipped = eddy_slice_first(eddy_slice_skip(bytes, used), uplink->skipping).len;
        uplink->skipping -= skipped;
        used += skipped;

        eddy__pg_message message;
        eddy__pg_framing framing =
            eddy__pg_peek(eddy_slice_skip(bytes, used), EDDY__PG_MESSAGE_LIMIT, &message);
        if (framing == EDDY__PG_NO_HEADER)
            return used;
        bool too_large = message.size > EDDY__UPLINK_MESSAGE_LIMIT;
        if (too_large && uplink->querying && message.type == 'D') {
            uplink->skipping = message.size;
            continue;
        }
        if (framing == EDDY__PG_BAD_SIZE || too_large) {
            eddy__uplink_fail(uplink, EDDY_EPROTOCOL, "bad pkt header", NULL);
            return bytes.len;
        }
        if (framing == EDDY__PG_PARTIAL)
            return used;
        used += message.size;
        if (!take_message(uplink, &message))
            return used;
    }
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    eddy__uplink_fail(owner, EDDY_ECLOSED, "server conn crashed?", NULL);
}

static void on_silence(eddy__alarm *alarm)
{
    eddy__uplink_fail(EDDY__OWNER(alarm, eddy__uplink, alarm), EDDY_ETIMEDOUT, "query timeout",
                      NULL);
}

void eddy__uplink_rest(eddy__uplink *uplink, eddy__uplink_callback lost)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    uplink->done = lost;
    eddy__conn_set_handler(uplink->server.conn, &handler, uplink);
    eddy__conn_resume(uplink->server.conn);
}

void eddy__uplink_query(eddy__uplink *uplink, const char *sql, eddy_duration timeout,
                        eddy__uplink_callback done)
{
    eddy__uplink_rest(uplink, done);
    uplink->querying = true;
    eddy_buffer_free(&uplink->row);
    free(uplink->sql_error);
    uplink->sql_error = NULL;
    eddy__pg_put_query(eddy__conn_output(uplink->server.conn), eddy_slice_of(sql));
    if (timeout > 0)
        eddy__alarm_set(uplink->loop, &uplink->alarm, eddy_loop_now(uplink->loop) + timeout,
                        on_silence);
}

void eddy__uplink_clear(eddy__uplink *uplink, bool politely)
{
    eddy__uplink_interrupt(uplink);
    eddy__conn *conn = uplink->server.conn;
    if (conn && politely) {
        eddy__pg_put_empty(eddy__conn_output(conn), 'X');
        eddy__conn_close(conn);
    } else if (conn) {
        eddy__conn_abort(conn);
    }
    eddy__parameters_free(&uplink->server.parameters);
    eddy_buffer_free(&uplink->row);
    free(uplink->sql_error);
    eddy__route_unref(uplink->route);
}
