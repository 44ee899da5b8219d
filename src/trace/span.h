/* What span.c offers to the statement counter and to the exporter. */
#ifndef EDDY_TRACE_SPAN_H
#define EDDY_TRACE_SPAN_H

#include <eddy/json.h>

#include "trace/trace.h"

/* Whether the running task is in a trace whose spans are exported. */
bool eddy__trace_is_recorded(void);

/* Writes one item of an OTLP list of attributes. */
void eddy__otlp_attribute(eddy_json *json, eddy_slice key, eddy_slice text);

#endif
