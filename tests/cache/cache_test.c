#include "cache/contract.h"

static eddy_status cache_keeps_the_contract(UNUSED void *arg)
{
    eddy_cache *cache = kept(eddy_cache_new(NULL), free_cache);
    return check_cache(cache, cache);
}

static eddy_status the_least_recently_used_goes_first(UNUSED void *arg)
{
    eddy_cache *cache = kept(eddy_cache_new(&(eddy_cache_options){.max_entries = 2}), free_cache);
    eddy_slice a = EDDY_LITERAL("a"), b = EDDY_LITERAL("b"), c = EDDY_LITERAL("c");
    CHECK(eddy_cache_set(cache, a, a, 0) == EDDY_OK && eddy_cache_set(cache, b, b, 0) == EDDY_OK);
    CHECK(cache_holds(cache, a, "a"));
    CHECK_OK(eddy_cache_set(cache, c, c, 0));
    CHECK(cache_holds(cache, a, "a") && cache_holds(cache, b, NULL) && cache_holds(cache, c, "c"));
    eddy_cache_stats stats = eddy_cache_measure(cache);
    CHECK(stats.entries == 2 && stats.hits == 3 && stats.misses == 1 && stats.evictions == 1);
    CHECK(eddy_scrape_total(eddy_metrics_scrape(eddy_task_arena()), "cache_hits_total").value == 3);
    return EDDY_OK;
}

static eddy_status bytes_are_bounded(UNUSED void *arg)
{
    eddy_cache *cache = kept(eddy_cache_new(&(eddy_cache_options){.max_bytes = 4000}), free_cache);
    eddy_slice bytes = noise(4000);
    for (size_t i = 1; i < 300; i++) {
        CHECK_OK(eddy_cache_set(cache, eddy_slice_first(bytes, i % 17),
                                eddy_slice_first(bytes, i * 997 % 3800), 0));
        CHECK(eddy_cache_measure(cache).bytes <= 4000);
    }
    CHECK_OK(eddy_cache_set(cache, KEY, KEY, 0));
    CHECK(eddy_cache_set(cache, KEY, bytes, 0) == EDDY_ELIMIT && cache_holds(cache, KEY, NULL));
    CHECK(eddy_cache_clear(cache) == EDDY_OK && eddy_cache_measure(cache).bytes == 0);
    return EDDY_OK;
}

static eddy_status invalidate_key(void *cache)
{
    CHECK(cache_holds(cache, KEY, "v"));
    return eddy_cache_invalidate(cache, KEY);
}

static eddy_status another_loop_can_invalidate(UNUSED void *arg)
{
    eddy_cache *cache = kept(eddy_cache_new(NULL), free_cache);
    CHECK_OK(eddy_cache_set(cache, KEY, EDDY_LITERAL("v"), 0));
    CHECK(on_loops(1, invalidate_key, cache) == EDDY_OK && cache_holds(cache, KEY, NULL));
    return EDDY_OK;
}

static eddy_status limiter_keeps_the_contract(UNUSED void *arg)
{
    eddy_limiter *limiter = kept(eddy_limiter_new(NULL), free_limiter);
    return check_limiter(limiter, limiter, kept(eddy_limiter_new(&brief_limit), free_limiter));
}

static eddy_status a_full_limiter_forgets_its_oldest_key(UNUSED void *arg)
{
    eddy_limiter *limiter =
        kept(eddy_limiter_new(&(eddy_limiter_options){.limit = 1, .max_keys = 2}), free_limiter);
    for (size_t length = 1; length <= 3; length++)
        CHECK(eddy_limiter_hit(limiter, eddy_slice_first(KEY, length)).allowed);
    CHECK(!eddy_limiter_hit(limiter, eddy_slice_first(KEY, 2)).allowed);
    CHECK(eddy_limiter_hit(limiter, eddy_slice_first(KEY, 1)).allowed);
    return EDDY_OK;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(cache_keeps_the_contract),   TASK_TEST(the_least_recently_used_goes_first),
        TASK_TEST(bytes_are_bounded),          TASK_TEST(another_loop_can_invalidate),
        TASK_TEST(limiter_keeps_the_contract), TASK_TEST(a_full_limiter_forgets_its_oldest_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
