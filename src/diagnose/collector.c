/* The metrics of the process, its loops, tasks and lanes. */
#include "diagnose/vitals.h"
#include "loop/loop.h"

#include <stdio.h>
#include <time.h>

/* Declares a metric and adds one sample of it. `label` and `values` may be NULL. */
#define SAMPLE(scrape, type, name, help, label, values, value)                                     \
    do {                                                                                           \
        static eddy_metric metric = {type, name, help, .labels = {label}};                         \
        eddy_scrape_add(scrape, &metric, values, (double)(value));                                 \
    } while (0)

#define GAUGE(name, help, value) SAMPLE(scrape, EDDY_GAUGE, name, help, NULL, NULL, value)
#define OF_LOOP(type, name, help, value) SAMPLE(scrape, type, name, help, "loop", labels, value)
#define OF_LANE(type, name, help, value) SAMPLE(scrape, type, name, help, "lane", labels, value)

static double seconds(int64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

static void collect_loop(eddy_loop *loop, void *scrape)
{
    char index[12];
    snprintf(index, sizeof(index), "%u", eddy_loop_index(loop));
    const char *const *labels = EDDY_LABELS(index);
    eddy_loop_load load = eddy_loop_measure(loop);
    OF_LOOP(EDDY_COUNTER, "event_loop_busy_seconds_total", "Time that the loop did not sleep.",
            seconds(load.busy));
    OF_LOOP(EDDY_GAUGE, "event_loop_utilization_ratio",
            "Share of the last second or two that the loop did not sleep.", load.utilisation);
    OF_LOOP(EDDY_GAUGE, "event_loop_delay_p99_seconds",
            "How long new events may have waited in the last second or two.",
            seconds(load.delay_p99));
}

static void collect_lane(void *scrape, const eddy_lane_stats *lane)
{
    const char *const *labels = EDDY_LABELS(lane->name);
    OF_LANE(EDDY_GAUGE, "lane_threads_max", "Threads that the lane may have.", lane->thread_limit);
    OF_LANE(EDDY_GAUGE, "lane_jobs_running", "Jobs that are running.", lane->running);
    OF_LANE(EDDY_GAUGE, "lane_jobs_queued", "Jobs that wait for a thread.", lane->queued);
    OF_LANE(EDDY_GAUGE, "lane_jobs_queued_max", "Jobs that may wait.", lane->queue_limit);
    OF_LANE(EDDY_COUNTER, "lane_jobs_completed_total", "Jobs that have run.", lane->completed);
    OF_LANE(EDDY_COUNTER, "lane_jobs_refused_total", "Jobs that met a full queue.", lane->refused);
    OF_LANE(EDDY_COUNTER, "lane_wait_seconds_total", "Time that completed jobs spent queued.",
            seconds(lane->waited));
    OF_LANE(EDDY_COUNTER, "lane_work_seconds_total", "Time that completed jobs ran.",
            seconds(lane->worked));
}

static void collect_process(eddy_scrape *scrape, const eddy__condition *condition)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    SAMPLE(scrape, EDDY_COUNTER, "process_cpu_seconds_total", "CPU time used.", NULL, NULL,
           (double)cpu.tv_sec + seconds(cpu.tv_nsec));
    GAUGE("process_start_time_seconds", "When the process started, since 1970.",
          seconds(condition->started_wall));
    GAUGE("process_resident_memory_bytes", "Memory in RAM.", eddy__memory_measure().resident);
    GAUGE("process_memory_limit_bytes", "Memory that the process may use.",
          condition->memory_limit);
    GAUGE("process_heap_bytes", "Memory that is allocated and not freed.", condition->heap);
    GAUGE("process_open_fds", "Open descriptors.", condition->descriptors);
    GAUGE("process_max_fds", "Descriptors that may be open.", condition->descriptor_limit);
}

void eddy__vitals_collect(eddy_scrape *scrape, void *arg)
{
    (void)arg;
    eddy__condition condition = eddy__vitals_condition();
    collect_process(scrape, &condition);
    GAUGE("tasks_alive", "Tasks that have not ended.", condition.census.tasks);
    GAUGE("task_arena_bytes", "Memory in those tasks' arenas.", condition.census.arena_bytes);
    GAUGE("task_stack_bytes", "Address space of those tasks' stacks.",
          condition.census.stack_bytes);
    eddy__loops_each(collect_loop, scrape);
    eddy_lanes_measure(collect_lane, scrape);
}
