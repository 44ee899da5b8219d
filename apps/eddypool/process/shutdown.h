/* The ways to end. Each finally stops the main thread's loop, from which they are called. */
#ifndef EDDYPOOL_PROCESS_SHUTDOWN_H
#define EDDYPOOL_PROCESS_SHUTDOWN_H

#include <eddy/clock.h>

#include <stdbool.h>

/* Closes every client and server. */
void shutdown_now(void);

/* Stops listening, refuses queued and further requests, and waits for those that are running. */
void shutdown_after_servers(void);

/* Stops listening and serves the clients until they have left. In the second half of `timeout` each
 * is closed between transactions. With 0 there is no limit. */
void shutdown_after_clients(eddy_duration timeout);

/* From any thread. Once it is final, no new work may be given to the workers or the catalog. */
bool shutdown_has_begun(void);
bool shutdown_is_final(void);

#endif
