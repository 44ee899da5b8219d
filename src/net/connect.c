#include "net/connect.h"

#include "net/conn_state.h"
#include "net/dns.h"

#include <errno.h>
#include <unistd.h>

/* An address that is not the last gets its share of the time, but at least this. */
#define LEAST_SHARE EDDY_MILLISECONDS(250)
/* Its time where there is no deadline to share. */
#define DEFAULT_SHARE EDDY_SECONDS(5)
/* A Unix socket whose backlog is full cannot be waited for, only tried again. */
#define RETRY_INTERVAL EDDY_MILLISECONDS(10)

struct eddy__connecting {
    eddy_loop *loop;
    eddy__socket_options options;
    eddy_instant deadline;
    eddy__connect_callback done;
    void *arg;

    eddy__dns_waiter *lookup;
    eddy__address *addresses;
    size_t count, tried;
    int fd;
    eddy_watch *watch;
    eddy__alarm alarm;
    eddy__deferred start;
};

static void try_address(eddy__connecting *self);

/* Gives up the descriptor, which may be -1. */
static int stop_attempt(eddy__connecting *self)
{
    int fd = self->fd;
    eddy_watch_free(self->watch);
    eddy__alarm_stop(&self->alarm);
    self->watch = NULL;
    self->fd = -1;
    return fd;
}

static void drop_attempt(eddy__connecting *self)
{
    int fd = stop_attempt(self);
    if (fd >= 0)
        close(fd);
}

void eddy__connect_cancel(eddy__connecting *self)
{
    drop_attempt(self);
    if (self->lookup)
        eddy__dns_cancel(self->lookup);
    eddy__deferred_cancel(&self->start);
    eddy_loop_unref(self->loop);
    free(self->addresses);
    free(self);
}

static void finish(eddy__connecting *self, eddy_status status)
{
    eddy__conn *conn = NULL;
    if (status == EDDY_OK)
        conn = eddy__conn_of_socket(self->loop, stop_attempt(self),
                                    self->addresses[self->tried].any.sa_family);
    eddy__connect_callback done = self->done;
    void *arg = self->arg;
    eddy__connect_cancel(self);
    done(arg, status, conn);
}

static void on_start(eddy__deferred *start)
{
    try_address(EDDY__OWNER(start, eddy__connecting, start));
}

static void conclude_attempt(eddy__connecting *self, int error)
{
    if (error == 0) {
        finish(self, EDDY_OK);
    } else if (self->tried + 1 < self->count && eddy_loop_now(self->loop) < self->deadline) {
        drop_attempt(self);
        self->tried++;
        eddy__defer(self->loop, &self->start, on_start);
    } else {
        finish(self, eddy_fail(error == ETIMEDOUT ? EDDY_ETIMEDOUT : EDDY_ECONNECT,
                               "cannot connect to %s: %s",
                               eddy__address_text(&self->addresses[self->tried]).text,
                               strerrordesc_np(error)));
    }
}

static void on_writable(void *arg, unsigned events)
{
    (void)events;
    eddy__connecting *self = arg;
    int error = 0;
    getsockopt(self->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    conclude_attempt(self, error);
}

static void on_alarm(eddy__alarm *alarm)
{
    eddy__connecting *self = EDDY__OWNER(alarm, eddy__connecting, alarm);
    if (self->fd < 0 && eddy_loop_now(self->loop) < self->deadline)
        try_address(self);
    else
        conclude_attempt(self, ETIMEDOUT);
}

static void wait_for(eddy__connecting *self, eddy_duration time)
{
    eddy_instant now = eddy_loop_now(self->loop);
    eddy__alarm_set(self->loop, &self->alarm,
                    time < self->deadline - now ? now + time : self->deadline, on_alarm);
}

static eddy_duration share_of_time(const eddy__connecting *self)
{
    int64_t left = (int64_t)(self->count - self->tried);
    if (left == 1)
        return EDDY_NEVER;
    if (self->deadline == EDDY_NEVER)
        return DEFAULT_SHARE;
    eddy_duration share = (self->deadline - eddy_loop_now(self->loop)) / left;
    return share > LEAST_SHARE ? share : LEAST_SHARE;
}

static void try_address(eddy__connecting *self)
{
    const eddy__address *address = &self->addresses[self->tried];
    int family = address->any.sa_family;
    self->fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (self->fd < 0) {
        conclude_attempt(self, errno);
    } else if (eddy__socket_configure(self->fd, family, &self->options) != EDDY_OK) {
        finish(self, EDDY_ECONNECT);
    } else if (connect(self->fd, &address->any, address->len) == 0) {
        conclude_attempt(self, 0);
    } else if (errno == EINPROGRESS) {
        self->watch = eddy_watch_new(self->loop, self->fd, on_writable, self);
        eddy_watch_set(self->watch, EDDY_WRITABLE);
        wait_for(self, share_of_time(self));
    } else if (errno == EAGAIN && family == AF_UNIX) {
        drop_attempt(self);
        wait_for(self, RETRY_INTERVAL);
    } else {
        conclude_attempt(self, errno);
    }
}

static void on_addresses(void *arg, eddy_status status, const eddy__address *addresses,
                         size_t count)
{
    eddy__connecting *self = arg;
    self->lookup = NULL;
    if (status != EDDY_OK) {
        finish(self, status);
        return;
    }
    self->addresses =
        memcpy(eddy__zalloc(count, sizeof(*addresses)), addresses, count * sizeof(*addresses));
    self->count = count;
    eddy__defer(self->loop, &self->start, on_start);
}

static eddy__connecting *connecting_new(eddy_loop *loop, const eddy__socket_options *options,
                                        eddy_instant deadline, eddy__connect_callback done,
                                        void *arg)
{
    eddy__connecting *self = eddy__alloc(sizeof(*self));
    *self =
        (eddy__connecting){.loop = loop, .deadline = deadline, .done = done, .arg = arg, .fd = -1};
    if (options)
        self->options = *options;
    eddy_loop_ref(loop);
    return self;
}

eddy__connecting *eddy__connect(eddy_loop *loop, const eddy__address *address,
                                const eddy__socket_options *options, eddy_instant deadline,
                                eddy__connect_callback done, void *arg)
{
    eddy__connecting *self = connecting_new(loop, options, deadline, done, arg);
    on_addresses(self, EDDY_OK, address, 1);
    return self;
}

eddy__connecting *eddy__connect_host(eddy_loop *loop, const char *host, uint16_t port,
                                     const eddy__socket_options *options, eddy_instant deadline,
                                     eddy__connect_callback done, void *arg)
{
    eddy__connecting *self = connecting_new(loop, options, deadline, done, arg);
    self->lookup = eddy__dns_lookup(loop, host, port, deadline, on_addresses, self);
    return self;
}
