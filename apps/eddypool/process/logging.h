/* Sends eddy_log() to standard error, the log file and syslog, in PgBouncer's format. */
#ifndef EDDYPOOL_PROCESS_LOGGING_H
#define EDDYPOOL_PROCESS_LOGGING_H

#include "config/settings.h"

/* Lines are written as they come, until logging_use_threads(), which must follow any fork(). */
void logging_start(bool quiet, int verbosity);
void logging_use_threads(void);

/* Opens the log file, afresh if it is open, and applies the other settings. If it fails, nothing
 * has changed. */
EDDY_MUST_CHECK eddy_status logging_configure(const struct settings *settings);

/* Waits briefly for the queued lines. */
void logging_flush(void);

#endif
