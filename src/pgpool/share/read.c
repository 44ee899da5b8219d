#include "pgpool/share/sharing.h"

#include "pgpool/session/memo.h"
#include "pgpool/sql/reads.h"

enum {
    REQUEST_LIMIT = 16 * 1024,
    IDLE_PARTY_LIMIT = 1024,
    COPY_CREDIT_LIMIT = 20000,
};

/* A request taken apart. */
typedef struct {
    eddy_slice sql; /* unless it binds `statement` */
    eddy__pg_parse parse;
    eddy__pg_bind bind;
    eddy__statement *statement;
} request_parts;

static eddy__sharing *sharing_of(eddy__desk *desk)
{
    if (desk->sharing == NULL) {
        desk->sharing = EDDY__NEW(eddy__sharing);
        desk->sharing->desk = desk;
        pthread_mutex_init(&desk->sharing->lock, NULL);
        eddy__sharing_enlist(desk->sharing);
    }
    return desk->sharing;
}

static void free_idle_parties(eddy__sharing *sharing)
{
    EDDY__TABLE_EACH(&sharing->parties, eddy__party, entry, party) {
        if (party->members > 0)
            continue;
        eddy__table_remove(&sharing->parties, &party->entry);
        eddy__atom_release(party->key.settings);
        eddy__atom_release(party->carrier_settings);
        free(party);
    }
}

void eddy__sharing_free(eddy__sharing *sharing)
{
    if (sharing == NULL)
        return;
    eddy__sharing_delist(sharing);
    eddy__verdicts_stop(sharing);
    eddy__deferred_cancel(&sharing->dispatch);
    eddy__fingerprints_free(sharing);
    free_idle_parties(sharing);
    eddy__table_free(&sharing->parties);
    eddy_buffer_free(&sharing->scratch);
    pthread_mutex_destroy(&sharing->lock);
    free(sharing);
}

static eddy__party *party_of(eddy__sharing *sharing, const eddy__session *session)
{
    eddy__party wanted = {
        .key = {session->settings, eddy__session_want(session).replica &&
                                       eddy__pool_has_replicas(sharing->desk->local)}};
    eddy_slice key = {(const char *)&wanted.key, sizeof(wanted.key)};
    eddy__party *party = EDDY__TABLE_FIND(&sharing->parties, key, eddy__party, entry);
    if (party == NULL) {
        if (sharing->parties.count >= IDLE_PARTY_LIMIT + 2 * sharing->reads)
            free_idle_parties(sharing);
        party = EDDY__NEW(eddy__party);
        party->key = wanted.key;
        eddy__atom_hold(party->key.settings);
        eddy__table_add(&sharing->parties, &party->entry,
                        (eddy_slice){(const char *)&party->key, key.len});
    }
    party->members++;
    return party;
}

static bool take_if(eddy_slice *rest, char type, eddy_slice *body)
{
    eddy__pg_message message;
    if (rest->len == 0 || rest->data[0] != type || !eddy__pg_next(rest, &message))
        return false;
    *body = message.body;
    return true;
}

/* One Query, or: a Parse of the unnamed statement or none, Bind, a Describe of the portal or none,
 * Execute, Sync. Nothing may follow, since a client that pipelines is better off alone. */
static bool take_apart(const eddy__session *session, eddy_slice rest, request_parts *parts)
{
    eddy_slice body, portal;
    uint32_t row_limit;
    if (take_if(&rest, 'Q', &body))
        return rest.len == 0 && eddy__pg_decode_string(body, &parts->sql);
    bool parses = take_if(&rest, 'P', &body);
    if (parses && (!eddy__pg_decode_parse(body, &parts->parse) || parts->parse.statement.len > 0))
        return false;
    if (!take_if(&rest, 'B', &body) || !eddy__pg_decode_bind(body, &parts->bind) ||
        parts->bind.portal.len > 0 || parses != (parts->bind.statement.len == 0))
        return false;
    if (take_if(&rest, 'D', &body) && !eddy_slice_equal(body, EDDY_LITERAL("P\0")))
        return false;
    if (!take_if(&rest, 'E', &body) || !eddy__pg_decode_execute(body, &portal, &row_limit) ||
        portal.len > 0 || !eddy_slice_equal(rest, EDDY_LITERAL("S\0\0\0\4")))
        return false;
    parts->sql = parts->parse.sql;
    if (parses)
        return true;
    parts->statement = eddy__prepared_find(session, parts->bind.statement);
    return parts->statement != NULL && parts->statement->shape != NULL &&
           !parts->statement->reshaped && parts->statement->sql.len <= REQUEST_LIMIT &&
           !eddy__literals_differ(session, parts->statement);
}

/* NULL if it does not even begin like a read. */
static eddy__fingerprint *fingerprint_of(eddy__sharing *sharing, const request_parts *parts)
{
    eddy__statement *statement = parts->statement;
    if (statement != NULL && statement->fingerprint != NULL)
        return eddy__fingerprint_of(sharing, eddy__atom_bytes(statement->fingerprint));
    eddy_slice sql = statement ? statement->sql : parts->sql;
    if (!eddy__sql_opens_like_read(sql))
        return NULL;
    sharing->scratch.len = 0;
    if (parts->parse.sql.data != NULL)
        eddy__memo_put_fingerprint(&sharing->scratch, sql);
    else
        eddy__sql_put_fingerprint(&sharing->scratch, sql, (eddy__sql_dialect){0});
    if (statement != NULL)
        statement->fingerprint = eddy__atom_of(eddy_buffer_slice(&sharing->scratch));
    return eddy__fingerprint_of(sharing, eddy_buffer_slice(&sharing->scratch));
}

static void rebase(eddy_slice *slice, eddy_slice from, const char *to)
{
    if (slice->data != NULL)
        slice->data = to + (slice->data - from.data);
}

static eddy__read *read_new(eddy__session *session, eddy_slice bytes, const request_parts *parts,
                            eddy__fingerprint *fingerprint)
{
    eddy__read *read = eddy__alloc(sizeof(*read) + bytes.len);
    *read = (eddy__read){
        .session = session,
        .sharing = session->desk->sharing,
        .fingerprint = eddy__fingerprint_hold(fingerprint),
        .request = {read->bytes, bytes.len},
        .unsent = {read->bytes, bytes.len},
        .parse = parts->parse,
        .bind = parts->bind,
        .statement = eddy__statement_hold(parts->statement),
    };
    memcpy(read->bytes, bytes.data, bytes.len);
    eddy_slice *inner[] = {&read->parse.statement, &read->parse.sql,      &read->parse.types,
                           &read->bind.portal,     &read->bind.statement, &read->bind.arguments};
    for (size_t i = 0; i < EDDY__COUNT(inner); i++)
        rebase(inner[i], bytes, read->bytes);

    read->sharing->reads++;
    session->read = read;
    session->phase = EDDY__PHASE_SHARING;
    session->lone_parse = false;
    session->has_moved = true;
    session->busy_since = session->transaction_since = eddy__session_now(session);
    return read;
}

static bool may_join_carrier(const eddy__read *read)
{
    return eddy__pool_waiting_since(read->sharing->desk->local) == EDDY_NEVER;
}

static void place(eddy__read *read)
{
    eddy__session *session = read->session;
    eddy__link_remove(&read->arrival);
    if (read->fingerprint->cost > EDDY__CHEAP_READ) {
        eddy__want want = eddy__session_want(session);
        eddy__server *server = eddy__pool_try_acquire(read->sharing->desk->local, &want);
        if (server != NULL) {
            eddy__link_remove(&read->waiting);
            if (!eddy__read_granted(session, server))
                eddy__session_take_server(session, server);
            return;
        }
    }
    if (!may_join_carrier(read) || !eddy__carrier_join(read))
        eddy__session_borrow(session);
}

/* Runs when the pass has read all that came, so each read knows whether it has company. */
static void dispatch(eddy__deferred *deferred)
{
    eddy__sharing *sharing = EDDY__OWNER(deferred, eddy__sharing, dispatch);
    for (eddy__read *read;
         (read = EDDY__LIST_FIRST(&sharing->arrivals, eddy__read, arrival)) != NULL;) {
        eddy__session *session = read->session;
        place(read);
        eddy__session_advance(session);
    }
}

static bool may_read_with_others(const eddy__session *session)
{
    return session->options->mode != EDDY__MODE_SESSION && !session->options->always_reset &&
           session->view != NULL && session->dialect.encoding == EDDY__ENCODING_UTF8 &&
           !session->dialect.backslash_escapes && !session->deferrable;
}

static void admit(eddy__read *read)
{
    eddy__sharing *sharing = read->sharing;
    eddy__bump(&sharing->counters[EDDY__SHARE_QUALIFIED]);
    read->party = party_of(sharing, read->session);
    if (read->fingerprint->cost <= EDDY__CHEAP_READ && eddy__list_is_empty(&sharing->arrivals) &&
        may_join_carrier(read) && eddy__carrier_join(read))
        return;
    eddy__list_append(&read->party->waiting, &read->waiting);
    eddy__list_append(&sharing->arrivals, &read->arrival);
    eddy__defer(eddy__sharing_loop(sharing), &sharing->dispatch, dispatch);
}

bool eddy__read_offer(eddy__session *session, eddy_slice bytes)
{
    const eddy__session_options *options = session->options;
    request_parts parts = {0};
    if (!(options->share_reads || options->read_split) || bytes.len > REQUEST_LIMIT ||
        !may_read_with_others(session) || !take_apart(session, bytes, &parts))
        return false;
    eddy__sharing *sharing = sharing_of(session->desk);
    eddy__bump(&sharing->counters[EDDY__SHARE_REQUESTS]);
    sharing->copy_credit += sharing->copy_credit < COPY_CREDIT_LIMIT;
    eddy__fingerprint *fingerprint = fingerprint_of(sharing, &parts);
    if (fingerprint == NULL)
        return false;
    eddy__bump(&fingerprint->requests);
    if (fingerprint->objection != NULL)
        return false;

    bool splits = options->read_split && eddy__pool_has_replicas(session->desk->local);
    bool quick = options->share_reads && eddy__fingerprint_is_quick(fingerprint);
    /* A client that is alone gains nothing from a verdict, and would pay for it with a server. */
    if (splits || (quick && sharing->reads > 0))
        eddy__verdict_renew(sharing, fingerprint);
    bool judged = eddy__verdict_holds(sharing, fingerprint);
    if (judged && fingerprint->verdict.objection != NULL)
        return false;

    eddy__read *read = read_new(session, bytes, &parts, fingerprint);
    read->harmless = judged;
    read->split = judged && splits && !fingerprint->verdict.needs_primary;
    if (judged && quick && session->busy_since >= sharing->suspended_until)
        admit(read);
    else
        eddy__session_borrow(session);
    return true;
}

static bool has_company(const eddy__read *read)
{
    const eddy__list *waiting = &read->party->waiting;
    return eddy__link_is_listed(&read->waiting) &&
           eddy__list_first(waiting) != eddy__list_last(waiting);
}

uint64_t eddy__read_preference(const eddy__read *read)
{
    bool shares = read->party != NULL && read->party->carrier_settings != NULL;
    return (uintptr_t)(shares ? read->party->carrier_settings : read->session->settings);
}

static void leave_party(eddy__read *read)
{
    eddy__link_remove(&read->waiting);
    eddy__link_remove(&read->arrival);
    if (read->party != NULL)
        read->party->members--;
    read->party = NULL;
}

static void count_copy(eddy__sharing *sharing)
{
    enum {
        REQUESTS_PER_COPY = 20
    };
    eddy__bump(&sharing->counters[EDDY__SHARE_COPIES]);
    sharing->copy_credit -= REQUESTS_PER_COPY;
    if (sharing->copy_credit >= 0)
        return;
    eddy_instant now = eddy__sharing_now(sharing);
    if (now >= sharing->suspended_until)
        eddy__bump(&sharing->counters[EDDY__SHARE_SUSPENSIONS]);
    sharing->suspended_until = now + EDDY_SECONDS(1);
}

bool eddy__read_granted(eddy__session *session, eddy__server *server)
{
    eddy__read *read = session->read;
    if (read->seat != NULL) {
        eddy__carrier_unseat(read);
        count_copy(read->sharing);
    }
    /* A server is made read-only for two or more, but one that is so already will do for one. */
    if (read->party != NULL &&
        (has_company(read) ||
         (read->party->carrier_settings != NULL &&
          eddy__backend_is_dressed(eddy__backend_of(server), read->party->carrier_settings)))) {
        eddy__carrier_start(read, server);
        return true;
    }
    leave_party(read);
    read->started_at = eddy__session_now(session);
    return false;
}

void eddy__read_stop_waiting(eddy__read *read)
{
    eddy__link_remove(&read->waiting);
    eddy__link_remove(&read->arrival);
    eddy__waiter_leave(&read->session->waiter);
    read->session->phase = EDDY__PHASE_SHARING;
}

void eddy__read_run_alone(eddy__read *read)
{
    eddy__session *session = read->session;
    leave_party(read);
    if (session->phase != EDDY__PHASE_QUEUED)
        eddy__session_borrow(session);
    eddy__session_advance(session);
}

void eddy__read_answer(eddy__read *read, eddy_slice reply)
{
    eddy__session *session = read->session;
    eddy__read_stop_waiting(read);
    if (read->statement != NULL) {
        eddy__session_count(session, EDDY__COUNT_BINDS, 1);
    } else {
        /* The request has replaced the client's unnamed statement, or with a Query dropped it. */
        eddy__statement *unnamed = NULL;
        if (read->parse.sql.data != NULL)
            unnamed = eddy__statement_new(&read->parse, (eddy__effects){.flags = EDDY__SQL_PLANNED},
                                          session->context, false);
        eddy__prepared_set_unnamed(session, unnamed);
        eddy__statement_release(unnamed);
    }
    eddy__read_end(session, false);
    session->phase = EDDY__PHASE_IDLE;
    eddy__session_reply(session, reply);
    eddy__session_answered(session, 'I', false);
    eddy__session_became_idle(session);
    eddy__session_advance(session);
}

void eddy__read_end(eddy__session *session, bool answered)
{
    eddy__read *read = session->read;
    if (read == NULL)
        return;
    if (answered && !read->failed)
        eddy__fingerprint_ran(read->sharing, read->fingerprint,
                              eddy__session_now(session) - read->started_at -
                                  session->loan->server->round_trip,
                              false, read->reply_size);
    else if (read->started_at != 0)
        eddy__fingerprint_forget_history(read->fingerprint);
    if (read->seat != NULL)
        eddy__carrier_unseat(read);
    leave_party(read);
    read->sharing->reads--;
    eddy__fingerprint_release(read->fingerprint);
    eddy__statement_release(read->statement);
    free(read);
    session->read = NULL;
}

void eddy__read_saw_reply(eddy__read *read, size_t size, bool failed)
{
    read->reply_size += size;
    read->failed |= failed;
}

eddy_slice *eddy__read_unsent(eddy__read *read)
{
    return &read->unsent;
}

bool eddy__read_is_harmless(const eddy__read *read)
{
    return read->harmless;
}

bool eddy__read_is_split(const eddy__read *read)
{
    return read->split;
}

bool eddy__read_has_begun(const eddy__read *read)
{
    return read->seat != NULL && read->seat->begun;
}
