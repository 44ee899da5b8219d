/* Rows about the process as a whole. The catalog is locked. */
#ifndef EDDYPOOL_CONSOLE_SHOW_PROCESS_H
#define EDDYPOOL_CONSOLE_SHOW_PROCESS_H

#include "catalog/catalog.h"
#include "console/command.h"

void show_config(struct command *command, struct catalog *catalog);
void show_dns_hosts(struct command *command, struct catalog *catalog);
void show_dns_zones(struct command *command, struct catalog *catalog);
void show_lists(struct command *command, struct catalog *catalog);
void show_memory(struct command *command, struct catalog *catalog);
void show_peers(struct command *command, struct catalog *catalog);
void show_peer_pools(struct command *command, struct catalog *catalog);
void show_state(struct command *command, struct catalog *catalog);
void show_version(struct command *command, struct catalog *catalog);

#endif
