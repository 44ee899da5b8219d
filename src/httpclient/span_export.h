/* Sends spans to an OpenTelemetry collector, as OTLP over HTTP in JSON, from a thread of its own.
 */
#ifndef EDDY_HTTPCLIENT_SPAN_EXPORT_H
#define EDDY_HTTPCLIENT_SPAN_EXPORT_H

#include <eddy/status.h>

/* Reads the OTEL_* variables, and starts exporting if they name an endpoint. `program` is the
 * service's name unless they give one. EDDY_EINVAL names a variable that is wrong. */
EDDY_MUST_CHECK eddy_status eddy__span_export_start(const char *program);

/* Blocks for at most two seconds while the last spans are sent. */
void eddy__span_export_stop(void);

#endif
