/* Cancel keys, and taking a cancel request to the thread or the peer that its key names. */
#ifndef EDDYPOOL_CLIENT_CANCEL_H
#define EDDYPOOL_CLIENT_CANCEL_H

#include "client/client.h"

/* Random, but for what leads back to this process and worker. */
eddy__pg_cancel_key cancel_key_new(const struct worker *worker);

/* Closes `bearer` once the request has arrived: libpq waits for that before its next query. */
void cancel_deliver(struct client *bearer, eddy__pg_cancel_key key);

#endif
