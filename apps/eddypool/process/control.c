#include "process/control.h"

#include "catalog/catalog.h"
#include "client/worker.h"
#include "config/keys.h"
#include "console/actions.h"
#include "net/dns.h"
#include "process/daemon.h"
#include "process/flags.h"
#include "process/listeners.h"
#include "process/logging.h"
#include "process/monitor.h"
#include "process/shutdown.h"
#include "process/systemd.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <signal.h>

#define SWEEP_PERIOD EDDY_SECONDS(1)

static const int signal_numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2};

static const struct config *current;
static eddy_signal *signals[EDDY__COUNT(signal_numbers)];
static eddy_timer *sweep_timer, *stats_timer;

const struct config *control_config(void)
{
    return current;
}

void control_log_remarks(const struct config *config)
{
    static eddy_buffer mentioned; /* a byte for each key */
    while (mentioned.len < setting_keys.count)
        eddy_buffer_append_byte(&mentioned, false);

    eddy_slice rest = eddy_buffer_slice(&config->warnings);
    for (eddy_slice line; eddy_slice_split(&rest, '\n', &line) && line.len > 0;)
        eddy_log(EDDY_LOG_WARNING, "%.*s", EDDY_SLICE_ARGS(line));
    for (size_t i = 0; i < setting_keys.count; i++) {
        if (!config->given_without_effect[i] || mentioned.data[i])
            continue;
        mentioned.data[i] = true;
        eddy_log(EDDY_LOG_INFO, "%s is accepted but has no effect. %s", setting_keys.keys[i].name,
                 setting_keys.keys[i].meaning);
    }
}

eddy_status control_configure_dns(const struct settings *settings)
{
    return eddy__dns_configure(&(eddy__dns_options){
        .resolv_conf = settings->resolv_conf,
        .ttl = settings->dns_max_ttl > 0 ? settings->dns_max_ttl : -1,
        .negative_ttl = settings->dns_nxdomain_ttl > 0 ? settings->dns_nxdomain_ttl : -1,
    });
}

/* Takes over the caller's reference. */
static void adopt(const struct config *config)
{
    eddy_duration period = config->settings.stats_period;
    if (period == 0)
        eddy_timer_stop(stats_timer);
    else if (current == NULL || period != current->settings.stats_period)
        eddy_timer_start(stats_timer, period, period);
    config_release(current);
    current = config;
    control_log_remarks(config);
    catalog_apply(config);
    workers_configure();
}

/* Opening the log is the last step that can fail. */
static eddy_status replace_config(const struct config *config)
{
    if (logging_configure(&config->settings) != EDDY_OK) {
        config_release(config);
        return EDDY_EINVAL;
    }
    if (control_configure_dns(&config->settings) != EDDY_OK)
        eddy_log(EDDY_LOG_WARNING, "the resolver keeps its settings: %s", eddy_last_error());
    adopt(config);
    workers_run(listeners_configure, NULL, NULL);
    return EDDY_OK;
}

eddy_status control_reload(void)
{
    systemd_notify("RELOADING=1\nMONOTONIC_USEC=%" PRId64, eddy_clock_now() / 1000);
    const struct config *config = NULL;
    const char *path = current->settings.conffile;
    eddy_status status = config_load(path ? path : "", current, &config);
    if (status == EDDY_OK)
        status = replace_config(config);
    if (status != EDDY_OK) {
        /* A rotated log must be reopened whatever is wrong with the files. */
        char *cause = eddy__copy_text(eddy_last_error());
        if (logging_configure(&current->settings) != EDDY_OK)
            eddy_log(EDDY_LOG_ERROR, "%s", eddy_last_error());
        eddy_log(EDDY_LOG_ERROR, "%s", cause);
        eddy_log(EDDY_LOG_WARNING, "config file loading failed; nothing has changed");
        eddy_fail(status, "%s", cause);
        free(cause);
    }
    systemd_notify("READY=1");
    return status;
}

eddy_status control_set(const char *name, const char *value)
{
    const struct config *config = NULL;
    eddy_status status = config_set(current, name, value, &config);
    if (status == EDDY_OK)
        status = replace_config(config);
    if (status != EDDY_OK)
        eddy_log(EDDY_LOG_ERROR, "%s", eddy_last_error());
    return status;
}

bool control_set_paused(bool paused)
{
    struct catalog *catalog = catalog_lock();
    bool changed = catalog->paused != paused;
    catalog->paused = paused;
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database)
        catalog_apply_pause(catalog, database);
    catalog_unlock();
    if (!paused)
        actions_end_pause_waits(NULL);
    return changed;
}

static void on_shutdown_signal(int number)
{
    const char *name = number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : "SIGQUIT";
    if (number == SIGQUIT) {
        eddy_log(EDDY_LOG_INFO, "got SIGQUIT, fast exit");
        shutdown_now();
    } else if (shutdown_has_begun()) {
        eddy_log(EDDY_LOG_INFO, "got %s while shutting down, fast exit", name);
        shutdown_now();
    } else if (number == SIGINT) {
        eddy_log(EDDY_LOG_INFO,
                 "got SIGINT, shutting down, waiting for all servers connections to be released");
        shutdown_after_servers();
    } else {
        eddy_log(EDDY_LOG_INFO, "got SIGTERM, shutting down, waiting for all clients disconnect");
        shutdown_after_clients(current->settings.shutdown_timeout);
    }
}

static void on_signal(void *unused, int number)
{
    (void)unused;
    if (shutdown_is_final())
        return;
    if (number == SIGHUP) {
        eddy_log(EDDY_LOG_INFO, "got SIGHUP, re-reading config");
        control_reload();
    } else if (number == SIGUSR1) {
        eddy_log(EDDY_LOG_INFO, "got SIGUSR1, %s",
                 control_set_paused(true) ? "pausing all activity"
                                          : "but already paused/suspended");
    } else if (number == SIGUSR2) {
        eddy_log(EDDY_LOG_INFO, "got SIGUSR2, %s",
                 control_set_paused(false) ? "continuing from PAUSE" : "but not paused/suspended");
    } else {
        on_shutdown_signal(number);
    }
}

static void on_sweep(void *unused)
{
    (void)unused;
    if (!shutdown_is_final())
        catalog_sweep();
}

static void on_stats(void *unused)
{
    (void)unused;
    if (!shutdown_is_final())
        traffic_mark();
}

static eddy_status open_doors(eddy_loop *loop)
{
    for (size_t i = 0; i < EDDY__COUNT(signals); i++) {
        /* This action comes back at the end, when a further signal must not spoil the exit. */
        (void)signal(signal_numbers[i], SIG_IGN);
        EDDY_TRY(eddy_signal_new(loop, signal_numbers[i], on_signal, NULL, &signals[i]));
    }
    EDDY_TRY(monitor_open(&current->settings));
    EDDY_TRY(listeners_open(&current->settings));
    eddy_log(EDDY_LOG_INFO, "process up: " VERSION_TEXT ", threads: %u (%s), adns: %s, tls: %s",
             workers_count(), eddy_loop_backend(loop), eddy__dns_backend(),
             OpenSSL_version(OPENSSL_VERSION));
    workers_run(listeners_start, NULL, NULL);
    systemd_notify("READY=1");
    logging_flush();
    daemon_report_ready();
    return EDDY_OK;
}

static eddy_status serve(eddy_loop *loop, const struct config *config)
{
    EDDY_TRY(workers_start(config));
    sweep_timer = eddy_timer_new(loop, on_sweep, NULL);
    stats_timer = eddy_timer_new(loop, on_stats, NULL);
    eddy_timer_start(sweep_timer, SWEEP_PERIOD, SWEEP_PERIOD);
    traffic_start();
    adopt(config_retain(config));

    eddy_status status = open_doors(loop);
    char *cause = eddy__copy_text(eddy_last_error());
    if (status != EDDY_OK)
        shutdown_now();
    eddy_loop_run(loop);
    monitor_free();
    workers_join();

    for (size_t i = 0; i < EDDY__COUNT(signals); i++)
        eddy_signal_free(signals[i]);
    eddy_timer_free(sweep_timer);
    eddy_timer_free(stats_timer);
    config_release(current);
    eddy_fail(status, "%s", cause);
    free(cause);
    return status;
}

eddy_status control_run(const struct config *config)
{
    eddy_loop *loop = NULL;
    EDDY_TRY(control_configure_dns(&config->settings));
    EDDY_TRY(eddy_loop_new(&loop));
    eddy_status status = serve(loop, config);
    eddy_loop_free(loop);
    return status;
}
