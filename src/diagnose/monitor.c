/* The thread that runs the watchdog and reads the vital signs. It is not a loop, so it goes on
 * whatever holds the loops up. */
#include "diagnose/vitals.h"
#include "diagnose/watchdog.h"
#include "loop/thread.h"

#include <time.h>

static pthread_t thread;
static bool running;
static eddy_duration threshold;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stop_asked = PTHREAD_COND_INITIALIZER;
static bool stopping;

/* False if it is time to stop. */
static bool rest_until(eddy_instant time)
{
    struct timespec limit = {time / EDDY_SECONDS(1), time % EDDY_SECONDS(1)};
    pthread_mutex_lock(&lock);
    if (!stopping)
        pthread_cond_clockwait(&stop_asked, &lock, CLOCK_MONOTONIC, &limit);
    bool goes_on = !stopping;
    pthread_mutex_unlock(&lock);
    return goes_on;
}

static void *monitor(void *arg)
{
    eddy_instant next_reading = eddy_clock_now() + EDDY_SECONDS(1), next_check;
    do {
        if (eddy_clock_now() >= next_reading) {
            next_reading = eddy_clock_now() + EDDY_SECONDS(1);
            eddy__vitals_read();
        }
        next_check = eddy__watchdog_check(threshold);
    } while (rest_until(next_check < next_reading ? next_check : next_reading));
    return arg;
}

eddy_status eddy__diagnose_start(const eddy__diagnose_options *given)
{
    eddy__diagnose_options options = *given;
    if (options.stall_threshold <= 0)
        options.stall_threshold = EDDY_MILLISECONDS(100);
    threshold = options.stall_threshold;
    stopping = false;
    eddy__vitals_begin(&options);
    eddy__vitals_read();
    EDDY_TRY(eddy__thread_start("monitor", monitor, NULL, &thread));
    running = true;
    eddy_metrics_add_collector(eddy__vitals_collect, NULL);
    return EDDY_OK;
}

void eddy__diagnose_stop(void)
{
    if (!running)
        return;
    eddy_metrics_remove_collector(eddy__vitals_collect, NULL);
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_signal(&stop_asked);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    running = false;
}
