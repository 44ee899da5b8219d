#include "pg/scenario.h"

static void time_limits_have_their_own_errors(eddy_pg *db)
{
    eddy_pg *tx;
    eddy_status status;
    do { /* the first connection may take longer than this pool waits */
        OK(eddy_pg_begin(db, NULL, &tx));
        status = RUN(tx, "SET LOCAL statement_timeout = 20");
    } while (status == EDDY_EPOOLWAIT || status == EDDY_ETIMEDOUT);
    CHECK(RUN(db, "SELECT 1") == EDDY_EPOOLWAIT);
    FAILS(RUN(tx, "SELECT pg_sleep(600)"), EDDY_ESTOPPED, "57014");
    eddy_pg_rollback(tx);
}

static void a_slow_query_is_canceled(eddy_pg *db)
{
    CHECK(RUN(db, "SELECT pg_sleep(600)") == EDDY_ETIMEDOUT);
    eddy_pg_cursor *cursor;
    CHECK(eddy_pg_stream(db, EDDY_SQL("SELECT pg_sleep(600)"), &cursor) == EDDY_ETIMEDOUT);
}

static eddy_status select_one(void *db)
{
    return RUN(db, "SELECT 1");
}

static void the_queue_is_bounded(eddy_pg *db)
{
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    OK(RUN(tx, "SELECT 1"));
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < 4; i++)
        eddy_group_start(group, NULL, select_one, db);
    CHECK(eddy_group_wait(group) == EDDY_EBUSY);
    OK(eddy_pg_commit(tx));
}

static void no_state_reaches_the_next_task(eddy_pg *db)
{
    OK(RUN(db, "SELECT set_config('app.tenant', 'first', false)"));
    SAME(VALUE(db, "SELECT coalesce(current_setting('app.tenant', true), '')"), "");
    OK(eddy_pg_script(db, EDDY_SQL("SET work_mem = '77kB'")));
    SAME(VALUE(db, "SELECT current_setting('work_mem') = '77kB'"), "f");
    OK(RUN(db, "CREATE TEMP TABLE scratch ()"));
    FAILS(RUN(db, "TABLE scratch"), EDDY_ESQL, "42P01");
}

static unsigned events[EDDY_PG_LEAK + 1];
static char leak_report[512];

static void count_event(void *arg, const eddy_pg_event *event)
{
    (void)arg;
    events[event->kind]++;
}

static void keep_leak_report(eddy_log_level level, eddy_slice message)
{
    if (level >= EDDY_LOG_WARNING)
        snprintf(leak_report, sizeof(leak_report), "%.*s", EDDY_SLICE_ARGS(message));
}

static void a_held_connection_is_reported(eddy_pg *db)
{
    eddy_log_set_sink(keep_leak_report);
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    eddy_sql first = EDDY_SQL("SELECT $1 AS held", "secret");
    OK(eddy_pg_execute(tx, first, NULL));
    CHECK(eddy_pg_measure(db).active == 1);
    while (events[EDDY_PG_LEAK] == 0)
        OK(eddy_task_sleep(EDDY_MILLISECONDS(10)));
    CHECK(
        strstr(leak_report, eddy_arena_printf(eddy_task_arena(), "pool_fixture.c:%d", first.line)));
    CHECK(strstr(leak_report, "AS held") && !strstr(leak_report, "secret"));
    OK(eddy_pg_commit(tx));
    OK(eddy_pg_drain(db));
    CHECK(events[EDDY_PG_CONNECT] == 1 && events[EDDY_PG_REMOVE] == 1);
    CHECK(events[EDDY_PG_ACQUIRE] > 0 && events[EDDY_PG_RELEASE] > 0);
}

static eddy_status drain(void *db)
{
    return eddy_pg_drain(db);
}

static void a_drain_lets_transactions_end(eddy_pg *db)
{
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    OK(RUN(tx, "CREATE TABLE t ()"));
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, drain, db);
    OK(eddy_task_yield());
    CHECK(RUN(db, "SELECT 1") == EDDY_ECLOSED);
    OK(RUN(tx, "INSERT INTO t DEFAULT VALUES"));
    OK(eddy_pg_commit(tx));
    OK(eddy_group_wait(group));
}

static void a_drain_has_a_deadline(eddy_pg *db)
{
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    OK(RUN(tx, "SELECT 1"));
    OK(eddy_pg_drain(db));
    CHECK(eddy_pg_commit(tx) == EDDY_ECLOSED);
}

static void a_listener_survives_a_reconnect(eddy_pg *db)
{
    const char *channel = "New \"orders\"";
    eddy_pg_listener *listener;
    eddy_pg_notification note;
    OK(eddy_pg_listen(db, channel, &listener));
    for (int round = 0; round < 2; round++) {
        eddy_instant before = eddy_task_tighten_deadline(EDDY_MILLISECONDS(5));
        CHECK(eddy_pg_listener_next(listener, &note) == EDDY_ETIMEDOUT);
        eddy_task_restore_deadline(before);
        OK(RUN(db, "SELECT pg_notify($1, 'é')", channel));
        OK(eddy_pg_listener_next(listener, &note));
        CHECK(!note.missed && strcmp(note.payload, "é") == 0);
        OK(RUN(db, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                   "WHERE datname = current_database() AND pid <> pg_backend_pid()"));
        OK(eddy_pg_listener_next(listener, &note));
        CHECK(note.missed);
    }
    eddy_pg_listener_close(listener);
}

static void migrations_apply_once_and_in_order(eddy_pg *db)
{
    eddy_pg_migration steps[] = {
        {"table", .script = "CREATE TABLE t (n int); INSERT INTO t VALUES (1)"},
        {"adopted", "SELECT 1 / 0", .is_present = "SELECT true"},
        {"more", .script = "INSERT INTO t VALUES (2); SELECT 1 / 0"},
    };
    FAILS(eddy_pg_migrate(db, steps, 3), EDDY_ESQL, "migration 3 (more)");
    steps[2].script = "INSERT INTO t VALUES (4)";
    OK(eddy_pg_migrate(db, steps, 3));
    OK(eddy_pg_migrate(db, steps, 2));
    SAME(VALUE(db, "SELECT sum(n) FROM t"), "5");
    steps[1].name = "other";
    FAILS(eddy_pg_migrate(db, steps, 3), EDDY_EINVAL, "\"adopted\"");
}

int main(int argc, char **argv)
{
    (void)argc;
    const eddy_duration brief = EDDY_MILLISECONDS(100);
    const struct scenario scenarios[] = {
        SCENARIO(time_limits_have_their_own_errors, .max_connections = 1, .wait_timeout = brief),
        SCENARIO(a_slow_query_is_canceled, .max_connections = 1, .query_timeout = brief),
        SCENARIO(the_queue_is_bounded, .max_connections = 1, .max_waiting = 3),
        SCENARIO(no_state_reaches_the_next_task, .max_connections = 1),
        SCENARIO(a_held_connection_is_reported, .max_connections = 1, .leak_threshold = brief,
                 .on_event = count_event),
        SCENARIO(a_drain_lets_transactions_end, .drain_timeout = EDDY_NEVER),
        SCENARIO(a_drain_has_a_deadline, .drain_timeout = brief),
        SCENARIO(a_listener_survives_a_reconnect, .max_connections = 1, .min_connections = -1),
        SCENARIO(migrations_apply_once_and_in_order),
        {0},
    };
    return scenario_main(argv[1], scenarios);
}
