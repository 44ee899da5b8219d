/* Each console command gets one well-formed answer, and only an admin's reach the actions. Of
 * those, SET is followed as far as the new configuration. The first byte says who asks. */
#include "fuzz.h"

#include "config/config.h"
#include "console/actions.h"
#include "console/show.h"
#include "process/shutdown.h"

static int answers;

#define ADMIN_ACTION(name)                                                                         \
    void name(struct command *command)                                                             \
    {                                                                                              \
        REQUIRE(command->is_admin);                                                                \
        command_finish(command);                                                                   \
    }

ADMIN_ACTION(action_reload)
ADMIN_ACTION(action_pause)
ADMIN_ACTION(action_resume)
ADMIN_ACTION(action_disable)
ADMIN_ACTION(action_enable)
ADMIN_ACTION(action_reconnect)
ADMIN_ACTION(action_wait_close)
ADMIN_ACTION(action_kill)
ADMIN_ACTION(action_kill_client)
ADMIN_ACTION(action_suspend)
ADMIN_ACTION(action_shutdown)

void show(struct command *command)
{
    command_finish(command);
}

void action_set(struct command *command)
{
    const struct config *running, *changed = NULL;
    fuzz_set_files(EDDY_LITERAL("[pgbouncer]"));
    REQUIRE(config_load("0", NULL, &running) == EDDY_OK);
    if (config_set(running, command->argument, command->value, &changed) == EDDY_OK)
        command_finish(command);
    else
        command_fail(command, "%s", eddy_last_error());
    config_release(changed);
    config_release(running);
}

bool shutdown_is_final(void)
{
    return false;
}

void workers_run(void (*work)(struct worker *, void *), eddy_callback done, void *arg)
{
    (void)work;
    done(arg);
}

void eddy_loop_post(eddy_loop *loop, eddy_callback callback, void *arg)
{
    (void)loop;
    callback(arg);
}

static void take_answer(void *arg)
{
    struct command *command = arg;
    eddy_slice rest = eddy_buffer_slice(&command->reply.out);
    eddy__pg_message message;
    REQUIRE(eddy__pg_next(&rest, &message) && rest.len == 0);
    REQUIRE((message.type == 'E') == (command->error != NULL));
    answers++;
    command_free(command);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    bool is_admin = fuzz_choice(&input) & 1;
    struct command *command = command_new(input);
    command->text = fuzz_text(arena, input);
    command->is_admin = is_admin;
    command->worker = &(struct worker){0};
    command->on_answer = take_answer;
    answers = 0;
    command_run(command);
    REQUIRE(answers == 1);
}
