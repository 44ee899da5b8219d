#include "config/keys.h"

#include <syslog.h>

const struct choice pool_modes[] = {
    {"session", EDDY__MODE_SESSION},
    {"transaction", EDDY__MODE_TRANSACTION},
    {"statement", EDDY__MODE_STATEMENT},
    {0},
};

const struct choice load_balance_modes[] = {
    {"disable", BALANCE_DISABLE},
    {"round-robin", BALANCE_ROUND_ROBIN},
    {0},
};

static const struct choice auth_types[] = {
    {"any", AUTH_ANY},
    {"trust", AUTH_TRUST},
    {"plain", AUTH_PLAIN},
    {"md5", AUTH_MD5},
    {"scram-sha-256", AUTH_SCRAM},
    {"cert", AUTH_CERT},
    {"hba", AUTH_HBA},
    {"ldap", AUTH_LDAP},
    {"pam", AUTH_PAM},
    {0},
};

static const struct choice sslmodes[] = {
    {"disable", EDDY__TLS_DISABLE},
    {"allow", EDDY__TLS_ALLOW},
    {"prefer", EDDY__TLS_PREFER},
    {"require", EDDY__TLS_REQUIRE},
    {"verify-ca", EDDY__TLS_VERIFY_CA},
    {"verify-full", EDDY__TLS_VERIFY_FULL},
    {0},
};

static const struct choice facilities[] = {
    {"auth", LOG_AUTH},
    {"authpriv", LOG_AUTHPRIV},
    {"daemon", LOG_DAEMON},
    {"user", LOG_USER},
    {"local0", LOG_LOCAL0},
    {"local1", LOG_LOCAL1},
    {"local2", LOG_LOCAL2},
    {"local3", LOG_LOCAL3},
    {"local4", LOG_LOCAL4},
    {"local5", LOG_LOCAL5},
    {"local6", LOG_LOCAL6},
    {"local7", LOG_LOCAL7},
    {0},
};

/* A key's type follows from that of its field, so the two cannot disagree. */
#define TYPE_OF(field)                                                                             \
    _Generic(field, const char *: KEY_TEXT, int: KEY_NUMBER, bool: KEY_SWITCH,                     \
             eddy_duration: KEY_SECONDS)
#define NAMED(key, field, value, ...)                                                              \
    {                                                                                              \
        key, offsetof(RECORD, field), TYPE_OF(((RECORD *)0)->field), value, .meaning = __VA_ARGS__ \
    }
#define NAMED_CHOICE(key, field, list, value, ...)                                                 \
    {                                                                                              \
        key, offsetof(RECORD, field), KEY_CHOICE, value, .choices = (list), .meaning = __VA_ARGS__ \
    }
#define KEY(field, ...) NAMED(#field, field, __VA_ARGS__)
#define CHOICE(field, ...) NAMED_CHOICE(#field, field, __VA_ARGS__)
#define TLS(side, field, ...) NAMED(#side "_tls_" #field, side##_tls.field, __VA_ARGS__)

/* In PgBouncer's order, then our own. */
#define RECORD struct settings
static const struct key settings[] = {
    KEY(admin_users, "", "Users who may run every console command"),
    KEY(application_name_add_host, "0", "Add the client's address and port to application_name"),
    KEY(auth_dbname, NULL, "Database entry in which auth_query runs; unset means the client's"),
    KEY(auth_file, NULL, "File of user names and secrets", KEY_LOGIN),
    KEY(auth_hba_file, "", "File of access rules, for auth_type hba", KEY_LOGIN),
    KEY(auth_ident_file, NULL, "File of the name maps that `map=` in a rule uses", KEY_LOGIN),
    KEY(auth_ldap_options, NULL, "LDAP server and search, for auth_type ldap",
        KEY_LOGIN | KEY_SECRET),
    KEY(auth_query,
        "SELECT rolname, CASE WHEN rolvaliduntil < now() THEN NULL ELSE rolpassword END "
        "FROM pg_authid WHERE rolname=$1 AND rolcanlogin",
        "Query that gives a user's name and secret"),
    CHOICE(auth_type, auth_types, "md5", "How clients prove who they are", KEY_LOGIN),
    KEY(auth_user, NULL, "Role that runs auth_query for users who are not in auth_file"),
    KEY(autodb_idle_timeout, "3600", "Forget a database that `*` made once unused this long"),
    KEY(cancel_wait_timeout, "10", "Give up on a cancel request that is not through by then"),
    KEY(client_idle_timeout, "0", "Close a client that is idle this long"),
    KEY(client_login_timeout, "60", "Close a client that has not logged in by then"),
    NAMED("client_tls13_ciphers", client_tls.tls13_ciphers, NULL, "TLS 1.3 suites for clients",
          KEY_LOGIN),
    TLS(client, ca_file, "", "Authorities that sign clients' certificates", KEY_LOGIN),
    TLS(client, cert_file, "", "Certificate shown to clients", KEY_LOGIN),
    TLS(client, ciphers, "default", "Ciphers for clients, up to TLS 1.2", KEY_LOGIN),
    TLS(client, dheparams, "auto", "DHE parameters: none, auto or legacy", KEY_LOGIN),
    TLS(client, ecdhcurve, "auto", "ECDH curve: none, auto or a curve's name", KEY_LOGIN),
    TLS(client, key_file, "", "Private key of client_tls_cert_file", KEY_LOGIN),
    TLS(client, protocols, "secure", "A list from tlsv1.0 to tlsv1.3, or all, or secure (1.2 up)",
        KEY_LOGIN),
    NAMED_CHOICE("client_tls_sslmode", client_tls.sslmode, sslmodes, "disable",
                 "Whether clients may or must use TLS", KEY_LOGIN),
    KEY(conffile, NULL, "File that the next reload reads; at first, the one given at start"),
    KEY(default_pool_size, "20", "Servers for each pair of database and user; 0 is no limit"),
    KEY(disable_pqexec, "0", "Refuse simple-protocol queries", KEY_FIXED),
    KEY(dns_max_ttl, "15", "How long a looked-up address is used"),
    KEY(dns_nxdomain_ttl, "15", "How long a failed lookup is remembered"),
    KEY(dns_zone_check_period, "0", "Look names up again this often, if sooner than dns_max_ttl"),
    KEY(idle_transaction_timeout, "0", "Close a client that is idle this long in a transaction"),
    KEY(ignore_startup_parameters, "", "Start-up parameters that are accepted and dropped"),
    KEY(job_name, "pgbouncer", "It names a Windows service", KEY_FIXED | KEY_NO_EFFECT),
    KEY(listen_addr, "", "Addresses or names to listen on, or `*`; empty means no TCP", KEY_FIXED),
    KEY(listen_backlog, "128", "Length of the kernel's queue of new connections", KEY_FIXED),
    KEY(listen_port, "6432", "TCP port, and the number in the Unix socket's name", KEY_FIXED,
        .least = 1, .most = 65535),
    KEY(log_connections, "1", "Log logins and new server connections"),
    KEY(log_disconnections, "1", "Log each close with its reason"),
    KEY(log_pooler_errors, "1", "Log the errors that the pooler itself sends"),
    KEY(log_stats, "1", "Log a line of statistics every stats_period"),
    KEY(logfile, "", "File to log to, besides standard error; a reload reopens it"),
    KEY(login_notify_message, "", "Notice sent to each client when it has logged in"),
    KEY(max_client_conn, "100", "Most clients in all; console logins are never refused"),
    KEY(max_db_client_connections, "0", "Most clients of one database entry; 0 is no limit"),
    KEY(max_db_connections, "0", "Most servers of one database entry; 0 is no limit"),
    KEY(max_packet_size, "2147483647", "Largest message that a client may send, in bytes"),
    KEY(max_prepared_statements, "200", "Prepared statements kept on each server"),
    KEY(max_user_client_connections, "0", "Most clients of one user; 0 is no limit"),
    KEY(max_user_connections, "0", "Most servers of one user; 0 is no limit"),
    KEY(min_pool_size, "0", "Servers kept open in a pool that has a client or a forced user"),
    KEY(peer_id, "0", "This process's number among [peers]; 0 means none", .most = PEER_ID_LIMIT),
    KEY(pidfile, "", "File that holds the process id; `-d` needs one", KEY_FIXED),
    KEY(pkt_buf, "4096", "Buffers are sized as needed", KEY_FIXED | KEY_NO_EFFECT),
    CHOICE(pool_mode, pool_modes, "session", "After what a client gives its server back"),
    KEY(pool_idle_timeout, "0", "Forget a pool that has had no client and no server this long"),
    KEY(query_timeout, "0", "Close a client whose query runs this long, and cancel the query"),
    KEY(query_wait_notify, "5", "Send a notice to a client that has been queued this long"),
    KEY(query_wait_timeout, "120", "Close a client that has been queued this long"),
    KEY(reserve_pool_size, "0", "Further servers for a pool whose clients wait"),
    KEY(reserve_pool_timeout, "5", "How long a client waits before the reserve is used"),
    KEY(resolv_conf, "", "File to read in place of /etc/resolv.conf", KEY_FIXED),
    KEY(sbuf_loopcnt, "5", "Each socket is read once in a pass of the loop", KEY_NO_EFFECT),
    KEY(scram_iterations, "4096", "Iterations of SCRAM secrets made from plain passwords",
        KEY_LOGIN, .least = 1),
    KEY(server_check_delay, "30", "Check a server before use if it has been idle this long"),
    KEY(server_check_query, "<empty>", "The check; `<empty>` is an empty query, blank is none"),
    KEY(server_connect_timeout, "15", "Time allowed to connect and log in to a server"),
    KEY(server_fast_close, "0", "In session mode, close an outdated server between transactions"),
    KEY(server_idle_timeout, "600", "Close a server that has been unused this long"),
    KEY(server_lifetime, "3600", "Close a free server of this age; 0 means after one use"),
    KEY(server_login_retry, "15", "Wait this long after a server has refused a login"),
    KEY(server_reset_query, "DISCARD ALL", "Run when a client leaves a server in session mode"),
    KEY(server_reset_query_always, "0", "Run server_reset_query in every pool mode"),
    KEY(server_round_robin, "0", "Use the longest-idle server first, not the latest"),
    NAMED("server_tls13_ciphers", server_tls.tls13_ciphers, NULL, "TLS 1.3 suites for servers"),
    TLS(server, ca_file, "", "Authorities that sign servers' certificates"),
    TLS(server, cert_file, "", "Certificate shown to servers"),
    TLS(server, ciphers, "default", "Ciphers for servers, up to TLS 1.2"),
    TLS(server, key_file, "", "Private key of server_tls_cert_file"),
    TLS(server, protocols, "secure", "As client_tls_protocols, for servers"),
    NAMED_CHOICE("server_tls_sslmode", server_tls.sslmode, sslmodes, "prefer",
                 "As libpq's sslmode"),
    KEY(service_name, NULL, "It names a Windows service", KEY_FIXED | KEY_NO_EFFECT),
    KEY(so_reuseport, "0", "Let several processes listen on the same TCP port", KEY_FIXED),
    KEY(stats_period, "60", "Time over which the averages of SHOW STATS are taken"),
    KEY(stats_users, "", "Users who may run the console's SHOW commands"),
    KEY(suspend_timeout, "10", "There is no SUSPEND", KEY_NO_EFFECT),
    KEY(syslog, "0", "Log to syslog too"),
    CHOICE(syslog_facility, facilities, "daemon", "Facility for syslog"),
    KEY(syslog_ident, "pgbouncer", "Program name for syslog"),
    KEY(tcp_defer_accept, "1", "Accept a connection only once it has sent something"),
    KEY(tcp_keepalive, "1", "Probe silent TCP connections"),
    KEY(tcp_keepcnt, "0", "Unanswered probes that end a connection; 0 is the system's",
        .most = 127),
    KEY(tcp_keepidle, "0", "Seconds before the first probe; 0 is the system's", .most = 32767),
    KEY(tcp_keepintvl, "0", "Seconds between probes; 0 is the system's", .most = 32767),
    KEY(tcp_socket_buffer, "0", "Bytes of each kernel socket buffer; 0 is the system's"),
    KEY(tcp_user_timeout, "0", "Milliseconds that data may go unacknowledged; 0 is the system's"),
    KEY(track_extra_parameters, "IntervalStyle",
        "Start-up parameters that are applied even if ignore_startup_parameters covers them",
        KEY_FIXED),
    KEY(transaction_timeout, "0", "Close a client whose transaction lasts this long"),
    KEY(unix_socket_dir, "/tmp", "Folder of the Unix socket; `@` first is abstract, empty is none",
        KEY_FIXED),
    KEY(unix_socket_group, "", "Group that owns the Unix socket", KEY_FIXED),
    KEY(unix_socket_mode, "0777", "Permissions of the Unix socket", KEY_FIXED, .most = 07777),
    KEY(user, NULL, "Unix account to change to at start", KEY_FIXED),
    KEY(verbose, "0", "Above 0, log debugging lines too"),

    KEY(admin_token, "", "Token for diagnosis on metrics_listen; needed off loopback",
        KEY_OWN | KEY_FIXED | KEY_SECRET),
    KEY(breaker_error_percent, "50", "Share of failures that opens a host's breaker", KEY_OWN,
        .least = 1, .most = 100),
    KEY(breaker_min_requests, "5", "Fewest calls in the window that can open it", KEY_OWN,
        .least = 1),
    KEY(breaker_reset_timeout, "10", "How long it stays open, unless the host answers", KEY_OWN),
    KEY(breaker_window, "10", "Time over which failures are counted", KEY_OWN),
    KEY(leak_threshold, "0", "Log a client that holds a server this long", KEY_OWN),
    KEY(legacy_columns, "0",
        "Add total_requests to SHOW STATS and reserve_pool to SHOW DATABASES, for old tools",
        KEY_OWN),
    KEY(max_pinned, NULL, "Most pinned servers of a pool; unset means the pool's size", KEY_OWN),
    KEY(metrics_listen, "", "`host:port` for metrics, health and diagnosis; empty is none",
        KEY_OWN | KEY_FIXED),
    KEY(metrics_token, "", "Token that /metrics asks for; empty is none",
        KEY_OWN | KEY_FIXED | KEY_SECRET),
    KEY(replica_max_lag, "10", "Use no replica that is further behind than this", KEY_OWN),
    KEY(share_reads, "1", "Let several clients' quick reads travel on one server", KEY_OWN),
    KEY(shutdown_timeout, "25", "Time from SIGTERM to exit; 0 waits for the last client", KEY_OWN),
    KEY(threads, "0", "Threads that serve clients; 0 means the usable cores, at most 4",
        KEY_OWN | KEY_FIXED, .most = 64),
};
const struct key_table setting_keys = {"pgbouncer", sizeof(RECORD), settings,
                                       EDDY__COUNT(settings)};
#undef RECORD

#define OVERRIDE "Overrides the setting of this name"

#define RECORD struct database_entry
static const struct key database[] = {
    KEY(dbname, NULL, "Database on the server; unset means the entry's name"),
    KEY(host, NULL, "Name, address, /folder or @abstract, or a list; unset means the Unix socket"),
    KEY(port, "5432", "Port of every host", .least = 1, .most = 65535),
    KEY(user, NULL, "Role that every client gets on the server; the entry then has one pool"),
    KEY(password, NULL, "Password of that role; unset means the one in auth_file", KEY_SECRET),
    KEY(auth_user, NULL, OVERRIDE),
    KEY(auth_query, NULL, OVERRIDE),
    KEY(auth_dbname, NULL, OVERRIDE),
    CHOICE(pool_mode, pool_modes, NULL, OVERRIDE),
    KEY(pool_size, NULL, "Overrides default_pool_size"),
    KEY(min_pool_size, NULL, OVERRIDE),
    KEY(reserve_pool_size, NULL, OVERRIDE),
    NAMED("reserve_pool", reserve_pool_size, NULL, "The older name of reserve_pool_size"),
    KEY(max_db_connections, NULL, OVERRIDE),
    KEY(max_db_client_connections, NULL, OVERRIDE),
    KEY(server_lifetime, NULL, OVERRIDE ", unless 0"),
    KEY(query_wait_timeout, NULL, OVERRIDE),
    CHOICE(load_balance_hosts, load_balance_modes, "round-robin",
           "Whether new servers take the hosts in turn, or stay on one until it fails"),
    KEY(connect_query, NULL, "Run on each new server; an error is only logged"),
    KEY(client_encoding, NULL, "Sent to the server at login"),
    KEY(datestyle, NULL, "Sent to the server at login"),
    KEY(timezone, NULL, "Sent to the server at login"),
    KEY(application_name, NULL, "Sent to the server at login"),
    KEY(max_pinned, NULL, OVERRIDE, KEY_OWN),
    KEY(replicas, NULL, "List of standbys, each `host` or `host:port`", KEY_OWN),
    KEY(read_only, "0", "Send every client of this entry to a replica", KEY_OWN),
    KEY(read_split, "0", "Send each statement that provably only reads to a replica", KEY_OWN),
};
const struct key_table database_keys = {"databases", sizeof(RECORD), database,
                                        EDDY__COUNT(database)};
#undef RECORD

#define RECORD struct user_entry
static const struct key user[] = {
    CHOICE(pool_mode, pool_modes, NULL, OVERRIDE),
    KEY(pool_size, NULL, "Overrides default_pool_size"),
    KEY(reserve_pool_size, NULL, OVERRIDE),
    KEY(max_user_connections, NULL, OVERRIDE),
    KEY(max_user_client_connections, NULL, OVERRIDE),
    KEY(query_timeout, NULL, OVERRIDE),
    KEY(idle_transaction_timeout, NULL, OVERRIDE),
    KEY(transaction_timeout, NULL, OVERRIDE),
    KEY(client_idle_timeout, NULL, OVERRIDE),
    KEY(query_wait_timeout, NULL, OVERRIDE),
};
const struct key_table user_keys = {"users", sizeof(RECORD), user, EDDY__COUNT(user)};
#undef RECORD

#define RECORD struct peer_entry
static const struct key peer[] = {
    KEY(host, NULL, "Name, address, /folder or @abstract of the peer; required"),
    KEY(port, "6432", "Its listen_port", .least = 1, .most = 65535),
    KEY(pool_size, NULL, "Most cancel requests in flight to it; unset means default_pool_size"),
};
const struct key_table peer_keys = {"peers", sizeof(RECORD), peer, EDDY__COUNT(peer)};
#undef RECORD
