/* A cache and a rate limiter: in this process, or shared through the Redis at URL [CA_FILE]. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status load_profile(void *arg, eddy_slice key, eddy_buffer *value)
{
    (void)arg;
    puts("loading");
    eddy_buffer_printf(value, "the profile of %.*s", EDDY_SLICE_ARGS(key));
    return EDDY_OK;
}

static eddy_status show_profile(eddy_cache *cache, eddy_limiter *limiter, eddy_slice user)
{
    if (!eddy_limiter_hit(limiter, user).allowed) {
        puts("too many requests");
        return EDDY_OK;
    }
    eddy_slice profile;
    EDDY_TRY(eddy_cache_fetch(cache, user, load_profile, NULL, eddy_task_arena(), &profile));
    puts(profile.data);
    return EDDY_OK;
}

static eddy_status visit_twice(eddy_redis *redis)
{
    eddy_limiter_options rate = {.limit = 3, .window = EDDY_SECONDS(600)};
    eddy_cache_options bounds = {.name = "profiles", .max_entries = 5000, .ttl = EDDY_SECONDS(600)};
    eddy_cache *cache =
        redis ? eddy_redis_cache(redis, bounds.name, bounds.ttl) : eddy_cache_new(&bounds);
    eddy_limiter *limiter =
        redis ? eddy_redis_limiter(redis, "visits", &rate) : eddy_limiter_new(&rate);

    eddy_status status = EDDY_OK;
    for (int i = 0; i < 2 && status == EDDY_OK; i++)
        status = show_profile(cache, limiter, EDDY_LITERAL("ada"));
    eddy_limiter_free(limiter);
    eddy_cache_free(cache);
    return status;
}

static void free_redis(void *redis)
{
    eddy_redis_free(redis);
}

static eddy_status run(void *arg)
{
    char **argv = arg;
    if (argv[1] == NULL)
        return visit_twice(NULL);

    eddy_redis *redis;
    eddy_redis_options options = {.url = argv[1], .ca_file = argv[2], .timeout = EDDY_SECONDS(30)};
    EDDY_TRY(eddy_redis_new(&options, &redis));
    eddy_task_defer(free_redis, redis);

    eddy_redis_reply reply;
    EDDY_TRY(eddy_redis_command(redis, EDDY_REDIS_WORDS(EDDY_LITERAL("INCR"), EDDY_LITERAL("runs")),
                                eddy_task_arena(), &reply));
    printf("run %lld\n", (long long)reply.integer);
    return visit_twice(redis);
}

int main(int argc, char **argv)
{
    (void)argc;
    return eddy_main(run, argv);
}
