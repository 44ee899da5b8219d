/* Metrics across supervised processes. Whichever is scraped asks the others over Unix sockets, and
 * labels each sample with its process, so that one restart resets only that one's counters. */
#ifndef EDDY_SERVICE_PEERS_H
#define EDDY_SERVICE_PEERS_H

#include "service/service.h"

/* For the supervisor: the socket that the processes of one slot inherit. */
EDDY_MUST_CHECK eddy_status eddy__peers_listen(int family, int slot, eddy__listener **listener);

/* Start and stop answering, on the main loop. They do nothing in a process without peers. */
void eddy__peers_serve(const eddy_service *service);
void eddy__peers_stop(void);

/* Waits, and appends the metrics of every process that answers within two seconds. */
EDDY_MUST_CHECK eddy_status eddy__peers_gather(const eddy_service *service, eddy_buffer *out);

#endif
