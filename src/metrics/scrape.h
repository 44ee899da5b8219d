/* What a scrape holds, for the code that writes it out. */
#ifndef EDDY_METRICS_SCRAPE_H
#define EDDY_METRICS_SCRAPE_H

#include "base/list.h"
#include "base/table.h"
#include "metrics/registry.h"

typedef struct {
    eddy__link link;
    eddy__entry by_name;
    const eddy__family *family;
    eddy__table by_key;
    size_t count;
    eddy_sample **samples;
} eddy__scraped_metric;

struct eddy_scrape {
    eddy_arena *arena;
    eddy__list metrics;
    eddy__table by_name;
};

#endif
