#include "trace/spool.h"

#include <eddy/metrics.h>

#include <pthread.h>
#include <stdatomic.h>

static eddy_metric spans_total = {EDDY_COUNTER, "trace_spans_total",
                                  "Spans, by whether they reached the collector.",
                                  .labels = {"outcome"}};

static atomic_bool is_open;
static eddy__spool_options chosen; /* fixed while it is open */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static eddy_buffer queue; /* a line for each span */
static size_t queued;

void eddy__spool_open(const eddy__spool_options *options)
{
    chosen = *options;
    is_open = true;
}

void eddy__spool_close(void)
{
    pthread_mutex_lock(&lock);
    is_open = false;
    pthread_mutex_unlock(&lock);
}

bool eddy__spool_is_open(void)
{
    return is_open;
}

/* The choice follows from the id, so services with the same ratio keep the same traces. */
bool eddy__spool_samples(uint64_t trace_id_low, const bool *parent_sampled)
{
    const uint64_t range = UINT64_C(1) << 56;
    if (parent_sampled && chosen.follows_parent)
        return *parent_sampled;
    return trace_id_low % range < (uint64_t)(chosen.ratio * (double)range);
}

void eddy__spool_add(eddy_slice span)
{
    pthread_mutex_lock(&lock);
    bool fits = is_open && queued < chosen.queue_limit;
    if (fits) {
        eddy_buffer_append(&queue, span);
        eddy_buffer_append_byte(&queue, '\n');
        if (++queued == chosen.batch_size)
            chosen.batch_ready();
    }
    pthread_mutex_unlock(&lock);
    if (!fits)
        eddy__spool_count("dropped", 1);
}

size_t eddy__spool_take(eddy_buffer *out)
{
    pthread_mutex_lock(&lock);
    size_t count = queued < chosen.batch_size ? queued : chosen.batch_size;
    eddy_slice rest = eddy_buffer_slice(&queue), line;
    for (size_t i = 0; i < count && eddy_slice_split(&rest, '\n', &line); i++) {
        eddy_buffer_append_text(out, i > 0 ? "," : "");
        eddy_buffer_append(out, line);
    }
    eddy_buffer_consume(&queue, queue.len - rest.len);
    queued -= count;
    pthread_mutex_unlock(&lock);
    return count;
}

void eddy__spool_count(const char *outcome, size_t spans)
{
    eddy_series_add(eddy_metric_series(&spans_total, EDDY_LABELS(outcome)), (double)spans);
}
