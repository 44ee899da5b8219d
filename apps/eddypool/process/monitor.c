#include "process/monitor.h"

#include <eddy/metrics.h>
#include <eddy/reply.h>

#include "client/client.h"
#include "diagnose/diagnose.h"
#include "http/router.h"
#include "http/server.h"
#include "pgpool/supply/report.h"
#include "process/listeners.h"
#include "process/shutdown.h"
#include "task/task.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

static struct listener_set listeners;
static eddy__admin_access access_rules;
static eddy__http_server server = {.limits = {.head_timeout = EDDY_SECONDS(10),
                                              .request_timeout = EDDY_SECONDS(10),
                                              .idle_timeout = EDDY_SECONDS(72),
                                              .write_timeout = EDDY_SECONDS(30),
                                              .head_size = 16384,
                                              .connections = 256}};

static void collect(eddy_scrape *scrape, void *unused)
{
    static eddy_metric clients = {EDDY_GAUGE, "eddypool_clients", "Clients of each pool.",
                                  .labels = {"database", "user"}};
    static eddy_metric logins = {EDDY_COUNTER, "eddypool_logins_total", "Logins to each pool.",
                                 .labels = {"database", "user"}};
    static eddy_metric connections = {EDDY_GAUGE, "eddypool_connections",
                                      .help = "Client connections, in any state."};
    static eddy_metric limit = {EDDY_GAUGE, "eddypool_max_client_conn",
                                .help = "The setting max_client_conn."};
    static eddy_metric paused = {EDDY_GAUGE, "eddypool_paused", "Whether a database is paused.",
                                 .labels = {"database"}};
    (void)unused;
    const struct catalog *catalog = catalog_lock();
    eddy_scrape_add(scrape, &connections, NULL, client_counts().connected);
    eddy_scrape_add(scrape, &limit, NULL, catalog->config->settings.max_client_conn);
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database) {
        eddy_scrape_add(scrape, &paused, EDDY_LABELS(database->name),
                        catalog->paused || database->paused);
        EDDY__TABLE_EACH(&database->pools, struct pool, by_role, pool) {
            const char *const *labels = EDDY_LABELS(database->name, pool->role->name);
            eddy_scrape_add(scrape, &clients, labels, pool->clients);
            eddy_scrape_add(scrape, &logins, labels, (double)pool->logins);
        }
    }
    catalog_unlock();
}

/* One database that is down must not take the others out of service. */
static const char *reason_not_ready(void)
{
    if (shutdown_has_begun())
        return "shutting down\n";
    const struct catalog *catalog = catalog_lock();
    bool up = catalog->databases.count == 0;
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database)
        up = up || eddy__database_is_up(database->handle);
    catalog_unlock();
    return up ? NULL : "no database can be reached\n";
}

static eddy_status show_metrics(eddy_request *request, void *unused)
{
    (void)unused;
    eddy_metrics_write(eddy_reply_buffer(request, 200, EDDY_METRICS_CONTENT_TYPE));
    return EDDY_OK;
}

static eddy_status show_live(eddy_request *request, void *unused)
{
    (void)unused;
    return eddy_reply(request, 200, PLAIN_TEXT, EDDY_LITERAL("live\n"));
}

static eddy_status show_ready(eddy_request *request, void *unused)
{
    (void)unused;
    const char *reason = reason_not_ready();
    return eddy_reply(request, reason ? 503 : 200, PLAIN_TEXT,
                      eddy_slice_of(reason ? reason : "ready\n"));
}

static eddy_status start_serving(const struct settings *settings)
{
    access_rules = (eddy__admin_access){true, eddy__copy_text(settings->admin_token),
                                        eddy__copy_text(settings->metrics_token)};
    server.router = eddy__router_new();
    eddy_route(server.router, "GET /metrics", show_metrics, NULL);
    eddy_route(server.router, "GET /live", show_live, NULL);
    eddy_route(server.router, "GET /ready", show_ready, NULL);
    eddy__diagnose_mount(server.router, &access_rules);
    EDDY__ASSERT(eddy__router_seal(server.router) == EDDY_OK);
    eddy__http_start(&server);
    for (size_t i = 0; i < listeners.count; i++) {
        eddy__listener *listener = listeners.items[i];
        access_rules.on_loopback &= eddy__address_is_loopback(eddy__listener_address(listener));
        eddy__listener_start(listener, NULL, eddy__http_accept, NULL);
    }
    eddy_metrics_add_collector(collect, NULL);
    return eddy__diagnose_start(
        &(eddy__diagnose_options){"eddypool", .request_metric = "eddy_pool_query_seconds"});
}

eddy_status monitor_open(const struct settings *settings)
{
    if (settings->metrics_listen == NULL)
        return EDDY_OK;
    eddy_slice host = {0};
    uint16_t port = 0;
    EDDY_TRY(eddy__address_split(eddy_slice_of(settings->metrics_listen), &host, &port));
    eddy__listener_options options = {.reuse_port = settings->so_reuseport};
    EDDY_TRY(listener_set_open(&listeners, host.len ? host : EDDY_LITERAL("*"), port, &options));
    if (listeners.count == 0)
        return eddy_fail(EDDY_ESYSTEM, "cannot listen on metrics_listen %s",
                         settings->metrics_listen);
    return start_serving(settings);
}

static eddy_status drain(void *unused)
{
    (void)unused;
    return eddy__http_drain();
}

void monitor_close(void)
{
    listener_set_close(&listeners);
    if (server.router == NULL)
        return;
    eddy__diagnose_stop();
    eddy_metrics_remove_collector(collect, NULL);
    /* Its deadline has passed, so it drops every connection without waiting. */
    eddy__task_run(eddy__task_new("drain", 0), drain, NULL);
}

void monitor_free(void)
{
    if (server.router == NULL)
        return;
    eddy__task_finish_all();
    eddy__router_free(server.router);
    free((char *)access_rules.token);
    free((char *)access_rules.metrics_token);
}
