#include "catalog/options.h"

#include "config/endpoints.h"

static eddy_duration time_or(eddy_duration value, eddy_duration inherited)
{
    return value != INHERITED ? value : inherited;
}

static const struct user_entry *user_entry_of(const struct config *config, const char *name)
{
    static const struct user_entry none = {
        .pool_mode = INHERITED,
        .pool_size = INHERITED,
        .reserve_pool_size = INHERITED,
        .max_user_connections = INHERITED,
        .max_user_client_connections = INHERITED,
        .query_timeout = INHERITED,
        .idle_transaction_timeout = INHERITED,
        .transaction_timeout = INHERITED,
        .client_idle_timeout = INHERITED,
        .query_wait_timeout = INHERITED,
    };
    const struct user_entry *entry = name ? config_user(config, name) : NULL;
    return entry ? entry : &none;
}

int limit_of_database_servers(const struct config *config, const struct database_entry *entry)
{
    return count_or(entry->max_db_connections, config->settings.max_db_connections);
}

int limit_of_database_clients(const struct config *config, const struct database_entry *entry)
{
    return count_or(entry->max_db_client_connections, config->settings.max_db_client_connections);
}

int limit_of_user_servers(const struct config *config, const char *user)
{
    return count_or(user_entry_of(config, user)->max_user_connections,
                    config->settings.max_user_connections);
}

int limit_of_user_clients(const struct config *config, const char *user)
{
    return count_or(user_entry_of(config, user)->max_user_client_connections,
                    config->settings.max_user_client_connections);
}

eddy__socket_options options_for_sockets(const struct settings *settings)
{
    return (eddy__socket_options){
        .keepalive = settings->tcp_keepalive,
        .keepalive_idle = EDDY_SECONDS(settings->tcp_keepidle),
        .keepalive_interval = EDDY_SECONDS(settings->tcp_keepintvl),
        .keepalive_count = settings->tcp_keepcnt,
        .user_timeout = EDDY_MILLISECONDS(settings->tcp_user_timeout),
        .buffer_size = settings->tcp_socket_buffer,
    };
}

static void add_startup_parameters(const struct database_entry *entry, eddy_arena *arena,
                                   eddy__database_options *options)
{
    const eddy__pg_parameter all[] = {
        {"client_encoding", entry->client_encoding},
        {"DateStyle", entry->datestyle},
        {"TimeZone", entry->timezone},
        {"application_name", entry->application_name},
    };
    eddy__pg_parameter *given = eddy_arena_alloc(arena, sizeof all);
    for (size_t i = 0; i < EDDY__COUNT(all); i++) {
        if (all[i].value != NULL)
            given[options->parameter_count++] = all[i];
    }
    options->parameters = given;
}

eddy__database_options options_for_database(const struct config *config,
                                            const struct database_entry *entry, const char *name,
                                            eddy_arena *arena)
{
    const struct settings *settings = &config->settings;
    struct endpoints hosts;
    struct endpoints replicas;
    endpoints_of_hosts(entry, settings, arena, &hosts);
    endpoints_of_replicas(entry, arena, &replicas);
    bool empty_check = eddy_slice_is(eddy_slice_of(settings->server_check_query), "<empty>");

    eddy__database_options options = {
        .name = name,
        .dbname = entry->dbname ? entry->dbname : name,
        .hosts = hosts.items,
        .host_count = hosts.count,
        .stick_to_host = entry->load_balance_hosts == BALANCE_DISABLE,
        .replicas = replicas.items,
        .replica_count = replicas.count,
        .max_replica_lag = settings->replica_max_lag,
        .connect_query = entry->connect_query,
        .reset_query = settings->server_reset_query,
        .check_query = empty_check ? "" : settings->server_check_query,
        .tls_mode = (eddy__tls_mode)settings->server_tls.sslmode,
        .tls = config->server_tls,
        .socket = options_for_sockets(settings),
        .max_connections = (uint32_t)limit_of_database_servers(config, entry),
        .connect_timeout = settings->server_connect_timeout,
        .login_retry = settings->server_login_retry,
        .zone_check_period = settings->dns_zone_check_period,
        .breaker.error_percent = (unsigned)settings->breaker_error_percent,
        .breaker.min_calls = (unsigned)settings->breaker_min_requests,
        .breaker.window = settings->breaker_window,
        .breaker.reset_timeout = settings->breaker_reset_timeout,
        .log_connections = settings->log_connections,
        .log_disconnections = settings->log_disconnections,
    };
    add_startup_parameters(entry, arena, &options);
    return options;
}

eddy__pool_options options_for_pool(const struct config *config, const struct database_entry *entry,
                                    const char *role)
{
    const struct settings *settings = &config->settings;
    const struct user_entry *user = user_entry_of(config, role);
    int size = count_or(user->pool_size, count_or(entry->pool_size, settings->default_pool_size));
    int reserve = count_or(entry->reserve_pool_size, settings->reserve_pool_size);
    int pinned = count_or(entry->max_pinned, settings->max_pinned);
    eddy_duration wait = time_or(entry->query_wait_timeout, settings->query_wait_timeout);
    eddy_duration lifetime =
        entry->server_lifetime > 0 ? entry->server_lifetime : settings->server_lifetime;

    return (eddy__pool_options){
        .size = (uint32_t)size,
        .min_size = (uint32_t)count_or(entry->min_pool_size, settings->min_pool_size),
        .reserve_size = (uint32_t)count_or(user->reserve_pool_size, reserve),
        .max_pinned = (uint32_t)count_or(pinned, size > 0 ? size : INT32_MAX),
        .round_robin = settings->server_round_robin,
        .reserve_timeout = settings->reserve_pool_timeout,
        .wait_timeout = time_or(user->query_wait_timeout, wait),
        .idle_timeout = settings->server_idle_timeout,
        .lifetime = lifetime > 0 ? lifetime : -1,
        .check_delay = settings->server_check_delay,
        .leak_threshold = settings->leak_threshold,
    };
}

eddy__session_options options_for_session(const struct config *config,
                                          const struct database_entry *entry, const char *user)
{
    const struct settings *settings = &config->settings;
    const struct user_entry *own = user_entry_of(config, user);
    return (eddy__session_options){
        .mode = count_or(own->pool_mode, count_or(entry->pool_mode, settings->pool_mode)),
        .max_prepared_statements = (uint32_t)settings->max_prepared_statements,
        .max_packet_size = (uint32_t)settings->max_packet_size,
        .share_reads = settings->share_reads,
        .read_split = entry->read_split,
        .use_replica = entry->read_only,
        .refuse_simple_query = settings->disable_pqexec,
        .always_reset = settings->server_reset_query_always,
        .fast_close = settings->server_fast_close,
        .query_timeout = time_or(own->query_timeout, settings->query_timeout),
        .transaction_timeout = time_or(own->transaction_timeout, settings->transaction_timeout),
        .idle_transaction_timeout =
            time_or(own->idle_transaction_timeout, settings->idle_transaction_timeout),
        .idle_timeout = time_or(own->client_idle_timeout, settings->client_idle_timeout),
        .wait_notice = settings->query_wait_notify,
    };
}
