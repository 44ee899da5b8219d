/* The event loop: one for each thread.
 *
 * A pass runs timers, pending callbacks, idle and prepare hooks, poll (I/O, signals and posted
 * messages), immediates and close callbacks, in that order. After every callback the next-tick
 * queue drains, then the microtask queue.
 *
 * All calls are for the loop's own thread, unless they say otherwise, and none waits. No call runs
 * a callback before it returns. A handle may be stopped or freed at any time, in its own callback
 * too, and must be freed before its loop. Freeing NULL does nothing. */
#ifndef EDDY_LOOP_H
#define EDDY_LOOP_H

#include <eddy/clock.h>
#include <eddy/status.h>

#include <stdbool.h>

typedef struct eddy_loop eddy_loop;
typedef struct eddy_timer eddy_timer;
typedef struct eddy_hook eddy_hook;
typedef struct eddy_watch eddy_watch;
typedef struct eddy_signal eddy_signal;

typedef void (*eddy_callback)(void *arg);

enum {
    EDDY_LOOP_LIMIT = 256 /* loops in one process at one time */
};

/* Makes the calling thread's loop. The caller frees it, on the same thread; that first runs the
 * messages and one-off callbacks that are still queued, and waits for the loop's lane jobs. SIGPIPE
 * is ignored from here on, unless the program handles it.
 *
 * EDDY_EINVAL   EDDY_IO names no back end, or the thread has a loop
 * EDDY_ELIMIT   there are EDDY_LOOP_LIMIT loops
 * EDDY_ESYSTEM  the kernel refused the back end */
EDDY_MUST_CHECK eddy_status eddy_loop_new(eddy_loop **loop);
void eddy_loop_free(eddy_loop *loop);

/* Runs until nothing keeps the loop alive, or until the end of the pass in which eddy_loop_stop()
 * is called. It may be run again. */
void eddy_loop_run(eddy_loop *loop);
void eddy_loop_stop(eddy_loop *loop);

/* Each eddy_loop_ref() keeps the loop alive until its eddy_loop_unref(). */
void eddy_loop_ref(eddy_loop *loop);
void eddy_loop_unref(eddy_loop *loop);

/* The calling thread's loop, or NULL. */
eddy_loop *eddy_loop_current(void);

/* The time at which the loop last woke. */
eddy_instant eddy_loop_now(const eddy_loop *loop);

/* From any thread: a number below EDDY_LOOP_LIMIT that no other live loop has, and the name of the
 * back end, "io_uring" or "epoll". */
unsigned eddy_loop_index(const eddy_loop *loop);
const char *eddy_loop_backend(const eddy_loop *loop);

/* One-off callbacks. Each kind runs in order and keeps the loop alive until then. A tick or
 * microtask that always queues another starves the loop. The other three kinds, if queued during
 * their own phase, wait for the next pass. */
void eddy_loop_next_tick(eddy_loop *loop, eddy_callback run, void *arg);
void eddy_loop_microtask(eddy_loop *loop, eddy_callback run, void *arg);
void eddy_loop_pending(eddy_loop *loop, eddy_callback run, void *arg);
void eddy_loop_immediate(eddy_loop *loop, eddy_callback run, void *arg);
void eddy_loop_on_close(eddy_loop *loop, eddy_callback run, void *arg);

/* From any thread, while `loop` exists: runs `run(arg)` on it. One sender's calls run in order. */
void eddy_loop_post(eddy_loop *loop, eddy_callback run, void *arg);

/* A stopped timer, which the caller frees. Once started it keeps the loop alive, unless it is
 * unreferenced. Starting it again moves it. It fires no earlier than `after` from the call, then
 * every `repeat` unless that is 0; beats that a busy loop has missed are skipped. */
eddy_timer *eddy_timer_new(eddy_loop *loop, eddy_callback fire, void *arg);
void eddy_timer_start(eddy_timer *timer, eddy_duration after, eddy_duration repeat);
void eddy_timer_stop(eddy_timer *timer);
void eddy_timer_ref(eddy_timer *timer);
void eddy_timer_unref(eddy_timer *timer);
void eddy_timer_free(eddy_timer *timer);

/* Callbacks for every pass, until the caller frees them. An idle hook keeps the loop alive and
 * stops it from sleeping; a prepare hook does neither. */
eddy_hook *eddy_hook_idle(eddy_loop *loop, eddy_callback run, void *arg);
eddy_hook *eddy_hook_prepare(eddy_loop *loop, eddy_callback run, void *arg);
void eddy_hook_free(eddy_hook *hook);

enum {
    EDDY_READABLE = 1,
    EDDY_WRITABLE = 2,
};

/* Watches a descriptor that stays the caller's: free the watch before closing it, and give it only
 * one. `ready` is called in every pass in which some of the chosen events hold; an error or hang-up
 * counts as all of them. A watch with any events chosen keeps the loop alive, unless it is
 * unreferenced. It starts with none. */
eddy_watch *eddy_watch_new(eddy_loop *loop, int fd, void (*ready)(void *arg, unsigned events),
                           void *arg);
void eddy_watch_set(eddy_watch *watch, unsigned events);
void eddy_watch_unref(eddy_watch *watch);
void eddy_watch_free(eddy_watch *watch);

/* Calls `caught` on the loop after the process has received signal `number`, on whichever thread.
 * Every watcher of a signal is called, and signals that arrive together may be merged. It does not
 * keep the loop alive. Freeing a signal's last watcher restores the action it had before.
 *
 * EDDY_EINVAL   the signal cannot be caught
 * EDDY_ELIMIT   the process has 64 watchers
 * EDDY_ESYSTEM  no descriptor is left */
EDDY_MUST_CHECK eddy_status eddy_signal_new(eddy_loop *loop, int number,
                                            void (*caught)(void *arg, int number), void *arg,
                                            eddy_signal **signal);
void eddy_signal_free(eddy_signal *signal);

/* A loop's delay is how long it goes without looking for events: what a new event may have to
 * wait. Recent figures cover the last one or two seconds. */
typedef struct {
    uint64_t passes;
    eddy_duration busy, idle; /* since the loop was made */
    double utilisation;       /* recent, from 0 to 1 */
    eddy_duration delay;      /* smoothed over about 100 ms, for shedding load */
    eddy_duration delay_p99;  /* recent */
    eddy_duration delay_max;  /* recent */
} eddy_loop_load;

/* From any thread. eddy_loop_delay() gives only the field `delay`, and is cheap enough for every
 * request. */
eddy_loop_load eddy_loop_measure(const eddy_loop *loop);
eddy_duration eddy_loop_delay(const eddy_loop *loop);

#endif
