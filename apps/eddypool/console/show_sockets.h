/* Rows about the clients and servers of one worker, made on that worker. */
#ifndef EDDYPOOL_CONSOLE_SHOW_SOCKETS_H
#define EDDYPOOL_CONSOLE_SHOW_SOCKETS_H

#include "client/worker.h"
#include "console/table.h"

void show_clients(struct table *table, struct worker *worker);
void show_servers(struct table *table, struct worker *worker);
void show_sockets(struct table *table, struct worker *worker);
void show_active_sockets(struct table *table, struct worker *worker);
void show_pins(struct table *table, struct worker *worker);
void show_thread(struct table *table, struct worker *worker);

#endif
