#include "pgpool/supply/state.h"

#include <pthread.h>
#include <stdio.h>

#define POOL_METRIC(kind, suffix, text)                                                            \
    {                                                                                              \
        kind, "eddy_pool_" suffix, text, .labels = { "database", "user" }                          \
    }
#define HOST_GAUGE(suffix, text)                                                                   \
    {                                                                                              \
        EDDY_GAUGE, "eddy_pool_" suffix, text, .labels = { "database", "host", "role" }            \
    }

static eddy_metric wait_seconds =
    POOL_METRIC(EDDY_HISTOGRAM, "wait_seconds", "Time spent waiting for a server connection.");
static eddy_metric query_seconds =
    POOL_METRIC(EDDY_HISTOGRAM, "query_seconds", "Time from a request to the end of its reply.");

static eddy_metric gauges[] = {
    POOL_METRIC(EDDY_GAUGE, "connections", "Server connections in any state."),
    POOL_METRIC(EDDY_GAUGE, "idle_connections", "Server connections that are free."),
    POOL_METRIC(EDDY_GAUGE, "active_connections", "Server connections in use."),
    POOL_METRIC(EDDY_GAUGE, "pinned_connections", "Server connections bound to one client."),
    POOL_METRIC(EDDY_GAUGE, "size", "The configured size; 0 is unlimited."),
    POOL_METRIC(EDDY_GAUGE, "waiting", "Callers queued for a server connection."),
    POOL_METRIC(EDDY_GAUGE, "longest_wait_seconds", "How long the oldest of them has waited."),
};

#define COUNTER(counter, suffix, text) [counter] = POOL_METRIC(EDDY_COUNTER, suffix "_total", text)
static eddy_metric counters[EDDY__COUNTER_COUNT] = {
    COUNTER(EDDY__COUNT_TRANSACTIONS, "transactions", "Transactions that have ended."),
    COUNTER(EDDY__COUNT_QUERIES, "queries", "Queries that have been answered."),
    COUNTER(EDDY__COUNT_BYTES_RECEIVED, "received_bytes", "Bytes from clients."),
    COUNTER(EDDY__COUNT_BYTES_SENT, "sent_bytes", "Bytes to clients."),
    COUNTER(EDDY__COUNT_ASSIGNMENTS, "acquires", "Times that a server connection was lent."),
    COUNTER(EDDY__COUNT_WAIT_TIMEOUTS, "wait_timeouts", "Callers that waited too long."),
    COUNTER(EDDY__COUNT_REFUSALS, "refusals", "Callers turned away for any other reason."),
    COUNTER(EDDY__COUNT_CONNECTS, "connects", "Server connections opened."),
    COUNTER(EDDY__COUNT_CONNECT_ERRORS, "connect_errors", "Connects and logins that failed."),
    COUNTER(EDDY__COUNT_CLOSES, "closes", "Server connections closed."),
    COUNTER(EDDY__COUNT_HANDOVERS, "handovers", "Server connections moved between threads."),
    COUNTER(EDDY__COUNT_LEAKS, "leaks", "Server connections held past the leak threshold."),
};

static eddy_metric host_up = HOST_GAUGE("host_up", "1 unless the host cannot be reached.");
static eddy_metric breaker_state = HOST_GAUGE("breaker_state", "0 closed, 1 open, 2 half-open.");
static eddy_metric replica_lag = HOST_GAUGE("replica_lag_seconds", "How far it is behind.");

static void collect_pool(eddy_scrape *scrape, const eddy__pool *pool)
{
    const char *const *labels = EDDY_LABELS(pool->database->name, pool->user);
    eddy__pool_report report = eddy__pool_report_locked(pool);
    const double values[EDDY__COUNT(gauges)] = {
        report.servers,
        report.idle + report.used,
        report.active,
        report.pinned,
        pool->options.size,
        report.waiting,
        (double)report.longest_wait / 1e9,
    };
    for (size_t i = 0; i < EDDY__COUNT(gauges); i++)
        eddy_scrape_add(scrape, &gauges[i], labels, values[i]);
    for (size_t i = 0; i < EDDY__COUNTER_COUNT; i++) {
        if (counters[i].name)
            eddy_scrape_add(scrape, &counters[i], labels, (double)report.totals[i]);
    }
}

static void collect_host(eddy_scrape *scrape, const eddy__host *host)
{
    char name[300];
    (void)snprintf(name, sizeof(name), "%s:%u", host->endpoint.name, host->endpoint.port);
    const char *const *labels =
        EDDY_LABELS(host->topology->database->name, name, host->is_replica ? "replica" : "primary");
    eddy_scrape_add(scrape, &host_up, labels, !host->down);
    eddy_scrape_add(scrape, &breaker_state, labels, eddy_breaker_state_of(host->breaker));
    eddy_duration lag = host->lag;
    if (lag >= 0)
        eddy_scrape_add(scrape, &replica_lag, labels, (double)lag / 1e9);
}

static void collect(eddy_scrape *scrape, void *arg)
{
    (void)arg;
    eddy__supply_lock();
    EDDY__LIST_EACH(eddy__databases_locked(), eddy__database, link, database) {
        const eddy__topology *topology = database->route->topology;
        EDDY__LIST_EACH(&database->pools, eddy__pool, link, pool)
            collect_pool(scrape, pool);
        for (size_t i = 0; i < topology->host_count + topology->replica_count; i++)
            collect_host(scrape, &topology->hosts[i]);
    }
    eddy__supply_unlock();
}

static void add_collector(void)
{
    eddy_metrics_add_collector(collect, NULL);
}

void eddy__pool_metrics_join(eddy__pool *pool)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_collector);
    const char *const *labels = EDDY_LABELS(pool->database->name, pool->user);
    pool->wait_seconds = eddy_metric_series(&wait_seconds, labels);
    pool->query_seconds = eddy_metric_series(&query_seconds, labels);
}
