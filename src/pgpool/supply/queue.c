/* A shelf's queue, and the ways out of it. */
#include "pgpool/supply/host.h"
#include "pgpool/supply/member.h"
#include "pgpool/supply/shelf.h"

#include <stdio.h>

static void publish_queue(eddy__shelf *shelf, int change)
{
    const eddy__waiter *first = eddy__shelf_first_waiter(shelf);
    eddy_instant since = first ? first->since : EDDY_NEVER;
    eddy__tally(&shelf->waiting, change);
    if (EDDY__PEEK(shelf->waiting_since) != since)
        EDDY__PUBLISH(shelf->waiting_since, since);
}

void eddy__waiter_enqueue(eddy__waiter *waiter, eddy__shelf *shelf)
{
    eddy__link *place = eddy__list_last(&shelf->waiters);
    while (place && EDDY__OWNER(place, eddy__waiter, link)->since > waiter->since)
        place = place == eddy__list_first(&shelf->waiters) ? NULL : place->prev;
    eddy__link_insert_after(place ? place : &shelf->waiters.ends, &waiter->link);
    waiter->shelf = shelf;
    publish_queue(shelf, 1);
    eddy__shelf_defer(shelf);
}

static void dequeue(eddy__waiter *waiter)
{
    eddy__link_remove(&waiter->link);
    publish_queue(waiter->shelf, -1);
    waiter->shelf = NULL;
    if (waiter->dedication)
        eddy_arena_free(waiter->dedication->arena);
    waiter->dedication = NULL;
}

void eddy__waiter_leave(eddy__waiter *waiter)
{
    eddy__shelf *shelf = waiter->shelf;
    if (shelf == NULL)
        return;
    if (waiter->opening)
        eddy__member_close(eddy__member_of(waiter->opening), "replication client was closed", 0);
    dequeue(waiter);
    if (EDDY__PEEK(shelf->source->claiming))
        eddy__shelf_defer(shelf);
}

void eddy__waiter_fall_back(eddy__waiter *waiter)
{
    eddy__shelf *primary = waiter->shelf->branch->shelves[EDDY__SOURCE_PRIMARY];
    dequeue(waiter);
    eddy__waiter_enqueue(waiter, primary);
}

static void count_wait(const eddy__waiter *waiter, eddy__pool_counter outcome)
{
    eddy__pool_local *local = &waiter->shelf->branch->local;
    eddy_duration waited = eddy_loop_now(local->loop) - waiter->since;
    eddy__pool_count(local, outcome, outcome != EDDY__COUNT_ASSIGNMENTS || !waiter->for_greeting);
    eddy__pool_count(local, EDDY__COUNT_WAIT_TIME, (uint64_t)waited);
    eddy_series_observe_duration(local->pool->wait_seconds, waited);
}

void eddy__waiter_grant(eddy__waiter *waiter, eddy__member *member)
{
    count_wait(waiter, EDDY__COUNT_ASSIGNMENTS);
    waiter->opening = NULL;
    member->dedicated_to = NULL;
    dequeue(waiter);
    eddy__member_lend(member);
    waiter->granted(waiter, &member->uplink.server);
}

static void turn_away(eddy__waiter *waiter, const eddy__refusal *refusal)
{
    count_wait(waiter, refusal->status == EDDY_EPOOLWAIT ? EDDY__COUNT_WAIT_TIMEOUTS
                                                         : EDDY__COUNT_REFUSALS);
    eddy__waiter_leave(waiter);
    waiter->failed(waiter, refusal);
}

void eddy__waiter_fail(eddy__waiter *waiter, eddy_status status, const char *message)
{
    turn_away(waiter, &(eddy__refusal){status, status == EDDY_EBUSY ? "53300" : "08P01", message});
}

void eddy__waiter_refuse(eddy__waiter *waiter, const eddy__failure *failure, bool remembered)
{
    bool servers_own = failure->sqlstate[0] != '\0';
    bool denied = failure->status == EDDY_EDENIED;
    eddy__refusal refusal = {
        .status = denied || failure->status == EDDY_EBREAKER ? failure->status : EDDY_ECONNECT,
        .sqlstate = servers_own ? failure->sqlstate : "08P01",
        .message = failure->message,
    };
    char text[sizeof(failure->message) + 80];
    if (remembered && !waiter->shelf->branch->route->options.explain_failures) {
        (void)snprintf(text, sizeof(text),
                       "server login has been failing, cached error: %s (server_login_retry)",
                       servers_own || denied ? failure->message : failure->reason);
        refusal.sqlstate = "08P01";
        refusal.message = text;
    }
    turn_away(waiter, &refusal);
}

void eddy__shelf_fail_waiters(eddy__shelf *shelf, eddy_instant until, eddy_status status,
                              const char *message)
{
    /* Counted first, since a callback may queue again. */
    for (uint32_t left = EDDY__PEEK(shelf->waiting); left > 0; left--) {
        eddy__waiter *waiter = eddy__shelf_first_waiter(shelf);
        if (waiter == NULL || waiter->since > until)
            break;
        eddy__waiter_fail(waiter, status, message);
    }
}

static uint64_t waiting_in(const eddy__source *source)
{
    uint64_t waiting = 0;
    EDDY__EACH_SHELF(source, shelf)
        waiting += EDDY__PEEK(shelf->waiting);
    return waiting;
}

void eddy__shelf_trim_queue(eddy__shelf *shelf)
{
    const eddy__pool_options *options = &shelf->branch->options;
    if (options->max_waiting != 0) {
        /* Those for whom the pool can still open a server are not waiting for one to come free. */
        uint32_t live = EDDY__PEEK(shelf->source->live);
        uint64_t room = options->max_waiting + (options->size > live ? options->size - live : 0ULL);
        for (uint32_t left = EDDY__PEEK(shelf->waiting);
             left > 0 && !eddy__list_is_empty(&shelf->waiters) && waiting_in(shelf->source) > room;
             left--)
            eddy__waiter_fail(EDDY__OWNER(eddy__list_last(&shelf->waiters), eddy__waiter, link),
                              EDDY_EBUSY, "too many are waiting for a database connection");
    }
    if (options->wait_timeout > 0)
        eddy__shelf_fail_waiters(shelf, eddy__shelf_now(shelf) - options->wait_timeout,
                                 EDDY_EPOOLWAIT, "query_wait_timeout");
    const eddy__waiter *first = eddy__shelf_first_waiter(shelf);
    if (first)
        eddy__shelf_wake_at(shelf, eddy__deadline_after(first->since, options->wait_timeout));
}

void eddy__pool_acquire_dedicated(eddy__pool_local *local, eddy__waiter *waiter,
                                  const eddy__pg_parameter *parameters, size_t count)
{
    eddy_arena *arena = eddy_arena_new();
    waiter->dedication = eddy_arena_alloc(arena, sizeof(eddy__dedication));
    *waiter->dedication =
        (eddy__dedication){arena, eddy__startup_parameters_copy(arena, parameters, count), count};
    waiter->since = eddy_loop_now(local->loop);
    eddy__waiter_enqueue(waiter,
                         eddy__branch_shelf(eddy__branch_of(local), EDDY__SOURCE_DEDICATED));
}

eddy_instant eddy__pool_waiting_since(const eddy__pool_local *local)
{
    return EDDY__PEEK(eddy__branch_of(local)->shelves[EDDY__SOURCE_PRIMARY]->waiting_since);
}
