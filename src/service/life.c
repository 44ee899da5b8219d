/* The life of a process that serves: start, wait for the word, and shut down in order. */
#include "service/log.h"
#include "service/peers.h"
#include "service/service.h"
#include "service/supervisor.h"
#include "task/task.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

/* Lets canceled requests clean up after the process has given up on them. */
static const eddy_duration last_grace = EDDY_MILLISECONDS(500);
/* A start that is this quick is over before anyone can see the admin port report it. */
static const eddy_duration quick_start = EDDY_MILLISECONDS(250);

/* For the main thread alone. */
static struct {
    eddy_service *service;
    eddy_task *task;
    eddy_signal *signals[2];
    unsigned signal_count;
    eddy_timer *admin_timer, *shutdown_timer;
    eddy_watch *link;
    bool admin_accepts;
    bool failed;
} life;

static void exit_now(int number)
{
    (void)number;
    _exit(EXIT_FAILURE);
}

/* It works even if every loop, and the main thread too, is stuck. Zero turns it off. */
static void exit_after(eddy_duration time)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = exit_now}, NULL);
    struct timeval after = {time / EDDY_SECONDS(1), time % EDDY_SECONDS(1) / EDDY_MICROSECONDS(1)};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = after}, NULL);
}

static void cancel_tasks(eddy_loop *loop, unsigned index, void *arg)
{
    (void)loop;
    (void)index;
    (void)arg;
    for (eddy_task *task = eddy__task_next(NULL); task != NULL; task = eddy__task_next(task))
        eddy_task_cancel(task);
}

static void give_up(void *reason)
{
    eddy_log(EDDY_LOG_ERROR, "%s; canceling %lld requests", (const char *)reason,
             (long long)life.service->public.server.in_flight);
    life.failed = true;
    exit_after(last_grace);
    eddy_threads_broadcast(life.service->threads, cancel_tasks, NULL, NULL);
}

static void begin_shutdown(eddy__service_phase next, const char *cause)
{
    eddy_service *service = life.service;
    eddy__service_phase before = service->phase;
    if (before > EDDY__SERVING || life.task == NULL)
        return;
    eddy_log(EDDY_LOG_INFO, "shutting down: %s", cause);
    service->phase = next;
    service->public.server.closing = true;
    service->admin.server.closing = true;
    eddy_timer_start(life.shutdown_timer, service->settings.shutdown_timeout, 0);
    exit_after(service->settings.shutdown_timeout + last_grace);
    if (before == EDDY__STARTING)
        eddy_threads_broadcast(service->threads, cancel_tasks, NULL, NULL);
    eddy__task_wake(life.task);
}

static void on_signal(void *arg, int number)
{
    (void)arg;
    if (++life.signal_count == 1)
        begin_shutdown(EDDY__STOPPING, number == SIGINT ? "SIGINT" : "SIGTERM");
    else if (life.signal_count == 2)
        give_up("a second signal came");
}

static void stop_on_request(void *arg)
{
    (void)arg;
    begin_shutdown(EDDY__STOPPING, "the program asked for it");
}

void eddy_service_stop(eddy_service *service)
{
    eddy_loop_post(service->main_loop, stop_on_request, NULL);
}

static void on_supervisor(void *arg, unsigned events)
{
    (void)arg;
    (void)events;
    char order = 0;
    eddy_watch_set(life.link, 0);
    if (read(life.service->inherited.link, &order, 1) == 1 && order == EDDY__LINK_RETIRE)
        begin_shutdown(EDDY__RETIRING, "another process has taken over");
    else
        begin_shutdown(EDDY__STOPPING, "the supervisor is ending");
}

static void accept_admin(void *arg)
{
    eddy__listener *listener = ((eddy_service *)arg)->admin.listener;
    if (listener != NULL && !life.admin_accepts)
        eddy__listener_start(listener, NULL, eddy__http_accept, NULL);
    life.admin_accepts = true;
}

static eddy_status prepare_loop(eddy_loop *loop, unsigned index, void *arg)
{
    (void)loop;
    (void)index;
    eddy__http_start(&((eddy_service *)arg)->public.server);
    return EDDY_OK;
}

static void finish_loop(eddy_loop *loop, unsigned index, void *arg)
{
    (void)loop;
    (void)index;
    (void)arg;
    eddy__task_finish_all();
}

static eddy_status prepare(eddy_service *service)
{
    eddy_loop *loop = service->main_loop;
    life.admin_timer = eddy_timer_new(loop, accept_admin, service);
    life.shutdown_timer = eddy_timer_new(loop, give_up, "the shutdown took too long");
    EDDY_TRY(eddy_signal_new(loop, SIGTERM, on_signal, NULL, &life.signals[0]));
    EDDY_TRY(eddy_signal_new(loop, SIGINT, on_signal, NULL, &life.signals[1]));
    eddy__service_hold_signals(false);
    if (service->inherited.link == 0) {
        eddy_timer_start(life.admin_timer, quick_start, 0);
    } else {
        life.link = eddy_watch_new(loop, service->inherited.link, on_supervisor, NULL);
        eddy_watch_set(life.link, EDDY_READABLE);
    }
    eddy__http_start(&service->admin.server);
    eddy_threads_options options = {(unsigned)service->settings.threads, .start = prepare_loop,
                                    .finish = finish_loop, .arg = service};
    return eddy_threads_start(&options, &service->threads);
}

static void release(void *arg)
{
    (void)arg;
    life.task = NULL;
    eddy_watch_free(life.link);
    eddy_timer_free(life.admin_timer);
    eddy_timer_free(life.shutdown_timer);
    for (size_t i = 0; i < EDDY__COUNT(life.signals); i++)
        eddy_signal_free(life.signals[i]);
}

/* A lone loop accepts for itself, which saves waking a second thread for each client. */
static void on_accepting_loop(eddy_service *service, eddy_callback run, void *arg)
{
    if (eddy_threads_count(service->threads) > 1)
        run(arg);
    else
        eddy_loop_post(eddy_threads_loop(service->threads, 0), run, arg);
}

static void accept_public(void *arg)
{
    eddy_service *service = arg;
    eddy__listener_start(service->public.listener, service->threads, eddy__http_accept, NULL);
}

static void open_for_business(eddy_service *service)
{
    eddy__listener *listener = service->public.listener;
    service->phase = EDDY__SERVING;
    on_accepting_loop(service, accept_public, service);
    accept_admin(service);
    eddy__peers_serve(service);
    eddy_log(EDDY_LOG_INFO, "listening on %s://%s (THREADS=%u, %s)",
             service->public.server.tls ? "https" : "http",
             eddy__address_text(eddy__listener_address(listener)).text,
             eddy_threads_count(service->threads), eddy_loop_backend(service->main_loop));
    if (service->inherited.link != 0)
        send(service->inherited.link, &(char){EDDY__LINK_READY}, 1, MSG_NOSIGNAL);
}

/* Clients in the backlog would be reset by the close, so they are served too. */
static void stop_accepting(void *arg)
{
    eddy__port *port = arg;
    if (port->listener != NULL)
        eddy__listener_drain(port->listener);
    eddy__port_close(port);
}

static eddy_status drain_loop(void *arg)
{
    (void)arg;
    return eddy__http_drain();
}

static void shut_down(eddy_service *service, bool has_served)
{
    if (has_served && service->phase == EDDY__STOPPING)
        life.failed |= eddy_task_sleep(service->settings.shutdown_delay) != EDDY_OK;
    on_accepting_loop(service, stop_accepting, &service->public);
    /* Otherwise it stays open, to report on the drain. */
    if (service->phase == EDDY__RETIRING)
        stop_accepting(&service->admin);
    eddy__peers_stop();
    life.failed |= eddy__service_on_loops(service, "drain", drain_loop, NULL, NULL) != EDDY_OK;
    stop_accepting(&service->admin);
    life.failed |= eddy__http_drain() != EDDY_OK;
    life.failed |= eddy__components_stop(service) != EDDY_OK;
}

static eddy_status live(void *arg)
{
    eddy_service *service = arg;
    service->main_loop = eddy_loop_current();
    life.task = eddy_task_current();
    eddy_task_defer(release, NULL);
    EDDY_TRY(prepare(service));
    life.failed = eddy__components_start(service) != EDDY_OK;
    bool serves = !life.failed && service->phase == EDDY__STARTING;
    if (serves)
        open_for_business(service);
    else
        begin_shutdown(EDDY__STOPPING, "the start failed");
    while (service->phase == EDDY__SERVING && eddy__task_park("a signal") == EDDY_OK)
        continue;
    shut_down(service, serves);
    eddy_threads_stop(service->threads);
    eddy_threads_join(service->threads);
    return EDDY_OK;
}

int eddy__service_serve(eddy_service *service)
{
    life.service = service;
    if (eddy_run(live, service) != EDDY_OK) {
        eddy_log(EDDY_LOG_FATAL, "cannot start: %s", eddy_last_error());
        return EXIT_FAILURE;
    }
    exit_after(0);
    eddy_log(EDDY_LOG_INFO, "stopped");
    return life.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
