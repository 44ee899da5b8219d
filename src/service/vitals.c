/* The process's memory and connections, and each loop's lag. */
#include <eddy/metrics.h>

#include "diagnose/heap.h"
#include "diagnose/vitals.h"
#include "loop/loop.h"
#include "service/service.h"

static const eddy_duration sample_gap = EDDY_MILLISECONDS(100);
static const eddy_duration trim_gap = EDDY_SECONDS(1);

static eddy_metric loop_lag = {EDDY_HISTOGRAM, "event_loop_lag_seconds",
                               .help = "How late a timer fires, sampled ten times a second."};
static eddy_metric connections = {EDDY_GAUGE, "http_connections", .help = "Open connections."};
static eddy_metric in_flight = {EDDY_GAUGE, "http_requests_in_flight",
                                .help = "Requests that are waiting for something."};

static _Thread_local struct sampler {
    eddy__alarm alarm;
    eddy_instant due;
    eddy_service *service;
    eddy_instant next_trim;
} sampler;

static void collect(eddy_scrape *scrape, void *arg)
{
    const eddy__http_server *server = &((eddy_service *)arg)->public.server;
    eddy_scrape_add(scrape, &connections, NULL, (double)server->connections);
    eddy_scrape_add(scrape, &in_flight, NULL, (double)server->in_flight);
}

static void watch_memory(eddy_service *service, eddy_instant now)
{
    service->short_of_memory = eddy__memory_measure().own > service->settings.max_memory;
    /* Freed memory that the allocator kept would make the shedding permanent. */
    if (service->short_of_memory && now >= sampler.next_trim) {
        sampler.next_trim = now + trim_gap;
        eddy__heap_trim();
    }
}

static void sample(eddy__alarm *alarm)
{
    eddy_service *service = sampler.service;
    eddy_loop *loop = eddy_loop_current();
    eddy_instant now = eddy_clock_now();
    eddy_series_observe_duration(eddy_metric_series(&loop_lag, NULL), now - sampler.due);
    if (service->settings.max_memory > 0 && loop == eddy_threads_loop(service->threads, 0))
        watch_memory(service, now);
    sampler.due = now + sample_gap;
    eddy__alarm_set(loop, alarm, sampler.due, sample);
}

static eddy_status start(void *service)
{
    eddy_metrics_add_collector(collect, service);
    return EDDY_OK;
}

static eddy_status start_loop(void *service)
{
    sampler = (struct sampler){.due = eddy_clock_now(), .service = service};
    sample(&sampler.alarm);
    return EDDY_OK;
}

static eddy_status drain_loop(void *service)
{
    (void)service;
    eddy__alarm_stop(&sampler.alarm);
    return EDDY_OK;
}

static eddy_status stop(void *service)
{
    eddy_metrics_remove_collector(collect, service);
    return EDDY_OK;
}

void eddy__vitals_add(eddy_service *service)
{
    eddy_service_add(service,
                     &(eddy_service_hooks){"vitals", start, start_loop, NULL, drain_loop, stop},
                     service);
}
