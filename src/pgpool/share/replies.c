/* A carrier's replies. A small one is held back until it is whole, so that until then its request
 * can still be run somewhere else: when it waits behind a slow one, meets our cancel or loses its
 * server. */
#include "pgpool/share/carrier.h"

/* A reply to the Close messages, or to the Parse and Describe, that went ahead of a request. */
static void take_hidden(eddy__carrier *carrier, eddy__seat *seat, const eddy__pg_message *message)
{
    eddy__backend *backend = carrier->backend;
    if (message->type == 'N')
        return;
    seat->hidden_replies--;
    if (message->type == 't' || message->type == 'T')
        eddy__shape_add(&backend->shape, message);
    if (message->type != 'T' && message->type != 'n')
        return;
    eddy__atom *shape = eddy__atom_of(eddy_buffer_slice(&backend->shape));
    eddy__cache_add(&backend->cache, seat->statement->key, shape, seat->number);
    seat->retry |= shape != seat->statement->shape;
    eddy__atom_release(shape);
}

/* False if the server is lost. */
static bool take_error(eddy__carrier *carrier, eddy__seat *seat, eddy_slice body)
{
    eddy__pg_error error = {0};
    eddy__pg_decode_error(body, &error);
    if (seat == NULL || !eddy_slice_is(error.severity, "ERROR")) {
        eddy__carrier_lose(carrier, error.sqlstate.len ? error.sqlstate.data : "08P01",
                           error.message.len ? error.message.data : "server conn crashed?", false);
        return false;
    }
    if (seat->hidden_replies > 0 && seat->number != 0) {
        eddy__server_name name;
        eddy__cache_owe_close(&carrier->backend->cache, eddy__server_name_of(seat->number, &name));
    }
    bool wrote = eddy_slice_is(error.sqlstate, "25006");
    if (wrote)
        eddy__fingerprint_wrote(carrier->sharing, seat->fingerprint);
    seat->hidden_replies = 0;
    seat->failed = true;
    seat->retry |=
        wrote || !seat->bound || (carrier->canceled && eddy_slice_is(error.sqlstate, "57014"));
    return true;
}

static void finish(eddy__carrier *carrier, eddy__seat *seat, eddy_slice reply)
{
    eddy_instant now = eddy__sharing_now(carrier->sharing);
    eddy_instant started = eddy__seat_started_at(carrier, seat);
    eddy__sharing_note_delay(carrier->sharing, now - started - seat->cost);
    /* Behind another request, the server was at work on this one without a pause. */
    if (!seat->failed && !carrier->stalled && seat->number == 0)
        eddy__fingerprint_ran(carrier->sharing, seat->fingerprint, now - started,
                              started == carrier->answered_at, reply.len);
    carrier->answered_at = now;
    carrier->unwanted_since = 0;
    carrier->suspected = false;
    eddy__server_answered(carrier->server);

    bool again = seat->retry && !seat->begun;
    eddy__read *read = eddy__seat_remove(seat);
    if (again)
        eddy__read_retry(carrier->sharing, read);
    else if (read != NULL)
        eddy__read_answer(read, reply);
}

/* Passes on the start of a reply that is too large to hold. Once begun, it cannot be run again, so
 * it does not begin where a cancel of ours may still strike. */
static void spill(eddy__carrier *carrier, eddy__seat *seat, eddy_slice bytes)
{
    eddy__carrier_stall(carrier);
    if (!seat->begun && (seat->retry || carrier->canceled))
        eddy__read_retry(carrier->sharing, eddy__seat_vacate(seat));
    if (seat->read == NULL)
        return;
    eddy__session *session = seat->read->session;
    eddy__read_stop_waiting(seat->read);
    seat->begun = true;
    eddy__session_reply(session, bytes);
    if (session->congested)
        eddy__conn_pause(carrier->server->conn);
}

/* Looks at a whole message. `*reply` is what is held of the oldest reply, up to and with it. False
 * if the server is lost. */
static bool take_message(eddy__carrier *carrier, const eddy__pg_message *message, eddy_slice *reply)
{
    eddy__seat *seat = eddy__carrier_oldest(carrier);
    if (message->type == 'E')
        return take_error(carrier, seat, message->body);
    if (message->type == 'Z' && !eddy_slice_is(message->body, "I")) {
        eddy__carrier_lose(carrier, "08P01", "server stayed in a transaction", false);
        return false;
    }
    if (message->type == 'S') {
        /* The server's configuration has changed. Running alone brings the client up to date. */
        eddy__backend_take_parameter(carrier->backend, message->body);
        seat->retry = true;
    } else if (message->type == 'A') {
        /* Another client's function has listened here. A session that runs alone hides these. */
        seat->retry = true;
    } else if (message->type == 'Z') {
        finish(carrier, seat, *reply);
        *reply = eddy_slice_skip(*reply, reply->len);
    } else if (seat->hidden_replies > 0) {
        take_hidden(carrier, seat, message);
        *reply = eddy_slice_skip(*reply, reply->len);
    } else if (message->type == '2') {
        seat->bound = true;
    }
    return true;
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__carrier *carrier = owner;
    eddy_slice reply = eddy_slice_first(bytes, carrier->scanned);
    eddy_slice rest = eddy_slice_skip(bytes, reply.len);
    while (rest.len > 0 && carrier->seat_count > 0) {
        eddy__pg_message message = {0};
        eddy__pg_framing framing = carrier->row_left
                                       ? EDDY__PG_PARTIAL
                                       : eddy__pg_peek(rest, EDDY__PG_MESSAGE_LIMIT, &message);
        if (framing == EDDY__PG_BAD_SIZE) {
            eddy__carrier_lose(carrier, "08P01", "bad packet from server", true);
            return bytes.len;
        }
        if (message.type == 'D')
            carrier->row_left = message.size;
        bool is_row = carrier->row_left > 0;
        if (!is_row && framing != EDDY__PG_WHOLE)
            break;
        size_t size = is_row ? eddy_slice_first(rest, carrier->row_left).len : message.size;
        reply.len += size;
        rest = eddy_slice_skip(rest, size);
        if (is_row)
            carrier->row_left -= size;
        else if (!take_message(carrier, &message, &reply))
            return bytes.len;
    }

    eddy__seat *seat = eddy__carrier_oldest(carrier);
    if (seat == NULL) {
        eddy__conn_resume(carrier->server->conn);
        eddy__server_release(eddy__carrier_dissolve(carrier), false);
        return bytes.len - rest.len;
    }
    if (seat->begun || reply.len > EDDY__SMALL_REPLY) {
        spill(carrier, seat, reply);
        reply.len = 0;
    }
    carrier->scanned = reply.len;
    eddy__carrier_watch(carrier);
    return bytes.len - rest.len - reply.len;
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    eddy__carrier_lose(owner, "08P01", "server conn crashed?", true);
}

void eddy__carrier_listen(eddy__carrier *carrier)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    carrier->dressing = false;
    eddy__conn_set_handler(carrier->server->conn, &handler, carrier);
}
