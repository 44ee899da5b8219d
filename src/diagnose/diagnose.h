/* How a process explains itself: its own metrics, a watchdog, and pages on the admin port. */
#ifndef EDDY_DIAGNOSE_DIAGNOSE_H
#define EDDY_DIAGNOSE_DIAGNOSE_H

#include <eddy/router.h>

/* Texts are borrowed until eddy__diagnose_stop(). */
typedef struct {
    const char *program;
    eddy_duration stall_threshold; /* default 100 ms */
    int64_t memory_limit;          /* default: the cgroup's, or else the machine's */
    const char *request_metric;    /* the histogram of traffic; default: HTTP requests */
} eddy__diagnose_options;

/* Starts the monitor's thread, and adds the metrics of the process, its loops, tasks and lanes. */
EDDY_MUST_CHECK eddy_status eddy__diagnose_start(const eddy__diagnose_options *options);
void eddy__diagnose_stop(void);

/* Who may use an admin port. NULL and "" both mean no token. */
typedef struct {
    bool on_loopback;
    const char *token;         /* for all but health and metrics; off loopback, none shuts them */
    const char *metrics_token; /* for /metrics, which also takes `token` then */
} eddy__admin_access;

/* Adds the status page at / and the routes under /debug, and puts every route of `router` behind
 * `access`, which is borrowed. */
void eddy__diagnose_mount(eddy_router *router, const eddy__admin_access *access);

#endif
