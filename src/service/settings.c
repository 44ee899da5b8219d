#include "service/settings.h"

#include <eddy/threads.h>

#include "base/account.h"
#include "loop/cgroup.h"

#include <netdb.h>
#include <pwd.h>

enum {
    PROCESS_LIMIT = 256,
    CONNECTION_CEILING = 100000,
    RESERVED_DESCRIPTORS = 1024, /* at most, for files, children and outgoing connections */
};

#define TIMEOUT(target)                                                                            \
    .duration = (target), .min = EDDY_MILLISECONDS(1), .max = EDDY_SECONDS(86400)

static const char *const log_levels[] = {"debug", "info", "warning", "error", NULL};
static const char *const log_formats[] = {"auto", "json", "text", NULL};

static eddy__settings given;
static const char *host, *admin_host;
static int64_t port, admin_port;

static const char *check_user(const char *name)
{
    return getpwnam(name) ? NULL : "must name a user";
}

static const eddy_setting built_in[] = {
    {"HOST", "address to listen on, or the path of a Unix socket", "127.0.0.1", .text = &host},
    {"PORT", "port to listen on", "3000", .integer = &port, .min = 1, .max = UINT16_MAX},
    {"ADMIN_PORT", "port for metrics and health (default none)", .integer = &admin_port, .min = 1,
     .max = UINT16_MAX},
    {"ADMIN_HOST", "address of that port (default HOST)", .text = &admin_host},
    {"ADMIN_TOKEN", "for that port, but for health and metrics; needed off loopback",
     .text = &given.admin_access.token, .min = 16},
    {"METRICS_TOKEN", "for /metrics (default none)", .text = &given.admin_access.metrics_token,
     .min = 16},
    {"THREADS", "event loops in a process (default usable cores / PROCESSES)",
     .integer = &given.threads, .min = 1, .max = EDDY_LOOP_LIMIT - 1},
    {"PROCESSES", "processes to run under a supervisor (default no supervisor)",
     .integer = &given.processes, .min = 1, .max = PROCESS_LIMIT},
    {"RUN_AS", "user to become once the ports are open", .text = &given.run_as,
     .check = check_user},
    {"TLS_CERT", "PEM file with the certificate chain; turns on HTTPS", .text = &given.tls_cert},
    {"TLS_KEY", "PEM file with its key (default TLS_CERT)", .text = &given.tls_key},
    {"TRUSTED_PROXIES", "addresses and networks whose X-Forwarded-For is believed",
     .list = &given.trusted_proxies, .check = eddy__proxy_check},
    {"LOG_LEVEL", "least level to log", "info", .choice = &given.log_level, .one_of = log_levels},
    {"LOG_FORMAT", "auto is text on a terminal", "auto", .choice = &given.log_format,
     .one_of = log_formats},
    {"ACCESS_LOG", "log every request", "false", .flag = &given.access_log},
    {"HEADER_TIMEOUT", "for a request's headers to arrive", "10s",
     TIMEOUT(&given.limits.head_timeout)},
    {"REQUEST_TIMEOUT", "for a whole request to arrive", "30s",
     TIMEOUT(&given.limits.request_timeout)},
    {"IDLE_TIMEOUT", "for a connection between requests", "72s",
     TIMEOUT(&given.limits.idle_timeout)},
    {"WRITE_TIMEOUT", "for a client that takes none of its reply", "30s",
     TIMEOUT(&given.limits.write_timeout)},
    {"MAX_HEADER_SIZE", "of a request's headers", "16K", .bytes = &given.limits.head_size,
     .min = 1024, .max = 1 << 20},
    {"MAX_CONNECTIONS", "in a process (default 100000, or as open files allow)",
     .integer = &given.limits.connections, .min = 1, .max = INT32_MAX},
    {"MAX_IN_FLIGHT", "requests in a process before more are shed", "10000",
     .integer = &given.max_in_flight, .min = 1, .max = INT32_MAX},
    {"MAX_LOOP_DELAY", "wait for a loop before requests are shed; 0 for any", "200ms",
     .duration = &given.max_loop_delay},
    {"MAX_MEMORY", "of a process before requests are shed; 0 for any (default from the cgroup)",
     .bytes = &given.max_memory},
    {"STALL_THRESHOLD", "for a loop to be blocked before its stack is logged", "100ms",
     .duration = &given.stall_threshold, .min = EDDY_MILLISECONDS(10), .max = EDDY_SECONDS(86400)},
    {"SHUTDOWN_DELAY", "to go on serving after readiness has failed", "0s",
     .duration = &given.shutdown_delay},
    {"SHUTDOWN_TIMEOUT", "for the whole shutdown", "25s", TIMEOUT(&given.shutdown_timeout)},
    {0},
};

static eddy_status resolve(const char *setting, const char *name, int64_t number,
                           eddy__address *address)
{
    if (eddy__address_parse(name, (uint16_t)number, address) == EDDY_OK)
        return EDDY_OK;
    struct addrinfo *found;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0)
        return eddy_fail(EDDY_EINVAL, "%s must be an address: %s", setting, gai_strerror(error));
    *address = (eddy__address){.len = found->ai_addrlen};
    memcpy(address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    eddy__address_set_port(address, (uint16_t)number);
    return EDDY_OK;
}

static eddy_status resolve_addresses(void)
{
    EDDY_TRY(resolve("HOST", host, port, &given.address));
    given.has_admin = admin_port != 0;
    if (!given.has_admin)
        return admin_host ? eddy_fail(EDDY_EINVAL, "ADMIN_HOST needs ADMIN_PORT") : EDDY_OK;
    if (admin_host == NULL)
        admin_host = eddy__address_is_unix(&given.address) ? "127.0.0.1" : host;
    EDDY_TRY(resolve("ADMIN_HOST", admin_host, admin_port, &given.admin_address));
    given.admin_access.on_loopback = eddy__address_is_loopback(&given.admin_address);
    if (eddy__address_equal(&given.address, &given.admin_address))
        return eddy_fail(EDDY_EINVAL, "ADMIN_PORT must differ from PORT");
    return EDDY_OK;
}

static int64_t room_for_connections(void)
{
    long files = eddy__raise_file_limit();
    long room = files - (files / 8 < RESERVED_DESCRIPTORS ? files / 8 : RESERVED_DESCRIPTORS);
    return room < CONNECTION_CEILING ? room : CONNECTION_CEILING;
}

static void fit_to_machine(void)
{
    const double memory_share = 0.9;
    int64_t processes = given.processes ?: 1;
    int64_t cores = eddy_usable_cores() / processes ?: 1;
    int64_t room = room_for_connections();
    given.threads = given.threads ?: (cores < EDDY_LOOP_LIMIT ? cores : EDDY_LOOP_LIMIT - 1);
    given.limits.connections = given.limits.connections ?: room;
    if (given.max_memory < 0)
        given.max_memory = (int64_t)(eddy__cgroup_limit("memory.max") * memory_share) / processes;
}

eddy_status eddy__settings_read(eddy_arena *arena, const eddy_setting *own,
                                eddy__settings *settings)
{
    given.max_memory = -1;
    EDDY_TRY(eddy_env_read(arena, built_in));
    if (own != NULL)
        EDDY_TRY(eddy_env_read(arena, own));
    if (given.tls_key != NULL && given.tls_cert == NULL)
        return eddy_fail(EDDY_EINVAL, "TLS_KEY needs TLS_CERT");
    if (given.shutdown_delay >= given.shutdown_timeout)
        return eddy_fail(EDDY_EINVAL, "SHUTDOWN_DELAY must be less than SHUTDOWN_TIMEOUT");
    EDDY_TRY(resolve_addresses());
    fit_to_machine();
    *settings = given;
    return EDDY_OK;
}

void eddy__settings_describe(const eddy_setting *own, eddy_buffer *out)
{
    if (own != NULL) {
        eddy_env_describe(own, out);
        eddy_buffer_append_byte(out, '\n');
    }
    eddy_env_describe(built_in, out);
}
