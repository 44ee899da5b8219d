/* Counters, gauges and histograms, for the whole process and from any thread.
 *
 *     static eddy_metric orders = {EDDY_COUNTER, "orders_total", "Orders taken.", .labels =
 * {"shop"}};
 *
 *     eddy_series_add(eddy_metric_series(&orders, EDDY_LABELS("north")), 1);
 *
 * Each thread records into memory of its own, with no lock and no atomic read-modify-write. */
#ifndef EDDY_METRICS_H
#define EDDY_METRICS_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/clock.h>

#define EDDY_METRIC_MAX_LABELS 6
#define EDDY_METRIC_MAX_BOUNDS 31
#define EDDY_LABELS(...) ((const char *const[EDDY_METRIC_MAX_LABELS]){__VA_ARGS__})

typedef enum {
    EDDY_COUNTER,
    EDDY_GAUGE,
    EDDY_HISTOGRAM,
} eddy_metric_type;

/* A declaration, which must be static. It registers itself at first use; an invalid one aborts.
 * Declarations of one name must agree, and are then one metric. */
typedef struct {
    eddy_metric_type type;
    const char *name;
    const char *help;
    const char *labels[EDDY_METRIC_MAX_LABELS];
    /* A histogram's upper bounds, rising. The default suits seconds: 100 microseconds to 10 s. */
    const double *bounds;
    size_t bound_count;
    /* Default 1,000. Further label values all count in one series labelled "overflow". */
    size_t max_series;
    struct eddy__family *family; /* private */
} eddy_metric;

typedef struct eddy_series eddy_series;

/* The series with these label values: one for each label, or NULL for a metric without any. The
 * values are copied, cut to 128 bytes. A series lasts as long as the process, so a hot path can
 * keep it. Only the call that creates one takes a lock. */
eddy_series *eddy_metric_series(eddy_metric *metric, const char *const *values);

/* For counters and gauges. Setting is for values that are counted elsewhere. */
void eddy_series_add(eddy_series *series, double amount);
void eddy_series_set(eddy_series *series, double value);

/* For histograms. A duration is recorded in seconds. */
void eddy_series_observe(eddy_series *series, double value);
void eddy_series_observe_duration(eddy_series *series, eddy_duration duration);

/* Reading. */

typedef struct {
    const char *labels[EDDY_METRIC_MAX_LABELS]; /* the values */
    double value;                               /* of a histogram, the sum */
    /* Histograms only: the number of observations, and for each bound how many were at most it. */
    uint64_t count;
    size_t bound_count;
    const double *bounds;
    uint64_t at_most[EDDY_METRIC_MAX_BOUNDS];
} eddy_sample;

/* The series now, added up over all threads. It takes no lock. */
eddy_sample eddy_series_read(const eddy_series *series);

/* What a histogram recorded between two readings. */
eddy_sample eddy_sample_since(const eddy_sample *now, const eddy_sample *before);

/* Estimates a histogram's quantile (0 to 1), as Prometheus does. Zero if it is empty. */
double eddy_sample_quantile(const eddy_sample *sample, double quantile);

/* Every metric at one moment. */
typedef struct eddy_scrape eddy_scrape;

/* Runs the collectors and reads every series. The result belongs to `arena`. */
eddy_scrape *eddy_metrics_scrape(eddy_arena *arena);

/* The samples of the metric `name`; NULL past the last. */
const eddy_sample *eddy_scrape_sample(const eddy_scrape *scrape, const char *name, size_t index);

/* All samples of the metric `name` added up, without labels. Zeroed if there are none. */
eddy_sample eddy_scrape_total(const eddy_scrape *scrape, const char *name);

/* Appends the Prometheus text format, whose media type is EDDY_METRICS_CONTENT_TYPE. */
#define EDDY_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
void eddy_scrape_write(const eddy_scrape *scrape, eddy_buffer *out);

/* Scrapes and writes. */
void eddy_metrics_write(eddy_buffer *out);

/* Collectors report what is counted elsewhere, or comes and goes. They run one at a time on the
 * scraping thread, and must not wait, scrape, or add or remove a collector. Once the removal
 * returns, the collector is not running. */
typedef void (*eddy_collector)(eddy_scrape *scrape, void *arg);
void eddy_metrics_add_collector(eddy_collector collect, void *arg);
void eddy_metrics_remove_collector(eddy_collector collect, void *arg);

/* In a collector: adds `value` to a counter's or gauge's sample, in this scrape alone. */
void eddy_scrape_add(eddy_scrape *scrape, eddy_metric *metric, const char *const *values,
                     double value);

#endif
