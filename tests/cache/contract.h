/* What every cache and limiter must do, in this process or in Redis. */
#ifndef EDDY_TESTS_CONTRACT_H
#define EDDY_TESTS_CONTRACT_H

#include "task/in_task.h"

#define KEY EDDY_LITERAL("k\0y")

static inline bool cache_holds(eddy_cache *cache, eddy_slice key, const char *expected)
{
    eddy_slice value;
    eddy_status status = eddy_cache_get(cache, key, eddy_task_arena(), &value);
    return expected ? status == EDDY_OK && strcmp(value.data, expected) == 0
                    : status == EDDY_ENOTFOUND;
}

static inline eddy_status check_storing(eddy_cache *cache)
{
    eddy_slice large = noise(5000), lent;
    CHECK(cache_holds(cache, KEY, NULL));
    CHECK_OK(eddy_cache_set(cache, KEY, large, EDDY_NEVER));
    CHECK_OK(eddy_cache_get(cache, KEY, eddy_task_arena(), &lent));
    CHECK_OK(eddy_cache_set(cache, KEY, (eddy_slice){0}, 0));
    CHECK(cache_holds(cache, KEY, "") && cache_holds(cache, EDDY_LITERAL("k"), NULL));
    CHECK(eddy_slice_equal(lent, large));
    CHECK(eddy_cache_invalidate(cache, KEY) == EDDY_OK && cache_holds(cache, KEY, NULL));
    CHECK_OK(eddy_cache_set(cache, KEY, EDDY_LITERAL("brief"), EDDY_MILLISECONDS(2)));
    AWAIT(cache_holds(cache, KEY, NULL));
    CHECK_OK(eddy_cache_set(cache, KEY, EDDY_LITERAL("v"), 0));
    CHECK(eddy_cache_clear(cache) == EDDY_OK && cache_holds(cache, KEY, NULL));
    return EDDY_OK;
}

/* A loader that waits until it is let through. */
struct origin {
    eddy_cache *cache;
    _Atomic bool open;
    eddy_status status;
    _Atomic int loads;
};

static inline eddy_status load_from_origin(void *arg, UNUSED eddy_slice key, eddy_buffer *value)
{
    struct origin *origin = arg;
    origin->loads++;
    while (!origin->open)
        EDDY_TRY(eddy_task_sleep(EDDY_MILLISECONDS(1)));
    eddy_buffer_append_text(value, "loaded");
    return eddy_fail(origin->status, "from the origin");
}

static inline eddy_status fetch_from_origin(void *arg)
{
    struct origin *origin = arg;
    eddy_slice value;
    eddy_status status =
        eddy_cache_fetch(origin->cache, KEY, load_from_origin, origin, eddy_task_arena(), &value);
    if (status == EDDY_ECANCELED)
        return status;
    CHECK(status == origin->status);
    CHECK(status == EDDY_OK ? eddy_slice_is(value, "loaded")
                            : strcmp(eddy_last_error(), "from the origin") == 0);
    return EDDY_OK;
}

static inline eddy_status fetch_on_three_loops(void *origin)
{
    return on_loops(3, fetch_from_origin, origin);
}

static inline struct origin *origin_new(eddy_cache *cache, eddy_status status)
{
    struct origin *origin = eddy_arena_alloc(eddy_task_arena(), sizeof(*origin));
    *origin = (struct origin){cache, .status = status};
    return origin;
}

static inline eddy_status check_merging(eddy_cache *cache, eddy_status status)
{
    struct origin *origin = origin_new(cache, status);
    uint64_t merged = eddy_cache_measure(cache).merged;
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < 10; i++)
        eddy_group_start(group, NULL, fetch_from_origin, origin);
    eddy_group_start(group, NULL, fetch_on_three_loops, origin);
    AWAIT(eddy_cache_measure(cache).merged == merged + 12);
    origin->open = true;
    CHECK(eddy_group_wait(group) == EDDY_OK && origin->loads == 1);
    CHECK(cache_holds(cache, KEY, status == EDDY_OK ? "loaded" : NULL));
    return eddy_cache_clear(cache);
}

static inline eddy_status check_takeover(eddy_cache *cache)
{
    struct origin *origin = origin_new(cache, EDDY_OK);
    eddy_group *leader = eddy_group_new(), *follower = eddy_group_new();
    eddy_group_start(leader, NULL, fetch_from_origin, origin);
    eddy_group_start(follower, NULL, fetch_from_origin, origin);
    AWAIT(origin->loads == 1);
    eddy_group_cancel(leader);
    AWAIT(origin->loads == 2);
    origin->open = true;
    CHECK(eddy_group_wait(follower) == EDDY_OK && cache_holds(cache, KEY, "loaded"));
    return eddy_cache_clear(cache);
}

static inline eddy_status check_invalidation_during_load(eddy_cache *cache, eddy_cache *other)
{
    struct origin *origin = origin_new(cache, EDDY_OK);
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, fetch_from_origin, origin);
    AWAIT(origin->loads == 1);
    CHECK_OK(eddy_cache_invalidate(other, KEY));
    origin->open = true;
    CHECK(eddy_group_wait(group) == EDDY_OK && cache_holds(cache, KEY, NULL));
    return EDDY_OK;
}

/* `other` holds the same entries as `cache`. */
static inline eddy_status check_cache(eddy_cache *cache, eddy_cache *other)
{
    EDDY_TRY(check_storing(cache));
    EDDY_TRY(check_merging(cache, EDDY_ESQL));
    EDDY_TRY(check_merging(cache, EDDY_OK));
    EDDY_TRY(check_takeover(cache));
    return check_invalidation_during_load(cache, other);
}

struct contest {
    eddy_limiter *limiter;
    _Atomic int allowed;
};

static inline eddy_status hit_often(void *arg)
{
    struct contest *contest = arg;
    for (int i = 0; i < 80; i++)
        contest->allowed += eddy_limiter_hit(contest->limiter, KEY).allowed;
    return EDDY_OK;
}

/* `limiter` and `other` share the default limit of 100 a minute; `brief` allows 1 in 5 ms. */
static inline eddy_status check_limiter(eddy_limiter *limiter, eddy_limiter *other,
                                        eddy_limiter *brief)
{
    struct contest contest = {limiter, 0};
    CHECK(on_loops(3, hit_often, &contest) == EDDY_OK && contest.allowed == 100);
    eddy_limiter_verdict verdict = eddy_limiter_hit(other, KEY);
    CHECK(!verdict.allowed && verdict.limit == 100 && verdict.remaining == 0);
    CHECK(verdict.reset > 0 && verdict.reset <= EDDY_SECONDS(60));
    eddy_limiter_refund(limiter, KEY);
    CHECK(eddy_limiter_hit(other, KEY).allowed && !eddy_limiter_hit(other, KEY).allowed);
    eddy_limiter_refund(limiter, EDDY_LITERAL("new"));
    CHECK(eddy_limiter_hit(limiter, EDDY_LITERAL("new")).remaining == 99);
    CHECK(eddy_limiter_hit(brief, KEY).allowed);
    AWAIT(eddy_limiter_hit(brief, KEY).allowed);
    return EDDY_OK;
}

static const eddy_limiter_options brief_limit = {.limit = 1, .window = EDDY_MILLISECONDS(5)};

static inline void free_cache(void *cache)
{
    eddy_cache_free(cache);
}

static inline void free_limiter(void *limiter)
{
    eddy_limiter_free(limiter);
}

#endif
