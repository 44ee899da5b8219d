/* The console's SHOW commands. For the main thread. */
#ifndef EDDYPOOL_CONSOLE_SHOW_H
#define EDDYPOOL_CONSOLE_SHOW_H

#include "console/command.h"

void show(struct command *command);

/* One that drivers set when they connect, and that the console ignores. */
bool show_is_driver_setting(const char *name);

#endif
