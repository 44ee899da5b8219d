#include "pgpool/supply/shelf.h"

#include "pgpool/supply/caps.h"
#include "pgpool/supply/member.h"
#include "pgpool/supply/parameters.h"
#include "pgpool/supply/replica.h"

/* How much older another loop's first waiter must be before a server that has work here moves. */
static const eddy_duration SENIORITY = EDDY_MILLISECONDS(2);

enum {
    PREFERENCE_DEPTH = 8
};

static bool has_siblings(const eddy__shelf *shelf)
{
    return shelf->next != NULL || EDDY__PEEK(shelf->source->shelves) != shelf;
}

uint32_t eddy__shelf_shortfall(const eddy__shelf *shelf)
{
    uint32_t waiting = EDDY__PEEK(shelf->waiting);
    uint32_t coming = EDDY__PEEK(shelf->arriving) +
                      EDDY__PEEK(shelf->in_state[EDDY__MEMBER_CHECKING]) +
                      EDDY__PEEK(shelf->in_state[EDDY__MEMBER_RESETTING]);
    return waiting > coming ? waiting - coming : 0;
}

static uint32_t servers_at_work(const eddy__shelf *shelf)
{
    return EDDY__PEEK(shelf->in_state[EDDY__MEMBER_LENT]) - EDDY__PEEK(shelf->pinned) +
           EDDY__PEEK(shelf->in_state[EDDY__MEMBER_IDLE]) + EDDY__PEEK(shelf->arriving);
}

/* The shelf of another loop with a better claim to our next free server than a waiter here since
 * `ours`, or NULL. */
static eddy__shelf *find_claimant(const eddy__shelf *shelf, eddy_instant ours)
{
    eddy__shelf *best = NULL;
    eddy_instant best_since = EDDY_NEVER;
    EDDY__EACH_SHELF(shelf->source, other) {
        eddy_instant since = EDDY__PEEK(other->waiting_since);
        if (other == shelf || since >= best_since || eddy__shelf_shortfall(other) == 0)
            continue;
        /* Its first waiter may be about to get a server that is on its way. */
        bool senior = since <= ours - SENIORITY && EDDY__PEEK(other->arriving) == 0;
        bool destitute =
            servers_at_work(other) == 0 && (since < ours || servers_at_work(shelf) > 1);
        if (ours == EDDY_NEVER || senior || destitute) {
            best = other;
            best_since = since;
        }
    }
    return best;
}

static eddy__member *coldest_idle(const eddy__shelf *shelf)
{
    return EDDY__ITEM(eddy__list_last(&shelf->idle), eddy__member, idle_link);
}

static eddy__member *choose_idle(const eddy__shelf *shelf, uint64_t key)
{
    if (shelf->branch->options.round_robin)
        return coldest_idle(shelf);
    unsigned depth = 0;
    EDDY__LIST_EACH(&shelf->idle, eddy__member, idle_link, member) {
        if (member->uplink.server.key == key)
            return member;
        if (++depth == PREFERENCE_DEPTH)
            break;
    }
    return EDDY__LIST_FIRST(&shelf->idle, eddy__member, idle_link);
}

static bool needs_check(const eddy__member *member, bool for_greeting)
{
    /* A backend tells of a promotion only when it next answers. */
    if (for_greeting && eddy__parameters_is_on(&member->greeting, "in_hot_standby"))
        return true;
    return eddy__member_is_due_for_check(member);
}

static bool give_way_to_other_pool(eddy__shelf *shelf)
{
    if (!eddy__caps_are_contended(shelf->source->pool))
        return false;
    eddy__member *member = coldest_idle(shelf);
    eddy_instant owed_at = eddy__caps_owed_at(member);
    if (owed_at > eddy__shelf_now(shelf)) {
        eddy__shelf_wake_at(shelf, owed_at);
        return false;
    }
    if (!eddy__caps_evict(member))
        return false;
    eddy__member_close(member, "evicted", 0);
    return true;
}

/* Finds a use for one idle server. False if there is none. */
static bool place_idle_server(eddy__shelf *shelf)
{
    if (eddy__list_is_empty(&shelf->idle))
        return false;
    if (give_way_to_other_pool(shelf))
        return true;
    eddy__waiter *waiter = eddy__shelf_first_waiter(shelf);
    eddy__shelf *claimant = find_claimant(shelf, waiter ? waiter->since : EDDY_NEVER);
    if (claimant == NULL && waiter == NULL)
        return false;

    eddy__member *member = claimant ? coldest_idle(shelf) : choose_idle(shelf, waiter->want.key);
    const char *reason = eddy__member_close_reason(member);
    if (reason)
        eddy__member_close(member, reason, 0);
    else if (claimant)
        eddy__member_hand_over(member, claimant);
    else if (!eddy__shelf_suits(shelf, &waiter->want))
        eddy__waiter_fall_back(waiter);
    else if (!needs_check(member, waiter->for_greeting))
        eddy__waiter_grant(waiter, member);
    else if (EDDY__PEEK(shelf->in_state[EDDY__MEMBER_CHECKING]) < EDDY__PEEK(shelf->waiting))
        eddy__member_check(member);
    else
        return false;
    return true;
}

static void serve(eddy__deferred *deferred)
{
    eddy__shelf *shelf = EDDY__OWNER(deferred, eddy__shelf, service);
    eddy__branch *branch = shelf->branch;
    eddy__branch_refresh(branch);
    if (EDDY__PEEK(shelf->unsettled) || eddy__branch_is_ending(branch))
        eddy__shelf_settle(shelf);

    /* Of a loop that has just got an idle server and one that has just got a waiter, at least one
     * must see the other. Each has published its own half, and reads after this. */
    if (has_siblings(shelf))
        shelf->arriving += 0;
    while (place_idle_server(shelf))
        continue;

    if (!eddy__list_is_empty(&shelf->waiters)) {
        eddy__shelf_seek(shelf);
        eddy__shelf_trim_queue(shelf);
    }
    eddy__caps_review_claim(shelf->source);
    if (branch->freed && branch->local.pool->members == 0)
        eddy__branch_retire(branch);
}

void eddy__shelf_defer(eddy__shelf *shelf)
{
    if (EDDY__PEEK(shelf->branch->station))
        eddy__defer(shelf->branch->local.loop, &shelf->service, serve);
}

static void on_alarm(eddy__alarm *alarm)
{
    eddy__shelf_defer(EDDY__OWNER(alarm, eddy__shelf, alarm));
}

void eddy__shelf_wake_at(eddy__shelf *shelf, eddy_instant when)
{
    if (when != EDDY_NEVER && (!eddy__alarm_is_set(&shelf->alarm) || when < shelf->alarm.due))
        eddy__alarm_set(shelf->branch->local.loop, &shelf->alarm, when, on_alarm);
}

void eddy__shelf_note_idle(eddy__shelf *shelf)
{
    if (!eddy__list_is_empty(&shelf->waiters) || has_siblings(shelf) ||
        eddy__caps_are_contended(shelf->source->pool))
        eddy__shelf_defer(shelf);
}

void eddy__shelf_receive(eddy__member *member)
{
    eddy__shelf *shelf = member->shelf;
    eddy__branch_refresh(shelf->branch);
    eddy__shelf_defer(shelf);
    const char *reason = eddy__member_close_reason(member);
    if (reason) {
        eddy__member_close(member, reason, 0);
        return;
    }
    eddy__waiter *waiter =
        member->dedicated_to ? member->dedicated_to : eddy__shelf_first_waiter(shelf);
    bool arrived = member->state == EDDY__MEMBER_MOVING;
    eddy__member_shelve(member);
    if (waiter == NULL || !eddy__shelf_suits(shelf, &waiter->want))
        eddy__shelf_keep_minimum(shelf);
    else if (arrived && needs_check(member, waiter->for_greeting))
        eddy__member_check(member);
    else
        eddy__waiter_grant(waiter, member);
}

static eddy__shelf *shelf_for(eddy__branch *branch, const eddy__want *want)
{
    eddy__branch_refresh(branch);
    if (!want->replica)
        return branch->shelves[EDDY__SOURCE_PRIMARY];
    return eddy__branch_shelf(branch, eddy__replica_choose(branch, want));
}

/* The usual path. Anything out of the ordinary is left to serve(). */
static eddy__server *take_idle(eddy__shelf *shelf, uint64_t key, bool for_greeting)
{
    if (eddy__list_is_empty(&shelf->idle) || !eddy__list_is_empty(&shelf->waiters))
        return NULL;
    eddy__member *member = choose_idle(shelf, key);
    if (needs_check(member, for_greeting) || eddy__server_is_wanted_back(&member->uplink.server))
        return NULL;
    eddy__pool_count(&shelf->branch->local, EDDY__COUNT_ASSIGNMENTS, !for_greeting);
    eddy_series_observe(shelf->source->pool->wait_seconds, 0);
    eddy__member_lend(member);
    return &member->uplink.server;
}

eddy__server *eddy__pool_try_acquire(eddy__pool_local *local, const eddy__want *want)
{
    return take_idle(shelf_for(eddy__branch_of(local), want), want->key, false);
}

eddy__server *eddy__pool_acquire(eddy__pool_local *local, eddy__waiter *waiter)
{
    eddy__shelf *shelf = shelf_for(eddy__branch_of(local), &waiter->want);
    waiter->since = eddy_loop_now(local->loop);
    eddy__server *server = take_idle(shelf, waiter->want.key, waiter->for_greeting);
    if (server == NULL)
        eddy__waiter_enqueue(waiter, shelf);
    return server;
}

bool eddy__server_is_wanted_back(eddy__server *server)
{
    eddy__member *member = eddy__member_of(server);
    eddy__shelf *shelf = member->shelf;
    eddy_instant now = eddy__shelf_now(shelf);
    eddy__branch_refresh(shelf->branch);
    return eddy__member_close_reason(member) != NULL || find_claimant(shelf, now) != NULL ||
           (eddy__caps_are_contended(shelf->source->pool) && eddy__caps_owed_at(member) <= now);
}

static bool has_idle_server(const eddy__source *source)
{
    EDDY__EACH_SHELF(source, shelf) {
        if (EDDY__PEEK(shelf->in_state[EDDY__MEMBER_IDLE]) > 0)
            return true;
    }
    return false;
}

const eddy__parameters *eddy__pool_greeting(eddy__pool_local *local, const eddy__want *want)
{
    eddy__shelf *shelf = shelf_for(eddy__branch_of(local), want);
    eddy__source *source = shelf->source;
    if (source->greeting_version != shelf->greeting_version) {
        eddy__supply_lock();
        eddy__parameters_copy(&shelf->greeting, &source->greeting);
        shelf->greeting_version = source->greeting_version;
        eddy__supply_unlock();
        shelf->greets_as_standby = eddy__parameters_is_on(&shelf->greeting, "in_hot_standby");
    }
    /* With no connection left, the server may have been restarted as anything. But a login is not
     * made to wait for a pause to end, or to take a place from another pool. */
    bool in_touch = source->live > 0 || local->pool->pinned > 0 || source->was_evicted ||
                    local->pool->database->paused;
    if (shelf->greeting_version == 0 || !in_touch ||
        (shelf->greets_as_standby && has_idle_server(source)))
        return NULL;
    return &shelf->greeting;
}
