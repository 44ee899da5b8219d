#include "pgpool/supply/member.h"

#include "pgpool/supply/caps.h"
#include "pgpool/supply/host.h"
#include "pgpool/supply/parameters.h"
#include "pgpool/supply/shelf.h"

static const eddy_duration ROLL_CALL_TIMEOUT = EDDY_SECONDS(1);

void eddy__member_log(const eddy__member *member, eddy_log_level level, const char *format, ...)
{
    if (!eddy_log_enabled(level))
        return;
    const eddy__uplink *uplink = &member->uplink;
    const eddy__pool *pool = member->source->pool;
    eddy_buffer line = {0};
    eddy_buffer_printf(&line, "S-%p: %s/%s@", (const void *)&uplink->server, pool->database->name,
                       pool->user);
    if (uplink->address.len == 0)
        eddy_buffer_printf(&line, "%s:%u ", uplink->host->endpoint.name,
                           uplink->host->endpoint.port);
    else if (eddy__address_is_unix(&uplink->address))
        eddy_buffer_printf(&line, "unix:%u ", uplink->host->endpoint.port);
    else
        eddy_buffer_printf(&line, "%s ", eddy__address_text(&uplink->address).text);
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&line, format, args);
    va_end(args);
    eddy_log(level, "%s", eddy_buffer_text(&line));
    eddy_buffer_free(&line);
}

void eddy__member_emit(const eddy__member *member, eddy__pool_event_kind kind, const char *detail)
{
    if (member->source->pool->database->on_event)
        eddy__host_emit(member->uplink.host, kind, member->uplink.server.cancel_key.pid, detail);
}

void eddy__member_enter(eddy__member *member, eddy__member_state state)
{
    eddy__shelf *shelf = member->shelf;
    if (member->state == EDDY__MEMBER_IDLE)
        eddy__link_remove(&member->idle_link);
    if (state == EDDY__MEMBER_IDLE)
        eddy__list_prepend(&shelf->idle, &member->idle_link);
    eddy__tally(&shelf->in_state[member->state], -1);
    eddy__tally(&shelf->in_state[state], 1);
    member->state = state;
}

static void publish_greeting(eddy__member *member)
{
    if (member->source->index == EDDY__SOURCE_DEDICATED)
        return;
    eddy__supply_lock();
    eddy__parameters_copy(&member->source->greeting, &member->greeting);
    member->source->greeting_version++;
    eddy__supply_unlock();
}

static void note_role(eddy__member *member)
{
    eddy_slice standby =
        eddy__parameters_get(&member->uplink.server.parameters, EDDY_LITERAL("in_hot_standby"));
    if (standby.data)
        eddy__host_note_role(member->uplink.host, eddy_slice_is(standby, "on"));
}

/* A promotion is the one change that all of a server's sessions share. */
static void follow_promotion(eddy__member *member)
{
    if (!eddy__parameters_is_on(&member->greeting, "in_hot_standby") ||
        eddy__parameters_is_on(&member->uplink.server.parameters, "in_hot_standby"))
        return;
    eddy__parameters_set(&member->greeting, EDDY_LITERAL("in_hot_standby"), EDDY_LITERAL("off"));
    publish_greeting(member);
    note_role(member);
}

void eddy__server_set_parameter(eddy__server *server, eddy_slice name, eddy_slice value)
{
    eddy__uplink_set_parameter(&eddy__member_of(server)->uplink, name, value);
    if (eddy_slice_is(name, "in_hot_standby"))
        follow_promotion(eddy__member_of(server));
}

const eddy__parameters *eddy__server_greeting(const eddy__server *server)
{
    return &eddy__member_of(server)->greeting;
}

static void note_refusal(eddy__member *member, const eddy__failure *failure)
{
    eddy__source *source = member->source;

    eddy__supply_lock();
    source->refused = true;
    source->refusal = *failure;
    source->refused_at = eddy_clock_now();
    eddy__host_pass_over_locked(member->uplink.host);
    eddy__supply_unlock();
}

static void fail_login(eddy__member *member, const eddy__failure *failure)
{
    eddy__branch *branch = member->shelf->branch;
    if (failure->sqlstate[0] != '\0')
        eddy_log(EDDY_LOG_WARNING, "server login failed: FATAL %s", failure->message);
    else if (strcmp(failure->message, failure->reason) != 0)
        eddy__member_log(member, EDDY_LOG_WARNING, "%s", failure->message);
    eddy__pool_count(&branch->local, EDDY__COUNT_CONNECT_ERRORS, 1);
    eddy__member_emit(member, EDDY__POOL_ERROR, failure->message);

    /* A refusal may be particular to the parameters of one dedicated connection. */
    eddy__waiter *refused = failure->status == EDDY_EDENIED ? member->dedicated_to : NULL;
    if (failure->status != EDDY_EDENIED)
        eddy__host_note_failure(member->uplink.host, branch, failure);
    else if (refused == NULL)
        note_refusal(member, failure);
    eddy__member_close(member, failure->reason, 0);
    if (refused)
        eddy__waiter_refuse(refused, failure, false);
}

static void finish_opening(eddy__member *member)
{
    eddy__server *server = &member->uplink.server;
    eddy__shelf *shelf = member->shelf;
    member->ready_at = member->released_at = member->heard_at = eddy__shelf_now(shelf);
    eddy__parameters_copy(&member->greeting, &server->parameters);
    publish_greeting(member);

    eddy__supply_lock();
    member->source->refused = false;
    eddy__caps_count_locked(member, true, false, true);
    eddy__supply_unlock();

    member->answers++;
    eddy__pool_count(&shelf->branch->local, EDDY__COUNT_CONNECTS, 1);
    eddy__member_emit(member, EDDY__POOL_CONNECT, "");
    eddy__shelf_receive(member);
}

static void on_connect_query(eddy__uplink *uplink, const eddy__failure *failure)
{
    eddy__member *member = eddy__member_of(&uplink->server);
    static const eddy__failure unfinished = {EDDY_EDENIED, .reason = "connect_query failed",
                                             .message = "connect_query left a transaction open"};
    if (failure == NULL && uplink->sql_error)
        eddy__member_log(member, EDDY_LOG_WARNING, "error while executing connect_query: %s",
                         uplink->sql_error);
    if (failure == NULL && uplink->transaction == 'I') {
        finish_opening(member);
        return;
    }
    /* The host let us in, so probing it would tell nothing. */
    eddy__failure refusal = failure ? *failure : unfinished;
    refusal.status = EDDY_EDENIED;
    fail_login(member, &refusal);
}

static void log_connection(eddy__uplink *uplink)
{
    const eddy__member *member = eddy__member_of(&uplink->server);
    eddy__address own;
    eddy__conn_local_address(uplink->server.conn, &own);
    if (eddy__address_is_unix(&own))
        eddy__member_log(member, EDDY_LOG_INFO, "new connection to server");
    else
        eddy__member_log(member, EDDY_LOG_INFO, "new connection to server (from %s)",
                         eddy__address_text(&own).text);
}

static void log_tls(const eddy__member *member)
{
    eddy_buffer tls = {0};
    if (eddy__conn_tls_describe(member->uplink.server.conn, &tls))
        eddy__member_log(member, EDDY_LOG_INFO, "SSL established: %s", eddy_buffer_text(&tls));
    eddy_buffer_free(&tls);
}

static void on_login(eddy__uplink *uplink, const eddy__failure *failure)
{
    static const eddy__failure read_only = {EDDY_EDENIED, "25006", "server is read-only",
                                            "the server accepts no writes"};
    eddy__member *member = eddy__member_of(&uplink->server);
    const eddy__database_options *options = &uplink->route->options;
    if (failure) {
        fail_login(member, failure);
        return;
    }
    eddy__supply_lock();
    member->logged_in = true;
    eddy__supply_unlock();
    if (options->log_connections)
        log_tls(member);

    note_role(member);
    if (!eddy__host_is_eligible(uplink->host, options))
        eddy__member_close(member, "server is not the primary", 0);
    else if (options->require_writable && !uplink->host->is_replica &&
             eddy__parameters_is_on(&uplink->server.parameters, "default_transaction_read_only"))
        fail_login(member, &read_only);
    else if (uplink->server.connect_query)
        eddy__uplink_query(uplink, uplink->server.connect_query, options->connect_timeout,
                           on_connect_query);
    else
        finish_opening(member);
}

eddy__member *eddy__member_new_locked(eddy__shelf *shelf, eddy__host *host)
{
    static uint64_t last_id;
    eddy__member *member = EDDY__NEW(eddy__member);
    eddy__uplink_init(&member->uplink, shelf->branch->local.loop, shelf->branch->route, host);
    member->uplink.server.id = ++last_id;
    member->uplink.server.is_replica = host->is_replica;
    member->source = shelf->source;
    member->shelf = shelf;
    member->opened_at = eddy__shelf_now(shelf);
    member->replication = "none";
    member->source->pool->references++;
    host->servers++;
    eddy__list_append(&shelf->members, &member->shelf_link);
    eddy__tally(&shelf->in_state[EDDY__MEMBER_LOGIN], 1);
    eddy__caps_enter_locked(member);
    return member;
}

void eddy__member_start(eddy__member *member, eddy__waiter *dedicated_to)
{
    static const eddy__dedication nothing;
    const eddy__dedication *extra = dedicated_to ? dedicated_to->dedication : &nothing;
    for (size_t i = 0; i < extra->count; i++) {
        const eddy__pg_parameter *parameter = &extra->parameters[i];
        if (parameter->value && strcmp(parameter->name, "replication") == 0)
            member->replication = strcmp(parameter->value, "database") ? "physical" : "logical";
    }
    /* A physical replication connection takes no SQL. */
    if (strcmp(member->replication, "physical") != 0)
        member->uplink.server.connect_query = member->uplink.route->options.connect_query;
    if (member->uplink.route->options.log_connections)
        member->uplink.on_connect = log_connection;
    member->dedicated_to = dedicated_to;
    if (dedicated_to)
        dedicated_to->opening = &member->uplink.server;

    /* Servers that were opened together must not all expire together. */
    uint8_t chance;
    eddy__random(&chance, sizeof(chance));
    member->life_share = 1 - 0.1 * chance / UINT8_MAX;
    eddy__uplink_open(&member->uplink, member->source->pool, extra->parameters, extra->count,
                      on_login);
}

void eddy__member_lend(eddy__member *member)
{
    eddy__member_enter(member, EDDY__MEMBER_LENT);
    member->lent_at = eddy__shelf_now(member->shelf);
    member->leak_reported = false;
    eddy__member_emit(member, EDDY__POOL_ACQUIRE, "");
}

static void on_idle_lost(eddy__uplink *uplink, const eddy__failure *failure)
{
    eddy__member *member = eddy__member_of(&uplink->server);
    if (strcmp(failure->message, failure->reason) != 0)
        eddy__member_log(member, EDDY_LOG_WARNING, "%s", failure->message);
    eddy__member_close(member, failure->reason, 0);
}

void eddy__member_shelve(eddy__member *member)
{
    eddy__uplink_rest(&member->uplink, on_idle_lost);
    eddy__member_enter(member, EDDY__MEMBER_IDLE);
    eddy__shelf_note_idle(member->shelf);
}

static void on_tested(eddy__uplink *uplink, const eddy__failure *failure)
{
    eddy__member *member = eddy__member_of(&uplink->server);
    bool resetting = member->state == EDDY__MEMBER_RESETTING;
    if (failure || uplink->sql_error || uplink->transaction != 'I') {
        if (uplink->sql_error)
            eddy__member_log(member, EDDY_LOG_WARNING, "S: error while executing %s: %s",
                             resetting ? "reset query" : "test query", uplink->sql_error);
        bool silent = failure && failure->status == EDDY_ETIMEDOUT;
        eddy__member_close(member, resetting ? "reset query failed" : "test query failed",
                           silent ? EDDY__DISCARD_HOST_FAULT | EDDY__DISCARD_BUSY : 0);
        return;
    }
    member->heard_at = eddy__shelf_now(member->shelf);
    follow_promotion(member);
    if (resetting) {
        uplink->server.was_reset = true;
        eddy__member_recycle(member);
    } else {
        uplink->server.was_checked = true;
        eddy__shelf_receive(member);
    }
}

static void test(eddy__member *member, eddy__member_state state, const char *sql)
{
    eddy__member_enter(member, state);
    eddy__uplink_query(&member->uplink, sql, member->shelf->branch->route->options.connect_timeout,
                       on_tested);
}

void eddy__member_check(eddy__member *member)
{
    const char *sql = member->shelf->branch->route->options.check_query;
    test(member, EDDY__MEMBER_CHECKING, sql ? sql : "");
}

static void on_roll_called(eddy__uplink *uplink, const eddy__failure *failure)
{
    if (failure)
        eddy__member_close(eddy__member_of(&uplink->server), "test query failed",
                           EDDY__CLOSE_QUICKLY);
    else
        on_tested(uplink, NULL);
}

void eddy__member_call_roll(eddy__member *member)
{
    eddy__member_enter(member, EDDY__MEMBER_CHECKING);
    eddy__uplink_query(&member->uplink, "",
                       ROLL_CALL_TIMEOUT + 4 * member->uplink.server.round_trip, on_roll_called);
}

const char *eddy__member_close_reason(const eddy__member *member)
{
    const eddy__branch *branch = member->shelf->branch;
    const eddy__pool_options *options = &branch->options;
    const char *retired = EDDY__PEEK(member->retired);
    if (retired)
        return retired;
    if (eddy__branch_is_ending(branch))
        return branch->freed ? "database removed" : "pooler is shutting down";
    if (EDDY__PEEK(branch->local.pool->database->paused))
        return "pause mode";
    if (member->lent_at == 0 && member->state != EDDY__MEMBER_IDLE)
        return NULL; /* However short its life, it gets the one use that it was opened for. */
    if (member->source->index == EDDY__SOURCE_DEDICATED)
        return "replication client was closed";
    double age = (double)(eddy__shelf_now(member->shelf) - member->ready_at);
    if (options->lifetime > 0 ? age >= (double)options->lifetime * member->life_share
                              : options->lifetime < 0 && member->lent_at != 0)
        return "server lifetime over";
    if (options->size != 0 &&
        EDDY__PEEK(member->source->live) > (uint64_t)options->size + options->reserve_size)
        return "too many servers in the pool";
    return NULL;
}

void eddy__member_recycle(eddy__member *member)
{
    eddy__branch *branch = member->shelf->branch;
    eddy__branch_refresh(branch);
    const char *reason = eddy__member_close_reason(member);
    eddy__member_reset reset = member->pending_reset;
    member->pending_reset = EDDY__RESET_NONE;
    if (reason)
        eddy__member_close(member, reason == eddy__reason_obsolete ? "close_needed" : reason, 0);
    else if (reset == EDDY__RESET_WIPE)
        test(member, EDDY__MEMBER_RESETTING, "DISCARD ALL");
    else if (reset == EDDY__RESET_QUERY && branch->route->options.reset_query)
        test(member, EDDY__MEMBER_RESETTING, branch->route->options.reset_query);
    else
        eddy__member_shelve(member);
}

static void release(eddy__server *server, eddy__member_reset reset)
{
    eddy__member *member = eddy__member_of(server);
    EDDY__ASSERT(member->state == EDDY__MEMBER_LENT);
    eddy__server_unpin(server);
    server->holder_handler = NULL;
    server->holder = NULL;
    member->on_canceled = NULL;
    member->pending_reset = reset;
    member->released_at = member->heard_at = eddy__shelf_now(member->shelf);
    eddy__member_emit(member, EDDY__POOL_RELEASE, "");
    if (member->cancel) {
        eddy__uplink_rest(&member->uplink, on_idle_lost);
        eddy__member_enter(member, EDDY__MEMBER_AWAITING_CANCEL);
    } else {
        eddy__member_recycle(member);
    }
}

void eddy__server_release(eddy__server *server, bool reset)
{
    release(server, reset ? EDDY__RESET_QUERY : EDDY__RESET_NONE);
}

void eddy__server_release_wiped(eddy__server *server)
{
    /* Wiping would also undo connect_query, which is not to be run twice. */
    if (server->connect_query)
        eddy__server_retire(server, "pinned client left");
    release(server, EDDY__RESET_WIPE);
}

bool eddy__server_should_close(const eddy__server *server)
{
    return EDDY__PEEK(eddy__member_of(server)->retired) != NULL;
}

void eddy__server_retire(eddy__server *server, const char *reason)
{
    eddy__member_of(server)->retired = reason;
}

void eddy__server_answered(eddy__server *server)
{
    eddy__member_of(server)->answers++;
}

void eddy__member_report_answers(eddy__member *member)
{
    if (member->answers > 0)
        eddy_breaker_count(member->uplink.host->breaker, member->answers, 0);
    member->answers = 0;
}
