/* c-ares can cancel only a whole channel, so each query has a channel of its own. That also gives
 * it a fresh source port and the present resolv.conf. */
#include "net/resolver.h"

#include <eddy/threads.h>

#include "loop/loop.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <errno.h>
#include <unistd.h>

enum {
    /* Each query holds a socket or two, so the rest wait their turn. */
    RUNNING_LIMIT = 256,
    FIRST_TRY_LIMIT_MS = 1000,
    TRIES = 4,
};

typedef struct query query;

typedef struct {
    eddy__link link;
    query *query;
    int fd;
    eddy_watch *watch;
} query_socket;

struct query {
    eddy__message start;
    eddy__link link; /* while waiting for its turn */
    char *name, *resolv_conf, *servers;
    bool wants_serial, running;
    eddy_duration timeout;
    eddy_instant deadline;
    eddy__answer_callback answered; /* NULL once it has been called */
    void *arg;

    ares_channel channel;
    eddy__list sockets;
    eddy__alarm alarm;
};

/* The caller's lock guards these. */
static eddy_threads *thread;
static char *chosen_resolv_conf, *chosen_servers;

/* These belong to the resolver's thread. */
static eddy__list waiting;
static unsigned running;
static eddy__deferred admission;

static void tend(query *self);

static void answer(query *self, const eddy__answer *result)
{
    eddy__answer_callback answered = self->answered;
    self->answered = NULL;
    if (answered)
        answered(self->arg, result);
}

static void answer_failure(query *self, int status)
{
    answer(self,
           &(eddy__answer){.failure = ares_strerror(status),
                           .no_such_name = status == ARES_ENOTFOUND || status == ARES_ENODATA});
}

static void on_addresses(void *arg, int status, int timeouts, struct ares_addrinfo *info)
{
    (void)timeouts;
    eddy__address addresses[EDDY__DNS_ADDRESS_LIMIT];
    size_t count = 0;
    for (const struct ares_addrinfo_node *node = info ? info->nodes : NULL;
         node != NULL && count < EDDY__DNS_ADDRESS_LIMIT; node = node->ai_next) {
        addresses[count] = (eddy__address){.len = node->ai_addrlen};
        memcpy(&addresses[count].local, node->ai_addr, node->ai_addrlen);
        size_t first = 0;
        while (!eddy__address_equal(&addresses[first], &addresses[count]))
            first++;
        count += first == count;
    }
    if (info)
        ares_freeaddrinfo(info);
    if (status == ARES_SUCCESS && count > 0)
        answer(arg, &(eddy__answer){.addresses = addresses, .count = count});
    else
        answer_failure(arg, status == ARES_SUCCESS ? ARES_ENODATA : status);
}

static void on_zone(void *arg, int status, int timeouts, unsigned char *reply, int len)
{
    (void)timeouts;
    struct ares_soa_reply *record = NULL;
    if (status == ARES_SUCCESS)
        status = ares_parse_soa_reply(reply, len, &record);
    if (status == ARES_SUCCESS)
        answer(arg, &(eddy__answer){.serial = record->serial});
    else
        answer_failure(arg, status);
    ares_free_data(record);
}

static void on_ready(void *arg, unsigned events)
{
    const query_socket *socket = arg;
    query *self = socket->query;
    ares_process_fd(self->channel, events & EDDY_READABLE ? socket->fd : ARES_SOCKET_BAD,
                    events & EDDY_WRITABLE ? socket->fd : ARES_SOCKET_BAD);
    tend(self);
}

static void on_socket_state(void *arg, ares_socket_t fd, int readable, int writable)
{
    query *self = arg;
    query_socket *socket = NULL;
    EDDY__LIST_EACH(&self->sockets, query_socket, link, each)
        socket = each->fd == fd ? each : socket;
    if (socket == NULL) {
        socket = eddy__alloc(sizeof(*socket));
        *socket = (query_socket){.query = self, .fd = fd};
        socket->watch = eddy_watch_new(eddy_loop_current(), fd, on_ready, socket);
        eddy__list_append(&self->sockets, &socket->link);
    }
    eddy_watch_set(socket->watch, (readable ? EDDY_READABLE : 0) | (writable ? EDDY_WRITABLE : 0));
    if (!readable && !writable) {
        eddy_watch_free(socket->watch);
        eddy__link_remove(&socket->link);
        free(socket);
    }
}

static int open_channel(query *self)
{
    int64_t first_try = self->timeout / EDDY_MILLISECONDS(TRIES) + 1;
    struct ares_options options = {
        .timeout = first_try < FIRST_TRY_LIMIT_MS ? (int)first_try : FIRST_TRY_LIMIT_MS,
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = self,
        .resolvconf_path = self->resolv_conf,
    };
    int chosen = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB |
                 (self->resolv_conf ? ARES_OPT_RESOLVCONF : 0);
    int status = ares_init_options(&self->channel, &options, chosen);
    if (status == ARES_SUCCESS && self->servers)
        status = ares_set_servers_ports_csv(self->channel, self->servers);
    return status;
}

static void run(query *self)
{
    running++;
    self->running = true;
    int status = open_channel(self);
    if (status != ARES_SUCCESS)
        answer_failure(self, status);
    else if (self->wants_serial)
        ares_query(self->channel, self->name, ns_c_in, ns_t_soa, on_zone, self);
    else
        ares_getaddrinfo(self->channel, self->name, NULL,
                         &(struct ares_addrinfo_hints){.ai_socktype = SOCK_STREAM}, on_addresses,
                         self);
    tend(self);
}

static void admit(eddy__deferred *deferred)
{
    (void)deferred;
    for (query *next;
         running < RUNNING_LIMIT && (next = EDDY__LIST_FIRST(&waiting, query, link));) {
        eddy__link_remove(&next->link);
        run(next);
    }
}

static void on_alarm(eddy__alarm *alarm)
{
    query *self = EDDY__OWNER(alarm, query, alarm);
    if (eddy_loop_now(eddy_loop_current()) >= self->deadline)
        answer_failure(self, ARES_ETIMEOUT);
    else
        ares_process_fd(self->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    tend(self);
}

/* Frees the query if it has been answered, and otherwise waits for its next retry or its end. */
static void tend(query *self)
{
    eddy_loop *loop = eddy_loop_current();
    if (self->answered) {
        struct timeval pause;
        eddy_instant due = self->deadline;
        if (self->channel && ares_timeout(self->channel, NULL, &pause))
            due = eddy_clock_now() + EDDY_SECONDS(pause.tv_sec) + EDDY_MICROSECONDS(pause.tv_usec) +
                  EDDY_MILLISECONDS(1);
        eddy__alarm_set(loop, &self->alarm, due < self->deadline ? due : self->deadline, on_alarm);
        return;
    }
    if (self->channel)
        ares_destroy(self->channel);
    running -= self->running;
    eddy__alarm_stop(&self->alarm);
    eddy__link_remove(&self->link);
    free(self->name);
    free(self->resolv_conf);
    free(self->servers);
    free(self);
    eddy__defer(loop, &admission, admit);
}

static void on_start(eddy__message *message)
{
    query *self = EDDY__OWNER(message, query, start);
    eddy__list_append(&waiting, &self->link);
    eddy__defer(eddy_loop_current(), &admission, admit);
    tend(self);
}

eddy_status eddy__resolver_ask(const char *name, bool wants_serial, eddy_duration timeout,
                               eddy__answer_callback answered, void *arg)
{
    if (thread == NULL)
        EDDY_TRY(eddy_threads_start(&(eddy_threads_options){.count = 1, .name = "dns"}, &thread));
    query *self = eddy__alloc(sizeof(*self));
    *self = (query){.name = eddy__copy_text(name),
                    .resolv_conf = eddy__copy_text(chosen_resolv_conf),
                    .servers = eddy__copy_text(chosen_servers),
                    .wants_serial = wants_serial,
                    .timeout = timeout,
                    .deadline = eddy_clock_now() + timeout,
                    .answered = answered,
                    .arg = arg};
    eddy__loop_send(eddy_threads_loop(thread, 0), &self->start, on_start);
    return EDDY_OK;
}

static bool differs(const char *a, const char *b)
{
    return !eddy_slice_equal(eddy_slice_of(a), eddy_slice_of(b));
}

eddy_status eddy__resolver_configure(const char *resolv_conf, const char *servers, bool *changed)
{
    *changed = differs(resolv_conf, chosen_resolv_conf) || differs(servers, chosen_servers);
    if (!*changed)
        return EDDY_OK;
    query trial = {.resolv_conf = resolv_conf && *resolv_conf ? eddy__copy_text(resolv_conf) : NULL,
                   .servers = servers && *servers ? eddy__copy_text(servers) : NULL};
    eddy_status status = EDDY_OK;
    if (trial.resolv_conf && access(resolv_conf, R_OK) != 0)
        status = eddy_fail(EDDY_EINVAL, "cannot read %s: %s", resolv_conf, strerrordesc_np(errno));
    else if (open_channel(&trial) != ARES_SUCCESS)
        status = eddy_fail(EDDY_EINVAL, "\"%s\" does not give a list of DNS servers",
                           trial.servers ? servers : resolv_conf);
    if (trial.channel)
        ares_destroy(trial.channel);
    free(status == EDDY_OK ? chosen_resolv_conf : trial.resolv_conf);
    free(status == EDDY_OK ? chosen_servers : trial.servers);
    if (status == EDDY_OK) {
        chosen_resolv_conf = trial.resolv_conf;
        chosen_servers = trial.servers;
    }
    return status;
}

const char *eddy__dns_backend(void)
{
    return "c-ares " ARES_VERSION_STR;
}
