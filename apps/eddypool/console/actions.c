#include "console/actions.h"

#include "client/client.h"
#include "console/show.h"
#include "process/control.h"
#include "process/flags.h"
#include "process/shutdown.h"

#define QUERY_CANCELED "57014"
#define CONFIG_FILE_ERROR "F0000"

struct wait {
    eddy__link link;
    eddy__pool_watch watch;
    struct command *command;
    bool is_pause;
};

static eddy__list waits;

static void log_issued(const struct command *command)
{
    if (command->argument != NULL)
        eddy_log(EDDY_LOG_INFO, "%s '%s' command issued", command->tag, command->argument);
    else
        eddy_log(EDDY_LOG_INFO, "%s command issued", command->tag);
}

/* Runs `change` on the database that the command names, or on all if it names none. A change may
 * refuse, and `verb` is for refusing the console itself. If false, the command has failed. */
static bool change_databases(struct command *command, const char *verb,
                             eddy_status (*change)(struct catalog *, struct database *))
{
    const char *name = command->argument;
    log_issued(command);
    if (name != NULL && strcmp(name, CONSOLE_DATABASE) == 0) {
        command_fail(command, "cannot %s admin db: %s", verb, name);
        return false;
    }
    eddy_status status = EDDY_OK;
    struct catalog *catalog = catalog_lock();
    if (name != NULL) {
        struct database *database = catalog_database(catalog, name);
        status = database ? change(catalog, database) : EDDY_ENOTFOUND;
    } else {
        EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database)
            change(catalog, database);
    }
    catalog_unlock();
    if (status != EDDY_OK)
        command_fail(command, "%s", eddy_last_error());
    return status == EDDY_OK;
}

static eddy_status pause_one(struct catalog *catalog, struct database *database)
{
    database->paused = true;
    catalog_apply_pause(catalog, database);
    return EDDY_OK;
}

static eddy_status resume_one(struct catalog *catalog, struct database *database)
{
    if (!database->paused)
        return eddy_fail(EDDY_EINVAL, "database %s is not paused", database->name);
    database->paused = false;
    catalog_apply_pause(catalog, database);
    return EDDY_OK;
}

static struct command *end_wait(struct wait *wait)
{
    eddy__link_remove(&wait->link);
    eddy__pool_watch_stop(&wait->watch);
    return wait->command;
}

static void on_reached(eddy__pool_watch *watch)
{
    command_finish(end_wait(EDDY__OWNER(watch, struct wait, watch)));
}

static void finish_when(struct command *command, eddy__pool_goal goal)
{
    struct wait *wait = eddy_arena_zalloc(command->arena, 1, sizeof(*wait));
    wait->command = command;
    wait->is_pause = goal == EDDY__UNTIL_NO_SERVERS;
    eddy__list_append(&waits, &wait->link);
    struct catalog *catalog = catalog_lock();
    const char *name = command->argument;
    eddy__database *database = name ? catalog_database(catalog, name)->handle : NULL;
    catalog_unlock();
    eddy__pool_watch_start(&wait->watch, database, goal, on_reached);
}

static void undo_pause(const char *name)
{
    if (name == NULL) {
        control_set_paused(false);
        return;
    }
    struct catalog *catalog = catalog_lock();
    struct database *database = catalog_database(catalog, name);
    if (database != NULL)
        resume_one(catalog, database);
    catalog_unlock();
    actions_end_pause_waits(name);
}

void actions_interrupt(uint64_t client_id, bool undo)
{
    EDDY__LIST_EACH(&waits, struct wait, link, wait) {
        if (wait->command->client_id != client_id)
            continue;
        struct command *command = end_wait(wait);
        if (undo && wait->is_pause)
            undo_pause(command->argument);
        command_fail_as(command, QUERY_CANCELED, "canceling statement due to user request");
        return;
    }
}

void actions_end_pause_waits(const char *database)
{
    EDDY__LIST_EACH(&waits, struct wait, link, wait) {
        if (wait->is_pause &&
            eddy_slice_equal(eddy_slice_of(wait->command->argument), eddy_slice_of(database)))
            command_fail(end_wait(wait), "resumed before the pause was complete");
    }
}

void actions_end_all_waits(void)
{
    EDDY__LIST_EACH(&waits, struct wait, link, wait)
        command_fail(end_wait(wait), "pooler is shutting down");
}

static void fail_with_cause(struct command *command, const char *sqlstate, const char *message)
{
    eddy__pg_put_notice(&command->reply.out, eddy_last_error(), NULL);
    command_fail_as(command, sqlstate, message);
}

void action_set(struct command *command)
{
    if (show_is_driver_setting(command->argument)) {
        eddy__pg_put_notice(&command->reply.out, "SET ignored", NULL);
        command_finish(command);
    } else if (!command->is_admin) {
        command_fail(command, "admin access needed");
    } else if (control_set(command->argument, command->value) != EDDY_OK) {
        fail_with_cause(command, "08P01", "SET failed");
    } else {
        log_issued(command);
        command->tag =
            eddy_arena_printf(command->arena, "SET %s=%s", command->argument, command->value);
        command_finish_everywhere(command);
    }
}

void action_reload(struct command *command)
{
    if (command->argument != NULL) {
        command_fail_as_invalid(command);
        return;
    }
    log_issued(command);
    if (control_reload() == EDDY_OK)
        command_finish_everywhere(command);
    else
        fail_with_cause(command, CONFIG_FILE_ERROR,
                        "RELOAD failed, see logs for additional details");
}

void action_pause(struct command *command)
{
    bool paused = catalog_lock()->paused;
    catalog_unlock();
    if (paused) {
        command_fail(command, "already suspended/paused");
    } else if (command->argument == NULL) {
        log_issued(command);
        control_set_paused(true);
        finish_when(command, EDDY__UNTIL_NO_SERVERS);
    } else if (change_databases(command, "pause", pause_one)) {
        finish_when(command, EDDY__UNTIL_NO_SERVERS);
    }
}

void action_resume(struct command *command)
{
    if (command->argument == NULL) {
        log_issued(command);
        if (control_set_paused(false))
            command_finish(command);
        else if (shutdown_has_begun())
            command_fail(command, "pooler is shutting down");
        else
            command_fail(command, "pooler is not paused/suspended");
    } else if (change_databases(command, "resume", resume_one)) {
        actions_end_pause_waits(command->argument);
        command_finish(command);
    }
}

static eddy_status disable_one(struct catalog *catalog, struct database *database)
{
    (void)catalog;
    database->disabled = true;
    return EDDY_OK;
}

static eddy_status enable_one(struct catalog *catalog, struct database *database)
{
    (void)catalog;
    database->disabled = false;
    return EDDY_OK;
}

static bool require_database(struct command *command)
{
    bool named = command->argument != NULL;
    if (!named)
        command_fail(command, "a database is required");
    return named;
}

void action_disable(struct command *command)
{
    if (require_database(command) && change_databases(command, "disable", disable_one))
        command_finish(command);
}

void action_enable(struct command *command)
{
    if (require_database(command) && change_databases(command, "enable", enable_one))
        command_finish(command);
}

static eddy_status reconnect_one(struct catalog *catalog, struct database *database)
{
    (void)catalog;
    eddy__database_reconnect(database->handle);
    return EDDY_OK;
}

void action_reconnect(struct command *command)
{
    if (change_databases(command, "reconnect", reconnect_one))
        command_finish_everywhere(command);
}

static eddy_status change_nothing(struct catalog *catalog, struct database *database)
{
    (void)catalog, (void)database;
    return EDDY_OK;
}

void action_wait_close(struct command *command)
{
    if (change_databases(command, "wait in", change_nothing))
        finish_when(command, EDDY__UNTIL_NO_STALE_SERVERS);
}

static eddy_status kill_one(struct catalog *catalog, struct database *database)
{
    pause_one(catalog, database);
    eddy__database_kill(database->handle, "database removed");
    return EDDY_OK;
}

static void kill_clients(struct worker *worker, void *arg)
{
    const char *name = ((const struct command *)arg)->argument;
    CLIENTS_EACH(worker, client) {
        if (client->session != NULL && (name == NULL || strcmp(client->database, name) == 0))
            client_refuse(client, "database removed");
    }
}

void action_kill(struct command *command)
{
    if (change_databases(command, "kill", kill_one))
        workers_run(kill_clients, command_finish, command);
}

struct hunt {
    struct command *command;
    int64_t id;
    atomic_bool found;
};

static void kill_client(struct worker *worker, void *arg)
{
    struct hunt *hunt = arg;
    CLIENTS_EACH(worker, client) {
        if (client->id == (uint64_t)hunt->id) {
            hunt->found = true;
            client_refuse(client, "admin forced disconnect");
        }
    }
}

static void end_hunt(void *arg)
{
    struct hunt *hunt = arg;
    if (hunt->found)
        command_finish(hunt->command);
    else
        command_fail(hunt->command, "client not found");
}

void action_kill_client(struct command *command)
{
    struct hunt *hunt = eddy_arena_zalloc(command->arena, 1, sizeof(*hunt));
    hunt->command = command;
    if (eddy_slice_to_i64(eddy_slice_of(command->argument), &hunt->id))
        workers_run(kill_client, end_hunt, hunt);
    else
        command_fail(command, "invalid client pointer supplied");
}

void action_suspend(struct command *command)
{
    command_fail(command, "there is no SUSPEND: use PAUSE; " ROLLING_RESTART_ADVICE);
}

void action_shutdown(struct command *command)
{
    eddy_slice mode = eddy_slice_of(command->argument);
    bool for_servers = eddy_slice_is_nocase(mode, "WAIT_FOR_SERVERS");
    if (mode.data == NULL) {
        log_issued(command);
        command_free(command);
        shutdown_now();
    } else if (for_servers || eddy_slice_is_nocase(mode, "WAIT_FOR_CLIENTS")) {
        eddy_log(EDDY_LOG_INFO, "SHUTDOWN %s command issued", mode.data);
        command_finish(command);
        if (for_servers)
            shutdown_after_servers();
        else
            shutdown_after_clients(0);
    } else {
        command_fail_as_invalid(command);
    }
}
