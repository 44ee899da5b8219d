/* The process's metrics and their series. Both only ever grow, so readers need no lock. */
#ifndef EDDY_METRICS_REGISTRY_H
#define EDDY_METRICS_REGISTRY_H

#include <eddy/metrics.h>

#include <stdatomic.h>

enum {
    EDDY__LABEL_MAX_BYTES = 128
};

typedef struct eddy__family {
    struct eddy__family *_Atomic next;
    eddy_metric spec; /* with the defaults filled in */
    size_t label_count;
    eddy_series *_Atomic first, *last; /* in order of creation */
    size_t series_count;
    eddy_series *_Atomic overflow;
    size_t bucket_count;
    eddy_series *_Atomic buckets[];
} eddy__family;

/* Label values, each followed by a NUL. */
typedef struct {
    size_t len;
    char bytes[EDDY_METRIC_MAX_LABELS * (EDDY__LABEL_MAX_BYTES + 1)];
} eddy__series_key;

struct eddy_series {
    eddy_series *_Atomic next;
    eddy_series *next_in_bucket;
    const eddy__family *family;
    uint32_t first_cell;   /* the value or sum; a histogram's counts follow */
    _Atomic double offset; /* what eddy_series_set() adds to the cells */
    size_t key_len;
    char key[];
};

eddy__family *eddy__family_first(void);
eddy__family *eddy__family_of(eddy_metric *metric);

/* NULL `values` gives the key of the overflow series. */
void eddy__series_key_of(const eddy__family *family, const char *const *values,
                         eddy__series_key *key);

/* Points the labels of `sample` into `key`. */
void eddy__sample_label(eddy_sample *sample, const eddy__family *family, const char *key);

#endif
