/* Setting a service up. */
#include "service/service.h"

#include <eddy/middleware.h>

#include "base/account.h"
#include "base/memory.h"
#include "http/router.h"
#include "httpclient/span_export.h"
#include "service/log.h"
#include "service/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    EXIT_MISCONFIGURED = 2,
    ADMIN_CONNECTIONS = 256,
};

static void free_service(eddy_service *service)
{
    eddy__port *ports[] = {&service->public, &service->admin};
    for (size_t i = 0; i < EDDY__COUNT(ports); i++) {
        eddy__port_close(ports[i]);
        eddy__router_free(ports[i]->server.router);
    }
    eddy__tls_context_unref(service->public.server.tls);
    free(service->components);
    eddy_arena_free(service->arena);
}

/* Before it serves, a service talks to whoever started it in plain lines. */
static void complain(const char *message)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

void eddy_service_refuse(eddy_service *service, const char *format, ...)
{
    eddy_buffer message = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&message, format, args);
    va_end(args);
    complain(eddy_buffer_text(&message));
    eddy_buffer_free(&message);
    free_service(service);
    exit(EXIT_MISCONFIGURED);
}

static _Noreturn void show_help(const eddy_setting *settings)
{
    eddy_buffer help = {0};
    eddy__settings_describe(settings, &help);
    printf("Usage: %s [--help]\n\nSettings, from the environment:\n\n%s",
           program_invocation_short_name, eddy_buffer_text(&help));
    eddy_buffer_free(&help);
    exit(EXIT_SUCCESS);
}

static eddy_status configure_servers(eddy_service *service)
{
    const eddy__settings *settings = &service->settings;
    eddy__http_server *server = &service->public.server;
    server->limits = settings->limits;
    server->records_metrics = true;
    server->shed = eddy__shed_reason;
    server->shed_arg = service;
    server->answered = settings->access_log ? eddy__log_access : NULL;
    service->admin.server.limits = settings->limits;
    service->admin.server.limits.connections = ADMIN_CONNECTIONS;
    if (settings->trusted_proxies != NULL)
        eddy_router_trust_proxies(server->router, settings->trusted_proxies);
    eddy__tls_options tls = {.server = true,
                             .mode = EDDY__TLS_REQUIRE,
                             .cert_file = settings->tls_cert,
                             .key_file = settings->tls_key,
                             .alpn = "http/1.1"};
    if (tls.cert_file != NULL && eddy__tls_context_new(&tls, &server->tls) != EDDY_OK)
        return eddy_fail(EDDY_EINVAL, "TLS_CERT or TLS_KEY is unusable: %s", eddy_last_error());
    return EDDY_OK;
}

eddy_service *eddy_service_new(int argc, char **argv, const eddy_setting *settings)
{
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        show_help(settings);
    eddy_arena *arena = eddy_arena_new();
    eddy_service *service = eddy_arena_zalloc(arena, 1, sizeof(*service));
    service->arena = arena;
    service->argv = argv;
    service->public.server.router = eddy__router_new();
    service->admin.server.router = eddy__router_new();
    if (argc > 1)
        eddy_service_refuse(service, "settings come from the environment; --help lists them");
    if (eddy__settings_read(arena, settings, &service->settings) != EDDY_OK ||
        eddy__inheritance_take(&service->inherited) != EDDY_OK ||
        configure_servers(service) != EDDY_OK)
        eddy_service_refuse(service, "%s", eddy_last_error());
    eddy__log_open((eddy_log_level)service->settings.log_level,
                   (eddy__log_format)service->settings.log_format);
    eddy__crash_watch();
    eddy__health_add_routes(service);
    eddy__diagnose_mount(service->admin.server.router, &service->settings.admin_access);
    eddy__vitals_add(service);
    return service;
}

eddy_router *eddy_service_router(eddy_service *service)
{
    return service->public.server.router;
}

eddy_router *eddy_service_admin_router(eddy_service *service)
{
    return service->admin.server.router;
}

size_t eddy_service_threads(const eddy_service *service)
{
    return (size_t)service->settings.threads;
}

void eddy__port_close(eddy__port *port)
{
    eddy__listener_close(port->listener);
    port->listener = NULL;
}

static eddy_status open_port(eddy__port *port, const eddy__address *address, int inherited_fd,
                             int batch)
{
    /* Keep-alive probes find a client that vanished while its request waits without a deadline. */
    const eddy__listener_options options = {
        .batch = batch,
        .dual_stack = true,
        .socket = {.keepalive = true, .keepalive_idle = EDDY_SECONDS(120)}};
    if (inherited_fd > 0)
        return eddy__listener_adopt(inherited_fd, &options, &port->listener);
    return eddy__listener_open(address, &options, &port->listener);
}

static int serve_observed(eddy_service *service)
{
    const eddy__settings *settings = &service->settings;
    const eddy__diagnose_options options = {program_invocation_short_name,
                                            .stall_threshold = settings->stall_threshold,
                                            .memory_limit = settings->max_memory};
    eddy_status status = eddy__span_export_start(options.program);
    if (status == EDDY_OK)
        status = eddy__diagnose_start(&options);
    int code = status == EDDY_EINVAL ? EXIT_MISCONFIGURED : EXIT_FAILURE;
    if (status == EDDY_OK)
        code = eddy__service_serve(service);
    else
        complain(eddy_last_error());
    eddy__diagnose_stop();
    eddy__span_export_stop();
    return code;
}

static int open_and_run(eddy_service *service)
{
    const eddy__settings *settings = &service->settings;
    const eddy__inheritance *inherited = &service->inherited;
    if (eddy__router_seal(service->public.server.router) != EDDY_OK ||
        eddy__router_seal(service->admin.server.router) != EDDY_OK) {
        complain(eddy_last_error());
        return EXIT_MISCONFIGURED;
    }
    /* Large, so that an overloaded loop sheds new clients and does not leave them waiting. */
    const int batch = 1024;
    if (open_port(&service->public, &settings->address, inherited->public_fd, batch) != EDDY_OK ||
        (settings->has_admin &&
         open_port(&service->admin, &settings->admin_address, inherited->admin_fd, 0) != EDDY_OK)) {
        complain(eddy_last_error());
        return EXIT_FAILURE;
    }
    if (settings->processes > 0 && inherited->link == 0)
        return eddy__supervise(service);
    if (settings->run_as != NULL && eddy__change_user(settings->run_as) != EDDY_OK) {
        complain(eddy_last_error());
        return EXIT_FAILURE;
    }
    if (settings->run_as == NULL && geteuid() == 0)
        eddy_log(EDDY_LOG_WARNING, "running as root; set RUN_AS to the name of another user");
    return serve_observed(service);
}

void eddy__service_hold_signals(bool hold)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(hold ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

int eddy_service_run(eddy_service *service)
{
    eddy__service_hold_signals(true);
    int code = open_and_run(service);
    eddy__service_hold_signals(false);
    free_service(service);
    return code;
}
