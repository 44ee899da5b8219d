/* The totals and averages of SHOW STATS and of the log's line of statistics. */
#ifndef EDDYPOOL_CATALOG_TRAFFIC_H
#define EDDYPOOL_CATALOG_TRAFFIC_H

#include <stdint.h>

struct database;

/* In the order of the console's columns. Times are in microseconds. */
enum figure {
    FIGURE_ASSIGNMENTS,
    FIGURE_TRANSACTIONS,
    FIGURE_QUERIES,
    FIGURE_RECEIVED,
    FIGURE_SENT,
    FIGURE_TRANSACTION_TIME,
    FIGURE_QUERY_TIME,
    FIGURE_WAIT_TIME,
    FIGURE_CLIENT_PARSES,
    FIGURE_SERVER_PARSES,
    FIGURE_BINDS,
    FIGURE_LOGINS,
    FIGURE_COUNT,
};

/* A pool's totals at the ends of the last two periods. */
struct traffic_marks {
    uint64_t older[FIGURE_COUNT], newer[FIGURE_COUNT];
};

struct traffic {
    uint64_t total[FIGURE_COUNT];
    uint64_t recent[FIGURE_COUNT]; /* since the older mark */
};

/* All for the main thread. */

/* With the catalog locked: adds the database's pools to `sum`. */
void traffic_add(const struct database *database, struct traffic *sum);

/* A count for each second, or a time for each transaction, query or assignment. */
uint64_t traffic_average(const struct traffic *traffic, enum figure figure);

/* Begins the first period. */
void traffic_start(void);

/* Ends a period, and logs its averages if the settings say so. */
void traffic_mark(void);

#endif
