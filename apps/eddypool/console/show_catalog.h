/* Rows about databases, users and pools, in the order of their names. The catalog is locked. */
#ifndef EDDYPOOL_CONSOLE_SHOW_CATALOG_H
#define EDDYPOOL_CONSOLE_SHOW_CATALOG_H

#include "catalog/catalog.h"
#include "console/command.h"

void show_databases(struct command *command, struct catalog *catalog);
void show_hosts(struct command *command, struct catalog *catalog);
void show_pools(struct command *command, struct catalog *catalog);
void show_users(struct command *command, struct catalog *catalog);
void show_sharing(struct command *command, struct catalog *catalog);
void show_sharing_statements(struct command *command, struct catalog *catalog);
void show_stats(struct command *command, struct catalog *catalog);
void show_stats_totals(struct command *command, struct catalog *catalog);
void show_stats_averages(struct command *command, struct catalog *catalog);
void show_totals(struct command *command, struct catalog *catalog);

/* Of the files and of the clients. The list ends in NULL, and lasts until the unlock. */
const char **show_user_names(eddy_arena *arena, const struct catalog *catalog);

#endif
