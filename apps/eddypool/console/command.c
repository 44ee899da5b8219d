#include "console/command.h"

#include "base/ascii.h"
#include "config/value.h"
#include "console/actions.h"
#include "console/show.h"
#include "process/shutdown.h"

struct verb {
    const char *name;
    void (*run)(struct command *command);
    bool for_anyone;
};

static const struct verb verbs[] = {
    {"SHOW", show, true},
    {"SELECT", show, true},
    {"SET", action_set, true},
    {"RELOAD", action_reload, false},
    {"PAUSE", action_pause, false},
    {"RESUME", action_resume, false},
    {"DISABLE", action_disable, false},
    {"ENABLE", action_enable, false},
    {"RECONNECT", action_reconnect, false},
    {"WAIT_CLOSE", action_wait_close, false},
    {"KILL", action_kill, false},
    {"KILL_CLIENT", action_kill_client, false},
    {"SUSPEND", action_suspend, false},
    {"SHUTDOWN", action_shutdown, false},
};

struct command *command_new(eddy_slice text)
{
    eddy_arena *arena = eddy_arena_new();
    struct command *command = eddy_arena_zalloc(arena, 1, sizeof(*command));
    command->arena = arena;
    command->text = eddy_arena_copy(arena, text);
    return command;
}

void command_free(struct command *command)
{
    eddy_buffer_free(&command->reply.out);
    eddy_arena_free(command->arena);
}

static void send_back(struct command *command)
{
    eddy_loop_post(command->worker->loop, command->on_answer, command);
}

void command_finish(void *command)
{
    struct command *finished = command;
    eddy__pg_put_command_complete(&finished->reply.out, eddy_slice_of(finished->tag));
    send_back(finished);
}

void command_finish_everywhere(struct command *command)
{
    workers_run(NULL, command_finish, command);
}

void command_fail_as(struct command *command, const char *sqlstate, const char *message)
{
    command->error = eddy_arena_copy(command->arena, eddy_slice_of(message));
    eddy__pg_put_error(&command->reply.out, "ERROR", sqlstate, "%s", message);
    send_back(command);
}

void command_fail(struct command *command, const char *format, ...)
{
    eddy_buffer message = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&message, format, args);
    va_end(args);
    command_fail_as(command, "08P01", eddy_buffer_text(&message));
    eddy_buffer_free(&message);
}

void command_fail_as_invalid(struct command *command)
{
    command_fail(command, "invalid command '%.200s', use SHOW HELP;", command->text);
}

static const char *skip_space(const char *text)
{
    while (eddy__ascii_is_space(*text))
        text++;
    return text;
}

/* A word, or text between `quote`s, which are doubled inside. NULL if there is neither. */
static const char *take_word(struct command *command, const char **rest, char quote)
{
    const char *start = skip_space(*rest);
    if (*start != quote) {
        size_t len = strcspn(start, " \t\r\n;=\"'");
        *rest = start + len;
        return len > 0 ? eddy_arena_copy(command->arena, (eddy_slice){start, len}) : NULL;
    }
    char *word = eddy_arena_zalloc(command->arena, strlen(start), 1);
    char *end = word;
    for (const char *at = start + 1; *at != '\0'; *end++ = *at++) {
        if (*at == quote && *++at != quote) {
            *rest = at;
            return word;
        }
    }
    return NULL;
}

static bool take_assignment(struct command *command, const char **rest)
{
    *rest = skip_space(*rest);
    if (**rest == '=')
        ++*rest;
    else if (!eddy_slice_is_nocase(eddy_slice_of(take_word(command, rest, '"')), "TO"))
        return false;
    command->value = take_word(command, rest, '\'');
    return command->argument != NULL && command->value != NULL;
}

static bool is_at_end(const char *rest)
{
    return rest[strspn(rest, " \t\r\n;")] == '\0';
}

static const struct verb *parse(struct command *command)
{
    const char *rest = command->text;
    eddy_slice name = eddy_slice_of(take_word(command, &rest, '"'));
    command->argument = take_word(command, &rest, '"');
    for (const struct verb *verb = verbs; verb < verbs + EDDY__COUNT(verbs); verb++) {
        if (!eddy_slice_is_nocase(name, verb->name))
            continue;
        bool complete = verb->run != action_set || take_assignment(command, &rest);
        return complete && is_at_end(rest) ? verb : NULL;
    }
    return NULL;
}

/* Errors are logged, so such a command must not be quoted in one. */
static bool holds_secret(const struct command *command)
{
    const struct key *key = key_find(&setting_keys, eddy_slice_of(command->argument));
    return key != NULL && (key->flags & KEY_SECRET);
}

void command_run(void *command)
{
    struct command *running = command;
    const struct verb *verb = parse(running);
    if (shutdown_is_final()) {
        command_fail(running, "pooler is shutting down");
    } else if (is_at_end(running->text)) {
        /* Drivers check a connection with an empty query. */
        eddy__pg_put_empty(&running->reply.out, 'I');
        send_back(running);
    } else if (verb == NULL && holds_secret(running)) {
        command_fail(running, "bad arguments");
    } else if (verb == NULL) {
        command_fail_as_invalid(running);
    } else if (!verb->for_anyone && !running->is_admin) {
        command_fail(running, "admin access needed");
    } else {
        running->tag = verb->run == show ? "SHOW" : verb->name;
        verb->run(running);
    }
}
