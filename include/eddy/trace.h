/* OpenTelemetry spans. A service makes them by itself for requests, pool waits, queries, outbound
 * calls and jobs, and sends them where the OTEL_* variables say. These calls add the program's own.
 *
 * None of them waits. All take a NULL span, and do next to nothing for a trace that is not kept. */
#ifndef EDDY_TRACE_H
#define EDDY_TRACE_H

#include <eddy/status.h>

#include <stdbool.h>
#include <stdint.h>

typedef struct eddy_span eddy_span;

/* Starts a span below the running task's present one, or else a new trace. Until it ends it is the
 * present span, also for tasks that this one starts. `name` is copied. NULL if it is not recorded.
 * A span belongs to the task, and ends with it at the latest. */
eddy_span *eddy_span_start(const char *name);

/* Keys and texts are copied. Texts are cut to 2 KiB, and a span keeps 32 attributes. */
void eddy_span_text(eddy_span *span, const char *key, const char *text);
void eddy_span_int(eddy_span *span, const char *key, int64_t value);

/* Ends and frees the span, in the task that started it, and returns `outcome`. A failure marks the
 * span with the status's description. */
eddy_status eddy_span_end(eddy_span *span, eddy_status outcome);

typedef struct {
    char text[56];
} eddy_trace_text;

/* The running task's trace id, as 32 hexadecimal digits, and its W3C `traceparent` header. Both are
 * empty outside a trace. */
eddy_trace_text eddy_trace_id(void);
eddy_trace_text eddy_trace_parent(void);

#endif
