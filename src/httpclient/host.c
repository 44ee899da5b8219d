#include "httpclient/host.h"

#include <eddy/buffer.h>

#include "task/task.h"

#include <pthread.h>

enum {
    UNUSED_HOST_LIMIT = 256, /* remembered by one loop, for their connections and breakers */
};

struct hosts {
    eddy__table by_key;
    eddy__list unused; /* oldest first */
    size_t unused_count;
};

struct socket {
    eddy__link link;
    eddy__host *host;
    eddy_watch *watch;
    curl_socket_t fd;
};

struct waiter {
    eddy_task *task;
    bool done;
    CURLcode result;
};

static void set_up_curl(void)
{
    CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
    EDDY__ASSERT(result == CURLE_OK);
}

void eddy__curl_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_curl);
}

/* Tasks are only woken here, and go on after libcurl has returned. */
static void advance(eddy__host *host, curl_socket_t fd, int events)
{
    int count;
    curl_multi_socket_action(host->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(host->multi, &count)) != NULL;) {
        struct waiter *waiter = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &waiter);
        waiter->done = true;
        waiter->result = message->data.result;
        eddy__task_wake(waiter->task);
    }
}

static void on_ready(void *arg, unsigned events)
{
    const struct socket *socket = arg;
    advance(socket->host, socket->fd,
            (events & EDDY_READABLE ? CURL_CSELECT_IN : 0) |
                (events & EDDY_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void free_socket(struct socket *socket)
{
    eddy__link_remove(&socket->link);
    eddy_watch_free(socket->watch);
    free(socket);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *assigned)
{
    (void)easy;
    eddy__host *host = arg;
    struct socket *socket = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (socket != NULL)
            free_socket(socket);
        return 0;
    }
    if (socket == NULL) {
        socket = EDDY__NEW(struct socket);
        socket->host = host;
        socket->fd = fd;
        socket->watch = eddy_watch_new(host->loop, fd, on_ready, socket);
        eddy__list_append(&host->sockets, &socket->link);
        curl_multi_assign(host->multi, fd, socket);
    }
    eddy_watch_set(socket->watch, (what & CURL_POLL_IN ? EDDY_READABLE : 0) |
                                      (what & CURL_POLL_OUT ? EDDY_WRITABLE : 0));
    return 0;
}

static void on_curl_timer(eddy__alarm *alarm)
{
    advance(EDDY__OWNER(alarm, eddy__host, curl_timer), CURL_SOCKET_TIMEOUT, 0);
}

static void on_curl_turn(eddy__deferred *turn)
{
    advance(EDDY__OWNER(turn, eddy__host, curl_turn), CURL_SOCKET_TIMEOUT, 0);
}

static int set_curl_timer(CURLM *multi, long milliseconds, void *arg)
{
    (void)multi;
    eddy__host *host = arg;
    eddy__alarm_stop(&host->curl_timer);
    if (milliseconds == 0) /* a new request goes out in this pass, without a trip to the kernel */
        eddy__defer(host->loop, &host->curl_turn, on_curl_turn);
    else if (milliseconds > 0)
        eddy__alarm_set(host->loop, &host->curl_timer,
                        eddy_clock_now() + EDDY_MILLISECONDS(milliseconds), on_curl_timer);
    return 0;
}

static void open_multi(eddy__host *host, unsigned connections)
{
    host->multi = curl_multi_init();
    EDDY__ASSERT(host->multi != NULL);
    curl_multi_setopt(host->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(host->multi, CURLMOPT_SOCKETDATA, host);
    curl_multi_setopt(host->multi, CURLMOPT_TIMERFUNCTION, set_curl_timer);
    curl_multi_setopt(host->multi, CURLMOPT_TIMERDATA, host);
    curl_multi_setopt(host->multi, CURLMOPT_MAXCONNECTS, (long)connections);
}

/* libcurl closes an old connection only when it next looks for one, which may be never. */
static void retire_connections(eddy__host *host)
{
    if (host->multi == NULL)
        return;
    curl_multi_setopt(host->multi, CURLMOPT_SOCKETFUNCTION, NULL);
    EDDY__LIST_EACH(&host->sockets, struct socket, link, socket)
        free_socket(socket);
    curl_multi_cleanup(host->multi);
    host->multi = NULL;
    eddy__alarm_stop(&host->curl_timer);
    eddy__alarm_stop(&host->retirement);
    eddy__deferred_cancel(&host->curl_turn);
}

static void on_idle_timeout(eddy__alarm *alarm)
{
    retire_connections(EDDY__OWNER(alarm, eddy__host, retirement));
}

static void free_host(struct hosts *hosts, eddy__host *host)
{
    retire_connections(host);
    eddy__link_remove(&host->unused);
    hosts->unused_count--;
    eddy__table_remove(&hosts->by_key, &host->by_key);
    eddy_breaker_free(host->breaker);
    free(host);
}

static void free_hosts(void *state)
{
    struct hosts *hosts = state;
    EDDY__TABLE_EACH(&hosts->by_key, eddy__host, by_key, host)
        free_host(hosts, host);
    eddy__table_free(&hosts->by_key);
}

static eddy__local_key hosts_key = {.size = sizeof(struct hosts), .destroy = free_hosts};

static void append_key(eddy_buffer *key, const char *origin, const eddy_client_options *options)
{
    const eddy_breaker_options *breaker = &options->breaker;
    const int64_t numbers[] = {
        options->connections,  options->queue_limit, options->connect_timeout,
        options->idle_timeout, options->no_breaker,  breaker->error_percent,
        breaker->min_calls,    breaker->window,      breaker->reset_timeout,
        breaker->probes,
    };
    eddy_buffer_append(key, (eddy_slice){(const char *)numbers, sizeof(numbers)});
    const char *texts[] = {origin, options->ca_file, options->cert_file, options->key_file};
    for (size_t i = 0; i < EDDY__COUNT(texts); i++) {
        eddy_buffer_append_text(key, texts[i]);
        eddy_buffer_append_byte(key, '\0');
    }
}

static eddy__host *add_host(struct hosts *hosts, eddy_slice key, const char *origin,
                            const eddy_client_options *options)
{
    eddy__host *host = eddy__zalloc(1, sizeof(*host) + key.len);
    eddy__table_add(&hosts->by_key, &host->by_key,
                    (eddy_slice){memcpy(host + 1, key.data, key.len), key.len});
    host->loop = eddy_loop_current();
    host->idle_timeout = options->idle_timeout;
    host->breaker = eddy_breaker_new(&(eddy_breaker_options){.name = origin});
    eddy_breaker_configure(host->breaker, &options->breaker);
    return host;
}

eddy__host *eddy__host_enter(const char *origin, const eddy_client_options *options)
{
    struct hosts *hosts = eddy__loop_local(eddy_loop_current(), &hosts_key);
    eddy_buffer key = {0};
    append_key(&key, origin, options);
    eddy__host *host =
        EDDY__TABLE_FIND(&hosts->by_key, eddy_buffer_slice(&key), eddy__host, by_key);
    if (host == NULL) {
        host = add_host(hosts, eddy_buffer_slice(&key), origin, options);
    } else if (host->callers == 0) {
        eddy__link_remove(&host->unused);
        hosts->unused_count--;
    }
    eddy_buffer_free(&key);
    host->callers++;
    return host;
}

void eddy__host_leave(eddy__host *host)
{
    if (--host->callers != 0)
        return;
    struct hosts *hosts = eddy__loop_local(host->loop, &hosts_key);
    eddy__list_append(&hosts->unused, &host->unused);
    if (++hosts->unused_count > UNUSED_HOST_LIMIT)
        free_host(hosts, EDDY__LIST_FIRST(&hosts->unused, eddy__host, unused));
}

static eddy_status take_turn(eddy__host *host, const eddy_client_options *options)
{
    if (host->running < options->connections) {
        host->running++;
        return EDDY_OK;
    }
    if (host->waiting >= options->queue_limit)
        return eddy_fail(EDDY_EBUSY, "%u calls are queued already", host->waiting);
    host->waiting++;
    eddy_status status = eddy__task_park_in(&host->queue, "a free HTTP connection", NULL);
    host->waiting--;
    return status;
}

void eddy__host_set_idle_timeout(eddy__host *host, eddy_duration timeout)
{
    host->idle_timeout = timeout;
    if (host->running == 0)
        eddy__alarm_set(host->loop, &host->retirement, eddy__from_now(timeout), on_idle_timeout);
}

/* The turn passes straight to the first in the queue, so that no newcomer overtakes it. */
static void end_turn(eddy__host *host)
{
    if (!eddy__task_wake_first(&host->queue, NULL))
        host->running--;
    eddy__host_set_idle_timeout(host, host->idle_timeout);
}

eddy_status eddy__host_perform(eddy__host *host, const eddy_client_options *options, CURL *easy,
                               CURLcode *result, bool *started)
{
    EDDY_TRY(take_turn(host, options));
    *started = true;
    eddy__alarm_stop(&host->retirement);
    if (host->multi == NULL)
        open_multi(host, options->connections);

    struct waiter waiter = {.task = eddy_task_current()};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, &waiter);
    CURLMcode added = curl_multi_add_handle(host->multi, easy);
    eddy_status status =
        added == CURLM_OK ? EDDY_OK : eddy_fail(EDDY_ESYSTEM, "%s", curl_multi_strerror(added));
    eddy_loop_ref(host->loop);
    while (status == EDDY_OK && !waiter.done)
        status = eddy__task_park("an HTTP reply");
    eddy_loop_unref(host->loop);
    curl_multi_remove_handle(host->multi, easy);
    end_turn(host);
    *result = waiter.result;
    return status;
}
