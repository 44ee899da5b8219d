#include "loop/state.h"

/* There is one writer, and readers can bear figures from neighbouring passes. */
#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define ADD(field, value) SET(field, GET(field) + (value))

#define WINDOW EDDY_SECONDS(1)
#define SMOOTHING ((double)EDDY_MILLISECONDS(100))

enum {
    UNIT_SHIFT = 12 /* lengths are counted in units of about 4 µs */
};

/* Four buckets for each doubling. */
static unsigned bucket_of(eddy_duration length)
{
    uint64_t units = (uint64_t)length >> UNIT_SHIFT;
    if (units < 4)
        return (unsigned)units;
    unsigned shift = 61 - (unsigned)__builtin_clzll(units);
    unsigned bucket = 4 * shift + (unsigned)(units >> shift);
    return bucket < EDDY__METER_BUCKETS ? bucket : EDDY__METER_BUCKETS - 1;
}

static eddy_duration bucket_top(unsigned bucket)
{
    int64_t units = bucket < 4 ? bucket + 1 : (int64_t)(bucket % 4 + 5) << (bucket / 4 - 1);
    return units << UNIT_SHIFT;
}

/* Moves the smoothed delay towards `sample`, further the longer that lasted. */
static eddy_duration blend(eddy_duration delay, eddy_duration sample, eddy_duration lasted)
{
    double weight = (double)lasted / (SMOOTHING + (double)lasted);
    return delay + (eddy_duration)((double)(sample - delay) * weight);
}

void eddy__meter_wake(eddy__meter *meter, eddy_instant now, bool slept)
{
    if (slept)
        SET(meter->delay, blend(GET(meter->delay), 0, now - GET(meter->rested_at)));
    SET(meter->busy_since, slept ? now : GET(meter->rested_at));
}

static eddy__meter_window *window_for(eddy__meter *meter, eddy_instant start)
{
    eddy__meter_window *window = &meter->windows[meter->current];
    if (start - GET(window->start) < WINDOW)
        return window;
    meter->current ^= 1;
    window = &meter->windows[meter->current];
    SET(window->start, start);
    SET(window->busy, 0);
    SET(window->longest, 0);
    for (unsigned i = 0; i < EDDY__METER_BUCKETS; i++)
        SET(window->time_in[i], 0);
    return window;
}

void eddy__meter_rest(eddy__meter *meter, eddy_instant now)
{
    eddy_instant start = GET(meter->busy_since);
    SET(meter->busy_since, 0);
    SET(meter->rested_at, now);
    if (start == 0)
        return;
    eddy_duration length = now - start;
    meter->last_passes[1] = meter->last_passes[0];
    meter->last_passes[0] = length;
    ADD(meter->passes, 1);
    ADD(meter->busy, length);
    SET(meter->delay, blend(GET(meter->delay), length, length));

    eddy__meter_window *window = window_for(meter, start);
    SET(window->end, now);
    ADD(window->busy, length);
    ADD(window->time_in[bucket_of(length)], length);
    if (length > GET(window->longest))
        SET(window->longest, length);
}

eddy_duration eddy__loop_own_lag(const eddy_loop *loop)
{
    const eddy__meter *meter = &loop->meter;
    return meter->last_passes[0] + meter->last_passes[1] + (loop->now - GET(meter->busy_since));
}

/* Passes are weighed by their length, since that is the chance that an event arrives in one. */
static eddy_duration percentile_99(const eddy_duration *time_in, eddy_duration elapsed)
{
    eddy_duration above = 0;
    for (unsigned i = EDDY__METER_BUCKETS; i-- > 0;) {
        above += time_in[i];
        if (above > elapsed / 100)
            return bucket_top(i);
    }
    return 0;
}

eddy_loop_load eddy_loop_measure(const eddy_loop *loop)
{
    const eddy__meter *meter = &loop->meter;
    eddy_instant since = GET(meter->busy_since), now = eddy_clock_now();
    eddy_duration present = since ? now - since : 0;
    eddy_loop_load load = {.passes = (uint64_t)GET(meter->passes),
                           .busy = GET(meter->busy) + present,
                           .delay = blend(eddy_loop_delay(loop), present, present),
                           .delay_max = present};
    load.idle = now - meter->born > load.busy ? now - meter->born - load.busy : 0;

    eddy_duration time_in[EDDY__METER_BUCKETS] = {0}, busy = present;
    eddy_duration elapsed = present > WINDOW ? present : WINDOW;
    time_in[bucket_of(present)] = present;
    for (const eddy__meter_window *window = meter->windows; window < meter->windows + 2; window++) {
        if (now - GET(window->end) > WINDOW)
            continue;
        if (now - GET(window->start) > elapsed)
            elapsed = now - GET(window->start);
        if (GET(window->longest) > load.delay_max)
            load.delay_max = GET(window->longest);
        busy += GET(window->busy);
        for (unsigned i = 0; i < EDDY__METER_BUCKETS; i++)
            time_in[i] += GET(window->time_in[i]);
    }
    load.utilisation = busy < elapsed ? (double)busy / (double)elapsed : 1;
    eddy_duration p99 = percentile_99(time_in, elapsed);
    load.delay_p99 = p99 < load.delay_max ? p99 : load.delay_max;
    return load;
}

eddy_duration eddy_loop_delay(const eddy_loop *loop)
{
    eddy_duration delay = GET(loop->meter.delay);
    if (GET(loop->meter.busy_since) != 0)
        return delay;
    eddy_instant rested_at = GET(loop->meter.rested_at);
    return blend(delay, 0, eddy_clock_now() - rested_at);
}

eddy_instant eddy__loop_busy_since(const eddy_loop *loop)
{
    return GET(loop->meter.busy_since);
}
