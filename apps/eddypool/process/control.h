/* The main thread: it starts the rest, owns the present snapshot, and takes the signals. */
#ifndef EDDYPOOL_PROCESS_CONTROL_H
#define EDDYPOOL_PROCESS_CONTROL_H

#include "config/config.h"

/* Serves until a shutdown is complete. Fails only if it cannot start. */
EDDY_MUST_CHECK eddy_status control_run(const struct config *config);

/* The rest are for the main thread. The snapshot is borrowed until it returns to its loop. */
const struct config *control_config(void);

/* Each changes everything or nothing, and logs a failure. The workers follow shortly. */
eddy_status control_reload(void);
eddy_status control_set(const char *name, const char *value);

/* Pauses or resumes all databases. False if that is their state already. */
bool control_set_paused(bool paused);

EDDY_MUST_CHECK eddy_status control_configure_dns(const struct settings *settings);

/* Logs the snapshot's warnings, and each setting without effect the first time it is given. */
void control_log_remarks(const struct config *config);

#endif
