/* A server that carries several clients' reads, each with its own Sync.
 *
 * A small reply is held back until it is whole, so that until then its request can still be run
 * somewhere else: when it waits behind a slow one, meets our cancel or loses its server. */
#include "pgpool/share/sharing.h"

/* The server's time that one carrier is given, beyond what keeps the network busy. */
#define BUDGET EDDY_MICROSECONDS(1000)
/* How much longer than expected the oldest request may take before the others are rescued. */
#define STALL_MARGIN EDDY_MILLISECONDS(4)
/* On a busy host any backend may wait that long for a processor, and copies would only add to the
 * load. So the margin follows how late such replies come, up to this, and forgets in a second. */
#define JITTER_LIMIT EDDY_MILLISECONDS(8)
#define JITTER_LIFE EDDY_SECONDS(1)
/* Timers run before sockets are read, so a reply that looks late is given one more pass. */
#define SECOND_LOOK EDDY_MICROSECONDS(200)
#define CANCEL_AGAIN_AFTER EDDY_MILLISECONDS(50)
#define GIVE_UP_AFTER EDDY_SECONDS(3)

enum {
    /* While reads stall, a line is kept so short that few wait behind each. */
    WARY_SEAT_LIMIT = 6
};

struct eddy__carrier {
    eddy__link link; /* in its party, while it takes more */
    eddy__party *party;
    eddy__sharing *sharing;
    eddy__server *server;
    eddy__backend *backend;
    eddy_instant written_at; /* what its server, if a replica, is known to have replayed */

    eddy__list seats;
    uint32_t seat_count;
    eddy_duration load;
    eddy_instant batch_at;    /* the pass that last wrote to it */
    eddy_instant answered_at; /* of the last reply */
    eddy_instant unwanted_since;
    eddy__alarm alarm;

    size_t scanned;  /* of the oldest reply: looked at, but left in the connection */
    size_t row_left; /* of the DataRow that it ends in */
    bool dressing;
    bool suspected; /* the oldest request looked late once */
    bool stalled;
    bool canceled; /* we have sent a cancel, so any 57014 may be ours */
};

static eddy__seat *oldest(const eddy__carrier *carrier)
{
    return EDDY__LIST_FIRST(&carrier->seats, eddy__seat, link);
}

static void count(eddy__carrier *carrier, eddy__share_counter counter)
{
    eddy__bump(&carrier->sharing->counters[counter]);
}

static void drain(eddy__carrier *carrier)
{
    eddy__link_remove(&carrier->link);
}

/* Parts a seat from its read, which is returned if there was one. */
static eddy__read *vacate(eddy__seat *seat)
{
    eddy__read *read = seat->read;
    if (read != NULL)
        read->seat = NULL;
    seat->read = NULL;
    return read;
}

static eddy__read *remove_seat(eddy__seat *seat)
{
    eddy__read *read = vacate(seat);
    seat->carrier->load -= seat->cost;
    seat->carrier->seat_count--;
    eddy__link_remove(&seat->link);
    eddy__fingerprint_release(seat->fingerprint);
    eddy__statement_release(seat->statement);
    free(seat);
    return read;
}

static void retry(eddy__sharing *sharing, eddy__read *read)
{
    if (read == NULL)
        return;
    eddy__bump(&sharing->counters[EDDY__SHARE_RETRIES]);
    eddy__read_run_alone(read);
}

static eddy__server *dissolve(eddy__carrier *carrier)
{
    eddy__server *server = carrier->server;
    drain(carrier);
    eddy__alarm_stop(&carrier->alarm);
    eddy__backend_abandon_errand(carrier->backend);
    server->prepared_statements = carrier->backend->cache.entries.count;
    carrier->party->members--;
    free(carrier);
    return server;
}

/* The oldest request may be the cause, so it fails. The others run alone, where no second loss
 * sends them again. A kill ends them all. */
static void evacuate(eddy__carrier *carrier, const char *sqlstate, const char *message,
                     bool all_fail)
{
    drain(carrier);
    bool fails = all_fail || !carrier->dressing;
    for (eddy__seat *seat; (seat = oldest(carrier)) != NULL; fails = all_fail) {
        if (fails && seat->read != NULL)
            eddy__session_fail(seat->read->session, EDDY_ECLOSED, sqlstate, message);
        retry(carrier->sharing, remove_seat(seat));
    }
}

static void lose(eddy__carrier *carrier, const char *sqlstate, const char *message, bool host_fault)
{
    evacuate(carrier, sqlstate, message, false);
    eddy__server_discard(dissolve(carrier), message,
                         EDDY__DISCARD_BUSY | (host_fault ? EDDY__DISCARD_HOST_FAULT : 0));
}

/* Stalls and cancels. */

static void stall(eddy__carrier *carrier)
{
    eddy__seat *first = oldest(carrier);
    eddy__fingerprint_forget_history(first->fingerprint);
    if (carrier->stalled)
        return;
    carrier->stalled = true;
    drain(carrier);
    count(carrier, EDDY__SHARE_STALLS);
    EDDY__LIST_EACH(&carrier->seats, eddy__seat, link, seat)
        if (seat != first && seat->read != NULL)
            eddy__read_run_alone(seat->read);
}

static void cancel(eddy__carrier *carrier)
{
    carrier->canceled = true;
    if (!eddy__server_is_being_canceled(carrier->server))
        eddy__server_cancel(carrier->server, NULL);
}

/* When the server can have started on the oldest request, by our clock. */
static eddy_instant started_at(const eddy__carrier *carrier, const eddy__seat *seat)
{
    eddy_instant arrived = seat->sent_at + carrier->server->round_trip;
    return arrived > carrier->answered_at ? arrived : carrier->answered_at;
}

static eddy_duration jitter(const eddy__sharing *sharing)
{
    return eddy__sharing_now(sharing) - sharing->jitter_at < JITTER_LIFE ? sharing->jitter : 0;
}

static void note_delay(eddy__sharing *sharing, eddy_duration delay)
{
    if (delay > STALL_MARGIN + JITTER_LIMIT)
        sharing->wary_until = eddy__sharing_now(sharing) + JITTER_LIFE;
    if (delay < STALL_MARGIN / 2 || delay > JITTER_LIMIT || delay < jitter(sharing) / 2)
        return;
    if (delay > jitter(sharing))
        sharing->jitter = delay;
    sharing->jitter_at = eddy__sharing_now(sharing);
}

static eddy_instant late_at(const eddy__carrier *carrier)
{
    const eddy__seat *seat = oldest(carrier);
    return started_at(carrier, seat) + 2 * seat->cost + STALL_MARGIN + jitter(carrier->sharing);
}

static void on_alarm(eddy__alarm *alarm);

static void ring_at(eddy__carrier *carrier, eddy_instant due)
{
    eddy__alarm_set(eddy__sharing_loop(carrier->sharing), &carrier->alarm, due, on_alarm);
}

static void watch(eddy__carrier *carrier)
{
    if (!eddy__alarm_is_set(&carrier->alarm) && !carrier->dressing)
        ring_at(carrier, late_at(carrier));
}

static void on_alarm(eddy__alarm *alarm)
{
    eddy__carrier *carrier = EDDY__OWNER(alarm, eddy__carrier, alarm);
    eddy_instant now = eddy__sharing_now(carrier->sharing);
    if (now < late_at(carrier)) {
        watch(carrier);
        return;
    }
    if (!carrier->suspected) {
        carrier->suspected = true;
        ring_at(carrier, eddy_clock_now() + SECOND_LOOK);
        return;
    }
    stall(carrier);
    if (oldest(carrier)->read != NULL)
        return;
    /* A cancel hits whatever runs, so one is sent only while that is nobody's. */
    if (carrier->unwanted_since == 0)
        carrier->unwanted_since = now;
    if (now - carrier->unwanted_since >= GIVE_UP_AFTER) {
        lose(carrier, "08P01", "server does not answer a cancel", true);
        return;
    }
    cancel(carrier);
    ring_at(carrier, now + CANCEL_AGAIN_AFTER);
}

void eddy__carrier_unseat(eddy__read *read)
{
    eddy__seat *seat = read->seat;
    vacate(seat);
    if (seat->begun)
        eddy__conn_resume(seat->carrier->server->conn);
    watch(seat->carrier);
}

void eddy__read_cancel_running(eddy__read *read)
{
    cancel(read->seat->carrier);
}

void eddy__read_resume(eddy__read *read)
{
    if (eddy__read_has_begun(read))
        eddy__conn_resume(read->seat->carrier->server->conn);
}

const eddy__server *eddy__read_server(const eddy__read *read)
{
    return read->seat ? read->seat->carrier->server : NULL;
}

bool eddy__read_is_mid_message(const eddy__read *read)
{
    return eddy__read_has_begun(read) && read->seat->carrier->row_left > 0;
}

/* Replies. */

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
        lose(carrier, error.sqlstate.len ? error.sqlstate.data : "08P01",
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
    eddy_instant started = started_at(carrier, seat);
    note_delay(carrier->sharing, now - started - seat->cost);
    /* Behind another request, the server was at work on this one without a pause. */
    if (!seat->failed && !carrier->stalled && seat->number == 0)
        eddy__fingerprint_ran(seat->fingerprint, now - started, started == carrier->answered_at,
                              reply.len);
    carrier->answered_at = now;
    carrier->unwanted_since = 0;
    carrier->suspected = false;
    eddy__server_answered(carrier->server);

    bool again = seat->retry && !seat->begun;
    eddy__read *read = remove_seat(seat);
    if (again)
        retry(carrier->sharing, read);
    else if (read != NULL)
        eddy__read_answer(read, reply);
}

/* Passes on the start of a reply that is too large to hold. Once begun, it cannot be run again, so
 * it does not begin where a cancel of ours may still strike. */
static void spill(eddy__carrier *carrier, eddy__seat *seat, eddy_slice bytes)
{
    stall(carrier);
    if (!seat->begun && (seat->retry || carrier->canceled))
        retry(carrier->sharing, vacate(seat));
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
    eddy__seat *seat = oldest(carrier);
    if (message->type == 'E')
        return take_error(carrier, seat, message->body);
    if (message->type == 'Z' && !eddy_slice_is(message->body, "I")) {
        lose(carrier, "08P01", "server stayed in a transaction", false);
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
            lose(carrier, "08P01", "bad packet from server", true);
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

    eddy__seat *seat = oldest(carrier);
    if (seat == NULL) {
        eddy__conn_resume(carrier->server->conn);
        eddy__server_release(dissolve(carrier), false);
        return bytes.len - rest.len;
    }
    if (seat->begun || reply.len > EDDY__SMALL_REPLY) {
        spill(carrier, seat, reply);
        reply.len = 0;
    }
    carrier->scanned = reply.len;
    watch(carrier);
    return bytes.len - rest.len - reply.len;
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    lose(owner, "08P01", "server conn crashed?", true);
}

/* Requests. */

/* Until the server has confirmed a statement, only the request that carries its Parse uses it. */
static uint32_t provide(eddy__carrier *carrier, eddy__seat *seat, eddy_buffer *out)
{
    eddy__statement_cache *cache = &carrier->backend->cache;
    eddy__session *session = seat->read->session;
    eddy__statement *statement = seat->read->statement;
    uint32_t number = eddy__cache_find(cache, statement);
    if (number != 0)
        return number;

    eddy__server_name storage;
    seat->number = eddy__cache_make_room(cache, session->options->max_prepared_statements);
    seat->statement = eddy__statement_hold(statement);
    seat->hidden_replies += eddy__cache_take_closes(cache, out) + 3;
    eddy_slice name = eddy__server_name_of(seat->number, &storage);
    eddy__statement_put_parse(statement, out, name);
    eddy__pg_put_describe(out, 'S', name);
    eddy__session_count(session, EDDY__COUNT_SERVER_PARSES, 1);
    return seat->number;
}

static void send_request(eddy__carrier *carrier, eddy__seat *seat)
{
    const eddy__read *read = seat->read;
    eddy_buffer *out = eddy__conn_output(carrier->server->conn);
    /* Here they follow a Sync, so no error can make the server skip them. */
    if (carrier->backend->cache.close_count > 0)
        seat->hidden_replies = eddy__cache_take_closes(&carrier->backend->cache, out);
    seat->sent_at = eddy__sharing_now(carrier->sharing);
    seat->bound = read->bind.portal.data == NULL;
    if (read->statement == NULL) {
        carrier->backend->unnamed = EDDY__UNNAMED_OTHER;
        eddy_buffer_append(out, read->request);
        return;
    }
    eddy__server_name name;
    uint32_t number = provide(carrier, seat, out);
    eddy__put_renamed_bind(out, &read->bind, eddy__server_name_of(number, &name), 0);
    const char *behind_bind = read->bind.arguments.data + read->bind.arguments.len;
    eddy_buffer_append(out,
                       eddy_slice_skip(read->request, (size_t)(behind_bind - read->request.data)));
}

static void count_company(eddy__carrier *carrier, eddy__seat *seat)
{
    if (seat->accompanied)
        return;
    seat->accompanied = true;
    count(carrier, EDDY__SHARE_SHARED);
    eddy__bump(&seat->fingerprint->shared);
    eddy_instant now = eddy__sharing_now(carrier->sharing);
    if (carrier->batch_at != now)
        count(carrier, EDDY__SHARE_BATCHES);
    carrier->batch_at = now;
}

static void board(eddy__carrier *carrier, eddy__read *read)
{
    eddy__read_stop_waiting(read);
    eddy__seat *seat = read->seat = eddy__alloc(sizeof(*seat));
    *seat = (eddy__seat){
        .carrier = carrier,
        .read = read,
        .fingerprint = eddy__fingerprint_hold(read->fingerprint),
        .cost = read->fingerprint->cost,
    };
    eddy__list_append(&carrier->seats, &seat->link);
    carrier->load += seat->cost;
    if (++carrier->seat_count > 1) {
        count_company(carrier, oldest(carrier));
        count_company(carrier, seat);
    }
    if (!carrier->dressing) {
        send_request(carrier, seat);
        watch(carrier);
    }
}

static bool has_room(const eddy__carrier *carrier, const eddy__read *read)
{
    const eddy__server *server = carrier->server;
    if (server->is_replica && eddy__session_want(read->session).written_at > carrier->written_at)
        return false;
    if (carrier->seat_count >= WARY_SEAT_LIMIT &&
        eddy__sharing_now(carrier->sharing) < carrier->sharing->wary_until)
        return false;
    return carrier->seat_count < 2 ||
           carrier->load + read->fingerprint->cost <= BUDGET + server->round_trip;
}

bool eddy__carrier_join(eddy__read *read)
{
    EDDY__LIST_EACH(&read->party->carriers, eddy__carrier, link, carrier) {
        if (carrier->suspected || !has_room(carrier, read))
            continue;
        if (eddy__server_is_wanted_back(carrier->server)) {
            drain(carrier);
            continue;
        }
        board(carrier, read);
        return true;
    }
    return false;
}

static void listen_for_replies(eddy__carrier *carrier)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    carrier->dressing = false;
    eddy__conn_set_handler(carrier->server->conn, &handler, carrier);
}

static void dressed(void *holder, const eddy__errand_result *result)
{
    eddy__carrier *carrier = holder;
    if (result->lost) {
        lose(carrier, result->sqlstate, result->message, result->host_fault);
        return;
    }
    if (result->sqlstate != NULL)
        evacuate(carrier, result->sqlstate, result->message, false);
    listen_for_replies(carrier);
    EDDY__LIST_EACH(&carrier->seats, eddy__seat, link, seat) {
        if (seat->read != NULL)
            send_request(carrier, seat);
        else
            remove_seat(seat);
    }
    if (carrier->seat_count > 0)
        watch(carrier);
    else
        eddy__server_release(dissolve(carrier), false);
}

static void revoke_carrier(void *holder, eddy__server *server, const char *reason)
{
    (void)server;
    evacuate(holder, "08P01", reason, true);
    dissolve(holder);
}

static bool describe(void *holder, eddy_buffer *who, eddy_buffer *statement)
{
    const eddy__carrier *carrier = holder;
    const eddy__seat *seat = oldest(carrier);
    if (!carrier->stalled || seat->read == NULL)
        return false;
    eddy__session_describe(seat->read->session, who);
    eddy_buffer_append(statement, seat->fingerprint->entry.key);
    return true;
}

/* A read-only transaction that is deferrable would wait for every writer. */
static eddy__settings *read_only_version_of(eddy__settings *settings)
{
    eddy__settings *read_only =
        eddy__settings_with(settings, "default_transaction_read_only", "on");
    eddy__settings *both = eddy__settings_with(read_only, "default_transaction_deferrable", "off");
    eddy__atom_release(read_only);
    return both;
}

void eddy__carrier_start(eddy__read *read, eddy__server *server)
{
    static const eddy__holder_handler holder_handler = {revoke_carrier, describe};
    static const eddy__errand_handler errand_handler = {.done = dressed};
    eddy__party *party = read->party;
    eddy__carrier *carrier = eddy__alloc(sizeof(*carrier));
    *carrier = (eddy__carrier){
        .party = party,
        .sharing = read->sharing,
        .server = server,
        .backend = eddy__backend_of(server),
        .written_at = eddy__session_want(read->session).written_at,
        .dressing = true,
    };
    party->members++;
    eddy__list_append(&party->carriers, &carrier->link);
    server->holder_handler = &holder_handler;
    server->holder = carrier;

    if (party->carrier_settings == NULL)
        party->carrier_settings = read_only_version_of(party->key.settings);
    if (eddy__backend_fits(carrier->backend, party->carrier_settings))
        listen_for_replies(carrier);
    else
        eddy__backend_dress(carrier->backend, party->carrier_settings, &errand_handler);

    bool has_company = eddy__link_is_listed(&read->waiting);
    board(carrier, read);
    EDDY__LIST_EACH(&party->waiting, eddy__read, waiting, other) {
        if (!has_company || !has_room(carrier, other))
            break;
        board(carrier, other);
    }
}
