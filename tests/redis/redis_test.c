#include "cache/contract.h"
#include "process/children.h"

#include "redis/client.h"

static eddy_process *server;
static eddy_redis *redis;
static eddy_redis_reply reply;

/* Sends the words of `line`. */
static eddy_status send_to(eddy_redis *client, const char *line)
{
    eddy_slice words[8], rest = eddy_slice_of(line);
    size_t count = 0;
    while (eddy_slice_split(&rest, ' ', &words[count]))
        count++;
    return eddy_redis_command(client, (eddy_redis_words){words, count}, eddy_task_arena(), &reply);
}

static eddy_status start_server(void)
{
    eddy_process_options options = {EDDY_ARGV("setpriv", "--pdeathsig=KILL", "redis-server",
                                              "--port", "0", "--unixsocket", "redis.sock", "--save",
                                              "", "--requirepass", "p@ss"),
                                    .timeout = EDDY_NEVER};
    EDDY_TRY(eddy_process_start(&options, &server));
    eddy_reader *log = eddy_process_output(server);
    for (eddy_slice line = EDDY_LITERAL(""); !memmem(line.data, line.len, "to accept", 9);)
        EDDY_TRY(eddy_reader_line(log, 0, &line));
    return EDDY_OK;
}

static eddy_status kill_server(void)
{
    eddy_process_signal(server, SIGKILL);
    return eddy_process_wait(server, &(eddy_process_exit){0});
}

static void free_client(void *client)
{
    eddy_redis_free(client);
}

static eddy_redis *client_with(const char *login, eddy_redis_options options)
{
    eddy_redis *client;
    options.url =
        eddy_arena_printf(eddy_task_arena(), "unix://%s%s/redis.sock", login, scratch_path);
    options.timeout = options.timeout ? options.timeout : PATIENCE;
    return eddy_redis_new(&options, &client) == EDDY_OK ? kept(client, free_client) : NULL;
}

static eddy_redis *new_client(eddy_redis_options options)
{
    return client_with(":p%40ss@", options);
}

static eddy_status set_up(void)
{
    redis = new_client((eddy_redis_options){0});
    return start_server();
}

static eddy_status replies_keep_their_kind(UNUSED void *arg)
{
    CHECK_OK(set_up());
    eddy_slice bytes = noise(300000);
    CHECK_OK(eddy_redis_command(
        redis, EDDY_REDIS_WORDS(EDDY_LITERAL("SET"), EDDY_LITERAL("a"), bytes), NULL, NULL));
    CHECK(send_to(redis, "MGET a b") == EDDY_OK && reply.kind == EDDY_REDIS_ARRAY);
    CHECK(reply.count == 2 && eddy_slice_equal(reply.items[0].text, bytes));
    CHECK(reply.items[1].kind == EDDY_REDIS_NIL);
    CHECK(send_to(redis, "DECR n") == EDDY_OK && reply.integer == -1);
    for (int i = 0; i < 20; i++)
        CHECK_FAILS(send_to(redis, "LPUSH a x"), EDDY_EINVAL, "WRONGTYPE");
    CHECK(eddy_redis_breaker_state(redis) == EDDY_BREAKER_CLOSED);
    CHECK_FAILS(send_to(redis, "multi"), EDDY_EINVAL, "tasks share");
    CHECK_FAILS(send_to(redis, "XREAD BLOCK 0 STREAMS s 0"), EDDY_EINVAL, "tasks share");
    CHECK_OK(send_to(redis, "XREAD STREAMS block 0"));

    eddy_redis *small = new_client((eddy_redis_options){.max_bytes = 1000});
    CHECK_FAILS(send_to(small, "GET a"), EDDY_ELIMIT, "over 1000 bytes");
    CHECK(send_to(small, "GET n") == EDDY_OK && eddy_slice_is(reply.text, "-1"));
    return EDDY_OK;
}

static eddy_status echo_own_number(void *next)
{
    const char *number = eddy_arena_printf(eddy_task_arena(), "%d", ++*(int *)next);
    EDDY_TRY(send_to(redis, eddy_arena_printf(eddy_task_arena(), "ECHO %s", number)));
    CHECK(eddy_slice_is(reply.text, number));
    return EDDY_OK;
}

static eddy_status pipelined_replies_skip_tasks_that_left(UNUSED void *arg)
{
    static int next;
    CHECK(set_up() == EDDY_OK && send_to(redis, "PING") == EDDY_OK);
    eddy_group *groups[] = {eddy_group_new(), eddy_group_new()};
    for (int i = 0; i < 200; i++)
        eddy_group_start(groups[i % 2], NULL, echo_own_number, &next);
    CHECK_OK(eddy_task_yield());
    eddy_group_cancel(groups[0]);
    CHECK_OK(eddy_group_wait(groups[1]));
    CHECK(send_to(redis, "INFO clients") == EDDY_OK && strstr(reply.text.data, "ed_clients:1\r"));

    redis = new_client((eddy_redis_options){.max_pending = 3});
    for (int i = 0; i < 3; i++)
        eddy_group_start(groups[1], NULL, echo_own_number, &next);
    CHECK(eddy_task_yield() == EDDY_OK && send_to(redis, "PING") == EDDY_EBUSY);
    return eddy_group_wait(groups[1]);
}

static eddy_status a_bad_login_is_named_without_the_password(UNUSED void *arg)
{
    CHECK_OK(set_up());
    eddy_redis_options defaults = {0};
    CHECK_FAILS(send_to(client_with(":secret@", defaults), "GET a"), EDDY_EDENIED, "WRONGPASS");
    CHECK(strstr(eddy_last_error(), "secret") == NULL);
    CHECK_FAILS(send_to(client_with("", defaults), "GET a"), EDDY_EDENIED, "NOAUTH");
    CHECK_OK(send_to(client_with("default:p@ss@", defaults), "GET a"));
    return EDDY_OK;
}

static eddy_status an_outage_opens_the_breaker_and_heals(UNUSED void *arg)
{
    CHECK_OK(set_up());
    redis = new_client((eddy_redis_options){.breaker.reset_timeout = EDDY_MILLISECONDS(50)});
    CHECK(send_to(redis, "PING") == EDDY_OK && kill_server() == EDDY_OK);
    AWAIT(send_to(redis, "PING") == EDDY_ECONNECT);
    AWAIT(send_to(redis, "PING") == EDDY_EBREAKER);

    eddy_cache *cache = kept(eddy_redis_cache(redis, "c", 0), free_cache);
    struct origin origin = {cache, .open = true};
    CHECK(fetch_from_origin(&origin) == EDDY_OK && origin.loads == 1);
    CHECK(eddy_cache_invalidate(cache, KEY) != EDDY_OK);
    eddy_limiter *limiter =
        kept(eddy_redis_limiter(redis, "l", &(eddy_limiter_options){.limit = 1}), free_limiter);
    CHECK(eddy_limiter_hit(limiter, KEY).allowed && !eddy_limiter_hit(limiter, KEY).allowed);

    CHECK_OK(start_server());
    AWAIT(send_to(redis, "PING") == EDDY_OK);
    CHECK(eddy_redis_breaker_state(redis) == EDDY_BREAKER_CLOSED);
    return EDDY_OK;
}

static eddy_status silence_ends_a_command_which_is_not_sent_again(UNUSED void *arg)
{
    CHECK_OK(set_up());
    eddy_redis *hasty = new_client((eddy_redis_options){
        .timeout = EDDY_MILLISECONDS(200), .breaker.reset_timeout = EDDY_MILLISECONDS(1)});
    AWAIT(send_to(hasty, "PING") == EDDY_OK);
    eddy_process_signal(server, SIGSTOP);
    CHECK_FAILS(send_to(hasty, "INCR n"), EDDY_EUNKNOWN, "no answer for 0.2 s");
    CHECK(send_to(hasty, "INCR m") != EDDY_OK);
    eddy_process_signal(server, SIGCONT);
    AWAIT(send_to(hasty, "MGET n m") == EDDY_OK);
    CHECK(reply.items[0].kind == EDDY_REDIS_NIL || eddy_slice_is(reply.items[0].text, "1"));
    CHECK(reply.items[1].kind == EDDY_REDIS_NIL);
    return EDDY_OK;
}

static eddy_status cache_keeps_the_contract_across_clients(UNUSED void *arg)
{
    CHECK_OK(set_up());
    eddy_redis *second = new_client((eddy_redis_options){0});
    eddy_cache *neighbour = kept(eddy_redis_cache(redis, "a*:b", 0), free_cache);
    CHECK_OK(eddy_cache_set(neighbour, KEY, EDDY_LITERAL("apart"), 0));
    CHECK_OK(check_cache(kept(eddy_redis_cache(redis, "a*", 0), free_cache),
                         kept(eddy_redis_cache(second, "a*", 0), free_cache)));
    CHECK(cache_holds(neighbour, KEY, "apart"));
    return EDDY_OK;
}

static eddy_status limiter_keeps_the_contract_across_clients(UNUSED void *arg)
{
    CHECK_OK(set_up());
    eddy_redis *second = new_client((eddy_redis_options){0});
    return check_limiter(kept(eddy_redis_limiter(redis, "a", NULL), free_limiter),
                         kept(eddy_redis_limiter(second, "a", NULL), free_limiter),
                         kept(eddy_redis_limiter(redis, "b", &brief_limit), free_limiter));
}

static void urls_are_read_or_refused(UNUSED void **state)
{
    static const char *const bad[] = {"",
                                      "localhost",
                                      "http://h",
                                      "redis://",
                                      "redis://h:0",
                                      "redis://h:x",
                                      "redis://h/one",
                                      "redis://:%z@h",
                                      "redis://h?db=1",
                                      "unix://sock"};
    eddy_arena *arena = eddy_arena_new();
    eddy__redis_url url;
    for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
        assert_int_equal(eddy__redis_url_parse(bad[i], arena, &url), EDDY_EINVAL);
    assert_int_equal(eddy__redis_url_parse(" REDISS://u:a%2Fb@[::1]:7/2\n", arena, &url), EDDY_OK);
    assert_true(url.tls && url.port == 7);
    assert_string_equal(
        eddy_arena_printf(arena, "%s %s %s %s", url.user, url.password, url.host, url.database),
        "u a/b ::1 2");
    assert_int_equal(eddy__redis_url_parse("redis://[::1]/", arena, &url), EDDY_OK);
    assert_true(!url.tls && url.port == 6379 && !url.password && !url.database);
    eddy_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(replies_keep_their_kind),
        TASK_TEST(pipelined_replies_skip_tasks_that_left),
        TASK_TEST(a_bad_login_is_named_without_the_password),
        TASK_TEST(an_outage_opens_the_breaker_and_heals),
        TASK_TEST(silence_ends_a_command_which_is_not_sent_again),
        TASK_TEST(cache_keeps_the_contract_across_clients),
        TASK_TEST(limiter_keeps_the_contract_across_clients),
        cmocka_unit_test(urls_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, remove_scratch);
}
