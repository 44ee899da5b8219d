/* When to refuse a request before doing any work for it.
 *
 * Shedding everything while a loop's delay is high empties the queue, idles the loop and then lets
 * the queue build up again. So each request is judged by how long it has itself waited: the loop
 * stays busy with those that are still worth answering. */
#include <eddy/log.h>
#include <eddy/metrics.h>

#include "service/service.h"

#include <netinet/tcp.h>

/* Requests are served roughly in order, so while all is well one look speaks for its neighbours. */
static const eddy_duration look_gap = EDDY_MILLISECONDS(5);
/* A loop that was held up once catches up sooner than this, and sheds nothing. */
static const eddy_duration persistence = EDDY_MILLISECONDS(100);
static const eddy_duration warning_gap = EDDY_SECONDS(10);

static eddy_metric shed_total = {EDDY_COUNTER, "http_requests_shed_total",
                                 "Requests refused because of overload.", .labels = {"cause"}};

static _Thread_local struct {
    eddy_instant next_look;
    eddy_instant lagging_since; /* 0 while it keeps up */
    eddy_instant next_warning;
} lag;

/* The kernel knows when the request arrived, which covers every queue that it has been in. */
static eddy_duration time_waited(const eddy__conn *conn)
{
    struct tcp_info info;
    if (getsockopt(eddy__conn_fd(conn), IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}))
        return eddy_loop_delay(eddy__conn_loop(conn));
    return EDDY_MILLISECONDS(info.tcpi_last_data_recv);
}

static bool has_waited_too_long(const eddy__conn *conn, eddy_duration limit)
{
    eddy_instant now = eddy_clock_now();
    if (now < lag.next_look)
        return false;
    eddy_duration waited = time_waited(conn);
    if (waited < limit / 2) {
        lag.next_look = now + look_gap;
        lag.lagging_since = 0;
    } else if (waited > limit && lag.lagging_since == 0) {
        lag.lagging_since = now;
    }
    return waited > limit && now - lag.lagging_since >= persistence;
}

static const char *cause_of_overload(const eddy_service *service, const eddy__conn *conn)
{
    const eddy__settings *settings = &service->settings;
    if (service->short_of_memory)
        return "MAX_MEMORY";
    if (service->public.server.in_flight >= settings->max_in_flight)
        return "MAX_IN_FLIGHT";
    if (conn != NULL && settings->max_loop_delay > 0 &&
        has_waited_too_long(conn, settings->max_loop_delay))
        return "MAX_LOOP_DELAY";
    return NULL;
}

const char *eddy__shed_reason(void *service, const eddy__conn *conn)
{
    const char *cause = cause_of_overload(service, conn);
    if (cause == NULL)
        return NULL;
    eddy_series_add(eddy_metric_series(&shed_total, EDDY_LABELS(cause)), 1);
    eddy_instant now = eddy_loop_now(eddy_loop_current());
    if (now >= lag.next_warning) {
        lag.next_warning = now + warning_gap;
        eddy_log(EDDY_LOG_WARNING, "shedding load: over %s", cause);
    }
    return "the service is overloaded";
}
