#include "pg/scenario.h"

#define CREATE_TABLE(db) OK(RUN(db, "CREATE TABLE t (n int)"))
#define CONTENTS(db) VALUE(db, "SELECT array(SELECT n FROM t ORDER BY n)")
#define ENDLESS "SELECT generate_series(1, 2000000000)"

static eddy_pg *begin_with_insert(eddy_pg *db, int n)
{
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    OK(RUN(tx, "INSERT INTO t VALUES ($1)", n));
    return tx;
}

static eddy_status insert_and_return(void *db)
{
    begin_with_insert(db, 1);
    return EDDY_OK;
}

static void any_exit_but_a_commit_rolls_back(eddy_pg *db)
{
    CREATE_TABLE(db);
    OK(eddy_task_call(NULL, insert_and_return, db));
    eddy_pg_rollback(begin_with_insert(db, 2));
    OK(eddy_pg_commit(begin_with_insert(db, 3)));
    SAME(CONTENTS(db), "{3}");
}

static void a_stale_handle_touches_nothing(eddy_pg *db)
{
    CREATE_TABLE(db);
    eddy_pg *stale = begin_with_insert(db, 1);
    OK(eddy_pg_commit(stale));
    eddy_pg *next = begin_with_insert(db, 2);
    FAILS(RUN(stale, "DELETE FROM t"), EDDY_EINVAL, "has ended");
    FAILS(eddy_pg_commit(stale), EDDY_EINVAL, "has ended");
    eddy_pg_rollback(stale);
    OK(eddy_pg_commit(next));
    SAME(CONTENTS(db), "{1,2}");
}

static void a_commit_that_rolls_back_is_an_error(eddy_pg *db)
{
    OK(RUN(db, "CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)"));
    eddy_pg *tx = begin_with_insert(db, 1);
    FAILS(RUN(tx, "SELECT 1 / 0"), EDDY_ESQL, "22012");
    FAILS(RUN(tx, "SELECT 1"), EDDY_ESQL, "25P02");
    FAILS(eddy_pg_commit(tx), EDDY_ESQL, "rolled back");
    SAME(eddy_pg_last_error()->sqlstate, "22012");
    tx = begin_with_insert(db, 2);
    OK(RUN(tx, "INSERT INTO t VALUES (2)"));
    FAILS(eddy_pg_commit(tx), EDDY_ESQL, "23505");
    SAME(CONTENTS(db), "{}");
}

static void transaction_sql_is_refused(eddy_pg *db)
{
    CREATE_TABLE(db);
    FAILS(RUN(db, " /* c */ begin"), EDDY_EINVAL, "eddy_pg_begin()");
    FAILS(RUN(db, "SET work_mem = '1MB'"), EDDY_EINVAL, "SET LOCAL");
    FAILS(eddy_pg_script(db, EDDY_SQL("BEGIN; INSERT INTO t VALUES (1)")), EDDY_EINVAL,
          "eddy_pg_begin()");
    eddy_pg *tx = begin_with_insert(db, 2);
    FAILS(RUN(tx, "COMMIT"), EDDY_EINVAL, "eddy_pg_commit()");
    OK(eddy_pg_commit(tx));
    SAME(CONTENTS(db), "{2}");
}

static void savepoints_nest(eddy_pg *db)
{
    CREATE_TABLE(db);
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    eddy_pg *kept = begin_with_insert(tx, 1);
    eddy_pg *failing = begin_with_insert(kept, 2);
    FAILS(RUN(tx, "SELECT 1"), EDDY_EINVAL, "savepoint");
    FAILS(RUN(failing, "SELECT 1 / 0"), EDDY_ESQL, "22012");
    FAILS(eddy_pg_commit(failing), EDDY_ESQL, "rolled back");
    OK(eddy_pg_commit(kept));
    eddy_pg *dropped = begin_with_insert(tx, 3);
    begin_with_insert(dropped, 4);
    eddy_pg_rollback(dropped);
    OK(eddy_pg_commit(tx));
    SAME(CONTENTS(db), "{1}");
}

static eddy_status increment(eddy_pg *tx, void *attempts)
{
    ++*(int *)attempts;
    const char *before = VALUE(tx, "SELECT n FROM t");
    return RUN(tx, "UPDATE t SET n = $1::int + 1", before);
}

static int attempts;

static eddy_status increment_serializably(void *db)
{
    const eddy_pg_tx_options options = {EDDY_PG_SERIALIZABLE, .retries = 100};
    return eddy_pg_transact(db, &options, increment, &attempts);
}

static eddy_status always_conflict(eddy_pg *tx, void *count)
{
    ++*(int *)count;
    return RUN(tx, "DO 'BEGIN RAISE serialization_failure; END'");
}

static void serialisation_failures_are_retried(eddy_pg *db)
{
    OK(RUN(db, "CREATE TABLE t AS SELECT 0 AS n"));
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < 8; i++)
        eddy_group_start(group, NULL, increment_serializably, db);
    OK(eddy_group_wait(group));
    SAME(CONTENTS(db), "{8}");

    attempts = 0;
    FAILS(eddy_pg_transact(db, &(eddy_pg_tx_options){.retries = 2}, always_conflict, &attempts),
          EDDY_ESQL, "40001");
    CHECK(attempts == 3);
    FAILS(eddy_pg_transact(db, &(eddy_pg_tx_options){.read_only = true}, increment, &attempts),
          EDDY_ESQL, "25006");
}

static void a_deadline_ends_the_transaction(eddy_pg *db)
{
    CREATE_TABLE(db);
    eddy_pg *tx = begin_with_insert(db, 1);
    eddy_instant before = eddy_task_tighten_deadline(EDDY_MILLISECONDS(50));
    CHECK(RUN(tx, "SELECT pg_sleep(600)") == EDDY_ETIMEDOUT);
    eddy_task_restore_deadline(before);
    FAILS(RUN(tx, "INSERT INTO t VALUES (2)"), EDDY_ECLOSED, "rolled back");
    CHECK(eddy_pg_commit(tx) == EDDY_ECLOSED);
    SAME(CONTENTS(db), "{}");
}

static void rows_stream_and_can_be_dropped(eddy_pg *db)
{
    eddy_pg_cursor *cursor;
    const eddy_pg_row *row;
    int64_t value = 0;
    size_t memory = eddy_arena_size(eddy_task_arena());
    OK(eddy_pg_stream(db, EDDY_SQL(ENDLESS), &cursor));
    for (int64_t i = 1; i <= 50000; i++) {
        OK(eddy_pg_cursor_next(cursor, &row));
        OK(EDDY_PG_SCAN(row, &value));
        CHECK(value == i);
    }
    eddy_pg_cursor_close(cursor);
    CHECK(eddy_arena_size(eddy_task_arena()) == memory);

    OK(eddy_pg_stream(db, EDDY_SQL("SELECT 1 / (2 - generate_series(1, 2))"), &cursor));
    OK(eddy_pg_cursor_next(cursor, &row));
    FAILS(eddy_pg_cursor_next(cursor, &row), EDDY_ESQL, "22012");

    eddy_reader *reader;
    eddy_slice csv;
    OK(eddy_pg_stream_csv(db, EDDY_SQL("SELECT generate_series(1, $1) AS \"a,b\"", 2), &reader));
    OK(eddy_reader_all(reader, eddy_task_arena(), 0, &csv));
    SAME(csv.data, "\"a,b\"\r\n1\r\n2\r\n");
}

static void streams_share_a_transaction(eddy_pg *db)
{
    CREATE_TABLE(db);
    eddy_pg *tx = begin_with_insert(db, 1);
    eddy_pg_cursor *cursor;
    const eddy_pg_row *row;
    OK(eddy_pg_stream(tx, EDDY_SQL("SELECT generate_series(1, 50000)"), &cursor));
    FAILS(eddy_pg_commit(tx), EDDY_EINVAL, "busy");
    eddy_pg_cursor_close(cursor);
    OK(eddy_pg_commit(tx));

    tx = begin_with_insert(db, 2);
    OK(eddy_pg_stream(tx, EDDY_SQL(ENDLESS), &cursor));
    eddy_pg_rollback(tx);
    FAILS(eddy_pg_cursor_next(cursor, &row), EDDY_ECLOSED, "ended");
    SAME(CONTENTS(db), "{1}");
}

static eddy_writer *copy_into_t(eddy_pg *db, const char *lines)
{
    eddy_writer *writer;
    OK(eddy_pg_copy_in(db, EDDY_SQL("COPY t FROM STDIN"), &writer));
    OK(eddy_writer_write(writer, eddy_slice_of(lines)));
    OK(eddy_writer_flush(writer));
    return writer;
}

static void copy_is_all_or_nothing(eddy_pg *db)
{
    CREATE_TABLE(db);
    eddy_writer_abort(copy_into_t(db, "1\n"));
    FAILS(eddy_writer_finish(copy_into_t(db, "2\nx\n")), EDDY_ESQL, "22P02");
    eddy_pg *tx = begin_with_insert(db, 3);
    eddy_writer_abort(copy_into_t(tx, "4\n"));
    FAILS(eddy_pg_commit(tx), EDDY_ESQL, "rolled back");
    FAILS(eddy_pg_script(db, EDDY_SQL("COPY t FROM STDIN")), EDDY_ESTOPPED, "COPY");
    SAME(CONTENTS(db), "{}");

    eddy_reader *reader;
    FAILS(eddy_pg_copy_out(db, EDDY_SQL("SELECT 1"), &reader), EDDY_EINVAL, "TO STDOUT");
    OK(eddy_pg_copy_out(db, EDDY_SQL("COPY (SELECT generate_series(1, 100000)) TO STDOUT"),
                        &reader));
    OK(eddy_stream_pipe(reader, copy_into_t(db, "0\n")));
    SAME(VALUE(db, "SELECT count(*) || ' ' || sum(n) FROM t"), "100001 5000050000");
}

static void copy_keeps_the_order_of_small_and_large_writes(eddy_pg *db)
{
    CREATE_TABLE(db);
    eddy_buffer lines = {0};
    for (int n = 1; n <= 100000; n++)
        eddy_buffer_printf(&lines, "%d\n", n);
    static const size_t sizes[] = {20000, 3, 30000, 150000, 16383, 1, 65536};
    eddy_writer *writer = copy_into_t(db, "");
    eddy_slice rest = eddy_buffer_slice(&lines);
    for (size_t i = 0; rest.len > 0; i++) {
        eddy_slice piece = eddy_slice_first(rest, sizes[i % (sizeof(sizes) / sizeof(*sizes))]);
        OK(eddy_writer_write(writer, piece));
        rest = eddy_slice_skip(rest, piece.len);
    }
    OK(eddy_writer_finish(writer));
    eddy_buffer_free(&lines);
    SAME(VALUE(db, "SELECT count(*) || ' ' || sum(n) FROM t"), "100000 5000050000");
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct scenario scenarios[] = {
        SCENARIO(any_exit_but_a_commit_rolls_back, .max_connections = 1),
        SCENARIO(a_stale_handle_touches_nothing, .max_connections = 1),
        SCENARIO(a_commit_that_rolls_back_is_an_error, .max_connections = 1),
        SCENARIO(transaction_sql_is_refused, .max_connections = 1),
        SCENARIO(savepoints_nest, .max_connections = 1),
        SCENARIO(serialisation_failures_are_retried, .max_connections = 4),
        SCENARIO(a_deadline_ends_the_transaction, .max_connections = 1),
        SCENARIO(rows_stream_and_can_be_dropped, .max_connections = 1),
        SCENARIO(streams_share_a_transaction, .max_connections = 1),
        SCENARIO(copy_keeps_the_order_of_small_and_large_writes, .max_connections = 1),
        SCENARIO(copy_is_all_or_nothing, .max_connections = 2),
        {0},
    };
    return scenario_main(argv[1], scenarios);
}
