/* A circuit breaker: it stops calls to something that keeps failing, so that callers get a quick
 * error and the other side gets a rest.
 *
 * Closed, it admits every call, and opens when too many in a rolling window have failed. Open, it
 * refuses all until the reset timeout has passed. Then it is half-open and admits a few probes: the
 * first to succeed closes it, and the first to fail opens it again.
 *
 * All calls are for any thread, and none waits. A closed breaker takes no lock for a success. */
#ifndef EDDY_BREAKER_H
#define EDDY_BREAKER_H

#include <eddy/clock.h>
#include <eddy/status.h>

#include <stdbool.h>

typedef struct eddy_breaker eddy_breaker;

typedef enum {
    EDDY_BREAKER_CLOSED,
    EDDY_BREAKER_OPEN,
    EDDY_BREAKER_HALF_OPEN,
} eddy_breaker_state;

typedef struct {
    const char *name;            /* for the error message; copied */
    unsigned error_percent;      /* it opens at this share of failures; default 50 */
    unsigned min_calls;          /* among at least this many; default 5 */
    eddy_duration window;        /* in this time, kept as ten buckets; default 10 s */
    eddy_duration reset_timeout; /* default 10 s */
    unsigned probes;             /* at one time while half-open; default 2 */

    /* Called after each change, on the thread that caused it and with no lock held. */
    void (*on_change)(void *arg, eddy_breaker_state from, eddy_breaker_state to);
    /* Replaces eddy_clock_now(), for tests. */
    eddy_instant (*now)(void *arg);
    void *arg;
} eddy_breaker_options;

/* `options` may be NULL. The caller frees the breaker when no call is using it. */
eddy_breaker *eddy_breaker_new(const eddy_breaker_options *options);
void eddy_breaker_free(eddy_breaker *breaker);

/* Replaces the five thresholds, and keeps the state. */
void eddy_breaker_configure(eddy_breaker *breaker, const eddy_breaker_options *options);

typedef enum {
    EDDY_BREAKER_SUCCESS, /* any proper answer, even one that refuses the request */
    EDDY_BREAKER_FAILURE,
    EDDY_BREAKER_IGNORED, /* it tells nothing, as when the caller gave up */
} eddy_breaker_outcome;

/* Ties an outcome to the state in which its call began: after a change, it is ignored. */
typedef struct {
    uint64_t epoch;
} eddy_breaker_ticket;

/* Asks to make a call, whose outcome must then be reported once. A probe that is never reported
 * gives up its place after the reset timeout.
 *
 * EDDY_EBREAKER  the breaker is open, or has all its probes */
EDDY_MUST_CHECK eddy_status eddy_breaker_admit(eddy_breaker *breaker, eddy_breaker_ticket *ticket);
void eddy_breaker_report(eddy_breaker *breaker, eddy_breaker_ticket ticket,
                         eddy_breaker_outcome outcome);

/* Counts calls that were made without asking, for callers that gather them. It does nothing unless
 * the breaker is closed. */
void eddy_breaker_count(eddy_breaker *breaker, unsigned successes, unsigned failures);

/* Makes an open breaker half-open now, because something shows that the other side is back. */
void eddy_breaker_end_wait(eddy_breaker *breaker);

/* FAILURE for EDDY_ETIMEDOUT, ECONNECT, EDNS, ETLS, ECLOSED, EEOF, EPROTOCOL and EUNKNOWN. IGNORED
 * for EDDY_ECANCELED, EBUSY, EPOOLWAIT, EBREAKER and ESYSTEM. SUCCESS for the rest. */
eddy_breaker_outcome eddy_breaker_outcome_of(eddy_status status);

/* Admits, runs `call(arg)` and reports the outcome of its status. If the call is refused or is a
 * failure, returns `fallback(arg, status)` instead, unless `fallback` is NULL. Either may wait. */
EDDY_MUST_CHECK eddy_status eddy_breaker_call(eddy_breaker *breaker, eddy_status (*call)(void *arg),
                                              eddy_status (*fallback)(void *arg, eddy_status why),
                                              void *arg);

/* An open breaker turns half-open at the first eddy_breaker_admit() after its timeout. */
eddy_breaker_state eddy_breaker_state_of(const eddy_breaker *breaker);

/* "closed", "open" or "half-open". */
const char *eddy_breaker_state_name(eddy_breaker_state state);

#endif
