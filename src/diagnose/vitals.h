/* The process's vital signs, read every second and kept for an hour. */
#ifndef EDDY_DIAGNOSE_VITALS_H
#define EDDY_DIAGNOSE_VITALS_H

#include <eddy/lane.h>
#include <eddy/metrics.h>

#include "diagnose/diagnose.h"
#include "diagnose/tasks.h"

enum {
    EDDY__HISTORY_LENGTH = 3600
};

/* One second. Times are in seconds and sizes in bytes. */
typedef struct {
    int64_t wall;
    double request_rate, latency_p50, latency_p99;
    double delay_p99, utilisation; /* of the worst loop */
    double resident, own, heap;
    double connections, waiting;
    double queries, query_time, calls, call_time;
} eddy__vitals;

/* What else the last reading found. */
typedef struct {
    const char *program;
    int64_t started_wall;
    eddy_duration stall_threshold;
    double heap, memory_limit;
    double descriptors, descriptor_limit;
    eddy__census census;
    char slowest_host[128];
    char lost_database[128]; /* a host that cannot be reached, or "" */
    struct {
        eddy_instant when; /* a lane was last seen full; 0 if never */
        char name[64];
        eddy_lane_stats stats; /* without its name */
    } full_lane;
} eddy__condition;

typedef struct {
    eddy__condition condition;
    const eddy__vitals *points; /* oldest first */
    size_t count;
} eddy__history;

/* These two are for the monitor's thread. */
void eddy__vitals_begin(const eddy__diagnose_options *options);
void eddy__vitals_read(void);

/* From any thread. The points belong to `arena`. */
eddy__history eddy__vitals_history(eddy_arena *arena);
eddy__condition eddy__vitals_condition(void);

typedef struct {
    int64_t resident;
    int64_t own; /* without the pages of files, which the kernel can take back */
} eddy__memory;

/* From any thread, once the monitor has started. */
eddy__memory eddy__memory_measure(void);

/* The collector of the process's metrics. */
void eddy__vitals_collect(eddy_scrape *scrape, void *arg);

#endif
