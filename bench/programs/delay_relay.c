/* delay_relay LISTEN_PORT TARGET_PORT MICROSECONDS
 *
 * A loopback relay that makes a server seem distant. It uses none of Eddy, so that it treats every
 * contender alike. Its writes block, which suits the small messages of a benchmark. */
#include <errno.h>
#include <error.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_PARCELS = 4096,
    MOST_DESCRIPTORS = 4096,
    MOST_EVENTS = 64,
    BILLION = 1000000000,
};

/* Bytes on their way. An empty parcel carries the end of the stream. */
struct parcel {
    int64_t due;
    int from;
    size_t size;
    char bytes[4096];
};

/* The delay is constant, so parcels fall due in the order of this ring. */
static struct parcel parcels[MOST_PARCELS];
static size_t first, last;
static int peer_of[MOST_DESCRIPTORS];
static int poller;

static int must(int result, const char *what)
{
    if (result < 0)
        error(1, errno, "%s", what);
    return result;
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * BILLION + time.tv_nsec;
}

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(strtol(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void watch(int fd, int peer)
{
    if (fd >= MOST_DESCRIPTORS)
        error(1, 0, "too many connections");
    peer_of[fd] = peer;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    must(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static void accept_client(int listener, const struct sockaddr_in *target)
{
    int client = must(accept(listener, NULL, NULL), "accept");
    int server = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(connect(server, (const struct sockaddr *)target, sizeof(*target)), "connect");
    watch(client, server);
    watch(server, client);
}

static void receive(int fd, int64_t delay)
{
    if (last - first == MOST_PARCELS)
        return;
    struct parcel *parcel = &parcels[last++ % MOST_PARCELS];
    ssize_t size = read(fd, parcel->bytes, sizeof(parcel->bytes));
    parcel->due = now() + delay;
    parcel->from = fd;
    parcel->size = size > 0 ? size : 0;
    if (size <= 0)
        epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL);
}

static void deliver(const struct parcel *parcel)
{
    int to = peer_of[parcel->from];
    if (parcel->size > 0) {
        send(to, parcel->bytes, parcel->size, MSG_NOSIGNAL);
    } else if (peer_of[to] >= 0) {
        shutdown(to, SHUT_WR);
        peer_of[parcel->from] = -1;
    } else {
        close(to);
        close(parcel->from);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        error(2, 0, "usage: delay_relay LISTEN_PORT TARGET_PORT MICROSECONDS");
    struct sockaddr_in own = loopback(argv[1]), target = loopback(argv[2]);
    int64_t delay = strtol(argv[3], NULL, 10) * 1000;
    prctl(PR_SET_TIMERSLACK, 1);
    poller = must(epoll_create1(0), "epoll_create1");
    int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(bind(listener, (struct sockaddr *)&own, sizeof(own)), "bind");
    must(listen(listener, 128), "listen");
    watch(listener, -1);

    for (;;) {
        int64_t left = 0;
        while (first < last && (left = parcels[first % MOST_PARCELS].due - now()) <= 0)
            deliver(&parcels[first++ % MOST_PARCELS]);
        struct timespec timeout = {.tv_sec = left / BILLION, .tv_nsec = left % BILLION};
        struct epoll_event events[MOST_EVENTS];
        int count = epoll_pwait2(poller, events, MOST_EVENTS, first < last ? &timeout : NULL, NULL);
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == listener)
                accept_client(listener, &target);
            else
                receive(events[i].data.fd, delay);
        }
    }
}
