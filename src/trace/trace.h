/* Tracing as the library's own layers use it. */
#ifndef EDDY_TRACE_TRACE_H
#define EDDY_TRACE_TRACE_H

#include <eddy/clock.h>
#include <eddy/trace.h>

/* The values are OTLP's. */
typedef enum {
    EDDY__SPAN_INTERNAL = 1,
    EDDY__SPAN_SERVER = 2,
    EDDY__SPAN_CLIENT = 3,
} eddy__span_kind;

/* As eddy_span_start(), but it never begins a trace. */
eddy_span *eddy__span_child(const char *name, eddy__span_kind kind);

/* Records a child of `parent`, the present span, that began with it and ended at `end`. Nothing is
 * recorded if that was before it began. */
void eddy__span_prelude(const eddy_span *parent, const char *name, eddy_instant end);

/* Begins the running task's trace, or joins the one in the headers, which may be NULL. `state` is
 * borrowed until the task ends. */
eddy_span *eddy__span_for_request(const char *method, const char *route, const char *parent,
                                  const char *state);

/* Ends a request's or an outbound call's span. `status` is 0 if no reply came. */
void eddy__span_end_http(eddy_span *span, int status, eddy_status outcome);

/* The span holds the statement without its literals. */
eddy_span *eddy__span_for_query(const char *sql);

/* The running task's `tracestate` header, or NULL. */
const char *eddy__trace_state(void);

#endif
