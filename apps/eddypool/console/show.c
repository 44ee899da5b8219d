#include "console/show.h"

#include "console/show_catalog.h"
#include "console/show_process.h"
#include "console/show_sockets.h"
#include "process/control.h"
#include "process/flags.h"

#define SOCKET_COLUMNS                                                                             \
    "type user database replication state addr port:i local_addr local_port:i connect_time "       \
    "request_time wait:i wait_us:i close_needed:i ptr link remote_pid:i tls application_name "     \
    "prepared_statements:i id:i"
#define BUFFER_COLUMNS                                                                             \
    " recv_pos:i pkt_pos:i pkt_remain:i send_pos:i send_remain:i pkt_avail:i send_avail:i"
#define TRAFFIC_COLUMNS                                                                            \
    "database server_assignment_count:n xact_count:n query_count:n bytes_received:n "              \
    "bytes_sent:n xact_time:n query_time:n wait_time:n "
#define PARSE_COLUMNS(prefix)                                                                      \
    prefix "client_parse_count:n " prefix "server_parse_count:n " prefix "bind_count:n " prefix    \
           "client_login_count:n"

/* Monitoring tools refuse columns that they do not know, so new data needs a new topic. */
static const struct topic {
    const char *name, *columns;
    /* One of these: the first runs with the catalog locked, the second on every worker. */
    void (*fill)(struct command *command, struct catalog *catalog);
    void (*gather)(struct table *table, struct worker *worker);
    const char *legacy_column; /* comes last, with legacy_columns */
} topics[] = {
    {"ACTIVE_SOCKETS", SOCKET_COLUMNS BUFFER_COLUMNS, .gather = show_active_sockets},
    {"CLIENTS", SOCKET_COLUMNS, .gather = show_clients},
    {"CONFIG", "key value default changeable", .fill = show_config},
    {"DATABASES",
     "name host port:i database force_user pool_size:i min_pool_size:i reserve_pool_size:i "
     "server_lifetime:i pool_mode load_balance_hosts max_connections:i current_connections:i "
     "max_client_connections:i current_client_connections:i paused:i disabled:i",
     .fill = show_databases, .legacy_column = " reserve_pool:i"},
    {"DNS_HOSTS", "hostname ttl:q addrs", .fill = show_dns_hosts},
    {"DNS_ZONES", "zonename serial:q count:i", .fill = show_dns_zones},
    {"HOSTS", "database host port:i role up:i read_only:i breaker lag_us:q error",
     .fill = show_hosts},
    {"LISTS", "list items:i", .fill = show_lists},
    {"MEM", "name size:i used:i free:i memtotal:i", .fill = show_memory},
    {"PEERS", "peer_id:i host port:i pool_size:i", .fill = show_peers},
    {"PEER_POOLS",
     "peer_id:i cl_active_cancel_req:i cl_waiting_cancel_req:i sv_active_cancel:i sv_login:i",
     .fill = show_peer_pools},
    {"PINS", "database user addr port:i application_name id:i server_pid:i reason",
     .gather = show_pins},
    {"POOLS",
     "database user cl_active:i cl_waiting:i cl_active_cancel_req:i cl_waiting_cancel_req:i "
     "sv_active:i sv_active_cancel:i sv_being_canceled:i sv_idle:i sv_used:i sv_tested:i "
     "sv_login:i maxwait:i maxwait_us:i pool_mode load_balance_hosts",
     .fill = show_pools},
    {"SERVERS", SOCKET_COLUMNS, .gather = show_servers},
    {"SHARING",
     "database user requests:q qualified:q shared:q batches:q batch_size:n stalls:q copies:q "
     "retries:q suspensions:q",
     .fill = show_sharing},
    {"SHARING_STATEMENTS", "database user statement requests:q shared:q reason",
     .fill = show_sharing_statements},
    {"SOCKETS", SOCKET_COLUMNS BUFFER_COLUMNS, .gather = show_sockets},
    {"STATE", "key value", .fill = show_state},
    {"STATS",
     "database total_server_assignment_count:n total_xact_count:n total_query_count:n "
     "total_received:n total_sent:n total_xact_time:n total_query_time:n total_wait_time:n "
     "total_client_parse_count:n total_server_parse_count:n total_bind_count:n "
     "total_client_login_count:n avg_server_assignment_count:n avg_xact_count:n "
     "avg_query_count:n avg_recv:n avg_sent:n avg_xact_time:n avg_query_time:n "
     "avg_wait_time:n " PARSE_COLUMNS("avg_"),
     .fill = show_stats, .legacy_column = " total_requests:n"},
    {"STATS_AVERAGES", TRAFFIC_COLUMNS PARSE_COLUMNS("avg_"), .fill = show_stats_averages},
    {"STATS_TOTALS", TRAFFIC_COLUMNS PARSE_COLUMNS(""), .fill = show_stats_totals},
    {"THREADS", "thread:i backend clients:i busy_percent:i delay_us:q", .gather = show_thread},
    {"TOTALS", "name value:n", .fill = show_totals},
    {"USERS",
     "name pool_size reserve_pool_size pool_mode max_user_connections:i current_connections:i "
     "max_user_client_connections:i current_client_connections:i",
     .fill = show_users},
    {"VERSION", "version", .fill = show_version},
};

static const eddy__pg_parameter driver_settings[] = {
    {"client_encoding", "UTF-8"},
    {"default_transaction_isolation", "read committed"},
    {"standard_conforming_strings", "on"},
    {"datestyle", "ISO"},
    {"timezone", "GMT"},
    {"extra_float_digits", "1"},
    {"application_name", ""},
};

static const eddy__pg_parameter *find_driver_setting(const char *name)
{
    for (size_t i = 0; i < EDDY__COUNT(driver_settings); i++) {
        if (eddy_slice_is_nocase(eddy_slice_of(name), driver_settings[i].name))
            return &driver_settings[i];
    }
    return NULL;
}

bool show_is_driver_setting(const char *name)
{
    return find_driver_setting(name) != NULL;
}

struct gathering {
    struct command *command;
    const struct topic *topic;
    struct table parts[]; /* one for each worker */
};

static void gather_part(struct worker *worker, void *arg)
{
    struct gathering *gathering = arg;
    struct table *part = &gathering->parts[worker->index];
    part->columns = gathering->command->reply.columns;
    gathering->topic->gather(part, worker);
}

static void join_parts(void *arg)
{
    struct gathering *gathering = arg;
    for (unsigned i = 0; i < workers_count(); i++) {
        eddy_buffer *rows = &gathering->parts[i].out;
        eddy_buffer_append(&gathering->command->reply.out, eddy_buffer_slice(rows));
        eddy_buffer_free(rows);
    }
    command_finish(gathering->command);
}

static void show_topic(struct command *command, const struct topic *topic)
{
    bool legacy = topic->legacy_column != NULL && control_config()->settings.legacy_columns;
    table_describe(&command->reply, eddy_arena_printf(command->arena, "%s%s", topic->columns,
                                                      legacy ? topic->legacy_column : ""));
    if (topic->fill != NULL) {
        topic->fill(command, catalog_lock());
        catalog_unlock();
        command_finish(command);
        return;
    }
    size_t size = sizeof(struct gathering) + workers_count() * sizeof(struct table);
    struct gathering *gathering = eddy_arena_zalloc(command->arena, 1, size);
    gathering->command = command;
    gathering->topic = topic;
    workers_run(gather_part, join_parts, gathering);
}

static void show_help(struct command *command)
{
    eddy_buffer usage = {0};
    for (size_t i = 0; i < EDDY__COUNT(topics); i++)
        eddy_buffer_printf(&usage, "%s%s", i % 5 == 0 ? "\n\tSHOW " : "|", topics[i].name);
    eddy_buffer_append_text(&usage, "\n\tSHOW HELP\n\tSET key = value\n\tRELOAD\n\tPAUSE [<db>]"
                                    "\n\tRESUME [<db>]\n\tDISABLE <db>\n\tENABLE <db>"
                                    "\n\tRECONNECT [<db>]\n\tWAIT_CLOSE [<db>]\n\tKILL [<db>]"
                                    "\n\tKILL_CLIENT <id>"
                                    "\n\tSHUTDOWN [WAIT_FOR_SERVERS|WAIT_FOR_CLIENTS]");
    eddy__pg_put_notice(&command->reply.out, "Console usage", eddy_buffer_text(&usage));
    eddy_buffer_free(&usage);
    command_finish(command);
}

void show(struct command *command)
{
    eddy_slice name = eddy_slice_of(command->argument);
    for (size_t i = 0; i < EDDY__COUNT(topics); i++) {
        if (eddy_slice_is_nocase(name, topics[i].name)) {
            show_topic(command, &topics[i]);
            return;
        }
    }
    const eddy__pg_parameter *setting = find_driver_setting(command->argument);
    if (setting != NULL) {
        table_describe(&command->reply, setting->name);
        table_text(&command->reply, setting->value);
        command_finish(command);
    } else if (eddy_slice_is_nocase(name, "HELP")) {
        show_help(command);
    } else if (eddy_slice_is_nocase(name, "FDS")) {
        command_fail(command, "there is no SHOW FDS: use SHOW SOCKETS; " ROLLING_RESTART_ADVICE);
    } else {
        command_fail_as_invalid(command);
    }
}
