#include "taskflow.h"

#include <stdio.h>

/* To change the schema, add a file to migrations/, embed it, and name it at the end of this list.
 */
static const eddy_pg_migration migrations[] = {
    {"schema", migration_001, .is_present = "SELECT to_regclass('attachments') IS NOT NULL"},
};

static eddy_status apply_migrations(void *db)
{
    EDDY_TRY(eddy_pg_migrate(db, migrations, sizeof(migrations) / sizeof(migrations[0])));
    return eddy_pg_drain(db);
}

static int complain(int code, const char *subject)
{
    fprintf(stderr, "taskflow: %s%s\n", subject, eddy_last_error());
    return code;
}

static int open_and_migrate(eddy_arena *arena)
{
    eddy_pg_options options = {
        .max_connections = 1,
        .statement_timeout = EDDY_NEVER,
        .query_timeout = EDDY_NEVER,
        .leak_threshold = EDDY_NEVER,
    };
    const eddy_setting settings[] = {{"DATABASE_URL", .required = true, .text = &options.url}, {0}};
    if (eddy_env_read(arena, settings) != EDDY_OK)
        return complain(2, "");
    eddy_pg *db;
    if (eddy_pg_open(&options, &db) != EDDY_OK)
        return complain(2, "DATABASE_URL: ");
    int code = eddy_run(apply_migrations, db) == EDDY_OK ? 0 : complain(1, "");
    eddy_pg_free(db);
    return code;
}

int migrate(void)
{
    eddy_arena *arena = eddy_arena_new();
    int code = open_and_migrate(arena);
    eddy_arena_free(arena);
    return code;
}
