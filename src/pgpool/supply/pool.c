/* The lives of pools and of their parts on each loop. */
#include "pgpool/supply/caps.h"
#include "pgpool/supply/member.h"
#include "pgpool/supply/monitor.h"
#include "pgpool/supply/parameters.h"
#include "pgpool/supply/shelf.h"

eddy__pool *eddy__pool_new(eddy__database *database, const char *user, eddy__quota *quota,
                           const eddy__pool_options *options)
{
    eddy__pool *pool = EDDY__NEW(eddy__pool);
    pool->references = 1;
    pool->version = 1;
    pool->database = database;
    database->references++;
    if (quota)
        quota->references++;
    pool->caps[EDDY__CAP_USER] = quota ? quota : eddy__quota_new(0);
    pool->caps[EDDY__CAP_DATABASE] = database->cap;
    pool->user = eddy__copy_text(user);
    pool->options = *options;
    eddy__pool_metrics_join(pool);

    eddy__supply_lock();
    eddy__list_append(&database->pools, &pool->link);
    eddy__supply_unlock();
    if (eddy_loop_current())
        (void)eddy__pool_local_of(pool);
    return pool;
}

void eddy__pool_announce_locked(eddy__pool *pool)
{
    pool->version++;
    for (unsigned i = 0; i < EDDY__SOURCE_LIMIT; i++) {
        if (pool->sources[i] == NULL)
            continue;
        EDDY__EACH_SHELF(pool->sources[i], shelf) {
            shelf->unsettled = true;
            eddy__shelf_poke_locked(shelf);
        }
    }
}

void eddy__pool_configure(eddy__pool *pool, const eddy__pool_options *options)
{
    eddy__supply_lock();
    pool->options = *options;
    eddy__pool_announce_locked(pool);
    eddy__supply_unlock();
}

void eddy__pool_free(eddy__pool *pool)
{
    if (pool == NULL)
        return;
    eddy__supply_lock();
    pool->freed = true;
    eddy__pool_announce_locked(pool);
    eddy__supply_unlock();
    eddy__pool_unref(pool);
}

static void source_free(eddy__source *source)
{
    for (eddy__shelf *shelf = source->shelves, *next; shelf; shelf = next) {
        next = shelf->next;
        eddy__parameters_free(&shelf->greeting);
        free(shelf);
    }
    eddy__parameters_free(&source->greeting);
    free(source);
}

void eddy__pool_unref(eddy__pool *pool)
{
    if (--pool->references > 0)
        return;
    eddy__supply_lock();
    eddy__link_remove(&pool->link);
    eddy__supply_unlock();

    if (pool->state)
        pool->destroy_state(pool->state);
    for (unsigned i = 0; i < EDDY__SOURCE_LIMIT; i++) {
        if (pool->sources[i])
            source_free(pool->sources[i]);
    }
    for (eddy__branch *branch = pool->branches, *next; branch; branch = next) {
        next = branch->next;
        eddy__route_unref(branch->route);
        free(branch);
    }
    eddy__database *database = pool->database;
    eddy__quota_free(pool->caps[EDDY__CAP_USER]);
    eddy__secret_free(pool->secret);
    explicit_bzero(&pool->keys, sizeof(pool->keys));
    free(pool->user);
    free(pool);
    eddy__database_unref(database);
}

void eddy__pool_forget_refusals_locked(eddy__pool *pool)
{
    for (unsigned i = 0; i < EDDY__SOURCE_LIMIT; i++) {
        if (pool->sources[i] && atomic_exchange(&pool->sources[i]->refused, false))
            eddy__source_poke_waiting_locked(pool->sources[i]);
    }
}

static bool has_secret_locked(const eddy__pool *pool, const char *secret)
{
    return eddy__secret_equal(eddy_slice_of(pool->secret ? pool->secret : ""),
                              eddy_slice_of(secret ? secret : ""));
}

void eddy__pool_set_secret(eddy__pool *pool, const char *secret)
{
    eddy__supply_lock();
    if (!has_secret_locked(pool, secret)) {
        eddy__secret_free(pool->secret);
        pool->secret = eddy__copy_text(secret);
        explicit_bzero(&pool->keys, sizeof(pool->keys));
        eddy__pool_forget_refusals_locked(pool);
    }
    eddy__supply_unlock();
}

void eddy__pool_set_scram_keys(eddy__pool *pool, const eddy__scram_keys *keys)
{
    eddy__supply_lock();
    if (!pool->keys.has_client_key)
        eddy__pool_forget_refusals_locked(pool);
    pool->keys = *keys;
    eddy__supply_unlock();
}

void eddy__pool_keep_keys(eddy__pool *pool, const char *secret, const eddy__scram_keys *keys)
{
    eddy__supply_lock();
    if (has_secret_locked(pool, secret))
        pool->keys = *keys;
    eddy__supply_unlock();
}

void eddy__pool_set_dormant(eddy__pool *pool, bool dormant)
{
    pool->dormant = dormant;
}

const char *eddy__pool_user(const eddy__pool *pool)
{
    return pool->user;
}

const char *eddy__pool_database_name(const eddy__pool *pool)
{
    return pool->database->name;
}

void *eddy__pool_state(eddy__pool *pool, void *(*create)(void), void (*destroy)(void *state))
{
    if (pool->state == NULL) {
        eddy__supply_lock();
        if (pool->state == NULL) {
            pool->destroy_state = destroy;
            pool->state = create();
        }
        eddy__supply_unlock();
    }
    return pool->state;
}

void eddy__branch_copy_options(eddy__branch *branch)
{
    const eddy__pool *pool = branch->local.pool;
    const eddy__database *database = pool->database;
    eddy__route *before = branch->route;
    eddy__supply_lock();
    branch->version = pool->version;
    branch->options = pool->options;
    branch->freed = pool->freed;
    branch->route = eddy__route_ref(database->route);
    branch->drain_deadline = database->drain_deadline;
    branch->killed_at = database->killed_at;
    branch->kill_reason = database->kill_reason;
    eddy__supply_unlock();
    eddy__route_unref(before);
}

eddy__shelf *eddy__branch_shelf(eddy__branch *branch, unsigned source)
{
    if (branch->shelves[source])
        return branch->shelves[source];
    eddy__pool *pool = branch->local.pool;
    eddy__shelf *shelf = EDDY__NEW(eddy__shelf);
    shelf->branch = branch;
    shelf->waiting_since = EDDY_NEVER;

    eddy__supply_lock();
    if (pool->sources[source] == NULL) {
        pool->sources[source] = EDDY__NEW(eddy__source);
        pool->sources[source]->pool = pool;
        pool->sources[source]->index = source;
    }
    shelf->source = pool->sources[source];
    shelf->next = shelf->source->shelves;
    shelf->source->shelves = shelf;
    eddy__supply_unlock();
    return branch->shelves[source] = shelf;
}

static eddy__branch *branch_new(eddy__pool *pool, eddy__station *station)
{
    eddy__branch *branch = EDDY__NEW(eddy__branch);
    branch->local.pool = pool;
    branch->local.loop = station->loop;
    branch->local.query_seconds = pool->query_seconds;
    branch->station = station;
    pool->references++;
    eddy__supply_lock();
    branch->next = pool->branches;
    pool->branches = branch;
    eddy__supply_unlock();

    eddy__shelf *shelf = eddy__branch_shelf(branch, EDDY__SOURCE_PRIMARY);
    eddy__branch_copy_options(branch);
    eddy__station_add(station, branch);
    shelf->unsettled = true;
    eddy__shelf_defer(shelf);
    return branch;
}

eddy__pool_local *eddy__pool_local_of(eddy__pool *pool)
{
    eddy__station *station = eddy__station_here();
    eddy__branch *branch = pool->branches;
    while (branch && branch->station != station)
        branch = branch->next;
    return &(branch ? branch : branch_new(pool, station))->local;
}

static void shelf_retire(eddy__shelf *shelf)
{
    while (!eddy__list_is_empty(&shelf->waiters))
        eddy__shelf_fail_waiters(shelf, EDDY_NEVER, EDDY_ECLOSED, "server shutting down");
    while (!eddy__list_is_empty(&shelf->members))
        eddy__member_abandon(EDDY__LIST_FIRST(&shelf->members, eddy__member, shelf_link));
    eddy__caps_review_claim(shelf->source);
    eddy__deferred_cancel(&shelf->service);
    eddy__alarm_stop(&shelf->alarm);
    eddy__supply_lock();
    eddy__link_remove(&shelf->inbox_link);
    eddy__supply_unlock();
}

void eddy__branch_retire(eddy__branch *branch)
{
    eddy__supply_lock();
    branch->station = NULL;
    eddy__supply_unlock();
    branch->freed = true;
    eddy__link_remove(&branch->link);
    eddy__monitors_review(branch);
    for (unsigned i = 0; i < EDDY__SOURCE_LIMIT; i++) {
        if (branch->shelves[i])
            shelf_retire(branch->shelves[i]);
    }
    eddy__slot slot = branch->local.borrower;
    branch->local.borrower = (eddy__slot){0};
    if (slot.state)
        slot.destroy(slot.state);
    eddy__pool_unref(branch->local.pool);
}
