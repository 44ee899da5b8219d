/* The sockets that clients connect to. For the main thread. */
#ifndef EDDYPOOL_PROCESS_LISTENERS_H
#define EDDYPOOL_PROCESS_LISTENERS_H

#include "config/settings.h"

/* Takes systemd's sockets if there are any, else opens those of the settings, and accepts for the
 * workers. After a failure, close them. */
EDDY_MUST_CHECK eddy_status listeners_open(const struct settings *settings);

void listeners_configure(const struct settings *settings);

/* Clients who wait in the backlog are accepted first. */
void listeners_close_tcp(void);
void listeners_close(void);

#endif
