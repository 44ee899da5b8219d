#include "catalog/traffic.h"

#include <eddy/log.h>

#include "catalog/catalog.h"
#include "pgpool/supply/report.h"

#include <inttypes.h>

static eddy_instant older_mark, newer_mark;

static void read_totals(const struct pool *pool, uint64_t totals[FIGURE_COUNT])
{
    eddy__pool_report report = eddy__pool_report_of(pool->handle);
    totals[FIGURE_ASSIGNMENTS] = report.totals[EDDY__COUNT_ASSIGNMENTS];
    totals[FIGURE_TRANSACTIONS] = report.totals[EDDY__COUNT_TRANSACTIONS];
    totals[FIGURE_QUERIES] = report.totals[EDDY__COUNT_QUERIES];
    totals[FIGURE_RECEIVED] = report.totals[EDDY__COUNT_BYTES_RECEIVED];
    totals[FIGURE_SENT] = report.totals[EDDY__COUNT_BYTES_SENT];
    totals[FIGURE_TRANSACTION_TIME] = report.totals[EDDY__COUNT_TRANSACTION_TIME] / 1000;
    totals[FIGURE_QUERY_TIME] = report.totals[EDDY__COUNT_QUERY_TIME] / 1000;
    totals[FIGURE_WAIT_TIME] = report.totals[EDDY__COUNT_WAIT_TIME] / 1000;
    totals[FIGURE_CLIENT_PARSES] = report.totals[EDDY__COUNT_CLIENT_PARSES];
    totals[FIGURE_SERVER_PARSES] = report.totals[EDDY__COUNT_SERVER_PARSES];
    totals[FIGURE_BINDS] = report.totals[EDDY__COUNT_BINDS];
    totals[FIGURE_LOGINS] = pool->logins;
}

void traffic_add(const struct database *database, struct traffic *sum)
{
    EDDY__TABLE_EACH(&database->pools, struct pool, by_role, pool) {
        uint64_t totals[FIGURE_COUNT];
        read_totals(pool, totals);
        for (int i = 0; i < FIGURE_COUNT; i++) {
            sum->total[i] += totals[i];
            sum->recent[i] += totals[i] - pool->marks.older[i];
        }
    }
}

uint64_t traffic_average(const struct traffic *traffic, enum figure figure)
{
    const uint64_t *recent = traffic->recent;
    double divisor = (double)(eddy_clock_now() - older_mark) / 1e9;
    if (figure == FIGURE_TRANSACTION_TIME)
        divisor = (double)recent[FIGURE_TRANSACTIONS];
    else if (figure == FIGURE_QUERY_TIME)
        divisor = (double)recent[FIGURE_QUERIES];
    else if (figure == FIGURE_WAIT_TIME)
        divisor = (double)recent[FIGURE_ASSIGNMENTS];
    return divisor > 0 ? (uint64_t)((double)recent[figure] / divisor) : 0;
}

void traffic_start(void)
{
    older_mark = newer_mark = eddy_clock_now();
}

static void log_averages(const struct traffic *traffic)
{
    static const struct {
        const char *before;
        enum figure figure;
        const char *unit;
    } parts[] = {
        {"stats: ", FIGURE_TRANSACTIONS, "xacts/s"},
        {", ", FIGURE_QUERIES, "queries/s"},
        {", ", FIGURE_CLIENT_PARSES, "client parses/s"},
        {", ", FIGURE_SERVER_PARSES, "server parses/s"},
        {", ", FIGURE_BINDS, "binds/s"},
        {", ", FIGURE_LOGINS, "client logins/s"},
        {", in ", FIGURE_RECEIVED, "B/s"},
        {", out ", FIGURE_SENT, "B/s"},
        {", xact ", FIGURE_TRANSACTION_TIME, "us"},
        {", query ", FIGURE_QUERY_TIME, "us"},
        {", wait ", FIGURE_WAIT_TIME, "us"},
    };
    eddy_buffer line = {0};
    for (size_t i = 0; i < EDDY__COUNT(parts); i++)
        eddy_buffer_printf(&line, "%s%" PRIu64 " %s", parts[i].before,
                           traffic_average(traffic, parts[i].figure), parts[i].unit);
    eddy_log(EDDY_LOG_INFO, "%s", eddy_buffer_text(&line));
    eddy_buffer_free(&line);
}

void traffic_mark(void)
{
    older_mark = newer_mark;
    newer_mark = eddy_clock_now();
    struct traffic sum = {0};
    struct catalog *catalog = catalog_lock();
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database) {
        EDDY__TABLE_EACH(&database->pools, struct pool, by_role, pool) {
            memcpy(pool->marks.older, pool->marks.newer, sizeof pool->marks.older);
            read_totals(pool, pool->marks.newer);
        }
        traffic_add(database, &sum);
    }
    bool logged = catalog->config->settings.log_stats;
    catalog_unlock();
    if (logged)
        log_averages(&sum);
}
