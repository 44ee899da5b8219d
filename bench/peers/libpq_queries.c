/* programs/queries.c with libpq's blocking calls and prepared statements. */
#include "peers/libpq_calls.h"
#include "programs/rounds.h"

#include <string.h>

static PGconn *db;
static volatile long checksum;

static void send_with_id(const char *statement)
{
    char id[16];
    snprintf(id, sizeof(id), "%d", next_id());
    require(db, PQsendQueryPrepared(db, statement, 1, (const char *[]){id}, NULL, NULL, 0));
}

static void take_results(void)
{
    for (PGresult *result; (result = PQgetResult(db)) != NULL; finish(db, result))
        if (PQntuples(result) > 0)
            checksum += strtol(PQgetvalue(result, 0, 0), NULL, 10) + *PQgetvalue(result, 0, 1);
}

static void one(void)
{
    send_with_id("read");
    take_results();
}

static void batch(void)
{
    require(db, PQenterPipelineMode(db));
    for (int i = 0; i < BATCH; i++)
        send_with_id("read");
    require(db, PQpipelineSync(db));
    for (int i = 0; i < BATCH; i++)
        take_results();
    finish(db, PQgetResult(db));
    require(db, PQexitPipelineMode(db));
}

static void transaction(void)
{
    finish(db, PQexec(db, "BEGIN"));
    one();
    send_with_id("write");
    take_results();
    finish(db, PQexec(db, "COMMIT"));
}

static void stream(void)
{
    require(db, PQsendQuery(db, READ_ALL) && PQsetSingleRowMode(db));
    take_results();
}

static void copy_out(void)
{
    require(db, PQsendQuery(db, COPY_OUT));
    take_results();
}

static void copy_in(void)
{
    require(db, PQsendQuery(db, COPY_IN));
    take_results();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"one", one},       {"batch", batch},       {"transaction", transaction},
                 {"stream", stream}, {"copy_out", copy_out}, {"copy_in", copy_in}};
    void (*run)(void) = NULL;
    for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(*cases); i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            run = cases[i].run;
    if (run == NULL)
        errx(2, "name one case");

    db = connect_to(NULL);
    finish(db, PQprepare(db, "read", READ_ONE, 0, NULL));
    finish(db, PQprepare(db, "write", WRITE_ONE, 0, NULL));
    for (struct round round = {0}; round_next(&round);) {
        double since = round.began;
        do
            run();
        while (round_count(&round, &since));
    }
    return 0;
}
