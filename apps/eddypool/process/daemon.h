/* What a Unix daemon does once, before it starts any thread. */
#ifndef EDDYPOOL_PROCESS_DAEMON_H
#define EDDYPOOL_PROCESS_DAEMON_H

#include <eddy/status.h>

/* Returns in a detached child. The parent stays until the child calls daemon_report_ready(), and
 * exits with 0, or until the child has ended, and exits with 1. */
EDDY_MUST_CHECK eddy_status daemon_detach(void);
void daemon_report_ready(void);

/* Refuses if the file names a running process. */
EDDY_MUST_CHECK eddy_status pidfile_create(const char *path);
void pidfile_remove(const char *path);

#endif
