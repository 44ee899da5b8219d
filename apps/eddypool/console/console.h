/* A console client's side of the conversation, on its worker. Commands run on the main thread. */
#ifndef EDDYPOOL_CONSOLE_CONSOLE_H
#define EDDYPOOL_CONSOLE_CONSOLE_H

#include "client/client.h"

/* Greets an authenticated client and takes over its connection. */
void console_start(struct client *client);

/* For a client whose command has been sent: it is leaving, or it has asked for a cancel. */
void console_abandon(const struct client *client);
void console_cancel(const struct client *client);

#endif
