#include <eddy/breaker.h>

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    BUCKET_COUNT = 10,
    STATE_COUNT = 3,
};

typedef struct {
    uint64_t successes, failures;
} bucket;

struct eddy_breaker {
    char *name;
    void (*on_change)(void *arg, eddy_breaker_state from, eddy_breaker_state to);
    eddy_instant (*now)(void *arg);
    void *arg;

    /* Rises at every change, and holds the state as its remainder, so one load gives both. */
    _Atomic uint64_t epoch;
    /* Successes gather here without the lock until the newest bucket's time is over. */
    _Atomic uint64_t fresh_successes;
    _Atomic eddy_instant bucket_ends;

    pthread_mutex_t lock;
    unsigned error_percent, min_calls, probe_limit;
    eddy_duration bucket_span, reset_timeout;
    bucket buckets[BUCKET_COUNT];
    unsigned newest;
    unsigned probes;
    eddy_instant wait_ends; /* open: the rest; half-open: the patience with unreported probes */
};

static eddy_breaker_state state_in(uint64_t epoch)
{
    return (eddy_breaker_state)(epoch % STATE_COUNT);
}

static eddy_instant read_clock(const eddy_breaker *breaker)
{
    return breaker->now ? breaker->now(breaker->arg) : eddy_clock_now();
}

static eddy_instant after(eddy_instant now, eddy_duration duration)
{
    return duration > EDDY_NEVER - now ? EDDY_NEVER : now + duration;
}

static eddy_breaker_state lock(eddy_breaker *breaker)
{
    pthread_mutex_lock(&breaker->lock);
    return state_in(breaker->epoch);
}

static void unlock_and_announce(eddy_breaker *breaker, eddy_breaker_state before)
{
    eddy_breaker_state state = state_in(breaker->epoch);
    pthread_mutex_unlock(&breaker->lock);
    if (state != before && breaker->on_change)
        breaker->on_change(breaker->arg, before, state);
}

static void enter(eddy_breaker *breaker, eddy_breaker_state state, eddy_instant now)
{
    memset(breaker->buckets, 0, sizeof(breaker->buckets));
    breaker->fresh_successes = 0;
    breaker->bucket_ends = now + breaker->bucket_span;
    breaker->probes = 0;
    breaker->wait_ends = after(now, breaker->reset_timeout);
    breaker->epoch = (breaker->epoch / STATE_COUNT + 1) * STATE_COUNT + state;
}

static void roll_window(eddy_breaker *breaker, eddy_instant now)
{
    breaker->buckets[breaker->newest].successes += atomic_exchange(&breaker->fresh_successes, 0);
    if (now < breaker->bucket_ends)
        return;
    int64_t steps = (now - breaker->bucket_ends) / breaker->bucket_span + 1;
    breaker->bucket_ends += steps * breaker->bucket_span;
    for (int64_t i = 0; i < steps && i < BUCKET_COUNT; i++) {
        breaker->newest = (breaker->newest + 1) % BUCKET_COUNT;
        breaker->buckets[breaker->newest] = (bucket){0};
    }
}

static bool window_is_bad(const eddy_breaker *breaker)
{
    uint64_t calls = 0;
    uint64_t failures = 0;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        calls += breaker->buckets[i].successes + breaker->buckets[i].failures;
        failures += breaker->buckets[i].failures;
    }
    return calls >= breaker->min_calls && failures * 100 >= calls * breaker->error_percent;
}

static void count_while_closed(eddy_breaker *breaker, uint64_t epoch, bucket calls)
{
    eddy_instant now = read_clock(breaker);
    if (calls.failures == 0 && now < breaker->bucket_ends) {
        if (breaker->epoch == epoch)
            breaker->fresh_successes += calls.successes;
        return;
    }
    eddy_breaker_state before = lock(breaker);
    if (breaker->epoch == epoch) {
        roll_window(breaker, now);
        breaker->buckets[breaker->newest].successes += calls.successes;
        breaker->buckets[breaker->newest].failures += calls.failures;
        if (calls.failures > 0 && window_is_bad(breaker))
            enter(breaker, EDDY_BREAKER_OPEN, now);
    }
    unlock_and_announce(breaker, before);
}

void eddy_breaker_configure(eddy_breaker *breaker, const eddy_breaker_options *options)
{
    eddy_duration window = options->window > 0 ? options->window : EDDY_SECONDS(10);
    pthread_mutex_lock(&breaker->lock);
    breaker->error_percent = options->error_percent ? options->error_percent : 50;
    breaker->min_calls = options->min_calls ? options->min_calls : 5;
    breaker->probe_limit = options->probes ? options->probes : 2;
    breaker->bucket_span = window >= BUCKET_COUNT ? window / BUCKET_COUNT : 1;
    eddy_instant latest_end = read_clock(breaker) + breaker->bucket_span;
    if (breaker->bucket_ends > latest_end)
        breaker->bucket_ends = latest_end;
    breaker->reset_timeout = options->reset_timeout > 0 ? options->reset_timeout : EDDY_SECONDS(10);
    pthread_mutex_unlock(&breaker->lock);
}

eddy_breaker *eddy_breaker_new(const eddy_breaker_options *options)
{
    static const eddy_breaker_options defaults;
    if (options == NULL)
        options = &defaults;
    eddy_breaker *breaker = EDDY__NEW(eddy_breaker);
    breaker->name = eddy__copy_text(options->name);
    breaker->on_change = options->on_change;
    breaker->now = options->now;
    breaker->arg = options->arg;
    pthread_mutex_init(&breaker->lock, NULL);
    eddy_breaker_configure(breaker, options);
    enter(breaker, EDDY_BREAKER_CLOSED, read_clock(breaker));
    return breaker;
}

void eddy_breaker_free(eddy_breaker *breaker)
{
    if (breaker == NULL)
        return;
    pthread_mutex_destroy(&breaker->lock);
    free(breaker->name);
    free(breaker);
}

eddy_status eddy_breaker_admit(eddy_breaker *breaker, eddy_breaker_ticket *ticket)
{
    ticket->epoch = breaker->epoch;
    if (state_in(ticket->epoch) == EDDY_BREAKER_CLOSED)
        return EDDY_OK;

    eddy_instant now = read_clock(breaker);
    eddy_breaker_state before = lock(breaker);
    if (before == EDDY_BREAKER_OPEN && now >= breaker->wait_ends)
        enter(breaker, EDDY_BREAKER_HALF_OPEN, now);
    if (before == EDDY_BREAKER_HALF_OPEN && now >= breaker->wait_ends)
        breaker->probes = 0;
    bool admitted = before == EDDY_BREAKER_CLOSED;
    if (state_in(breaker->epoch) == EDDY_BREAKER_HALF_OPEN &&
        breaker->probes < breaker->probe_limit) {
        admitted = true;
        breaker->probes++;
        breaker->wait_ends = after(now, breaker->reset_timeout);
    }
    ticket->epoch = admitted ? breaker->epoch : 0;
    unlock_and_announce(breaker, before);

    if (admitted)
        return EDDY_OK;
    if (breaker->name == NULL)
        return eddy_fail(EDDY_EBREAKER, "the circuit breaker is open");
    return eddy_fail(EDDY_EBREAKER, "the circuit breaker for %s is open", breaker->name);
}

void eddy_breaker_report(eddy_breaker *breaker, eddy_breaker_ticket ticket,
                         eddy_breaker_outcome outcome)
{
    bool success = outcome == EDDY_BREAKER_SUCCESS;
    if (state_in(ticket.epoch) == EDDY_BREAKER_CLOSED) {
        if (outcome != EDDY_BREAKER_IGNORED)
            count_while_closed(breaker, ticket.epoch, (bucket){success, !success});
        return;
    }
    eddy_instant now = read_clock(breaker);
    eddy_breaker_state before = lock(breaker);
    if (breaker->epoch == ticket.epoch) {
        if (outcome != EDDY_BREAKER_IGNORED)
            enter(breaker, success ? EDDY_BREAKER_CLOSED : EDDY_BREAKER_OPEN, now);
        else if (breaker->probes > 0)
            breaker->probes--;
    }
    unlock_and_announce(breaker, before);
}

void eddy_breaker_count(eddy_breaker *breaker, unsigned successes, unsigned failures)
{
    uint64_t epoch = breaker->epoch;
    if (state_in(epoch) == EDDY_BREAKER_CLOSED)
        count_while_closed(breaker, epoch, (bucket){successes, failures});
}

void eddy_breaker_end_wait(eddy_breaker *breaker)
{
    eddy_instant now = read_clock(breaker);
    eddy_breaker_state before = lock(breaker);
    if (before == EDDY_BREAKER_OPEN)
        enter(breaker, EDDY_BREAKER_HALF_OPEN, now);
    unlock_and_announce(breaker, before);
}

eddy_breaker_outcome eddy_breaker_outcome_of(eddy_status status)
{
    switch (status) {
    case EDDY_ETIMEDOUT:
    case EDDY_ECONNECT:
    case EDDY_EDNS:
    case EDDY_ETLS:
    case EDDY_ECLOSED:
    case EDDY_EEOF:
    case EDDY_EPROTOCOL:
    case EDDY_EUNKNOWN:
        return EDDY_BREAKER_FAILURE;
    case EDDY_ECANCELED:
    case EDDY_EBUSY:
    case EDDY_EPOOLWAIT:
    case EDDY_EBREAKER:
    case EDDY_ESYSTEM:
        return EDDY_BREAKER_IGNORED;
    default:
        return EDDY_BREAKER_SUCCESS;
    }
}

eddy_status eddy_breaker_call(eddy_breaker *breaker, eddy_status (*call)(void *arg),
                              eddy_status (*fallback)(void *arg, eddy_status why), void *arg)
{
    eddy_breaker_ticket ticket;
    eddy_status status = eddy_breaker_admit(breaker, &ticket);
    if (status == EDDY_OK) {
        status = call(arg);
        eddy_breaker_outcome outcome = eddy_breaker_outcome_of(status);
        eddy_breaker_report(breaker, ticket, outcome);
        if (outcome != EDDY_BREAKER_FAILURE)
            return status;
    }
    return fallback ? fallback(arg, status) : status;
}

eddy_breaker_state eddy_breaker_state_of(const eddy_breaker *breaker)
{
    return state_in(breaker->epoch);
}

const char *eddy_breaker_state_name(eddy_breaker_state state)
{
    static const char *const names[STATE_COUNT] = {"closed", "open", "half-open"};
    return names[state];
}
