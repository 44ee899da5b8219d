/* What is done for waiters when their own loop has no idle server. */
#include "pgpool/supply/caps.h"
#include "pgpool/supply/host.h"
#include "pgpool/supply/member.h"
#include "pgpool/supply/replica.h"
#include "pgpool/supply/shelf.h"

/* Another loop's idle server is asked for, and asked for again, before a new one is opened. After
 * a while that loop is taken to be stuck. */
static const eddy_duration ASK_AGAIN = EDDY_MILLISECONDS(2);
static const eddy_duration PATIENCE_WITH_LOOPS = EDDY_MILLISECONDS(100);

/* A full server frees a slot at any moment, so it is asked again sooner than login_retry. */
static const eddy_duration FULL_SERVER_RETRY = EDDY_MILLISECONDS(500);

enum {
    LOGINS_AT_ONCE = 4
};

/* Returns how many idle servers other loops can spare. */
static uint32_t ask_other_loops(eddy__shelf *shelf)
{
    uint32_t spare = 0;
    EDDY__EACH_SHELF(shelf->source, other) {
        if (other == shelf || other->waiting_since != EDDY_NEVER)
            continue;
        uint32_t idle = other->in_state[EDDY__MEMBER_IDLE];
        spare += idle + other->in_state[EDDY__MEMBER_RESETTING];
        if (idle > 0 && !other->poked) {
            eddy__supply_lock();
            eddy__shelf_poke_locked(other);
            eddy__supply_unlock();
        }
    }
    return spare;
}

static uint32_t total_shortfall(const eddy__source *source)
{
    uint32_t shortfall = 0;
    EDDY__EACH_SHELF(source, shelf)
        shortfall += eddy__shelf_shortfall(shelf);
    return shortfall;
}

static eddy_instant retry_at_locked(const eddy__shelf *shelf)
{
    eddy_duration pause = shelf->branch->route->options.login_retry;
    if (strcmp(shelf->source->refusal.sqlstate, "53300") == 0 && pause > FULL_SERVER_RETRY)
        pause = FULL_SERVER_RETRY;
    return pause > 0 ? eddy__deadline_after(shelf->source->refused_at, pause) : 0;
}

/* A login that was refused, or that has yet to prove that it works, is tried alone. */
static bool may_log_in_locked(const eddy__shelf *shelf)
{
    const eddy__source *source = shelf->source;
    const eddy__pool *pool = source->pool;
    bool refused = source->refused;
    if (pool->version != shelf->branch->version || eddy__branch_is_ending(shelf->branch) ||
        pool->database->paused || (refused && eddy_clock_now() < retry_at_locked(shelf)))
        return false;
    return source->opening < (refused || source->live == 0 ? 1 : LOGINS_AT_ONCE);
}

static eddy__member *new_member_locked(eddy__shelf *shelf)
{
    if (!eddy__caps_claim_locked(shelf->source))
        return NULL;
    eddy__host *host = eddy__host_choose_locked(shelf->branch->route, shelf->source->index);
    return host ? eddy__member_new_locked(shelf, host) : NULL;
}

static uint64_t size_limit(eddy__shelf *shelf, const eddy__waiter *first)
{
    const eddy__pool_options *options = &shelf->branch->options;
    if (options->size == 0)
        return UINT64_MAX;
    if (options->reserve_size == 0)
        return options->size;
    eddy_instant reserve_at = eddy__deadline_after(first->since, options->reserve_timeout);
    if (eddy__shelf_now(shelf) >= reserve_at)
        return (uint64_t)options->size + options->reserve_size;
    eddy__shelf_wake_at(shelf, reserve_at);
    return options->size;
}

static void open_for_waiters(eddy__shelf *shelf, uint32_t spare)
{
    eddy__source *source = shelf->source;
    uint64_t limit = size_limit(shelf, eddy__shelf_first_waiter(shelf));
    while (source->sized < limit && !source->starved &&
           total_shortfall(source) > spare + source->opening) {
        eddy__supply_lock();
        uint32_t sized = source->sized;
        bool needed = sized < limit && total_shortfall(source) > spare + source->opening;
        eddy__member *member = needed && may_log_in_locked(shelf) ? new_member_locked(shelf) : NULL;
        eddy__supply_unlock();
        if (member == NULL)
            return;
        if (limit != UINT64_MAX && sized >= shelf->branch->options.size)
            eddy__member_log(member, EDDY_LOG_WARNING, "taking connection from reserve_pool");
        eddy__member_start(member, NULL);
    }
}

static void open_dedicated(eddy__shelf *shelf)
{
    EDDY__LIST_EACH(&shelf->waiters, eddy__waiter, link, waiter) {
        if (waiter->opening)
            continue;
        eddy__supply_lock();
        eddy__member *member = may_log_in_locked(shelf) ? new_member_locked(shelf) : NULL;
        eddy__supply_unlock();
        if (member == NULL)
            return;
        eddy__member_start(member, waiter);
    }
}

typedef struct {
    eddy__failure failure;
    eddy_instant since;
    bool is_current; /* false once the pause after a refused login is over */
} obstacle;

static bool find_obstacle(eddy__shelf *shelf, bool reachable, obstacle *found)
{
    const eddy__source *source = shelf->source;
    eddy__supply_lock();
    if (reachable) {
        *found = (obstacle){source->refusal, source->refused_at,
                            eddy_clock_now() < retry_at_locked(shelf)};
        if (!source->refused)
            found->failure.status = EDDY_OK;
        else if (found->is_current)
            eddy__shelf_wake_at(shelf, retry_at_locked(shelf));
    } else {
        found->since = eddy__hosts_explain_locked(shelf->branch->route, &found->failure);
        found->is_current = true;
    }
    eddy__supply_unlock();
    return found->failure.status != EDDY_OK;
}

/* Fails waiters at once if nothing suggests that a server will come. */
static void refuse_hopeless(eddy__shelf *shelf, bool reachable)
{
    const eddy__source *source = shelf->source;
    obstacle found;
    if (!find_obstacle(shelf, reachable, &found))
        return;
    bool may_be_served =
        source->opening > 0 || (source->live > 0 && source->index != EDDY__SOURCE_DEDICATED);
    if (may_be_served && found.failure.status != EDDY_EBREAKER)
        return;

    /* Those who met a server that was starting or stopping wait for it, as with PgBouncer. */
    bool starting =
        strcmp(found.failure.sqlstate, "57P03") == 0 && found.failure.status != EDDY_EBREAKER;
    for (uint32_t left = EDDY__PEEK(shelf->waiting); left > 0; left--) {
        eddy__link *link =
            starting ? eddy__list_last(&shelf->waiters) : eddy__list_first(&shelf->waiters);
        eddy__waiter *waiter = EDDY__ITEM(link, eddy__waiter, link);
        if (waiter == NULL)
            break;
        bool met_it = waiter->since <= found.since;
        if (met_it ? starting : !found.is_current)
            break;
        if (source->index >= EDDY__SOURCE_FIRST_REPLICA)
            eddy__waiter_fall_back(waiter);
        else
            eddy__waiter_refuse(waiter, &found.failure, !met_it || !reachable);
    }
}

void eddy__shelf_seek(eddy__shelf *shelf)
{
    eddy__source *source = shelf->source;
    eddy__waiter *first;
    while ((first = eddy__shelf_first_waiter(shelf)) && !eddy__shelf_suits(shelf, &first->want))
        eddy__waiter_fall_back(first);
    if (EDDY__PEEK(source->pool->database->paused) || eddy__shelf_shortfall(shelf) == 0)
        return;

    bool reachable = eddy__hosts_are_reachable(shelf->branch->route, source->index);
    if (!reachable || source->live == 0 || source->refused)
        refuse_hopeless(shelf, reachable);
    first = eddy__shelf_first_waiter(shelf);
    if (first == NULL)
        return;

    eddy_instant now = eddy__shelf_now(shelf);
    uint32_t spare = ask_other_loops(shelf);
    if (spare > 0 && now - first->since < PATIENCE_WITH_LOOPS)
        eddy__shelf_wake_at(shelf, now + ASK_AGAIN);
    else
        spare = 0;
    if (reachable && source->index == EDDY__SOURCE_DEDICATED)
        open_dedicated(shelf);
    else if (reachable)
        open_for_waiters(shelf, spare);
}

void eddy__shelf_keep_minimum(eddy__shelf *shelf)
{
    eddy__source *source = shelf->source;
    const eddy__pool_options *options = &shelf->branch->options;
    uint32_t minimum =
        options->size != 0 && options->size < options->min_size ? options->size : options->min_size;
    if (source->sized >= minimum || source->pool->dormant ||
        source->index == EDDY__SOURCE_DEDICATED ||
        !eddy__hosts_are_reachable(shelf->branch->route, source->index))
        return;
    eddy__supply_lock();
    bool wanted =
        source->sized < minimum && may_log_in_locked(shelf) && eddy__caps_have_room_locked(source);
    eddy__member *member = wanted ? new_member_locked(shelf) : NULL;
    eddy__supply_unlock();
    if (member)
        eddy__member_start(member, NULL);
}
