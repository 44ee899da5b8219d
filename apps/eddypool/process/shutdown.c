#include "process/shutdown.h"

#include "client/client.h"
#include "client/peers.h"
#include "console/actions.h"
#include "process/listeners.h"
#include "process/monitor.h"
#include "process/systemd.h"

#define POLL_PERIOD EDDY_MILLISECONDS(10)

/* For the servers to take their Terminate or cancel. A silent one does not hold up the exit. */
#define FAREWELL_TIME EDDY_SECONDS(3)

static atomic_bool begun, final;
static eddy__alarm poll_alarm, eviction_alarm, deadline_alarm;
static eddy__pool_watch servers_watch;

bool shutdown_has_begun(void)
{
    return begun;
}

bool shutdown_is_final(void)
{
    return final;
}

static void set_alarm(eddy__alarm *alarm, eddy_duration after, void (*ring)(eddy__alarm *alarm))
{
    eddy__alarm_set(workers_main_loop(), alarm, eddy_clock_now() + after, ring);
}

static void begin(void)
{
    if (!atomic_exchange(&begun, true))
        systemd_notify("STOPPING=1");
}

static void stop(void *unused)
{
    (void)unused;
    eddy__alarm_stop(&deadline_alarm);
    eddy_loop_stop(workers_main_loop());
}

static void stop_waiting_for_servers(eddy__alarm *alarm)
{
    stop(alarm);
}

static void on_servers_closed(void *unused)
{
    eddy_loop_post(workers_main_loop(), stop, unused);
}

static void close_servers(void *unused)
{
    (void)unused;
    peers_close();
    set_alarm(&deadline_alarm, FAREWELL_TIME, stop_waiting_for_servers);
    catalog_close(on_servers_closed);
}

static void close_clients(struct worker *worker, void *unused)
{
    (void)unused;
    CLIENTS_EACH(worker, client)
        client_evict(client);
}

static void on_listeners_closed(void *unused)
{
    workers_run(close_clients, close_servers, unused);
}

void shutdown_now(void)
{
    if (atomic_exchange(&final, true))
        return;
    begin();
    monitor_close();
    eddy__alarm_stop(&poll_alarm);
    eddy__alarm_stop(&eviction_alarm);
    eddy__alarm_stop(&deadline_alarm);
    eddy__pool_watch_stop(&servers_watch);
    actions_end_all_waits();
    workers_run(listeners_close, on_listeners_closed, NULL);
}

static void on_servers_released(eddy__pool_watch *watch)
{
    (void)watch;
    eddy_log(EDDY_LOG_INFO, "server connections dropped, exiting");
    shutdown_now();
}

void shutdown_after_servers(void)
{
    begin();
    workers_run(listeners_close_tcp, NULL, NULL);
    struct catalog *catalog = catalog_lock();
    catalog->draining = true;
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database)
        eddy__database_drain(database->handle, EDDY_NEVER);
    catalog_unlock();
    eddy__pool_watch_stop(&servers_watch);
    eddy__pool_watch_start(&servers_watch, NULL, EDDY__UNTIL_NO_LENT_SERVERS, on_servers_released);
}

static void poll_clients(eddy__alarm *alarm)
{
    struct client_counts counts = client_counts();
    if (counts.connected > counts.console) {
        set_alarm(alarm, POLL_PERIOD, poll_clients);
        return;
    }
    eddy_log(EDDY_LOG_INFO, "client connections dropped, exiting");
    shutdown_now();
}

static void start_polling(void *unused)
{
    (void)unused;
    if (!final)
        poll_clients(&poll_alarm);
}

/* Connections are counted only once they have reached their workers. */
static void await_last_arrivals(void *unused)
{
    if (!final)
        workers_run(NULL, start_polling, unused);
}

static void evict_idle_clients(struct worker *worker, void *unused)
{
    (void)unused;
    worker->evicting = true;
    CLIENTS_EACH(worker, client) {
        if (client_is_between_transactions(client))
            client_evict(client);
    }
}

static void start_evicting(eddy__alarm *alarm)
{
    (void)alarm;
    eddy_log(EDDY_LOG_INFO, "half of shutdown_timeout is over, closing clients as they go idle");
    workers_run(evict_idle_clients, NULL, NULL);
}

static void on_deadline(eddy__alarm *alarm)
{
    (void)alarm;
    eddy_log(EDDY_LOG_WARNING, "shutdown_timeout is over, closing the remaining clients");
    shutdown_now();
}

void shutdown_after_clients(eddy_duration timeout)
{
    begin();
    if (timeout > 0) {
        set_alarm(&eviction_alarm, timeout / 2, start_evicting);
        set_alarm(&deadline_alarm, timeout, on_deadline);
    }
    workers_run(listeners_close_tcp, await_last_arrivals, NULL);
}
