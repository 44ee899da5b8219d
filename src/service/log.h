/* A service's log on standard error: JSON lines, or text for people. */
#ifndef EDDY_SERVICE_LOG_H
#define EDDY_SERVICE_LOG_H

#include <eddy/log.h>

#include "service/settings.h"

/* Takes over eddy_log(). What is queued is written when the process exits. */
void eddy__log_open(eddy_log_level least, eddy__log_format format);

/* Blocks until the queue is written, or for a second. */
void eddy__log_flush(void);

/* An eddy__http_server's `answered`. */
void eddy__log_access(eddy_request *request, const eddy__http_outcome *outcome);

/* Writes a fatal entry at once, past the queue and without allocating. `frames` has one on each
 * line, and may be NULL. */
void eddy__log_last_words(const char *message, const char *frames);

#endif
