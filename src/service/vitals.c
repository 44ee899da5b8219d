/* The process's memory and connections, and each loop's lag. */
#include <eddy/metrics.h>

#include "loop/loop.h"
#include "service/service.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

static const eddy_duration sample_gap = EDDY_MILLISECONDS(100);
static const eddy_duration trim_gap = EDDY_SECONDS(1);

static eddy_metric loop_lag = {EDDY_HISTOGRAM, "event_loop_lag_seconds",
                               .help = "How late a timer fires, sampled ten times a second."};
static eddy_metric resident_memory = {EDDY_GAUGE, "process_resident_memory_bytes",
                                      .help = "Memory that the process occupies."};
static eddy_metric connections = {EDDY_GAUGE, "http_connections", .help = "Open connections."};
static eddy_metric in_flight = {EDDY_GAUGE, "http_requests_in_flight",
                                .help = "Requests that are waiting for something."};

/* Kept open, so that it can be read when descriptors have run out. */
static int statm = -1;

static _Thread_local struct sampler {
    eddy__alarm alarm;
    eddy_instant due;
    eddy_service *service;
    eddy_instant next_trim;
} sampler;

struct memory {
    int64_t resident;
    int64_t own; /* without the pages of files, which the kernel can take back */
};

static struct memory measure_memory(void)
{
    char text[128] = "";
    (void)!pread(statm, text, sizeof(text) - 1, 0);
    char *rest = strchrnul(text, ' ');
    int64_t resident = strtoll(rest, &rest, 10);
    int64_t shared = strtoll(rest, NULL, 10);
    return (struct memory){resident * getpagesize(), (resident - shared) * getpagesize()};
}

static void collect(eddy_scrape *scrape, void *arg)
{
    const eddy__http_server *server = &((eddy_service *)arg)->public.server;
    eddy_scrape_add(scrape, &resident_memory, NULL, (double)measure_memory().resident);
    eddy_scrape_add(scrape, &connections, NULL, (double)server->connections);
    eddy_scrape_add(scrape, &in_flight, NULL, (double)server->in_flight);
}

static void watch_memory(eddy_service *service, eddy_instant now)
{
    service->short_of_memory = measure_memory().own > service->settings.max_memory;
    /* Freed memory that the allocator kept would make the shedding permanent. */
    if (service->short_of_memory && now >= sampler.next_trim) {
        sampler.next_trim = now + trim_gap;
        malloc_trim(0);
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
    statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (statm < 0)
        return eddy_fail_errno(errno, "cannot read /proc/self/statm");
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
    close(statm);
    return EDDY_OK;
}

void eddy__vitals_add(eddy_service *service)
{
    eddy_service_add(service,
                     &(eddy_service_hooks){"vitals", start, start_loop, NULL, drain_loop, stop},
                     service);
}
