#include "net/listener.h"

#include <eddy/log.h>

#include "net/conn_state.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#define BACK_OFF EDDY_MILLISECONDS(100)
#define COMPLAINT_INTERVAL EDDY_SECONDS(10)

enum {
    DEFAULT_BACKLOG = 4096,
    DEFAULT_BATCH = 64,
    DRAIN_LIMIT = 65536,
};

struct eddy__listener {
    int fd;
    eddy__address address;
    ino_t file; /* the Unix socket's file, if this listener made it */

    /* TCP connections inherit options from the listening socket, which saves system calls. Unix
     * ones do not, nor do those that reached an inherited socket before this process did. */
    eddy__socket_options options;
    bool inherited;

    int batch;
    eddy_loop *loop;
    eddy_watch *watch;
    eddy__alarm back_off;
    eddy_instant next_complaint;
    eddy_threads *threads;
    unsigned next_thread;
    eddy__accept_callback accepted;
    void *arg;
    bool paused, accepting, closed;
};

typedef struct {
    eddy__message message;
    int fd;
    eddy__address peer;
    eddy__accept_callback accepted;
    void *arg;
} arrival;

static void arrive(const arrival *client)
{
    client->accepted(
        client->arg,
        eddy__conn_of_socket(eddy_loop_current(), client->fd, client->peer.any.sa_family),
        &client->peer);
}

static void arrive_from_afar(eddy__message *message)
{
    arrival *client = EDDY__OWNER(message, arrival, message);
    arrive(client);
    free(client);
}

static void deal_out(eddy__listener *listener, const arrival *client)
{
    eddy_loop *loop = listener->loop;
    if (listener->threads) {
        loop = eddy_threads_loop(listener->threads, listener->next_thread);
        listener->next_thread = (listener->next_thread + 1) % eddy_threads_count(listener->threads);
    }
    if (loop == listener->loop) {
        arrive(client);
        return;
    }
    arrival *copy = eddy__alloc(sizeof(*copy));
    *copy = *client;
    eddy__loop_send(loop, &copy->message, arrive_from_afar);
}

static void update_watch(eddy__listener *listener)
{
    bool resting = listener->paused || eddy__alarm_is_set(&listener->back_off);
    if (listener->watch)
        eddy_watch_set(listener->watch, resting ? 0 : EDDY_READABLE);
}

static void end_back_off(eddy__alarm *alarm)
{
    update_watch(EDDY__OWNER(alarm, eddy__listener, back_off));
}

/* The client stays in the backlog, so trying again at once would spin. */
static void back_off(eddy__listener *listener, int error)
{
    eddy_instant now = eddy_loop_now(listener->loop);
    if (now >= listener->next_complaint) {
        listener->next_complaint = now + COMPLAINT_INTERVAL;
        eddy_log(EDDY_LOG_ERROR, "cannot accept on %s: %s; new clients must wait%s",
                 eddy__address_text(&listener->address).text, strerrordesc_np(error),
                 error == EMFILE ? " (raise the limit on open files)" : "");
    }
    eddy__alarm_set(listener->loop, &listener->back_off, now + BACK_OFF, end_back_off);
    update_watch(listener);
}

/* False if there is no point in trying for another. */
static bool accept_one(eddy__listener *listener)
{
    arrival client = {.peer.len = sizeof(client.peer.local),
                      .accepted = listener->accepted,
                      .arg = listener->arg};
    client.fd =
        accept4(listener->fd, &client.peer.any, &client.peer.len, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client.fd < 0) {
        int error = errno;
        if (error != EAGAIN && error != ECONNABORTED && error != EPROTO)
            back_off(listener, error);
        return error == ECONNABORTED || error == EPROTO;
    }
    if ((listener->inherited || eddy__address_is_unix(&client.peer)) &&
        eddy__socket_configure(client.fd, client.peer.any.sa_family, &listener->options) != EDDY_OK)
        eddy_log(EDDY_LOG_WARNING, "%s", eddy_last_error());
    deal_out(listener, &client);
    return true;
}

static void accept_some(eddy__listener *listener, int limit, bool even_if_paused)
{
    listener->accepting = true;
    while (limit-- > 0 && !listener->closed && (even_if_paused || !listener->paused) &&
           accept_one(listener))
        continue;
    listener->accepting = false;
    if (listener->closed)
        free(listener);
}

static void on_readable(void *arg, unsigned events)
{
    (void)events;
    eddy__listener *listener = arg;
    accept_some(listener, listener->batch, false);
}

void eddy__listener_drain(eddy__listener *listener)
{
    if (listener->watch && !listener->accepting)
        accept_some(listener, DRAIN_LIMIT, true);
}

void eddy__listener_start(eddy__listener *listener, eddy_threads *threads,
                          eddy__accept_callback accepted, void *arg)
{
    listener->loop = eddy_loop_current();
    listener->threads = threads;
    listener->accepted = accepted;
    listener->arg = arg;
    listener->watch = eddy_watch_new(listener->loop, listener->fd, on_readable, listener);
    eddy_watch_unref(listener->watch);
    eddy_loop_ref(listener->loop);
    update_watch(listener);
}

void eddy__listener_pause(eddy__listener *listener)
{
    listener->paused = true;
    update_watch(listener);
}

void eddy__listener_resume(eddy__listener *listener)
{
    listener->paused = false;
    update_watch(listener);
}

static bool set_option(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof(value)) == 0;
}

eddy_status eddy__listener_configure(eddy__listener *listener, const eddy__socket_options *options)
{
    if (!eddy__address_is_unix(&listener->address)) {
        set_option(listener->fd, SOL_SOCKET, SO_KEEPALIVE, options->keepalive);
        set_option(listener->fd, IPPROTO_TCP, TCP_NODELAY, !options->nagle);
        set_option(listener->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    }
    EDDY_TRY(eddy__socket_configure(listener->fd, listener->address.any.sa_family, options));
    listener->options = *options;
    return EDDY_OK;
}

static ino_t socket_file_at(const eddy__address *address)
{
    struct stat file;
    bool found = eddy__address_is_unix(address) && lstat(address->local.sun_path, &file) == 0;
    return found && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

static void remove_stale_file(const eddy__address *address)
{
    if (socket_file_at(address) == 0)
        return;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, &address->any, address->len) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
    close(probe);
}

static eddy_status find_group(const char *name, gid_t *id)
{
    int64_t number;
    if (eddy_slice_to_i64(eddy_slice_of(name), &number) && number >= 0 && number < UINT32_MAX) {
        *id = (gid_t)number;
        return EDDY_OK;
    }
    const struct group *group = getgrnam(name); /* NOLINT(concurrency-mt-unsafe): at start-up */
    if (group == NULL)
        return eddy_fail(EDDY_EINVAL, "there is no group \"%s\"", name);
    *id = group->gr_gid;
    return EDDY_OK;
}

static eddy_status set_permissions(const char *path, const eddy__listener_options *options)
{
    if (options->unix_group && options->unix_group[0]) {
        gid_t group = 0;
        EDDY_TRY(find_group(options->unix_group, &group));
        if (chown(path, (uid_t)-1, group) != 0)
            return eddy_fail_errno(errno, "cannot give %s to group %s", path, options->unix_group);
    }
    if (chmod(path, options->unix_mode ? options->unix_mode : 0777) != 0)
        return eddy_fail_errno(errno, "cannot set the mode of %s", path);
    return EDDY_OK;
}

static bool prepare_tcp(int fd, int family, const eddy__listener_options *options)
{
    return set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
           (!options->reuse_port || set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1)) &&
           (!options->defer_accept || set_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 45)) &&
           (family != AF_INET6 || set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, !options->dual_stack));
}

static eddy_status bind_and_listen(eddy__listener *listener, const eddy__listener_options *options)
{
    const eddy__address *address = &listener->address;
    const eddy__address_string name = eddy__address_text(address);
    int family = address->any.sa_family;
    remove_stale_file(address);
    int fd = listener->fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (family != AF_UNIX && !prepare_tcp(fd, family, options)) ||
        bind(fd, &address->any, address->len) != 0)
        return eddy_fail_errno(errno, "cannot listen on %s", name.text);
    /* Nobody can connect before listen(), so the file is never too open. */
    listener->file = socket_file_at(address);
    if (listener->file != 0)
        EDDY_TRY(set_permissions(address->local.sun_path, options));
    EDDY_TRY(eddy__socket_configure(fd, family, &options->socket));
    if (listen(fd, options->backlog > 0 ? options->backlog : DEFAULT_BACKLOG) != 0)
        return eddy_fail_errno(errno, "cannot listen on %s", name.text);
    eddy__address_of_socket(fd, &listener->address);
    return EDDY_OK;
}

static eddy__listener *listener_new(int fd, const eddy__address *address,
                                    const eddy__listener_options *options)
{
    eddy__listener *listener = EDDY__NEW(eddy__listener);
    listener->fd = fd;
    listener->address = *address;
    listener->options = options->socket;
    listener->batch = options->batch > 0 ? options->batch : DEFAULT_BATCH;
    return listener;
}

eddy_status eddy__listener_open(const eddy__address *address, const eddy__listener_options *options,
                                eddy__listener **listener)
{
    *listener = listener_new(-1, address, options);
    eddy_status status = bind_and_listen(*listener, options);
    if (status != EDDY_OK) {
        eddy__listener_close(*listener);
        *listener = NULL;
    }
    return status;
}

static int socket_property(int fd, int option)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)});
    return value;
}

eddy_status eddy__listener_adopt(int fd, const eddy__listener_options *options,
                                 eddy__listener **listener)
{
    *listener = NULL;
    if (!socket_property(fd, SO_ACCEPTCONN) || socket_property(fd, SO_TYPE) != SOCK_STREAM)
        return eddy_fail(EDDY_EINVAL, "descriptor %d is not a listening stream socket", fd);
    eddy__address address;
    eddy__address_of_socket(fd, &address);
    EDDY_TRY(eddy__socket_configure(fd, address.any.sa_family, &options->socket));
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    *listener = listener_new(fd, &address, options);
    (*listener)->inherited = true;
    return EDDY_OK;
}

void eddy__listener_close(eddy__listener *listener)
{
    if (listener == NULL)
        return;
    if (listener->watch)
        eddy_loop_unref(listener->loop);
    eddy_watch_free(listener->watch);
    eddy__alarm_stop(&listener->back_off);
    /* A successor may have put its own file there. */
    if (listener->file != 0 && listener->file == socket_file_at(&listener->address))
        unlink(listener->address.local.sun_path);
    if (listener->fd >= 0)
        close(listener->fd);
    listener->closed = true;
    if (!listener->accepting)
        free(listener);
}

const eddy__address *eddy__listener_address(const eddy__listener *listener)
{
    return &listener->address;
}

int eddy__listener_fd(const eddy__listener *listener)
{
    return listener->fd;
}
