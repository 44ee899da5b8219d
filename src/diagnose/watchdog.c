#include "diagnose/watchdog.h"

#include <eddy/log.h>
#include <eddy/metrics.h>

#include "diagnose/symbols.h"
#include "loop/loop.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* Debuggers pass it on in silence, and it has no other use without out-of-band data. */
#define STACK_SIGNAL SIGURG
#define ANSWER_PATIENCE EDDY_MILLISECONDS(250)
/* Reading symbols costs, so a service that stalls all the time is examined only this often. */
#define REPORT_INTERVAL EDDY_SECONDS(2)

enum {
    STARVING_STREAK = 1000
};

typedef enum {
    NOT_WANTED,
    WANTED,
    BEING_TAKEN,
    TAKEN,
    MISSED,
} capture_state;

typedef struct {
    eddy_duration threshold;
    eddy_instant now, next_check;
    bool found;
} inspection;

static eddy_metric stalls_total = {EDDY_COUNTER, "event_loop_stalls_total",
                                   .help = "Times that a loop was blocked past the threshold."};

/* The watchdog's question to a stalled thread, and the answer. */
static struct {
    _Atomic capture_state state;
    _Atomic(eddy_loop *) loop;
    unsigned index;
    eddy_instant since;
    uint64_t streak;
    eddy__stack stack;
} capture;

static eddy_instant counted[EDDY_LOOP_LIMIT]; /* the start of each loop's last stall */
static eddy_instant next_report;

static pthread_mutex_t last_stall_lock = PTHREAD_MUTEX_INITIALIZER;
static eddy__stall last_stall;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    const eddy_loop *loop = eddy_loop_current();
    capture_state wanted = WANTED;
    if (loop == NULL || loop != capture.loop ||
        !atomic_compare_exchange_strong(&capture.state, &wanted, BEING_TAKEN))
        return;
    /* If the stall is over, whatever runs now is not to blame. */
    bool still_stalled = eddy__loop_busy_since(loop) == capture.since;
    if (still_stalled)
        eddy__stack_of_signal(&capture.stack, context);
    capture.streak = eddy__loop_tick_streak(loop);
    capture.state = still_stalled ? TAKEN : MISSED;
}

static void check_loop(eddy_loop *loop, void *arg)
{
    inspection *self = arg;
    unsigned index = eddy_loop_index(loop);
    eddy_instant since = eddy__loop_busy_since(loop), due = since + self->threshold;
    if (since == 0 || since == counted[index])
        return;
    if (due > self->now) {
        self->next_check = due < self->next_check ? due : self->next_check;
        return;
    }
    counted[index] = since;
    eddy_series_add(eddy_metric_series(&stalls_total, NULL), 1);
    if (self->found || self->now < next_report)
        return;
    self->found = true;
    capture.loop = loop;
    capture.index = index;
    capture.since = since;
    capture.state = WANTED;
    tgkill(getpid(), eddy__loop_thread_id(loop), STACK_SIGNAL);
}

static bool await_capture(void)
{
    for (eddy_instant limit = eddy_clock_now() + ANSWER_PATIENCE; capture.state < TAKEN;) {
        capture_state wanted = WANTED;
        if (eddy_clock_now() > limit &&
            atomic_compare_exchange_strong(&capture.state, &wanted, NOT_WANTED))
            break;
        usleep(1000);
    }
    return capture.state == TAKEN;
}

static void report(eddy_duration threshold)
{
    eddy_arena *arena = eddy_arena_new();
    eddy__symbols *symbols = eddy__symbols_new(arena);
    eddy__stall stall = {.when = eddy_clock_now(), .starved = capture.streak >= STARVING_STREAK};
    eddy_buffer text = {0};
    eddy__frame_write(eddy__stack_culprit(&capture.stack, symbols), &text);
    snprintf(stall.owner, sizeof(stall.owner), "%s", capture.stack.owner);
    snprintf(stall.culprit, sizeof(stall.culprit), "%s", eddy_buffer_text(&text));
    pthread_mutex_lock(&last_stall_lock);
    last_stall = stall;
    pthread_mutex_unlock(&last_stall_lock);

    text.len = 0;
    eddy__stack_write(&capture.stack, symbols, " < ", &text);
    eddy_log(EDDY_LOG_WARNING, "loop %u has been %s for over %lld ms, in %s at %s; stack: %s",
             capture.index, stall.starved ? "starved by its tick queue" : "blocked",
             (long long)(threshold / EDDY_MILLISECONDS(1)), stall.owner, stall.culprit,
             eddy_buffer_text(&text) + strlen(" < "));
    eddy_buffer_free(&text);
    eddy_arena_free(arena);
}

static void set_up(void)
{
    eddy__stack_handle_signal(STACK_SIGNAL, on_signal);
    eddy_series_add(eddy_metric_series(&stalls_total, NULL), 0);
}

eddy_instant eddy__watchdog_check(eddy_duration threshold)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    inspection self = {.threshold = threshold, .now = eddy_clock_now()};
    self.next_check = self.now + threshold;
    eddy__loops_each(check_loop, &self);
    if (self.found && await_capture()) {
        report(threshold);
        next_report = eddy_clock_now() + REPORT_INTERVAL;
    }
    return self.next_check;
}

eddy__stall eddy__watchdog_last_stall(void)
{
    pthread_mutex_lock(&last_stall_lock);
    eddy__stall stall = last_stall;
    pthread_mutex_unlock(&last_stall_lock);
    return stall;
}
