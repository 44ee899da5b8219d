/* A service with planted faults, for the diagnosis to find. */
#include <eddy/eddy.h>

#include <stdlib.h>
#include <unistd.h>

static const char *database_url, *upstream_url;
static eddy_pg *pool;
static eddy_lane *thumbnails;
static eddy_instant spin_until;
static void *forgotten;

static eddy_status done(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy_reply_empty(request, 204);
}

__attribute__((noinline)) static void crunch_numbers(eddy_duration time)
{
    for (eddy_instant end = eddy_clock_now() + time; eddy_clock_now() < end;)
        continue;
}

static eddy_status block(eddy_request *request, void *arg)
{
    int64_t milliseconds = 0;
    EDDY_TRY(eddy_request_query_int(request, "ms", 0, 60000, &milliseconds));
    crunch_numbers(EDDY_MILLISECONDS(milliseconds));
    return done(request, arg);
}

static void tick_again(void *loop)
{
    if (eddy_clock_now() < spin_until)
        eddy_loop_next_tick(loop, tick_again, loop);
}

static eddy_status starve(eddy_request *request, void *arg)
{
    spin_until = eddy_clock_now() + EDDY_MILLISECONDS(300);
    tick_again(eddy_loop_current());
    return done(request, arg);
}

__attribute__((noinline)) static void remember_forever(size_t size)
{
    void **block = memset(malloc(size), 1, size);
    *block = forgotten;
    forgotten = block;
}

static eddy_status leak(eddy_request *request, void *arg)
{
    for (int i = 0; i < 256; i++)
        remember_forever(4096);
    return done(request, arg);
}

static eddy_status hold_connection(eddy_request *request, void *arg)
{
    eddy_pg *tx;
    EDDY_TRY(eddy_pg_begin(pool, NULL, &tx));
    EDDY_TRY(eddy_pg_execute(tx, EDDY_SQL("SELECT 1"), NULL));
    EDDY_TRY(eddy_task_sleep(EDDY_SECONDS(600)));
    return done(request, arg);
}

static eddy_status list_orders(eddy_request *request, void *arg)
{
    int64_t count = 1;
    EDDY_TRY(eddy_request_query_int(request, "count", 0, 1000, &count));
    for (int64_t id = 0; id < count; id++)
        EDDY_TRY(eddy_pg_execute(pool, EDDY_SQL("SELECT $1::bigint, 'hush'", 424242 + id), NULL));
    return done(request, arg);
}

static eddy_status slow_query(eddy_request *request, void *arg)
{
    EDDY_TRY(eddy_pg_execute(pool, EDDY_SQL("SELECT pg_sleep(1)"), NULL));
    return done(request, arg);
}

static eddy_status resize_picture(void *arg)
{
    (void)arg;
    usleep(100000);
    return EDDY_OK;
}

static eddy_status make_thumbnail(eddy_request *request, void *arg)
{
    EDDY_TRY(eddy_lane_run(thumbnails, resize_picture, NULL));
    return done(request, arg);
}

static eddy_status check_out(eddy_request *request, void *arg)
{
    eddy_span *span = eddy_span_start("price basket");
    eddy_span_int(span, "items", 3);
    EDDY_TRY(eddy_span_end(span, list_orders(request, arg)));
    EDDY_TRY(make_thumbnail(request, arg));
    eddy_client_reply reply;
    EDDY_TRY(eddy_fetch(&(eddy_client_request){.url = upstream_url}, &reply));
    eddy_log(EDDY_LOG_INFO, "checked out");
    return done(request, arg);
}

static eddy_status start(void *arg)
{
    (void)arg;
    EDDY_TRY(eddy_lane_new(&(eddy_lane_options){"thumbnails", 1, 2, false}, &thumbnails));
    eddy_pg_options options = {.url = database_url,
                               .max_connections = 1,
                               .min_connections = -1,
                               .wait_timeout = EDDY_SECONDS(600)};
    return database_url ? eddy_pg_open(&options, &pool) : EDDY_OK;
}

static eddy_status stop(void *arg)
{
    (void)arg;
    eddy_status status = pool ? eddy_pg_drain(pool) : EDDY_OK;
    eddy_pg_free(pool);
    return status;
}

int main(int argc, char **argv)
{
    const eddy_setting settings[] = {{"DATABASE_URL", "the database", .text = &database_url},
                                     {"UPSTREAM_URL", "what to call", .text = &upstream_url},
                                     {0}};
    eddy_service *service = eddy_service_new(argc, argv, settings);
    eddy_service_add(service, &(eddy_service_hooks){"shop", .start = start, .stop = stop}, NULL);
    eddy_router *router = eddy_service_router(service);
    eddy_route(router, "GET /", done, NULL);
    eddy_route(router, "GET /block", block, NULL);
    eddy_route(router, "GET /starve", starve, NULL);
    eddy_route(router, "GET /leak", leak, NULL);
    eddy_route(router, "GET /hold", hold_connection, NULL);
    eddy_route(router, "GET /orders", list_orders, NULL);
    eddy_route(router, "GET /slow", slow_query, NULL);
    eddy_route(router, "GET /thumbnail", make_thumbnail, NULL);
    eddy_route(router, "GET /checkout", check_out, NULL);
    return eddy_service_run(service);
}
