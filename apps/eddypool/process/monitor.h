/* The HTTP port of metrics_listen: /metrics, /live and /ready. For the main thread. */
#ifndef EDDYPOOL_PROCESS_MONITOR_H
#define EDDYPOOL_PROCESS_MONITOR_H

#include "config/settings.h"

/* Does nothing if metrics_listen is unset. */
EDDY_MUST_CHECK eddy_status monitor_open(const struct settings *settings);
void monitor_close(void);

/* After the close, once the loop has stopped. */
void monitor_free(void);

#endif
