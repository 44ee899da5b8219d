#include <eddy/metrics.h>

#include "unit.h"

#include <pthread.h>

enum {
    THREADS = 4,
    ROUNDS = 5000,
};

static bool scrape_holds(const char *expected)
{
    eddy_buffer out = {0};
    eddy_metrics_write(&out);
    bool found = strstr(eddy_buffer_text(&out), expected) != NULL;
    eddy_buffer_free(&out);
    return found;
}

static eddy_metric hits = {EDDY_COUNTER, "hits_total", "Hits.", .labels = {"side"}};

static void *count_hits(void *arg)
{
    for (int i = 0; i < ROUNDS; i++)
        eddy_series_add(eddy_metric_series(&hits, EDDY_LABELS(i % 2 ? "odd" : "even")), 1);
    return arg;
}

static void counts_outlive_their_threads(void **state)
{
    (void)state;
    for (int generation = 0; generation < 2; generation++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, count_hits, NULL);
        assert_false(scrape_holds("hits_total{side=\"overflow\"}"));
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    assert_true(scrape_holds("# HELP hits_total Hits.\n# TYPE hits_total counter\n"
                             "hits_total{side=\"even\"} 20000\nhits_total{side=\"odd\"} 20000\n"));
}

static void gauges_are_set_and_moved(void **state)
{
    (void)state;
    static eddy_metric depth = {EDDY_GAUGE, "depth", .help = "Depth."};
    eddy_series *series = eddy_metric_series(&depth, NULL);
    eddy_series_add(series, 5);
    eddy_series_set(series, 2);
    eddy_series_add(series, -0.5);
    assert_true(scrape_holds("\ndepth 1.5\n"));
}

static void histograms_are_cumulative(void **state)
{
    (void)state;
    static const double bounds[] = {1, 2};
    static eddy_metric sizes = {EDDY_HISTOGRAM, "size", "", .bounds = bounds, .bound_count = 2};
    eddy_series *series = eddy_metric_series(&sizes, NULL);
    eddy_series_observe(series, 1);
    eddy_sample before = eddy_series_read(series);
    eddy_series_observe(series, 1.5);
    eddy_series_observe(series, 9);
    assert_true(scrape_holds("size_bucket{le=\"1\"} 1\nsize_bucket{le=\"2\"} 2\n"
                             "size_bucket{le=\"+Inf\"} 3\nsize_sum 11.5\nsize_count 3\n"));
    eddy_sample now = eddy_series_read(series);
    eddy_sample change = eddy_sample_since(&now, &before);
    assert_true(eddy_sample_quantile(&change, 0.25) == 1.5);
    assert_true(eddy_sample_quantile(&change, 0.99) == 2);
}

static void labels_are_escaped_and_capped(void **state)
{
    (void)state;
    static eddy_metric seen = {EDDY_COUNTER, "seen", "", .labels = {"who"}, .max_series = 1};
    const char *names[] = {"a\"\n\\é\xff", "b", "c"};
    for (size_t i = 0; i < 3; i++)
        eddy_series_add(eddy_metric_series(&seen, EDDY_LABELS(names[i])), 1);
    assert_true(scrape_holds("seen{who=\"a\\\"\\n\\\\é?\"} 1\nseen{who=\"overflow\"} 2\n"));
}

static void collect_shelf(eddy_scrape *scrape, void *name)
{
    static eddy_metric books = {EDDY_GAUGE, "books", "", .labels = {"shelf"}};
    eddy_scrape_add(scrape, &books, EDDY_LABELS(name), 3);
    eddy_scrape_add(scrape, &books, EDDY_LABELS("floor"), 1);
    eddy_scrape_add(scrape, &books, EDDY_LABELS(name), 4);
}

static void collected_samples_go_with_their_collector(void **state)
{
    (void)state;
    char name[] = "top";
    eddy_metrics_add_collector(collect_shelf, name);
    eddy_arena *arena = eddy_arena_new();
    const eddy_scrape *scrape = eddy_metrics_scrape(arena);
    assert_string_equal(eddy_scrape_sample(scrape, "books", 0)->labels[0], "top");
    assert_null(eddy_scrape_sample(scrape, "books", 2));
    assert_int_equal(eddy_scrape_total(scrape, "books").value, 8);
    eddy_arena_free(arena);
    eddy_metrics_remove_collector(collect_shelf, name);
    assert_false(scrape_holds("books"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_outlive_their_threads),
        cmocka_unit_test(gauges_are_set_and_moved),
        cmocka_unit_test(histograms_are_cumulative),
        cmocka_unit_test(labels_are_escaped_and_capped),
        cmocka_unit_test(collected_samples_go_with_their_collector),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
