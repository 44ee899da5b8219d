/* A database pool's part in the life cycle. */
#include <eddy/metrics.h>
#include <eddy/service.h>

#include "pg/pool.h"
#include "pgpool/supply/lend.h"

static void collect(eddy_scrape *scrape, void *db)
{
    static eddy_metric connections = {EDDY_GAUGE, "db_pool_connections",
                                      .help = "Connections to all databases."};
    static eddy_metric waiting = {EDDY_GAUGE, "db_pool_waiting",
                                  .help = "Statements that wait for a connection."};
    eddy_pg_stats stats = eddy_pg_measure(db);
    eddy_scrape_add(scrape, &connections, NULL, stats.total);
    eddy_scrape_add(scrape, &waiting, NULL, stats.waiting);
}

static eddy_status start(void *arg)
{
    eddy_pg *db = arg;
    eddy__pool_local_of(db->pool->servers); /* joining opens the minimum, in the background */
    eddy_metrics_add_collector(collect, db);
    return EDDY_OK;
}

static eddy_status ping(void *db)
{
    return eddy_pg_execute(db, EDDY_SQL("SELECT 1"), NULL);
}

static eddy_status stop(void *db)
{
    eddy_metrics_remove_collector(collect, db);
    return eddy_pg_drain(db);
}

void eddy_service_add_pg(eddy_service *service, eddy_pg *pool, eddy_pg_need need)
{
    const eddy_service_hooks hooks = {
        .name = "database",
        .start = start,
        .ready = need == EDDY_PG_REQUIRED ? ping : NULL,
        .stop = stop,
    };
    eddy_service_add(service, &hooks, pool);
}
