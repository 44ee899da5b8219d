/* One task that uses the query API in the way its argument names. PG* variables say where. */
#include <eddy/eddy.h>

#include "programs/query_cases.h"
#include "programs/rounds.h"

#include <err.h>
#include <string.h>

static eddy_pg *pool;
static volatile long checksum;

static eddy_status take_row(const eddy_pg_row *row)
{
    int32_t id;
    const char *name;
    EDDY_TRY(EDDY_PG_SCAN(row, &id, &name));
    checksum += id + *name;
    return EDDY_OK;
}

static eddy_status one(void *db)
{
    const eddy_pg_row *row;
    EDDY_TRY(eddy_pg_query_row(db, EDDY_SQL(READ_ONE, next_id()), &row));
    return take_row(row);
}

static eddy_status batch(void *db)
{
    eddy_pg_param ids[BATCH];
    eddy_sql statements[BATCH];
    eddy_pg_rows results[BATCH];
    for (int i = 0; i < BATCH; i++) {
        ids[i] = eddy_pg_int(next_id());
        statements[i] = (eddy_sql){.text = READ_ONE, .params = &ids[i], .param_count = 1};
    }
    EDDY_TRY(eddy_pg_batch(db, statements, BATCH, results));
    for (int i = 0; i < BATCH; i++)
        EDDY_TRY(take_row(results[i].items[0]));
    return EDDY_OK;
}

static eddy_status transaction(void *db)
{
    eddy_pg *tx;
    EDDY_TRY(eddy_pg_begin(db, NULL, &tx));
    EDDY_TRY(one(tx));
    EDDY_TRY(eddy_pg_execute(tx, EDDY_SQL(WRITE_ONE, next_id()), NULL));
    return eddy_pg_commit(tx);
}

static eddy_status stream(void *db)
{
    eddy_pg_cursor *cursor;
    EDDY_TRY(eddy_pg_stream(db, EDDY_SQL(READ_ALL), &cursor));
    for (;;) {
        const eddy_pg_row *row;
        EDDY_TRY(eddy_pg_cursor_next(cursor, &row));
        if (row == NULL)
            return EDDY_OK;
        EDDY_TRY(take_row(row));
    }
}

static eddy_status copy_out(void *db)
{
    eddy_reader *reader;
    EDDY_TRY(eddy_pg_copy_out(db, EDDY_SQL(COPY_OUT), &reader));
    eddy_status status;
    for (eddy_slice chunk; (status = eddy_reader_next(reader, &chunk)) == EDDY_OK;)
        checksum += (long)chunk.len;
    return status == EDDY_EEOF ? EDDY_OK : status;
}

static eddy_status copy_in(void *db)
{
    eddy_writer *writer;
    EDDY_TRY(eddy_pg_copy_in(db, EDDY_SQL(COPY_IN), &writer));
    for (int i = 0; i < COPY_CHUNKS; i++)
        EDDY_TRY(eddy_writer_write(writer, (eddy_slice){copy_chunk(), COPY_CHUNK}));
    return eddy_writer_finish(writer);
}

/* Each unit of work is a task, as a request would be, whose end frees the results. */
static eddy_status run_rounds(void *arg)
{
    const eddy_task_fn *run = arg;
    EDDY_TRY(eddy_pg_open(&(eddy_pg_options){.url = ""}, &pool));
    for (struct round round = {0}; round_next(&round);) {
        double since = round.began;
        do
            EDDY_TRY(eddy_task_call(NULL, *run, pool));
        while (round_count(&round, &since));
    }
    return eddy_pg_drain(pool);
}

int main(int argc, char **argv)
{
    static struct {
        const char *name;
        eddy_task_fn run;
    } cases[] = {{"one", one},       {"batch", batch},       {"transaction", transaction},
                 {"stream", stream}, {"copy_out", copy_out}, {"copy_in", copy_in}};
    for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(*cases); i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            return eddy_main(run_rounds, &cases[i].run);
    errx(2, "name one case");
}
