/* Which traces are recorded, and the bounded queue in which their spans wait for an exporter. Any
 * thread may make these calls. */
#ifndef EDDY_TRACE_SPOOL_H
#define EDDY_TRACE_SPOOL_H

#include <eddy/buffer.h>

typedef struct {
    double ratio;        /* of the traces, from 0 to 1 */
    bool follows_parent; /* a caller's choice overrides the ratio */
    size_t queue_limit, batch_size;
    /* A batch is waiting. It is called under the spool's lock, and must not call back. */
    void (*batch_ready)(void);
} eddy__spool_options;

/* Spans are recorded between these two calls. Those still queued can be taken afterwards. */
void eddy__spool_open(const eddy__spool_options *options);
void eddy__spool_close(void);
bool eddy__spool_is_open(void);

/* `parent_sampled` is NULL for a new trace. */
bool eddy__spool_samples(uint64_t trace_id_low, const bool *parent_sampled);

/* Queues a span in OTLP's JSON, or drops it if the queue is full. */
void eddy__spool_add(eddy_slice span);

/* Moves up to a batch of spans to `out`, separated by commas, and returns their number. */
size_t eddy__spool_take(eddy_buffer *out);

/* Counts spans in trace_spans_total. */
void eddy__spool_count(const char *outcome, size_t spans);

#endif
