#include "metrics/cells.h"
#include "metrics/registry.h"

#include "base/memory.h"

#include <math.h>

void eddy_series_add(eddy_series *series, double amount)
{
    eddy__cell_add(series->first_cell, amount);
}

void eddy_series_set(eddy_series *series, double value)
{
    series->offset = value - eddy__cell_total(series->first_cell);
}

void eddy_series_observe(eddy_series *series, double value)
{
    const eddy_metric *spec = &series->family->spec;
    EDDY__ASSERT(spec->type == EDDY_HISTOGRAM);
    if (isnan(value))
        return;
    uint32_t bucket = 0;
    while (bucket < spec->bound_count && value > spec->bounds[bucket])
        bucket++;
    eddy__cell_add(series->first_cell, value);
    eddy__cell_add(series->first_cell + 1 + bucket, 1);
}

void eddy_series_observe_duration(eddy_series *series, eddy_duration duration)
{
    eddy_series_observe(series, (double)duration / 1e9);
}

eddy_sample eddy_series_read(const eddy_series *series)
{
    const eddy_metric *spec = &series->family->spec;
    eddy_sample sample = {
        .value = series->offset + eddy__cell_total(series->first_cell),
        .bounds = spec->bounds,
        .bound_count = spec->bound_count,
    };
    eddy__sample_label(&sample, series->family, series->key);
    for (uint32_t i = 0; spec->type == EDDY_HISTOGRAM && i <= spec->bound_count; i++) {
        sample.count += (uint64_t)eddy__cell_total(series->first_cell + 1 + i);
        if (i < spec->bound_count)
            sample.at_most[i] = sample.count;
    }
    return sample;
}

eddy_sample eddy_sample_since(const eddy_sample *now, const eddy_sample *before)
{
    eddy_sample change = *now;
    change.value -= before->value;
    change.count -= before->count;
    for (size_t i = 0; i < change.bound_count; i++)
        change.at_most[i] -= before->at_most[i];
    return change;
}

double eddy_sample_quantile(const eddy_sample *sample, double quantile)
{
    if (sample->count == 0)
        return 0;
    double rank = quantile * (double)sample->count;
    double lower = fmin(0, sample->bounds[0]);
    double below = 0;
    for (size_t i = 0; i < sample->bound_count; i++) {
        double at_most = (double)sample->at_most[i];
        if (at_most >= rank && at_most > below)
            return lower + (sample->bounds[i] - lower) * (rank - below) / (at_most - below);
        lower = sample->bounds[i];
        below = at_most;
    }
    return lower;
}
