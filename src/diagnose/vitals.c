#include "diagnose/vitals.h"

#include "diagnose/heap.h"
#include "loop/cgroup.h"
#include "loop/loop.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define CALL_METRIC "http_client_request_duration_seconds"
#define LONG_LANE_WAIT EDDY_SECONDS(1)

/* Kept open, so that it can be read when descriptors have run out. */
static int statm = -1;

/* These belong to the monitor's thread. */
static const char *request_metric;
static eddy_sample earlier_requests, earlier_queries, earlier_calls;
static eddy_instant earlier_time;
static uint64_t earlier_refusals[64]; /* of each lane, by its place in the list */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static eddy__condition condition;
static eddy__vitals points[EDDY__HISTORY_LENGTH];
static size_t points_taken;

void eddy__vitals_begin(const eddy__diagnose_options *options)
{
    if (statm < 0)
        statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double limit =
        options->memory_limit ? (double)options->memory_limit : eddy__cgroup_limit("memory.max");
    request_metric =
        options->request_metric ? options->request_metric : "http_request_duration_seconds";
    earlier_time = eddy_clock_now();
    pthread_mutex_lock(&lock);
    condition = (eddy__condition){.program = options->program,
                                  .started_wall = eddy_clock_wall(),
                                  .stall_threshold = options->stall_threshold,
                                  .memory_limit = limit > 0 && limit < machine ? limit : machine};
    pthread_mutex_unlock(&lock);
}

eddy__memory eddy__memory_measure(void)
{
    char text[128] = "";
    (void)!pread(statm, text, sizeof(text) - 1, 0);
    char *rest = strchrnul(text, ' ');
    int64_t resident = strtoll(rest, &rest, 10);
    int64_t shared = strtoll(rest, NULL, 10);
    return (eddy__memory){resident * getpagesize(), (resident - shared) * getpagesize()};
}

static void count_descriptors(eddy__condition *found)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    found->descriptor_limit = found->descriptors = (double)limit.rlim_cur;
    /* Linux 6.2 and later give the count as the folder's size, which saves listing it. */
    struct stat folder;
    if (stat("/proc/self/fd", &folder) == 0 && folder.st_size > 0) {
        found->descriptors = (double)folder.st_size;
        return;
    }
    DIR *list = opendir("/proc/self/fd");
    if (list == NULL)
        return;
    for (found->descriptors = -3; readdir(list) != NULL;) /* but for ".", ".." and its own */
        found->descriptors++;
    closedir(list);
}

static void note_loop(eddy_loop *loop, void *arg)
{
    eddy__vitals *point = arg;
    eddy_loop_load load = eddy_loop_measure(loop);
    point->delay_p99 = fmax(point->delay_p99, (double)load.delay_p99 / 1e9);
    point->utilisation = fmax(point->utilisation, load.utilisation);
}

typedef struct {
    eddy__condition *found;
    size_t place;
} lane_search;

static void note_lane(void *arg, const eddy_lane_stats *stats)
{
    lane_search *search = arg;
    bool has_refused = false;
    if (search->place < EDDY__COUNT(earlier_refusals)) {
        has_refused = stats->refused > earlier_refusals[search->place];
        earlier_refusals[search->place++] = stats->refused;
    }
    if (!has_refused && stats->queued < stats->queue_limit && stats->oldest_wait < LONG_LANE_WAIT)
        return;
    eddy__condition *found = search->found;
    found->full_lane.when = eddy_clock_now();
    found->full_lane.stats = *stats;
    found->full_lane.stats.name = NULL;
    snprintf(found->full_lane.name, sizeof(found->full_lane.name), "%s", stats->name);
}

static void note_slowest_host(const eddy_scrape *scrape, eddy__condition *found)
{
    double worst = 0;
    const eddy_sample *host;
    for (size_t i = 0; (host = eddy_scrape_sample(scrape, CALL_METRIC, i)); i++) {
        if (host->count > 0 && host->value / (double)host->count > worst) {
            worst = host->value / (double)host->count;
            snprintf(found->slowest_host, sizeof(found->slowest_host), "%s", host->labels[0]);
        }
    }
}

static void note_lost_database(const eddy_scrape *scrape, eddy__condition *found)
{
    found->lost_database[0] = '\0';
    const eddy_sample *host;
    for (size_t i = 0; (host = eddy_scrape_sample(scrape, "eddy_pool_host_up", i)); i++) {
        if (host->value == 0)
            snprintf(found->lost_database, sizeof(found->lost_database), "%s, for %s",
                     host->labels[1], host->labels[0]);
    }
}

/* What a histogram has recorded since `*earlier`, which is brought up to date. */
static eddy_sample news_of(const eddy_scrape *scrape, const char *name, eddy_sample *earlier)
{
    eddy_sample now = eddy_scrape_total(scrape, name), news = eddy_sample_since(&now, earlier);
    *earlier = now;
    return news;
}

static void note_traffic(const eddy_scrape *scrape, eddy__vitals *point)
{
    eddy_sample requests = news_of(scrape, request_metric, &earlier_requests);
    eddy_sample queries = news_of(scrape, "eddy_pool_query_seconds", &earlier_queries);
    eddy_sample calls = news_of(scrape, CALL_METRIC, &earlier_calls);
    eddy_instant time = eddy_clock_now();
    point->request_rate = (double)requests.count * 1e9 / (double)(time - earlier_time);
    earlier_time = time;
    point->latency_p50 = requests.count ? eddy_sample_quantile(&requests, 0.5) : NAN;
    point->latency_p99 = requests.count ? eddy_sample_quantile(&requests, 0.99) : NAN;
    point->queries = (double)queries.count;
    point->query_time = queries.value;
    point->calls = (double)calls.count;
    point->call_time = calls.value;
    point->connections = eddy_scrape_total(scrape, "eddy_pool_connections").value;
    point->waiting = eddy_scrape_total(scrape, "eddy_pool_waiting").value;
}

void eddy__vitals_read(void)
{
    eddy__condition found = eddy__vitals_condition();
    eddy__memory memory = eddy__memory_measure();
    eddy__vitals point = {.wall = eddy_clock_wall(),
                          .resident = (double)memory.resident,
                          .own = (double)memory.own,
                          .heap = (double)eddy__heap_size()};
    eddy__loops_each(note_loop, &point);
    eddy_lanes_measure(note_lane, &(lane_search){.found = &found});
    found.census = eddy__tasks_census();
    found.heap = point.heap;
    count_descriptors(&found);

    eddy_arena *arena = eddy_arena_new();
    const eddy_scrape *scrape = eddy_metrics_scrape(arena);
    note_traffic(scrape, &point);
    note_slowest_host(scrape, &found);
    note_lost_database(scrape, &found);
    eddy_arena_free(arena);

    pthread_mutex_lock(&lock);
    condition = found;
    points[points_taken++ % EDDY__HISTORY_LENGTH] = point;
    pthread_mutex_unlock(&lock);
}

eddy__condition eddy__vitals_condition(void)
{
    pthread_mutex_lock(&lock);
    eddy__condition copy = condition;
    pthread_mutex_unlock(&lock);
    return copy;
}

eddy__history eddy__vitals_history(eddy_arena *arena)
{
    pthread_mutex_lock(&lock);
    size_t count = points_taken < EDDY__HISTORY_LENGTH ? points_taken : EDDY__HISTORY_LENGTH;
    eddy__vitals *copy = eddy_arena_alloc(arena, count * sizeof(*copy));
    for (size_t i = 0; i < count; i++)
        copy[i] = points[(points_taken - count + i) % EDDY__HISTORY_LENGTH];
    eddy__history history = {condition, copy, count};
    pthread_mutex_unlock(&lock);
    return history;
}
