/* A program of scenarios, each of which checks the query API against the database in DATABASE_URL.
 * With a scenario's name it runs that one; with none it lists them. */
#ifndef EDDY_TESTS_PG_SCENARIO_H
#define EDDY_TESTS_PG_SCENARIO_H

#include <eddy/eddy.h>

#include <stdio.h>
#include <stdlib.h>

static inline void check_at(bool holds, int line, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s\nlast error: %s\n", line, what, eddy_last_error());
    _Exit(1);
}

#define CHECK(condition) check_at(condition, __LINE__, #condition)
#define OK(call) check_at((call) == EDDY_OK, __LINE__, #call)
#define FAILS(call, status, words)                                                                 \
    check_at((call) == (status) && strstr(eddy_last_error(), words), __LINE__, #call)
#define SAME(text, expected) check_at(eddy_slice_is(eddy_slice_of(text), expected), __LINE__, #text)
#define RUN(db, ...) eddy_pg_execute(db, EDDY_SQL(__VA_ARGS__), NULL)

static inline const eddy_pg_row *row_of(eddy_pg *db, eddy_sql sql)
{
    const eddy_pg_row *row;
    check_at(eddy_pg_query_row(db, sql, &row) == EDDY_OK && row != NULL, sql.line, sql.text);
    return row;
}

static inline const char *text_of(const eddy_pg_row *row)
{
    const char *text;
    OK(EDDY_PG_SCAN(row, &text));
    return text;
}

#define ROW(db, ...) row_of(db, EDDY_SQL(__VA_ARGS__))
#define VALUE(db, ...) text_of(ROW(db, __VA_ARGS__))

struct scenario {
    const char *name;
    void (*run)(eddy_pg *db);
    eddy_pg_options options;
};

/* clang-format off */
#define SCENARIO(function, ...) {#function, function, .options = {.url = NULL, __VA_ARGS__}}
/* clang-format on */

static inline eddy_status run_scenario(void *arg)
{
    const struct scenario *scenario = arg;
    eddy_pg_options options = scenario->options;
    options.url = getenv("DATABASE_URL");
    options.wait_timeout = options.wait_timeout ? options.wait_timeout : EDDY_SECONDS(60);
    eddy_pg *db;
    OK(eddy_pg_open(&options, &db));
    scenario->run(db);
    OK(eddy_pg_drain(db));
    CHECK(eddy_pg_measure(db).total == 0);
    eddy_pg_free(db);
    return EDDY_OK;
}

static inline int scenario_main(const char *name, const struct scenario *scenarios)
{
    for (; scenarios->name != NULL; scenarios++) {
        if (name == NULL)
            puts(scenarios->name);
        else if (strcmp(name, scenarios->name) == 0)
            return eddy_run(run_scenario, (void *)scenarios) != EDDY_OK;
    }
    return name != NULL;
}

#endif
