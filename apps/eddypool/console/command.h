/* One console command. It is made on its client's worker, run on the main thread, and sent back. */
#ifndef EDDYPOOL_CONSOLE_COMMAND_H
#define EDDYPOOL_CONSOLE_COMMAND_H

#include "client/worker.h"
#include "console/table.h"
#include "pgwire/encode.h"

struct command {
    eddy_arena *arena;
    const char *text;
    struct worker *worker;
    eddy__pg_cancel_key client_key;
    uint64_t client_id;
    bool is_admin;
    eddy_callback on_answer; /* runs on the worker, and frees the command */

    const char *argument; /* NULL if there is none */
    const char *value;    /* of a SET */
    const char *tag;
    struct table reply;
    const char *error; /* the text of the error in the reply, if any */
};

struct command *command_new(eddy_slice text);
void command_free(struct command *command);

/* An eddy_callback for the main thread. */
void command_run(void *command);

/* Each handler ends in one of these, at once or later. command_finish() is an eddy_callback. */
void command_finish(void *command);
void command_fail(struct command *command, const char *format, ...) EDDY_PRINTF(2, 3);
void command_fail_as(struct command *command, const char *sqlstate, const char *message);

/* As command_finish(), once every worker has taken up what it was sent. */
void command_finish_everywhere(struct command *command);

void command_fail_as_invalid(struct command *command);

#endif
