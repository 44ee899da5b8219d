#include "pgpool/supply/caps.h"

/* When pools outnumber places they take turns. A turn must be long beside a login. */
static const eddy_duration TURN = EDDY_MILLISECONDS(25);

eddy__quota *eddy__quota_new(uint32_t limit)
{
    eddy__quota *quota = EDDY__NEW(eddy__quota);
    quota->references = 1;
    quota->poorest = UINT32_MAX;
    quota->limit = limit;
    return quota;
}

void eddy__quota_free(eddy__quota *quota)
{
    if (quota && --quota->references == 0)
        free(quota);
}

uint32_t eddy__quota_used(const eddy__quota *quota)
{
    return quota->used;
}

static bool has_room(const eddy__quota *quota)
{
    return quota->limit == 0 || quota->used < quota->limit;
}

static bool has_waiters(const eddy__source *source)
{
    EDDY__EACH_SHELF(source, shelf) {
        if (shelf->waiting_since != EDDY_NEVER)
            return true;
    }
    return false;
}

/* Among equals, the one that has starved longest. */
static eddy__source *find_poorest(const eddy__quota *quota, uint32_t *starved)
{
    eddy__source *poorest = NULL;
    *starved = 0;
    EDDY__LIST_EACH(&quota->starved, eddy__source, starved_link, source) {
        ++*starved;
        if (poorest == NULL || source->live + source->opening < poorest->live + poorest->opening)
            poorest = source;
    }
    return poorest;
}

static void publish_need(eddy__quota *quota)
{
    uint32_t starved;
    const eddy__source *poorest = find_poorest(quota, &starved);
    uint32_t need = starved > quota->evicting ? poorest->live + poorest->opening : UINT32_MAX;
    if (atomic_exchange(&quota->poorest, need) <= need)
        return;
    /* Busy shelves will notice by themselves. */
    EDDY__LIST_EACH(&quota->places, eddy__place, link, place) {
        if (place->member->shelf->in_state[EDDY__MEMBER_IDLE] > 0)
            eddy__shelf_poke_locked(place->member->shelf);
    }
}

bool eddy__caps_claim_locked(eddy__source *source)
{
    source->claiming = true;
    for (; source->claimed < EDDY__CAP_COUNT; source->claimed++) {
        eddy__quota *quota = source->pool->caps[source->claimed];
        if (!has_room(quota)) {
            if (!atomic_exchange(&source->starved, true))
                eddy__list_append(&quota->starved, &source->starved_link);
            publish_need(quota);
            return false;
        }
        quota->used++;
    }
    return true;
}

bool eddy__caps_have_room_locked(const eddy__source *source)
{
    for (unsigned i = source->claimed; i < EDDY__CAP_COUNT; i++) {
        if (!has_room(source->pool->caps[i]))
            return false;
    }
    return true;
}

static void stop_starving(eddy__source *source)
{
    eddy__link_remove(&source->starved_link);
    source->starved = false;
}

static void share_out(eddy__quota *quota)
{
    while (has_room(quota) && !eddy__list_is_empty(&quota->starved)) {
        uint32_t starved;
        eddy__source *poorest = find_poorest(quota, &starved);
        stop_starving(poorest);
        if (eddy__caps_claim_locked(poorest)) {
            EDDY__EACH_SHELF(poorest, shelf)
                eddy__shelf_poke_locked(shelf);
        }
    }
    publish_need(quota);
}

void eddy__quota_set_limit_locked(eddy__quota *quota, uint32_t limit)
{
    quota->limit = limit;
    share_out(quota);

    uint32_t kept = 0;
    EDDY__LIST_EACH(&quota->places, eddy__place, link, place) {
        eddy__member *member = place->member;
        if (limit != 0 && member->retired == NULL && ++kept > limit)
            eddy__member_retire_locked(member, "evicted");
    }
}

void eddy__quota_set_limit(eddy__quota *quota, uint32_t limit)
{
    eddy__supply_lock();
    eddy__quota_set_limit_locked(quota, limit);
    eddy__supply_unlock();
}

static bool needs_claim(const eddy__source *source)
{
    return has_waiters(source) && !source->pool->database->paused;
}

void eddy__caps_review_claim(eddy__source *source)
{
    if (!source->claiming || needs_claim(source))
        return;
    eddy__supply_lock();
    if (!needs_claim(source)) {
        unsigned claimed = source->claimed;
        source->claimed = 0;
        source->claiming = false;
        stop_starving(source);
        for (unsigned i = 0; i < EDDY__CAP_COUNT; i++) {
            source->pool->caps[i]->used -= i < claimed;
            share_out(source->pool->caps[i]);
        }
    }
    eddy__supply_unlock();
}

void eddy__caps_count_locked(eddy__member *member, bool sized, bool opening, bool live)
{
    eddy__source *source = member->source;
    source->sized += (uint32_t)(sized - member->is_sized);
    source->opening += (uint32_t)(opening - member->is_opening);
    source->live += (uint32_t)(live - member->is_live);
    member->is_sized = sized;
    member->is_opening = opening;
    member->is_live = live;
    eddy__source_poke_waiting_locked(source);
}

void eddy__caps_enter_locked(eddy__member *member)
{
    eddy__source *source = member->source;
    eddy__pool *pool = source->pool;
    source->claimed = 0;
    source->claiming = false;
    for (unsigned i = 0; i < EDDY__CAP_COUNT; i++) {
        member->places[i].member = member;
        eddy__list_append(&pool->caps[i]->places, &member->places[i].link);
    }
    eddy__list_append(&pool->database->members, &member->database_link);
    pool->database->servers++;
    pool->members++;
    source->members++;
    eddy__caps_count_locked(member, true, true, false);
}

void eddy__caps_leave_locked(eddy__member *member)
{
    eddy__pool *pool = member->source->pool;
    eddy__caps_count_locked(member, false, false, false);
    eddy__link_remove(&member->database_link);
    pool->database->servers--;
    pool->members--;
    member->source->members--;
    if (member->evicted_for)
        member->evicted_for->evicting--;
    /* The database's first, so that whoever gets the user's place may find both. */
    for (unsigned i = EDDY__CAP_COUNT; i-- > 0;) {
        eddy__link_remove(&member->places[i].link);
        pool->caps[i]->used--;
        share_out(pool->caps[i]);
    }
}

static eddy_instant owed_at(const eddy__member *member, const eddy__quota *quota)
{
    uint32_t poorest = EDDY__PEEK(quota->poorest);
    if (poorest == UINT32_MAX)
        return EDDY_NEVER;
    if (EDDY__PEEK(member->source->live) > poorest + 1)
        return 0;
    bool spare = member->state == EDDY__MEMBER_IDLE && !has_waiters(member->source);
    if (poorest == 0)
        return spare ? 0 : member->ready_at + TURN;
    return spare ? member->released_at + TURN : EDDY_NEVER;
}

eddy_instant eddy__caps_owed_at(const eddy__member *member)
{
    eddy_instant user = owed_at(member, member->source->pool->caps[EDDY__CAP_USER]);
    eddy_instant database = owed_at(member, member->source->pool->caps[EDDY__CAP_DATABASE]);
    return user < database ? user : database;
}

bool eddy__caps_evict(eddy__member *member)
{
    eddy_instant now = eddy__shelf_now(member->shelf);
    eddy__supply_lock();
    for (unsigned i = 0; i < EDDY__CAP_COUNT && member->evicted_for == NULL; i++) {
        eddy__quota *quota = member->source->pool->caps[i];
        publish_need(quota);
        if (owed_at(member, quota) > now)
            continue;
        member->evicted_for = quota;
        quota->evicting++;
        publish_need(quota);
    }
    bool evicted = member->evicted_for != NULL;
    eddy__supply_unlock();
    return evicted;
}

static bool may_pin_locked(const eddy__pool *pool)
{
    for (unsigned i = 0; i < EDDY__CAP_COUNT; i++) {
        const eddy__quota *quota = pool->caps[i];
        if (quota->limit != 0 && quota->pinned + 1 >= quota->limit)
            return false;
    }
    return pool->pinned < pool->options.max_pinned;
}

static void set_pinned_locked(eddy__member *member, bool pinned)
{
    eddy__pool *pool = member->source->pool;
    int change = pinned ? 1 : -1;
    member->uplink.server.is_pinned = pinned;
    eddy__tally(&member->shelf->pinned, change);
    pool->pinned += (uint32_t)change;
    for (unsigned i = 0; i < EDDY__CAP_COUNT; i++)
        pool->caps[i]->pinned += (uint32_t)change;
    eddy__caps_count_locked(member, !pinned, false, !pinned);
}

bool eddy__server_pin(eddy__server *server)
{
    eddy__member *member = eddy__member_of(server);
    eddy__supply_lock();
    if (!server->is_pinned && may_pin_locked(member->source->pool))
        set_pinned_locked(member, true);
    eddy__supply_unlock();
    return server->is_pinned;
}

void eddy__server_unpin(eddy__server *server)
{
    if (!server->is_pinned)
        return;
    eddy__member *member = eddy__member_of(server);
    eddy__supply_lock();
    uint32_t size = member->source->pool->options.size;
    if (size != 0 && member->source->sized >= size)
        member->retired = "too many servers in the pool";
    set_pinned_locked(member, false);
    eddy__supply_unlock();
}
