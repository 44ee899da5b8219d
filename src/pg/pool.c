#include "pg/pool.h"

#include "pg/client.h"
#include "pg/target.h"
#include "pgpool/supply/report.h"
#include "task/task.h"

enum {
    MAX_SERVER_STATEMENTS = 256,
    MAX_LISTENERS = 64,
};

/* Below this layer, zero means no limit. */
static eddy_duration time_limit(eddy_duration given, eddy_duration usual)
{
    return given == EDDY_NEVER ? 0 : given ? given : usual;
}

static eddy_duration query_limit(const eddy_pg_options *options)
{
    /* The server gets the first chance, since its error says for sure that nothing was done. */
    eddy_duration on_server = time_limit(options->statement_timeout, 0);
    return time_limit(options->query_timeout,
                      on_server ? on_server + EDDY_SECONDS(1) : EDDY_SECONDS(30));
}

static eddy__pool_options server_options(const eddy_pg_options *options)
{
    uint32_t size = options->max_connections ? options->max_connections : 10;
    uint32_t least = options->min_connections < 0 ? 0 : options->min_connections ?: 2;
    return (eddy__pool_options){
        .size = size,
        .min_size = least < size ? least : size,
        .max_pinned = MAX_LISTENERS,
        .max_waiting = options->max_waiting ? options->max_waiting : 10000,
        .wait_timeout = time_limit(options->wait_timeout, EDDY_SECONDS(5)),
        .idle_timeout = time_limit(options->idle_timeout, EDDY_SECONDS(600)),
        .lifetime = time_limit(options->max_age, EDDY_SECONDS(3600)),
        .check_delay = EDDY_SECONDS(30),
        .leak_threshold = time_limit(options->leak_threshold, EDDY_SECONDS(30)),
    };
}

static void pass_event(void *arg, const eddy__pool_event *event)
{
    static const eddy_pg_event_kind kinds[] = {
        [EDDY__POOL_CONNECT] = EDDY_PG_CONNECT, [EDDY__POOL_ACQUIRE] = EDDY_PG_ACQUIRE,
        [EDDY__POOL_RELEASE] = EDDY_PG_RELEASE, [EDDY__POOL_REMOVE] = EDDY_PG_REMOVE,
        [EDDY__POOL_ERROR] = EDDY_PG_ERROR,     [EDDY__POOL_BREAKER] = EDDY_PG_BREAKER,
        [EDDY__POOL_LEAK] = EDDY_PG_LEAK,
    };
    const eddy__pg_pool *pool = arg;
    if (pool->freed)
        return;
    const eddy_pg_event passed = {
        .kind = kinds[event->kind],
        .host = event->host.name,
        .port = event->host.port,
        .replica = event->replica,
        .backend_pid = event->backend_pid,
        .detail = event->detail,
        .breaker = event->breaker,
    };
    pool->on_event(pool->event_arg, &passed);
}

static void open_servers(eddy__pg_pool *pool, const eddy_pg_options *options,
                         const eddy__pg_target *target)
{
    eddy__database_options database = target->database;
    database.name = options->name ? options->name : database.dbname;
    database.max_replica_lag = time_limit(options->max_replica_lag, EDDY_SECONDS(10));
    database.check_query = "";
    database.explain_failures = true;
    database.login_retry = EDDY_SECONDS(1);
    database.breaker = options->breaker;
    database.on_event = options->on_event ? pass_event : NULL;
    database.event_arg = pool;
    pool->database = eddy__database_new(&database);

    eddy__pool_options servers = server_options(options);
    pool->servers = eddy__pool_new(pool->database, target->user, NULL, &servers);
    eddy__pool_set_secret(pool->servers, target->password);
}

static eddy__pg_pool *pool_new(const eddy_pg_options *options, const eddy__pg_target *target)
{
    eddy__session_options streams = {
        .mode = EDDY__MODE_TRANSACTION,
        .max_prepared_statements = target->pgbouncer ? 0 : MAX_SERVER_STATEMENTS,
        .skip_greeting = true,
    };
    eddy__session_options queries = streams;
    queries.share_reads = !options->no_shared_reads && !target->pgbouncer;
    queries.query_timeout = query_limit(options);

    eddy__pg_pool *pool = EDDY__NEW(eddy__pg_pool);
    *pool = (eddy__pg_pool){
        .handle = {.pool = pool},
        .session_options = {[EDDY__PG_FOR_QUERIES] = queries, [EDDY__PG_FOR_STREAM] = streams},
        .pgbouncer = target->pgbouncer,
        .has_replicas = target->database.replica_count > 0,
        .local_settings = eddy__copy_text(target->local_settings),
        .max_result_size = options->max_result_size ? options->max_result_size : (size_t)64 << 20,
        .stream_patience = queries.query_timeout,
        .drain_timeout = time_limit(options->drain_timeout, EDDY_SECONDS(5)),
        .on_event = options->on_event,
        .event_arg = options->event_arg,
        .references = 1,
    };
    open_servers(pool, options, target);
    return pool;
}

static eddy_status check_time_limits(const eddy_pg_options *options)
{
    if ((options->wait_timeout | options->query_timeout | options->statement_timeout |
         options->idle_timeout | options->max_age | options->leak_threshold |
         options->max_replica_lag | options->drain_timeout) < 0)
        return eddy_fail(EDDY_EINVAL, "a time limit is negative; EDDY_NEVER turns one off");
    return EDDY_OK;
}

eddy_status eddy_pg_open(const eddy_pg_options *options, eddy_pg **pool)
{
    *pool = NULL;
    EDDY_TRY(check_time_limits(options));
    eddy_arena *arena = eddy_arena_new();
    eddy__pg_target target;
    eddy_status status = eddy__pg_target_of(arena, options, &target);
    if (status == EDDY_OK)
        *pool = &pool_new(options, &target)->handle;
    eddy_arena_free(arena);
    return status;
}

struct drain {
    eddy__pool_watch watch;
    eddy_task *task;
    bool done;
};

static void finish_drain(eddy__pool_watch *watch)
{
    struct drain *drain = EDDY__OWNER(watch, struct drain, watch);
    drain->done = true;
    eddy__task_wake(drain->task);
}

eddy_status eddy_pg_drain(eddy_pg *db)
{
    eddy__pg_pool *pool = db->pool;
    if (!atomic_exchange(&pool->draining, true)) {
        eddy_duration limit = pool->drain_timeout;
        eddy__database_drain(pool->database, limit ? eddy_clock_now() + limit : EDDY_NEVER);
    }
    struct drain drain = {.task = eddy_task_current()};
    eddy__pool_watch_start(&drain.watch, pool->database, EDDY__UNTIL_NO_SERVERS, finish_drain);
    eddy_status status = EDDY_OK;
    while (status == EDDY_OK && !drain.done)
        status = eddy__task_park("database connections to close");
    eddy__pool_watch_stop(&drain.watch);
    return status;
}

static void destroy(void *arg)
{
    eddy__pg_pool *pool = arg;
    free(pool->local_settings);
    free(pool);
}

void eddy__pg_pool_unref(eddy__pg_pool *pool)
{
    if (atomic_fetch_sub(&pool->references, 1) > 1)
        return;
    eddy__pool_free(pool->servers);
    eddy__database_free(pool->database, destroy, pool);
}

void eddy_pg_free(eddy_pg *db)
{
    if (db == NULL)
        return;
    EDDY__ASSERT(db == &db->pool->handle);
    db->pool->freed = true;
    eddy__pg_clients_sweep();
    eddy__pg_pool_unref(db->pool);
}

eddy_pg *eddy_pg_replica(eddy_pg *db, eddy_instant written_at)
{
    if (db->scope != NULL)
        return db;
    eddy_pg *replica = eddy_arena_alloc(eddy_task_arena(), sizeof(*replica));
    *replica = (eddy_pg){.pool = db->pool, .replica = true, .written_at = written_at};
    return replica;
}

eddy_pg_stats eddy_pg_measure(eddy_pg *db)
{
    eddy__pool_report report = eddy__pool_report_of(db->pool->servers);
    return (eddy_pg_stats){
        .total = report.servers,
        .idle = report.idle + report.used,
        .active = report.active,
        .waiting = report.waiting,
        .reachable = eddy__database_is_up(db->pool->database),
    };
}
