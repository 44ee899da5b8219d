/* `parse TEXT` prints a connection string's keywords as JSON. `ask TEXT SQL` connects and prints
 * one value. */
#include "pg/conninfo.h"

#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status parse(void *arguments)
{
    eddy__conninfo info;
    EDDY_TRY(eddy__conninfo_parse(eddy_task_arena(), *(char **)arguments, &info));
    eddy_buffer out = {0};
    eddy_json json = {.out = &out};
    eddy_json_object(&json, NULL);
#define WRITE_KEYWORD(keyword, variable) eddy_json_text(&json, #keyword, info.keyword);
    EDDY__CONNINFO_KEYWORDS(WRITE_KEYWORD)
    eddy_json_end_object(&json);
    puts(eddy_buffer_text(&out));
    eddy_buffer_free(&out);
    return EDDY_OK;
}

static void free_pool(void *db)
{
    eddy_pg_free(db);
}

static eddy_status ask(void *arg)
{
    char **arguments = arg;
    eddy_pg *db;
    EDDY_TRY(eddy_pg_open(
        &(eddy_pg_options){arguments[0], .max_connections = 1, .wait_timeout = EDDY_SECONDS(60)},
        &db));
    eddy_task_defer(free_pool, db);
    const eddy_pg_row *row;
    const char *value;
    EDDY_TRY(eddy_pg_query_row(db, EDDY_SQL(arguments[1]), &row));
    EDDY_TRY(EDDY_PG_SCAN(row, &value));
    puts(value);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    if (eddy_run(argc == 3 ? parse : ask, argv + 2) == EDDY_OK)
        return 0;
    fprintf(stderr, "%s\n", eddy_last_error());
    return 1;
}
