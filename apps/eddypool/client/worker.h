/* The threads that serve clients. The main thread reloads and runs the console's
 * commands, so that none of this holds up a query. */
#ifndef EDDYPOOL_CLIENT_WORKER_H
#define EDDYPOOL_CLIENT_WORKER_H

#include <eddy/threads.h>

#include "config/config.h"

struct worker {
    eddy_loop *loop;
    unsigned index;
    const struct config *config;
    eddy__table clients; /* by cancel key */
    bool evicting;       /* each client is closed when it is next idle */
};

/* For the main thread, whose loop is then workers_main_loop(). */
EDDY_MUST_CHECK eddy_status workers_start(const struct config *config);
void workers_join(void);

/* Runs `run` on every worker, then `done(arg)` on the main thread. Either may be NULL. */
void workers_run(void (*run)(struct worker *worker, void *arg), eddy_callback done, void *arg);

/* Passes the catalog's snapshot on to the workers and their clients. */
void workers_configure(void);

/* From any thread. */
eddy_threads *workers_threads(void); /* NULL after the join */
eddy_loop *workers_main_loop(void);
unsigned workers_count(void);
struct worker *worker_at(unsigned index);

/* The calling thread's. */
struct worker *worker_current(void);

#endif
