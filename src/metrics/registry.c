#include "metrics/registry.h"

#include "base/ascii.h"
#include "base/table.h"
#include "metrics/cells.h"

#include <eddy/utf8.h>

#include <math.h>
#include <pthread.h>

static const double second_bounds[] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                       0.05,   0.1,     0.25,   0.5,   1,      2.5,   5,    10};

static pthread_mutex_t growth = PTHREAD_MUTEX_INITIALIZER;
static eddy__family *_Atomic families;

eddy__family *eddy__family_first(void)
{
    return families;
}

static bool is_name(const char *name)
{
    for (const char *c = name; *c != '\0'; c++)
        if (!eddy__ascii_is_letter(*c) && *c != '_' && !(c > name && eddy__ascii_is_digit(*c)))
            return false;
    return name[0] != '\0';
}

static eddy__family *family_new(const eddy_metric *metric)
{
    eddy_metric spec = *metric;
    if (spec.max_series == 0)
        spec.max_series = 1000;
    if (spec.type == EDDY_HISTOGRAM && spec.bound_count == 0) {
        spec.bounds = second_bounds;
        spec.bound_count = EDDY__COUNT(second_bounds);
    }
    EDDY__ASSERT(is_name(spec.name) && spec.bound_count <= EDDY_METRIC_MAX_BOUNDS);
    EDDY__ASSERT(spec.type == EDDY_HISTOGRAM || spec.bound_count == 0);
    for (size_t i = 0; i < spec.bound_count; i++)
        EDDY__ASSERT(isfinite(spec.bounds[i]) && (i == 0 || spec.bounds[i] > spec.bounds[i - 1]));
    size_t label_count = 0;
    while (label_count < EDDY_METRIC_MAX_LABELS && spec.labels[label_count] != NULL)
        EDDY__ASSERT(is_name(spec.labels[label_count++]));

    size_t bucket_count = label_count == 0 ? 1 : spec.max_series / 4 + 1;
    eddy__family *family = eddy__zalloc(1, sizeof(*family) + bucket_count * sizeof(void *));
    family->spec = spec;
    family->label_count = label_count;
    family->bucket_count = bucket_count;
    return family;
}

static bool declarations_agree(const eddy_metric *a, const eddy_metric *b)
{
    for (size_t i = 0; i < EDDY_METRIC_MAX_LABELS; i++)
        if (!eddy_slice_is(eddy_slice_of(a->labels[i]), b->labels[i]))
            return false;
    return a->type == b->type;
}

eddy__family *eddy__family_of(eddy_metric *metric)
{
    eddy__family *family = __atomic_load_n(&metric->family, __ATOMIC_ACQUIRE);
    if (family != NULL)
        return family;
    pthread_mutex_lock(&growth);
    eddy__family *_Atomic *place = &families;
    while ((family = *place) != NULL && strcmp(family->spec.name, metric->name) != 0)
        place = &family->next;
    if (family == NULL)
        *place = family = family_new(metric);
    EDDY__ASSERT(declarations_agree(&family->spec, metric));
    __atomic_store_n(&metric->family, family, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&growth);
    return family;
}

/* Prometheus refuses a whole scrape for one label that is not UTF-8, as a cut one may be. */
static void mend_label(char *label, size_t len)
{
    eddy_slice rest = {label, len};
    uint32_t code_point;
    while (rest.len > 0) {
        if ((uint8_t)rest.data[0] < 0x80)
            rest = eddy_slice_skip(rest, 1);
        else if (!eddy_utf8_next(&rest, &code_point))
            label[len - rest.len] = '?';
    }
}

void eddy__series_key_of(const eddy__family *family, const char *const *values,
                         eddy__series_key *key)
{
    key->len = 0;
    for (size_t i = 0; i < family->label_count; i++) {
        const char *value = values == NULL ? "overflow" : values[i] ? values[i] : "";
        size_t len = strnlen(value, EDDY__LABEL_MAX_BYTES);
        mend_label(memcpy(key->bytes + key->len, value, len), len);
        key->len += len;
        key->bytes[key->len++] = '\0';
    }
}

void eddy__sample_label(eddy_sample *sample, const eddy__family *family, const char *key)
{
    for (size_t i = 0; i < family->label_count; i++, key += strlen(key) + 1)
        sample->labels[i] = key;
}

static eddy_series *_Atomic *bucket_of(eddy__family *family, const eddy__series_key *key)
{
    return &family->buckets[eddy__hash((eddy_slice){key->bytes, key->len}) % family->bucket_count];
}

static eddy_series *find_series(eddy__family *family, const eddy__series_key *key)
{
    eddy_series *series = *bucket_of(family, key);
    while (series != NULL && !eddy_slice_equal((eddy_slice){series->key, series->key_len},
                                               (eddy_slice){key->bytes, key->len}))
        series = series->next_in_bucket;
    return series;
}

static eddy_series *find_or_add_series(eddy__family *family, const eddy__series_key *key,
                                       bool may_refuse)
{
    eddy_series *series = find_series(family, key);
    if (series != NULL)
        return series;
    uint32_t cell_count = family->spec.type == EDDY_HISTOGRAM ? family->spec.bound_count + 2 : 1;
    uint32_t first_cell;
    if ((may_refuse && family->series_count >= family->spec.max_series) ||
        !eddy__cells_reserve(cell_count, may_refuse, &first_cell))
        return NULL;

    eddy_series *_Atomic *bucket = bucket_of(family, key);
    series = eddy__zalloc(1, sizeof(*series) + key->len);
    series->family = family;
    series->first_cell = first_cell;
    series->key_len = key->len;
    memcpy(series->key, key->bytes, key->len);
    series->next_in_bucket = *bucket;
    *bucket = series;
    *(family->last ? &family->last->next : &family->first) = series;
    family->last = series;
    family->series_count++;
    return series;
}

eddy_series *eddy_metric_series(eddy_metric *metric, const char *const *values)
{
    eddy__family *family = eddy__family_of(metric);
    eddy__series_key key;
    eddy__series_key_of(family, values, &key);
    eddy_series *series = find_series(family, &key);
    if (series == NULL)
        series = family->overflow;
    if (series != NULL)
        return series;

    pthread_mutex_lock(&growth);
    series = find_or_add_series(family, &key, true);
    if (series == NULL) {
        eddy__series_key_of(family, NULL, &key);
        family->overflow = series = find_or_add_series(family, &key, false);
    }
    pthread_mutex_unlock(&growth);
    return series;
}
