/* Taking a server for several reads, sending them, and giving it back. */
#include "pgpool/share/carrier.h"

/* The server's time that one carrier is given, beyond what keeps the network busy. */
#define BUDGET EDDY_MICROSECONDS(1000)

enum {
    /* While reads stall, a line is kept so short that few wait behind each. */
    WARY_SEAT_LIMIT = 6
};

void eddy__carrier_drain(eddy__carrier *carrier)
{
    eddy__link_remove(&carrier->link);
}

eddy__read *eddy__seat_vacate(eddy__seat *seat)
{
    eddy__read *read = seat->read;
    if (read != NULL)
        read->seat = NULL;
    seat->read = NULL;
    return read;
}

eddy__read *eddy__seat_remove(eddy__seat *seat)
{
    eddy__read *read = eddy__seat_vacate(seat);
    seat->carrier->load -= seat->cost;
    seat->carrier->seat_count--;
    eddy__link_remove(&seat->link);
    eddy__fingerprint_release(seat->fingerprint);
    eddy__statement_release(seat->statement);
    free(seat);
    return read;
}

void eddy__read_retry(eddy__sharing *sharing, eddy__read *read)
{
    if (read == NULL)
        return;
    eddy__bump(&sharing->counters[EDDY__SHARE_RETRIES]);
    eddy__read_run_alone(read);
}

eddy__server *eddy__carrier_dissolve(eddy__carrier *carrier)
{
    eddy__server *server = carrier->server;
    eddy__carrier_drain(carrier);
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
    eddy__carrier_drain(carrier);
    bool fails = all_fail || !carrier->dressing;
    for (eddy__seat *seat; (seat = eddy__carrier_oldest(carrier)) != NULL; fails = all_fail) {
        if (fails && seat->read != NULL)
            eddy__session_fail(seat->read->session, EDDY_ECLOSED, sqlstate, message);
        eddy__read_retry(carrier->sharing, eddy__seat_remove(seat));
    }
}

void eddy__carrier_lose(eddy__carrier *carrier, const char *sqlstate, const char *message,
                        bool host_fault)
{
    evacuate(carrier, sqlstate, message, false);
    eddy__server_discard(eddy__carrier_dissolve(carrier), message,
                         EDDY__DISCARD_BUSY | (host_fault ? EDDY__DISCARD_HOST_FAULT : 0));
}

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
    eddy__carrier_count(carrier, EDDY__SHARE_SHARED);
    eddy__bump(&seat->fingerprint->shared);
    eddy_instant now = eddy__sharing_now(carrier->sharing);
    if (carrier->batch_at != now)
        eddy__carrier_count(carrier, EDDY__SHARE_BATCHES);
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
        count_company(carrier, eddy__carrier_oldest(carrier));
        count_company(carrier, seat);
    }
    if (!carrier->dressing) {
        send_request(carrier, seat);
        eddy__carrier_watch(carrier);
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
            eddy__carrier_drain(carrier);
            continue;
        }
        board(carrier, read);
        return true;
    }
    return false;
}

static void dressed(void *holder, const eddy__errand_result *result)
{
    eddy__carrier *carrier = holder;
    if (result->lost) {
        eddy__carrier_lose(carrier, result->sqlstate, result->message, result->host_fault);
        return;
    }
    if (result->sqlstate != NULL)
        evacuate(carrier, result->sqlstate, result->message, false);
    eddy__carrier_listen(carrier);
    EDDY__LIST_EACH(&carrier->seats, eddy__seat, link, seat) {
        if (seat->read != NULL)
            send_request(carrier, seat);
        else
            eddy__seat_remove(seat);
    }
    if (carrier->seat_count > 0)
        eddy__carrier_watch(carrier);
    else
        eddy__server_release(eddy__carrier_dissolve(carrier), false);
}

static void revoke_carrier(void *holder, eddy__server *server, const char *reason)
{
    (void)server;
    evacuate(holder, "08P01", reason, true);
    eddy__carrier_dissolve(holder);
}

static bool describe(void *holder, eddy_buffer *who, eddy_buffer *statement)
{
    const eddy__carrier *carrier = holder;
    const eddy__seat *seat = eddy__carrier_oldest(carrier);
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
        eddy__carrier_listen(carrier);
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
