#include "process/monitor.h"

#include <eddy/metrics.h>

#include "client/client.h"
#include "http/parser.h"
#include "pgpool/supply/report.h"
#include "process/listeners.h"
#include "process/shutdown.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define REQUEST_TIME EDDY_SECONDS(10)

enum {
    HEAD_LIMIT = 16 * 1024,
    VISITOR_LIMIT = 256, /* beyond it, the oldest is dropped */
};

/* A connection makes one request. */
struct visitor {
    eddy__link link;
    eddy__conn *conn;
    eddy__alarm deadline;
    eddy__head_scan scan;
};

static struct listener_set listeners;
static eddy__list visitors;
static int visitor_count;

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

static void dismiss(struct visitor *visitor)
{
    eddy__link_remove(&visitor->link);
    visitor_count--;
    eddy__alarm_stop(&visitor->deadline);
    eddy__conn_close(visitor->conn);
    free(visitor);
}

static void reply(struct visitor *visitor, const char *status, const char *type, const char *body,
                  bool head_only)
{
    eddy_buffer_printf(eddy__conn_output(visitor->conn),
                       "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                       "Allow: GET, HEAD\r\nConnection: close\r\n\r\n%s",
                       status, type, strlen(body), head_only ? "" : body);
    dismiss(visitor);
}

static void route(struct visitor *visitor, const eddy__http_head *head)
{
    bool head_only = eddy_slice_is(head->method, "HEAD");
    if (!head_only && !eddy_slice_is(head->method, "GET")) {
        reply(visitor, "405 Method Not Allowed", PLAIN_TEXT, "use GET\n", false);
    } else if (eddy_slice_is(head->path, "/metrics")) {
        eddy_buffer body = {0};
        eddy_metrics_write(&body);
        reply(visitor, "200 OK", EDDY_METRICS_CONTENT_TYPE, eddy_buffer_text(&body), head_only);
        eddy_buffer_free(&body);
    } else if (eddy_slice_is(head->path, "/live")) {
        reply(visitor, "200 OK", PLAIN_TEXT, "live\n", head_only);
    } else if (eddy_slice_is(head->path, "/ready")) {
        const char *reason = reason_not_ready();
        reply(visitor, reason ? "503 Service Unavailable" : "200 OK", PLAIN_TEXT,
              reason ? reason : "ready\n", head_only);
    } else {
        reply(visitor, "404 Not Found", PLAIN_TEXT, "try /metrics, /live or /ready\n", head_only);
    }
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    struct visitor *visitor = owner;
    eddy__http_fault fault = eddy__head_find(&visitor->scan, bytes, HEAD_LIMIT);
    if (fault.status == 0 && !visitor->scan.complete)
        return 0;
    eddy_arena *arena = eddy_arena_new();
    eddy__http_head head = {0};
    if (fault.status == 0)
        fault = eddy__head_parse(arena, bytes, &visitor->scan, &head);
    if (fault.status == 0)
        route(visitor, &head);
    else
        reply(visitor, "400 Bad Request", PLAIN_TEXT, fault.detail, false);
    eddy_arena_free(arena);
    return bytes.len;
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    dismiss(owner);
}

static void on_deadline(eddy__alarm *alarm)
{
    dismiss(EDDY__OWNER(alarm, struct visitor, deadline));
}

static void on_accept(void *unused, eddy__conn *conn, const eddy__address *peer)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    (void)unused, (void)peer;
    if (visitor_count == VISITOR_LIMIT)
        dismiss(EDDY__LIST_FIRST(&visitors, struct visitor, link));
    struct visitor *visitor = EDDY__NEW(struct visitor);
    visitor->conn = conn;
    eddy__list_append(&visitors, &visitor->link);
    visitor_count++;
    eddy_loop *loop = eddy_loop_current();
    eddy__alarm_set(loop, &visitor->deadline, eddy_loop_now(loop) + REQUEST_TIME, on_deadline);
    eddy__conn_set_handler(conn, &handler, visitor);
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
    for (size_t i = 0; i < listeners.count; i++)
        eddy__listener_start(listeners.items[i], NULL, on_accept, NULL);
    eddy_metrics_add_collector(collect, NULL);
    return EDDY_OK;
}

void monitor_close(void)
{
    if (listeners.count > 0)
        eddy_metrics_remove_collector(collect, NULL);
    listener_set_close(&listeners);
    EDDY__LIST_EACH(&visitors, struct visitor, link, visitor)
        dismiss(visitor);
}
