#include <eddy/log.h>
#include <eddy/pg.h>

/* The lock is the transaction's, so it holds through any pooler and cannot be left behind. Its
 * number spells "eddymigr". */
static const char lock_and_prepare[] = "SELECT pg_advisory_xact_lock(x'656464796d696772'::bigint);"
                                       "CREATE TABLE IF NOT EXISTS eddy_migrations ("
                                       "  version integer PRIMARY KEY,"
                                       "  name text NOT NULL,"
                                       "  applied_at timestamptz NOT NULL DEFAULT now())";

struct step {
    const eddy_pg_migration *migration;
    size_t version;
    const char *outcome; /* NULL if it had been noted before */
};

static eddy_status check_name(const struct step *step, const eddy_pg_row *noted)
{
    const char *name;
    EDDY_TRY(EDDY_PG_SCAN(noted, &name));
    if (strcmp(name, step->migration->name) != 0)
        return eddy_fail(EDDY_EINVAL, "the database has \"%s\" as this version", name);
    return EDDY_OK;
}

static eddy_status apply(eddy_pg *tx, void *arg)
{
    struct step *step = arg;
    const eddy_pg_migration *migration = step->migration;
    const eddy_pg_row *row;
    EDDY_TRY(eddy_pg_script(tx, EDDY_SQL(lock_and_prepare)));
    EDDY_TRY(eddy_pg_query_row(
        tx, EDDY_SQL("SELECT name FROM eddy_migrations WHERE version = $1", step->version), &row));
    if (row != NULL)
        return check_name(step, row);

    bool present = false;
    if (migration->is_present != NULL) {
        EDDY_TRY(eddy_pg_query_row(tx, EDDY_SQL(migration->is_present), &row));
        EDDY_TRY(EDDY_PG_SCAN(row, &present));
    }
    if (!present)
        EDDY_TRY(eddy_pg_script(tx, EDDY_SQL(migration->script)));
    step->outcome = present ? "was already in place" : "is applied";
    return eddy_pg_execute(
        tx, EDDY_SQL("INSERT INTO eddy_migrations VALUES ($1, $2)", step->version, migration->name),
        NULL);
}

eddy_status eddy_pg_migrate(eddy_pg *pool, const eddy_pg_migration *migrations, size_t count)
{
    /* At a higher level, whoever waited for the lock would not see what its holder did. */
    const eddy_pg_tx_options options = {.isolation = EDDY_PG_READ_COMMITTED};
    for (size_t i = 0; i < count; i++) {
        struct step step = {.migration = &migrations[i], .version = i + 1};
        eddy_status status = eddy_pg_transact(pool, &options, apply, &step);
        if (status != EDDY_OK)
            return eddy_fail(status, "migration %zu (%s): %s", step.version, migrations[i].name,
                             eddy_last_error());
        if (step.outcome != NULL)
            eddy_log(EDDY_LOG_INFO, "migration %zu (%s) %s", step.version, migrations[i].name,
                     step.outcome);
    }
    return EDDY_OK;
}
