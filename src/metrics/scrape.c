#include "metrics/scrape.h"

#include <pthread.h>

struct collector {
    eddy__link link;
    eddy_collector collect;
    void *arg;
};

struct keyed_sample {
    eddy__entry by_key;
    eddy_sample sample;
};

static pthread_mutex_t collecting = PTHREAD_MUTEX_INITIALIZER;
static eddy__list collectors;

/* Adding must not wait for a scrape: the caller may hold a lock that a collector takes. */
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
static eddy__list added;

static void lock_collectors(void)
{
    pthread_mutex_lock(&collecting);
    pthread_mutex_lock(&adding);
    EDDY__LIST_EACH(&added, struct collector, link, collector) {
        eddy__link_remove(&collector->link);
        eddy__list_append(&collectors, &collector->link);
    }
    pthread_mutex_unlock(&adding);
}

void eddy_metrics_add_collector(eddy_collector collect, void *arg)
{
    struct collector *collector = EDDY__NEW(struct collector);
    *collector = (struct collector){.collect = collect, .arg = arg};
    pthread_mutex_lock(&adding);
    eddy__list_append(&added, &collector->link);
    pthread_mutex_unlock(&adding);
}

void eddy_metrics_remove_collector(eddy_collector collect, void *arg)
{
    lock_collectors();
    EDDY__LIST_EACH(&collectors, struct collector, link, collector) {
        if (collector->collect == collect && collector->arg == arg) {
            eddy__link_remove(&collector->link);
            free(collector);
            break;
        }
    }
    pthread_mutex_unlock(&collecting);
}

static eddy__scraped_metric *find_metric(const eddy_scrape *scrape, const char *name)
{
    return EDDY__TABLE_FIND(&scrape->by_name, eddy_slice_of(name), eddy__scraped_metric, by_name);
}

static eddy__scraped_metric *metric_of(eddy_scrape *scrape, const eddy__family *family)
{
    eddy__scraped_metric *metric = find_metric(scrape, family->spec.name);
    if (metric != NULL)
        return metric;
    metric = eddy_arena_zalloc(scrape->arena, 1, sizeof(*metric));
    metric->family = family;
    eddy__list_append(&scrape->metrics, &metric->link);
    eddy__table_add(&scrape->by_name, &metric->by_name, eddy_slice_of(family->spec.name));
    return metric;
}

static eddy_sample *sample_of(eddy_scrape *scrape, eddy__scraped_metric *metric, eddy_slice key)
{
    struct keyed_sample *keyed =
        EDDY__TABLE_FIND(&metric->by_key, key, struct keyed_sample, by_key);
    if (keyed != NULL)
        return &keyed->sample;
    keyed = eddy_arena_zalloc(scrape->arena, 1, sizeof(*keyed));
    key.data = eddy_arena_copy(scrape->arena, key);
    eddy__table_add(&metric->by_key, &keyed->by_key, key);
    eddy__sample_label(&keyed->sample, metric->family, key.data);
    bool is_full = (metric->count & (metric->count - 1)) == 0;
    if (is_full)
        metric->samples = eddy__realloc(metric->samples, 2 * metric->count + 1, sizeof(void *));
    return metric->samples[metric->count++] = &keyed->sample;
}

static void add_sample(eddy_sample *total, const eddy_sample *part)
{
    total->value += part->value;
    total->count += part->count;
    total->bounds = part->bounds;
    total->bound_count = part->bound_count;
    for (size_t i = 0; i < part->bound_count; i++)
        total->at_most[i] += part->at_most[i];
}

void eddy_scrape_add(eddy_scrape *scrape, eddy_metric *metric, const char *const *values,
                     double value)
{
    const eddy__family *family = eddy__family_of(metric);
    eddy__scraped_metric *scraped = metric_of(scrape, family);
    eddy__series_key key;
    eddy__series_key_of(family, values, &key);
    if (scraped->count >= family->spec.max_series &&
        eddy__table_find(&scraped->by_key, (eddy_slice){key.bytes, key.len}) == NULL)
        eddy__series_key_of(family, NULL, &key);
    sample_of(scrape, scraped, (eddy_slice){key.bytes, key.len})->value += value;
}

static void release(void *arg)
{
    eddy_scrape *scrape = arg;
    EDDY__LIST_EACH(&scrape->metrics, eddy__scraped_metric, link, metric) {
        eddy__table_free(&metric->by_key);
        free(metric->samples);
    }
    eddy__table_free(&scrape->by_name);
}

eddy_scrape *eddy_metrics_scrape(eddy_arena *arena)
{
    eddy_scrape *scrape = eddy_arena_zalloc(arena, 1, sizeof(*scrape));
    scrape->arena = arena;
    eddy_arena_defer(arena, release, scrape);

    lock_collectors();
    EDDY__LIST_EACH(&collectors, struct collector, link, collector)
        collector->collect(scrape, collector->arg);
    pthread_mutex_unlock(&collecting);

    for (const eddy__family *family = eddy__family_first(); family != NULL; family = family->next) {
        for (const eddy_series *series = family->first; series != NULL; series = series->next) {
            eddy_sample now = eddy_series_read(series);
            eddy_slice key = {series->key, series->key_len};
            add_sample(sample_of(scrape, metric_of(scrape, family), key), &now);
        }
    }
    return scrape;
}

const eddy_sample *eddy_scrape_sample(const eddy_scrape *scrape, const char *name, size_t index)
{
    const eddy__scraped_metric *metric = find_metric(scrape, name);
    return metric != NULL && index < metric->count ? metric->samples[index] : NULL;
}

eddy_sample eddy_scrape_total(const eddy_scrape *scrape, const char *name)
{
    eddy_sample total = {0};
    const eddy_sample *sample;
    for (size_t i = 0; (sample = eddy_scrape_sample(scrape, name, i)) != NULL; i++)
        add_sample(&total, sample);
    return total;
}
