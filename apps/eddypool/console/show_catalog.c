#include "console/show_catalog.h"

#include "catalog/options.h"
#include "client/client.h"
#include "config/value.h"
#include "login/rules.h"
#include "pgpool/share/report.h"
#include "pgpool/supply/report.h"
#include "process/control.h"

#include <sys/param.h>

enum {
    CONSOLE_POOL_SIZE = 2, /* as PgBouncer shows it */
    BUSIEST_STATEMENTS = 20,
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The keys of `table`, sorted, with `extra` among them unless it is NULL. The list ends in NULL. */
static const char **sorted_names(eddy_arena *arena, const eddy__table *table, const char *extra)
{
    const char **names = eddy_arena_zalloc(arena, table->count + 2, sizeof(*names));
    size_t count = 0;
    for (const eddy__entry *entry = NULL; (entry = eddy__table_next(table, entry)) != NULL;)
        names[count++] = entry->key.data;
    if (extra != NULL)
        names[count++] = extra;
    qsort(names, count, sizeof(*names), compare_names);
    return names;
}

/* NULL for the console, which is listed as a database. */
static const struct database *find_database(const struct catalog *catalog, const char *name)
{
    return EDDY__TABLE_FIND(&catalog->databases, eddy_slice_of(name), struct database, by_name);
}

static void each_database(struct command *command, struct catalog *catalog,
                          void (*visit)(struct command *command, const struct config *config,
                                        const struct database *database))
{
    const char **names = sorted_names(command->arena, &catalog->databases, CONSOLE_DATABASE);
    for (; *names != NULL; names++)
        visit(command, catalog->config, find_database(catalog, *names));
}

static void
each_pool(struct command *command, const struct config *config, const struct database *database,
          void (*visit)(struct table *table, const struct config *config, const struct pool *pool))
{
    if (database == NULL)
        return;
    for (const char **name = sorted_names(command->arena, &database->pools, NULL); *name; name++)
        visit(&command->reply, config,
              EDDY__TABLE_FIND(&database->pools, eddy_slice_of(*name), struct pool, by_role));
}

static void put_numbers(struct table *table, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_number(table, numbers[i]);
}

#define PUT_NUMBERS(table, ...)                                                                    \
    put_numbers(table, (const int64_t[]){__VA_ARGS__},                                             \
                EDDY__COUNT(((const int64_t[]){__VA_ARGS__})))

static void put_pool_name(struct table *table, const struct pool *pool)
{
    table_text(table, pool->database->name);
    table_text(table, pool->role->name);
}

static const char *load_balance_of(const struct database_entry *entry)
{
    bool is_list = entry->host != NULL && strchr(entry->host, ',') != NULL;
    return is_list ? choice_name(load_balance_modes, entry->load_balance_hosts) : NULL;
}

static void put_database(struct command *command, const struct config *config,
                         const struct database *database)
{
    const struct database_entry console = {
        .port = config->settings.listen_port,
        .user = CONSOLE_DATABASE,
        .pool_mode = EDDY__MODE_STATEMENT,
        .pool_size = CONSOLE_POOL_SIZE,
    };
    const struct database none = {
        .name = CONSOLE_DATABASE, .entry = &console, .clients = client_counts().console};
    const struct database *shown = database ? database : &none;
    const struct database_entry *entry = shown->entry;
    eddy__pool_options options = options_for_pool(config, entry, NULL);

    struct table *table = &command->reply;
    table_text(table, shown->name);
    table_text(table, entry->host);
    table_number(table, entry->port);
    table_text(table, entry->dbname ? entry->dbname : shown->name);
    table_text(table, entry->user);
    PUT_NUMBERS(table, options.size, options.min_size, options.reserve_size,
                options.lifetime / EDDY_SECONDS(1));
    table_text(table, choice_name(pool_modes, entry->pool_mode));
    table_text(table, load_balance_of(entry));
    PUT_NUMBERS(table, limit_of_database_servers(config, entry),
                database ? eddy__database_server_count(database->handle) : 0,
                limit_of_database_clients(config, entry), shown->clients, shown->paused,
                shown->disabled);
    if (config->settings.legacy_columns)
        table_number(table, options.reserve_size);
}

void show_databases(struct command *command, struct catalog *catalog)
{
    each_database(command, catalog, put_database);
}

struct named_table {
    struct table *table;
    const char *database, *user;
};

static void put_host(void *arg, const eddy__host_report *host)
{
    const struct named_table *named = arg;
    struct table *table = named->table;
    table_text(table, named->database);
    table_text(table, host->endpoint.name);
    table_number(table, host->endpoint.port);
    table_text(table, host->replica ? "replica" : "primary");
    PUT_NUMBERS(table, host->up, host->read_only);
    table_text(table, eddy_breaker_state_name(host->breaker));
    if (host->replica && host->lag >= 0)
        table_number(table, host->lag / EDDY_MICROSECONDS(1));
    else
        table_text(table, NULL);
    table_text(table, host->error);
}

static void put_hosts(struct command *command, const struct config *config,
                      const struct database *database)
{
    (void)config;
    if (database != NULL)
        eddy__database_visit_hosts(database->handle, put_host,
                                   &(struct named_table){&command->reply, database->name, NULL});
}

void show_hosts(struct command *command, struct catalog *catalog)
{
    each_database(command, catalog, put_hosts);
}

static void put_pool_counts(struct table *table, int clients, const eddy__pool_report *report)
{
    PUT_NUMBERS(table, MAX(clients - (int)report->waiting, 0), report->waiting, report->cancels, 0,
                report->active, report->cancels, report->being_canceled, report->idle, report->used,
                report->tested, report->login);
    table_wait(table, report->longest_wait);
}

static void put_pool(struct table *table, const struct config *config, const struct pool *pool)
{
    const struct database_entry *entry = pool->database->entry;
    eddy__pool_report report = eddy__pool_report_of(pool->handle);
    put_pool_name(table, pool);
    put_pool_counts(table, pool->clients, &report);
    table_text(table,
               choice_name(pool_modes, options_for_session(config, entry, pool->role->name).mode));
    table_text(table, load_balance_of(entry));
}

static void put_pools(struct command *command, const struct config *config,
                      const struct database *database)
{
    each_pool(command, config, database, put_pool);
    if (database != NULL)
        return;
    table_text(&command->reply, CONSOLE_DATABASE);
    table_text(&command->reply, CONSOLE_DATABASE);
    put_pool_counts(&command->reply, client_counts().console, &(eddy__pool_report){0});
    table_text(&command->reply, "statement");
    table_text(&command->reply, NULL);
}

void show_pools(struct command *command, struct catalog *catalog)
{
    each_database(command, catalog, put_pools);
}

static void put_size(struct table *table, int size)
{
    if (size == INHERITED)
        table_text(table, "");
    else
        table_printf(table, "%9d", size);
}

static void put_user(struct table *table, const struct catalog *catalog, const char *name)
{
    const struct user_entry *entry = config_user(catalog->config, name);
    const struct user *user =
        EDDY__TABLE_FIND(&catalog->users, eddy_slice_of(name), struct user, by_name);
    table_text(table, name);
    put_size(table, entry ? entry->pool_size : INHERITED);
    put_size(table, entry ? entry->reserve_pool_size : INHERITED);
    table_text(table, entry ? choice_name(pool_modes, entry->pool_mode) : NULL);
    PUT_NUMBERS(table, limit_of_user_servers(catalog->config, name),
                user ? eddy__quota_used(user->quota) : 0,
                limit_of_user_clients(catalog->config, name), user ? user->clients : 0);
}

static void add_name(eddy__table *names, eddy_arena *arena, const char *name)
{
    if (eddy__table_find(names, eddy_slice_of(name)) == NULL)
        eddy__table_add(names, eddy_arena_zalloc(arena, 1, sizeof(eddy__entry)),
                        eddy_slice_of(name));
}

const char **show_user_names(eddy_arena *arena, const struct catalog *catalog)
{
    eddy__table names = {0};
    add_name(&names, arena, CONSOLE_DATABASE);
    const char *name = NULL;
    for (size_t i = 0; (name = login_rules_user(catalog->config->login, i)) != NULL; i++)
        add_name(&names, arena, name);
    ENTRIES_EACH(&catalog->config->users, struct user_entry, entry)
        add_name(&names, arena, entry->entry.name);
    EDDY__TABLE_EACH(&catalog->users, struct user, by_name, user)
        add_name(&names, arena, user->name);
    const char **sorted = sorted_names(arena, &names, NULL);
    eddy__table_free(&names);
    return sorted;
}

void show_users(struct command *command, struct catalog *catalog)
{
    for (const char **name = show_user_names(command->arena, catalog); *name != NULL; name++)
        put_user(&command->reply, catalog, *name);
}

static void put_sharing(struct table *table, const struct config *config, const struct pool *pool)
{
    (void)config;
    eddy__sharing_totals totals = eddy__sharing_totals_of(pool->handle);
    put_pool_name(table, pool);
    PUT_NUMBERS(table, totals.requests, totals.qualified, totals.shared, totals.batches);
    table_printf(table, "%.2f", (double)totals.shared / (double)MAX(totals.batches, 1));
    PUT_NUMBERS(table, totals.stalls, totals.copies, totals.retries, totals.suspensions);
}

static void put_sharing_of_pools(struct command *command, const struct config *config,
                                 const struct database *database)
{
    each_pool(command, config, database, put_sharing);
}

void show_sharing(struct command *command, struct catalog *catalog)
{
    each_database(command, catalog, put_sharing_of_pools);
}

static void put_statement(void *arg, const eddy__sharing_statement *statement)
{
    const struct named_table *named = arg;
    table_text(named->table, named->database);
    table_text(named->table, named->user);
    table_text(named->table, statement->fingerprint);
    PUT_NUMBERS(named->table, statement->requests, statement->shared);
    table_text(named->table, statement->reason);
}

static void put_statements(struct table *table, const struct config *config,
                           const struct pool *pool)
{
    (void)config;
    eddy__sharing_visit(pool->handle, BUSIEST_STATEMENTS, put_statement,
                        &(struct named_table){table, pool->database->name, pool->role->name});
}

static void put_statements_of_pools(struct command *command, const struct config *config,
                                    const struct database *database)
{
    each_pool(command, config, database, put_statements);
}

void show_sharing_statements(struct command *command, struct catalog *catalog)
{
    each_database(command, catalog, put_statements_of_pools);
}

/* As in PgBouncer, a database has statistics once it has a pool. */
static void put_traffic(struct table *table, const struct database *database, bool totals,
                        bool averages)
{
    struct traffic traffic = {0};
    if (database != NULL && database->pools.count == 0)
        return;
    if (database != NULL)
        traffic_add(database, &traffic);
    table_text(table, database ? database->name : CONSOLE_DATABASE);
    for (enum figure figure = 0; totals && figure < FIGURE_COUNT; figure++)
        table_number(table, (int64_t)traffic.total[figure]);
    for (enum figure figure = 0; averages && figure < FIGURE_COUNT; figure++)
        table_number(table, (int64_t)traffic_average(&traffic, figure));
    if (totals && averages && control_config()->settings.legacy_columns)
        table_number(table, (int64_t)traffic.total[FIGURE_QUERIES]);
}

static void put_all_traffic(struct command *command, struct catalog *catalog, bool totals,
                            bool averages)
{
    const char **names = sorted_names(command->arena, &catalog->databases, CONSOLE_DATABASE);
    for (; *names != NULL; names++)
        put_traffic(&command->reply, find_database(catalog, *names), totals, averages);
}

void show_stats(struct command *command, struct catalog *catalog)
{
    put_all_traffic(command, catalog, true, true);
}

void show_stats_totals(struct command *command, struct catalog *catalog)
{
    put_all_traffic(command, catalog, true, false);
}

void show_stats_averages(struct command *command, struct catalog *catalog)
{
    put_all_traffic(command, catalog, false, true);
}

void show_totals(struct command *command, struct catalog *catalog)
{
    static const char *const names[FIGURE_COUNT] = {
        "server_assignment_count",
        "xact_count",
        "query_count",
        "client_bytes",
        "server_bytes",
        "xact_time",
        "query_time",
        "wait_time",
        "ps_client_parse_count",
        "ps_server_parse_count",
        "ps_bind_count",
        "client_login_count",
    };
    struct traffic sum = {0};
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database)
        traffic_add(database, &sum);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        table_printf(&command->reply, "total_%s", names[figure]);
        table_number(&command->reply, (int64_t)sum.total[figure]);
    }
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        table_printf(&command->reply, "avg_%s", names[figure]);
        table_number(&command->reply, (int64_t)traffic_average(&sum, figure));
    }
}
