#include "console/console.h"

#include "console/actions.h"
#include "console/command.h"
#include "process/flags.h"

enum {
    COMMAND_LIMIT = 64 * 1024
};

static void on_answer(void *arg)
{
    struct command *command = arg;
    struct client *client = client_find(command->worker, command->client_key);
    if (client != NULL && client->id == command->client_id) {
        client->command_sent = false;
        if (command->error != NULL)
            client_log_error(client, command->error);
        eddy__conn_write(client->conn, eddy_buffer_slice(&command->reply.out));
        eddy__pg_put_ready(eddy__conn_output(client->conn), 'I');
        if (!eddy__conn_is_congested(client->conn))
            eddy__conn_resume(client->conn);
    }
    command_free(command);
}

static void send_command(struct client *client, eddy_slice text)
{
    struct command *command = command_new(text);
    command->worker = client->worker;
    command->client_key = client->key;
    command->client_id = client->id;
    command->is_admin = client->console == CONSOLE_ADMIN;
    command->on_answer = on_answer;
    client->command_sent = true;
    eddy__conn_pause(client->conn);
    eddy_loop_post(workers_main_loop(), command_run, command);
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    struct client *client = owner;
    eddy__pg_message message;
    eddy__pg_framing framing = eddy__pg_peek(bytes, COMMAND_LIMIT, &message);
    if (framing == EDDY__PG_NO_HEADER || framing == EDDY__PG_PARTIAL)
        return 0;

    eddy__pg_cursor cursor = {.rest = message.body};
    eddy_slice text = eddy__pg_read_string(&cursor);
    if (framing == EDDY__PG_BAD_SIZE)
        client_refuse(client, "bad packet header: a console command is at most 64 KiB");
    else if (message.type == 'Q' && eddy__pg_read_all(&cursor))
        send_command(client, text);
    else if (message.type == 'X')
        client_close(client, "client close request");
    else if (message.type == 'P' || message.type == 'B' || message.type == 'E')
        client_refuse(client, "extended query protocol not supported by admin console");
    else
        client_refuse(client, "unknown pkt");
    return message.size;
}

static void on_drain(void *owner)
{
    struct client *client = owner;
    if (!client->command_sent)
        eddy__conn_resume(client->conn);
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    client_close(owner, "client unexpected eof");
}

void console_start(struct client *client)
{
    static const eddy__conn_handler handler = {on_data, on_drain, on_end};
    static const eddy__pg_parameter greeting[] = {
        {"server_version", PGBOUNCER_VERSION "/bouncer"},
        {"client_encoding", "UTF8"},
        {"server_encoding", "UTF8"},
        {"DateStyle", "ISO"},
        {"TimeZone", "GMT"},
        {"standard_conforming_strings", "on"},
        {"is_superuser", "on"},
    };
    eddy_buffer *out = eddy__conn_output(client->conn);
    eddy__pg_put_authentication_ok(out);
    for (size_t i = 0; i < EDDY__COUNT(greeting); i++)
        eddy__pg_put_parameter_status(out, eddy_slice_of(greeting[i].name),
                                      eddy_slice_of(greeting[i].value));
    client_finish_greeting(client);
    eddy__conn_set_handler(client->conn, &handler, client);
}

struct interruption {
    uint64_t client_id;
    bool undo;
};

static void interrupt(void *arg)
{
    const struct interruption *interruption = arg;
    actions_interrupt(interruption->client_id, interruption->undo);
    free(arg);
}

static void send_interruption(const struct client *client, bool undo)
{
    struct interruption *interruption = EDDY__NEW(struct interruption);
    *interruption = (struct interruption){client->id, undo};
    eddy_loop_post(workers_main_loop(), interrupt, interruption);
}

void console_abandon(const struct client *client)
{
    send_interruption(client, false);
}

void console_cancel(const struct client *client)
{
    send_interruption(client, true);
}
