/* The values that an ini file holds. Fields are named after their keys, which the table in keys.c
 * describes. Text is NULL when unset or empty. */
#ifndef EDDYPOOL_CONFIG_SETTINGS_H
#define EDDYPOOL_CONFIG_SETTINGS_H

#include <eddy/clock.h>

#include "base/list.h"
#include "base/table.h"
#include "net/tls.h"
#include "pgpool/session/session.h"

enum auth_type {
    AUTH_ANY,
    AUTH_TRUST,
    AUTH_PLAIN,
    AUTH_MD5,
    AUTH_SCRAM,
    AUTH_CERT,
    AUTH_HBA,
    AUTH_LDAP,
    AUTH_PAM,
};

enum load_balance {
    BALANCE_DISABLE,
    BALANCE_ROUND_ROBIN,
};

enum {
    PEER_ID_LIMIT = 16383
};

/* The client_tls* or the server_tls* keys. */
struct tls_settings {
    int sslmode; /* an eddy__tls_mode */
    const char *ca_file, *cert_file, *key_file;
    const char *protocols, *ciphers, *tls13_ciphers;
    const char *dheparams, *ecdhcurve; /* for clients only */
};

/* [pgbouncer] and [eddypool] */
struct settings {
    const char *conffile, *logfile, *pidfile, *user, *job_name, *service_name;
    int threads;
    eddy_duration shutdown_timeout;

    const char *listen_addr, *unix_socket_dir, *unix_socket_group, *metrics_listen;
    const char *admin_token, *metrics_token;
    int listen_port, listen_backlog, unix_socket_mode, peer_id;
    bool so_reuseport;

    int auth_type, scram_iterations;
    const char *auth_file, *auth_hba_file, *auth_ident_file, *auth_ldap_options;
    const char *auth_user, *auth_query, *auth_dbname;
    const char *admin_users, *stats_users, *login_notify_message;
    struct tls_settings client_tls, server_tls;

    int pool_mode; /* an eddy__session_mode */
    int default_pool_size, min_pool_size, reserve_pool_size, max_pinned;
    int max_client_conn, max_db_client_connections, max_user_client_connections;
    int max_db_connections, max_user_connections;
    int max_packet_size, max_prepared_statements;
    bool share_reads, server_round_robin, disable_pqexec, application_name_add_host;
    const char *ignore_startup_parameters, *track_extra_parameters;

    const char *server_reset_query, *server_check_query;
    bool server_reset_query_always, server_fast_close;
    eddy_duration server_check_delay, server_connect_timeout, server_idle_timeout;
    eddy_duration server_lifetime, server_login_retry, reserve_pool_timeout;

    eddy_duration autodb_idle_timeout, pool_idle_timeout, cancel_wait_timeout, suspend_timeout;
    eddy_duration client_idle_timeout, client_login_timeout, idle_transaction_timeout;
    eddy_duration query_timeout, query_wait_timeout, query_wait_notify, transaction_timeout;

    int breaker_error_percent, breaker_min_requests;
    eddy_duration breaker_window, breaker_reset_timeout, replica_max_lag, leak_threshold;

    eddy_duration dns_max_ttl, dns_nxdomain_ttl, dns_zone_check_period;
    const char *resolv_conf;

    bool log_connections, log_disconnections, log_pooler_errors, log_stats, syslog, legacy_columns;
    int verbose, syslog_facility;
    const char *syslog_ident;
    eddy_duration stats_period;

    bool tcp_defer_accept, tcp_keepalive;
    int tcp_keepcnt, tcp_keepidle, tcp_keepintvl, tcp_socket_buffer, tcp_user_timeout;
    int pkt_buf, sbuf_loopcnt;
};

/* In the entries below, a number or a time that was left out. */
#define INHERITED (-1)

/* How every line of [databases], [users] and [peers] begins. */
struct named_entry {
    eddy__entry by_name;
    eddy__link in_order;
    const char *name;
};

struct database_entry {
    struct named_entry entry;
    const char *dbname; /* NULL for the name that the client asked for */
    const char *host, *replicas;
    int port;
    const char *user, *password;
    const char *auth_user, *auth_query, *auth_dbname;
    int pool_mode, pool_size, min_pool_size, reserve_pool_size, max_pinned;
    int max_db_connections, max_db_client_connections;
    eddy_duration server_lifetime, query_wait_timeout;
    int load_balance_hosts;
    bool read_only, read_split;
    const char *connect_query, *client_encoding, *datestyle, *timezone, *application_name;
};

struct user_entry {
    struct named_entry entry;
    int pool_mode, pool_size, reserve_pool_size;
    int max_user_connections, max_user_client_connections;
    eddy_duration query_timeout, idle_transaction_timeout, transaction_timeout;
    eddy_duration client_idle_timeout, query_wait_timeout;
};

struct peer_entry {
    struct named_entry entry;
    const char *host;
    int port, pool_size;
};

#endif
