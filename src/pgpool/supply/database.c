#include "pgpool/supply/caps.h"
#include "pgpool/supply/host.h"

#include <pthread.h>

static const eddy_duration WATCH_INTERVAL = EDDY_MILLISECONDS(5);

const char eddy__reason_obsolete[] = "database configuration changed";

static pthread_mutex_t supply_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static eddy__list databases;

void eddy__supply_lock(void)
{
    pthread_mutex_lock(&supply_lock);
}

void eddy__supply_unlock(void)
{
    pthread_mutex_unlock(&supply_lock);
}

const eddy__list *eddy__databases_locked(void)
{
    return &databases;
}

eddy__database *eddy__database_new(const eddy__database_options *options)
{
    eddy__database *database = EDDY__NEW(eddy__database);
    database->references = 1;
    database->name = eddy__copy_text(options->name);
    database->cap = eddy__quota_new(options->max_connections);
    database->on_event = options->on_event;
    database->event_arg = options->event_arg;
    database->route = eddy__route_new(database, options, NULL);
    eddy__supply_lock();
    eddy__list_append(&databases, &database->link);
    eddy__supply_unlock();
    return database;
}

void eddy__database_unref(eddy__database *database)
{
    if (--database->references > 0)
        return;
    eddy__supply_lock();
    eddy__link_remove(&database->link);
    eddy__supply_unlock();
    eddy_callback on_gone = database->on_gone;
    void *arg = database->gone_arg;
    eddy__route_unref(database->route);
    eddy__quota_free(database->cap);
    free(database->name);
    free(database);
    if (on_gone)
        on_gone(arg);
}

void eddy__database_free(eddy__database *database, eddy_callback done, void *arg)
{
    database->on_gone = done;
    database->gone_arg = arg;
    eddy__database_unref(database);
}

void eddy__database_announce_locked(eddy__database *database)
{
    EDDY__LIST_EACH(&database->pools, eddy__pool, link, pool)
        eddy__pool_announce_locked(pool);
}

void eddy__member_retire_locked(eddy__member *member, const char *reason)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&member->retired, &none, reason);
    member->shelf->unsettled = true;
    eddy__shelf_poke_locked(member->shelf);
}

static void start_afresh_locked(eddy__database *database)
{
    EDDY__LIST_EACH(&database->members, eddy__member, database_link, member)
        eddy__member_retire_locked(member, eddy__reason_obsolete);
    EDDY__LIST_EACH(&database->pools, eddy__pool, link, pool)
        eddy__pool_forget_refusals_locked(pool);
    eddy__hosts_forgive_locked(database->route->topology);
}

void eddy__database_configure(eddy__database *database, const eddy__database_options *options)
{
    eddy__supply_lock();
    eddy__route *before = database->route;
    database->route = eddy__route_new(database, options, before);
    if (!eddy__route_leads_alike(before, database->route))
        start_afresh_locked(database);
    eddy__quota_set_limit_locked(database->cap, options->max_connections);
    eddy__database_announce_locked(database);
    eddy__supply_unlock();
    eddy__route_unref(before);
}

void eddy__database_reconnect(eddy__database *database)
{
    eddy__supply_lock();
    start_afresh_locked(database);
    eddy__supply_unlock();
}

static void set_paused(eddy__database *database, bool paused)
{
    eddy__supply_lock();
    /* Whatever was wrong before a pause has probably been seen to during it. */
    if (atomic_exchange(&database->paused, paused) && !paused)
        eddy__hosts_forgive_locked(database->route->topology);
    eddy__database_announce_locked(database);
    eddy__supply_unlock();
}

void eddy__database_pause(eddy__database *database)
{
    set_paused(database, true);
}

void eddy__database_resume(eddy__database *database)
{
    set_paused(database, false);
}

bool eddy__database_is_paused(const eddy__database *database)
{
    return database->paused;
}

void eddy__database_kill(eddy__database *database, const char *reason)
{
    eddy__supply_lock();
    database->killed_at = eddy_clock_now();
    database->kill_reason = reason;
    EDDY__LIST_EACH(&database->members, eddy__member, database_link, member) {
        member->killed = reason;
        eddy__member_retire_locked(member, reason);
    }
    eddy__database_announce_locked(database);
    eddy__supply_unlock();
}

void eddy__database_drain(eddy__database *database, eddy_instant deadline)
{
    eddy__supply_lock();
    database->drain_deadline = deadline > 0 ? deadline : 1;
    eddy__database_announce_locked(database);
    eddy__supply_unlock();
}

static bool has_reached_locked(const eddy__database *database, eddy__pool_goal goal)
{
    if (goal == EDDY__UNTIL_NO_SERVERS)
        return database->servers == 0 && database->probes == 0;
    EDDY__LIST_EACH(&database->members, eddy__member, database_link, member) {
        if (goal == EDDY__UNTIL_NO_STALE_SERVERS ? member->retired != NULL
                                                 : member->shelf->in_state[EDDY__MEMBER_LENT] > 0)
            return false;
    }
    return true;
}

bool eddy__database_has_reached(eddy__database *database, eddy__pool_goal goal)
{
    eddy__supply_lock();
    bool reached = database == NULL || has_reached_locked(database, goal);
    if (database == NULL) {
        EDDY__LIST_EACH(&databases, eddy__database, link, each)
            reached = reached && has_reached_locked(each, goal);
    }
    eddy__supply_unlock();
    return reached;
}

/* Operators wait rarely and briefly, so looking now and then is cheaper than telling them. */
static void look_again(eddy__alarm *alarm)
{
    eddy__pool_watch *watch = EDDY__OWNER(alarm, eddy__pool_watch, alarm);
    if (!eddy__database_has_reached(watch->database, watch->goal)) {
        eddy__alarm_set(eddy_loop_current(), alarm, eddy_clock_now() + WATCH_INTERVAL, look_again);
        return;
    }
    void (*reached)(eddy__pool_watch *) = watch->reached;
    eddy__pool_watch_stop(watch);
    reached(watch);
}

void eddy__pool_watch_start(eddy__pool_watch *watch, eddy__database *database, eddy__pool_goal goal,
                            void (*reached)(eddy__pool_watch *watch))
{
    eddy_loop *loop = eddy_loop_current();
    eddy__pool_watch_stop(watch);
    *watch = (eddy__pool_watch){.database = database, .goal = goal, .reached = reached};
    if (database)
        database->references++;
    eddy_loop_ref(loop);
    eddy__alarm_set(loop, &watch->alarm, eddy_loop_now(loop), look_again);
}

void eddy__pool_watch_stop(eddy__pool_watch *watch)
{
    if (watch->reached == NULL)
        return;
    watch->reached = NULL;
    eddy__alarm_stop(&watch->alarm);
    eddy_loop_unref(eddy_loop_current());
    if (watch->database)
        eddy__database_unref(watch->database);
}
