/* systemd's notifications and sockets. In a build without libsystemd there are none. */
#ifndef EDDYPOOL_PROCESS_SYSTEMD_H
#define EDDYPOOL_PROCESS_SYSTEMD_H

#include <eddy/status.h>

enum {
    SYSTEMD_FIRST_SOCKET = 3
};

/* Sends lines such as "READY=1". */
void systemd_notify(const char *format, ...) EDDY_PRINTF(1, 2);

/* How many listening sockets the process was started with. */
int systemd_socket_count(void);

#endif
