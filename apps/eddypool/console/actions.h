/* The console's commands that change something. For the main thread. */
#ifndef EDDYPOOL_CONSOLE_ACTIONS_H
#define EDDYPOOL_CONSOLE_ACTIONS_H

#include "catalog/catalog.h"
#include "console/command.h"

void action_set(struct command *command);
void action_reload(struct command *command);
void action_pause(struct command *command);
void action_resume(struct command *command);
void action_disable(struct command *command);
void action_enable(struct command *command);
void action_reconnect(struct command *command);
void action_wait_close(struct command *command);
void action_kill(struct command *command);
void action_kill_client(struct command *command);
void action_suspend(struct command *command);
void action_shutdown(struct command *command);

/* PAUSE and WAIT_CLOSE answer only when the servers have closed. These end such waits early. */

/* That of one client. With `undo`, what its PAUSE paused is resumed. */
void actions_interrupt(uint64_t client_id, bool undo);

/* Each PAUSE of this database, or with NULL of all, since it has been resumed. */
void actions_end_pause_waits(const char *database);
void actions_end_all_waits(void);

#endif
