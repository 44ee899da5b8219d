#include "pg/scenario.h"

#include <math.h>

static void parameters_take_their_c_types(eddy_pg *db)
{
    bool flag = true;
    SAME(VALUE(db,
               "SELECT concat_ws(' ', pg_typeof($1), pg_typeof($2), pg_typeof($3), pg_typeof($4))",
               flag, 1, INT64_C(1), 0.5),
         "boolean integer bigint double precision");
    const char *hostile = "'); DROP TABLE t; -- \\ $1 é";
    SAME(VALUE(db, "SELECT $1", hostile), hostile);
    SAME(VALUE(db, "SELECT $1 + 0.5", "12345678901234567890.25"), "12345678901234567890.75");
    SAME(VALUE(db, "SELECT $1::text IS NULL AND $2 = '' AND $3 IS NULL", NULL, "",
               eddy_pg_null_if(true, eddy_pg_int(1))),
         "t");
    SAME(VALUE(db, "SELECT concat_ws(' ', $1, $2, $3)", NAN, -INFINITY, 0.1), "NaN -Infinity 0.1");
    FAILS(RUN(db, "SELECT $1", SIZE_MAX), EDDY_ESQL, "out of range");
    FAILS(RUN(db, "SELECT $1", EDDY_LITERAL("a\0b")), EDDY_ESQL, "22021");
}

static void values_survive_a_round_trip(eddy_pg *db)
{
    const eddy_uuid uuid = {{0xfe, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 0xef}};
    const eddy_slice bytes = EDDY_LITERAL("\0\xff\\'a");
    const char *formats[] = {"hex", "escape"};
    for (size_t i = 0; i < 2; i++) {
        eddy_pg *tx;
        OK(eddy_pg_begin(db, NULL, &tx));
        OK(RUN(tx, "SELECT set_config('bytea_output', $1, true)", formats[i]));
        bool flag;
        int64_t big;
        double real;
        eddy_uuid uuid_back;
        eddy_slice bytes_back;
        const eddy_json_value *json;
        OK(EDDY_PG_SCAN(ROW(tx, "SELECT $1, $2, $3, $4, $5, '{\"a\": [7]}'::jsonb",
                            eddy_pg_bool(true), INT64_MIN, 0.1 + 0.2, uuid, eddy_pg_bytes(bytes)),
                        &flag, &big, &real, &uuid_back, &bytes_back, &json));
        CHECK(flag && big == INT64_MIN && real == 0.1 + 0.2);
        CHECK(memcmp(&uuid, &uuid_back, sizeof(uuid)) == 0 && eddy_slice_equal(bytes, bytes_back));
        SAME(VALUE(tx, "SELECT $1::jsonb -> 'a' ->> 0", json), "7");
        SAME(VALUE(tx, "SELECT ($1::int[])[1]", eddy_pg_field(json, "a")), "7");
        OK(eddy_pg_commit(tx));
    }
}

static void times_are_exact_in_any_zone(eddy_pg *db)
{
    const char *zones[] = {"UTC", "Asia/Kolkata", "America/St_Johns", "Europe/Amsterdam"};
    const eddy_timestamp times[] = {0,
                                    -1,
                                    1735689610070000,
                                    -2500000000123456,
                                    -70000000000000000,
                                    300000000000000000,
                                    INT64_MIN,
                                    INT64_MAX};
    for (size_t zone = 0; zone < sizeof(zones) / sizeof(zones[0]); zone++) {
        eddy_pg *tx;
        OK(eddy_pg_begin(db, NULL, &tx));
        OK(RUN(tx, "SELECT set_config('TimeZone', $1, true)", zones[zone]));
        for (size_t i = 0; i < sizeof(times) / sizeof(times[0]); i++) {
            eddy_timestamp back;
            OK(EDDY_PG_SCAN(ROW(tx, "SELECT $1", eddy_pg_time(times[i])), eddy_pg_to_time(&back)));
            CHECK(back == times[i]);
        }
        eddy_buffer out = {0};
        eddy_pg_append_csv(&out,
                           ROW(tx, "SELECT $1, $2", eddy_pg_time(times[2]), eddy_pg_time(-1)));
        SAME(eddy_buffer_text(&out), "2025-01-01T00:00:10.070Z,1969-12-31T23:59:59.999Z\r\n");
        eddy_buffer_free(&out);
        eddy_pg_rollback(tx);
    }
    eddy_timestamp date, clock, local;
    OK(EDDY_PG_SCAN(
        ROW(db, "SELECT date '1970-01-02', time '00:01:00.5', timestamp '1970-01-01 01:00'"),
        eddy_pg_to_time(&date), eddy_pg_to_time(&clock), eddy_pg_to_time(&local)));
    CHECK(date == 86400000000 && clock == 60500000 && local == 3600000000);
}

static void arrays_keep_awkward_elements(eddy_pg *db)
{
    const char *texts[] = {"plain", NULL, "NULL", "", "a,b", "{\"\\}", " "};
    eddy_pg_rows array, inner;
    OK(EDDY_PG_SCAN(ROW(db, "SELECT $1::text[]", eddy_pg_text_array(texts, 7)), &array));
    CHECK(array.count == 7);
    for (size_t i = 0; i < array.count; i++) {
        SAME(text_of(array.items[i]), texts[i]);
        CHECK((text_of(array.items[i]) == NULL) == (texts[i] == NULL));
    }
    int64_t number;
    OK(EDDY_PG_SCAN(ROW(db, "SELECT ARRAY[$1, $1]", eddy_pg_bigint_array((int64_t[]){4, -5}, 2)),
                    &array));
    OK(EDDY_PG_SCAN(array.items[1], &inner));
    OK(EDDY_PG_SCAN(inner.items[1], &number));
    CHECK(number == -5);
    OK(EDDY_PG_SCAN(ROW(db, "SELECT '[0:1]={1,2}'::int[], '{}'::int[]"), &array, &inner));
    CHECK(array.count == 2 && inner.count == 0);
}

static void reading_is_checked(eddy_pg *db)
{
    const eddy_pg_row *row = ROW(
        db,
        "SELECT '1' AS word, NULL::int AS nothing, 3000000000 AS big, 2.00 AS two, 2.5 AS half");
    int32_t small = 0;
    bool is_null;
    FAILS(EDDY_PG_GET(row, "word", &small), EDDY_EINVAL, "\"word\"");
    FAILS(EDDY_PG_GET(row, "nothing", &small), EDDY_EINVAL, "is NULL");
    FAILS(EDDY_PG_GET(row, "big", &small), EDDY_EINVAL, "32 bits");
    FAILS(EDDY_PG_GET(row, "half", &small), EDDY_EINVAL, "integer");
    FAILS(EDDY_PG_GET(row, "other", &small), EDDY_EINVAL, "no column");
    FAILS(EDDY_PG_SCAN(ROW(db, "SELECT 1"), &small, &small), EDDY_EINVAL, "has 1");
    OK(EDDY_PG_GET(row, "two", &small));
    OK(EDDY_PG_GET(row, "nothing", eddy_pg_nullable(eddy_pg_to_int(&small), &is_null)));
    CHECK(is_null && small == 2);
    FAILS(eddy_pg_query_row(db, EDDY_SQL("VALUES (1), (2), (3)"), &row), EDDY_EROWS,
          "more than one");
    OK(eddy_pg_query_row(db, EDDY_SQL("SELECT WHERE false"), &row));
    FAILS(EDDY_PG_SCAN(row, &small), EDDY_EINVAL, "no row");
}

static void rows_become_json_and_csv(eddy_pg *db)
{
    eddy_buffer out = {0};
    eddy_json_row(
        &(eddy_json){.out = &out}, NULL,
        ROW(db, "SELECT 1.50 AS n, 'NaN'::float8 AS nan, false AS \"b\"\"\", '[1]'::json AS j,"
                " 1 AS \"a.id\", NULL AS \"a.x.y\", E'\\n' AS \"a.z.y\", NULL AS \"no.id\","
                " ARRAY[['\"', NULL]] AS list, ARRAY[to_timestamp(0)] AS times"));
    SAME(eddy_buffer_text(&out),
         "{\"n\":1.50,\"nan\":null,\"b\\\"\":false,\"j\":[1],"
         "\"a\":{\"id\":1,\"x\":null,\"z\":{\"y\":\"\\n\"}},\"no\":null,"
         "\"list\":[[\"\\\"\",null]],\"times\":[\"1970-01-01T00:00:00.000Z\"]}");
    out.len = 0;
    eddy_pg_append_csv(&out, ROW(db, "SELECT -1, '-1', NULL, 'a\"b', NULL::timestamptz"));
    SAME(eddy_buffer_text(&out), "-1,'-1,,\"a\"\"b\",\r\n");
    out.len = 0;
    eddy_pg_append_csv(&out, ROW(db, "SELECT ''"));
    eddy_pg_append_csv(&out, ROW(db, "SELECT NULL::int"));
    SAME(eddy_buffer_text(&out), "\"\"\r\n\"\"\r\n");
    eddy_buffer_free(&out);
}

static void errors_carry_their_fields(eddy_pg *db)
{
    OK(RUN(db, "CREATE TABLE t (n int CONSTRAINT once UNIQUE)"));
    FAILS(RUN(db, "INSERT INTO t VALUES ($1), ($1)", 7), EDDY_ESQL, "23505");
    SAME(eddy_pg_last_error()->constraint, "once");
    SAME(eddy_pg_last_error()->table, "t");
    SAME(eddy_pg_last_error()->detail, "Key (n)=(7) already exists.");
    for (int i = 0; i < 2; i++)
        FAILS(RUN(db, "SELECT FROM later"), EDDY_ESQL, "42P01");
    OK(eddy_pg_script(db, EDDY_SQL("CREATE TABLE later (); INSERT INTO later DEFAULT VALUES")));
    OK(RUN(db, "SELECT FROM later"));
    SAME(eddy_pg_last_error()->sqlstate, "");
}

static void a_batch_is_atomic(eddy_pg *db)
{
    OK(RUN(db, "CREATE TABLE t (n int CHECK (n > 0))"));
    const char *insert = "INSERT INTO t VALUES ($1), ($1)";
    eddy_sql batch[] = {EDDY_SQL(insert, 1), EDDY_SQL(""), EDDY_SQL(insert, 0),
                        EDDY_SQL("TABLE t")};
    eddy_pg_rows results[4];
    FAILS(eddy_pg_batch(db, batch, 4, results), EDDY_ESQL, "23514");
    CHECK(results[0].affected == 0);
    batch[2] = batch[0];
    OK(eddy_pg_batch(db, batch, 4, results));
    CHECK(results[0].affected == 2 && results[2].count == 0 && results[3].count == 4);

    /* More in each direction than the sockets hold, so sending and receiving must overlap. */
    enum {
        COUNT = 400,
        SIZE = 20000
    };
    char *text = memset(eddy_arena_zalloc(eddy_task_arena(), 1, SIZE + 1), 'x', SIZE);
    eddy_sql *large = eddy_arena_zalloc(eddy_task_arena(), COUNT, sizeof(*large));
    eddy_sql echo = EDDY_SQL("SELECT $1", text);
    for (size_t i = 0; i < COUNT; i++)
        large[i] = echo;
    OK(eddy_pg_batch(db, large, COUNT, NULL));
}

static void statements_are_cached_and_bounded(eddy_pg *db)
{
    for (int i = 0; i < 20; i++)
        OK(RUN(db, "SELECT $1 AS again", i));
    SAME(VALUE(db, "SELECT count(*) <= 1 FROM pg_prepared_statements WHERE statement ~ 'again$'"),
         "t");
    for (int i = 0; i < 600; i++) {
        const char *number = eddy_arena_printf(eddy_task_arena(), "%d", i % 400);
        SAME(VALUE(db, eddy_arena_printf(eddy_task_arena(), "SELECT %s", number)), number);
    }
    SAME(VALUE(db, "SELECT count(*) <= 300 FROM pg_prepared_statements"), "t");
}

static void a_schema_change_is_survived(eddy_pg *db)
{
    OK(RUN(db, "CREATE TABLE t AS SELECT 1 AS a"));
    CHECK(eddy_pg_column_count(ROW(db, "SELECT * FROM t")) == 1);
    OK(RUN(db, "ALTER TABLE t ADD b int"));
    CHECK(eddy_pg_column_count(ROW(db, "SELECT * FROM t")) == 2);
    OK(RUN(db, "ALTER TABLE t ADD c int"));
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    CHECK(RUN(tx, "SELECT * FROM t") == EDDY_OK ||
          strcmp(eddy_pg_last_error()->sqlstate, "0A000") == 0);
    eddy_pg_rollback(tx);
    OK(eddy_pg_begin(db, NULL, &tx));
    CHECK(eddy_pg_column_count(ROW(tx, "SELECT * FROM t")) == 3);
    OK(eddy_pg_commit(tx));
}

static void results_have_a_limit(eddy_pg *db)
{
    eddy_pg_rows rows;
    FAILS(eddy_pg_query(db, EDDY_SQL("SELECT generate_series(1, 100000)"), &rows), EDDY_ELIMIT,
          "eddy_pg_stream()");
    FAILS(eddy_pg_query(db, EDDY_SQL("SELECT repeat('x', 2000000)"), &rows), EDDY_ELIMIT, "row");
    CHECK(strlen(VALUE(db, "SELECT repeat('x', 900000)")) == 900000);
}

static void settings_apply_everywhere(eddy_pg *db)
{
    const char *show = "SELECT current_setting('app.note')";
    SAME(VALUE(db, show), "it's \\ here");
    eddy_pg *tx;
    OK(eddy_pg_begin(db, NULL, &tx));
    OK(eddy_pg_script(tx, EDDY_SQL("SELECT 1")));
    SAME(VALUE(tx, show), "it's \\ here");
    OK(eddy_pg_commit(tx));
}

int main(int argc, char **argv)
{
    (void)argc;
    static const eddy_pg_setting note[] = {{"app.note", "it's \\ here"}, {0}};
    const struct scenario scenarios[] = {
        SCENARIO(parameters_take_their_c_types),
        SCENARIO(values_survive_a_round_trip),
        SCENARIO(times_are_exact_in_any_zone),
        SCENARIO(arrays_keep_awkward_elements),
        SCENARIO(reading_is_checked),
        SCENARIO(rows_become_json_and_csv),
        SCENARIO(errors_carry_their_fields),
        SCENARIO(a_batch_is_atomic),
        SCENARIO(statements_are_cached_and_bounded, .max_connections = 1),
        SCENARIO(a_schema_change_is_survived, .max_connections = 1),
        SCENARIO(results_have_a_limit, .max_result_size = 1 << 20),
        SCENARIO(settings_apply_everywhere, .settings = note),
        {0},
    };
    return scenario_main(argv[1], scenarios);
}
