#include "net/socket.h"

#include "base/memory.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

static int rounded_up(eddy_duration duration, eddy_duration unit)
{
    int64_t units = duration > 0 ? (duration - 1) / unit + 1 : 0;
    return units < INT_MAX ? (int)units : INT_MAX;
}

eddy_status eddy__socket_configure(int fd, int family, const eddy__socket_options *options)
{
    const eddy_duration second = EDDY_SECONDS(1), millisecond = EDDY_MILLISECONDS(1);
    const struct {
        const char *text;
        int level, name, value;
    } settings[] = {
        {"SO_SNDBUF", SOL_SOCKET, SO_SNDBUF, options->buffer_size},
        {"SO_RCVBUF", SOL_SOCKET, SO_RCVBUF, options->buffer_size},
        {"SO_KEEPALIVE", SOL_SOCKET, SO_KEEPALIVE, options->keepalive},
        {"TCP_NODELAY", IPPROTO_TCP, TCP_NODELAY, !options->nagle},
        {"TCP_KEEPIDLE", IPPROTO_TCP, TCP_KEEPIDLE, rounded_up(options->keepalive_idle, second)},
        {"TCP_KEEPINTVL", IPPROTO_TCP, TCP_KEEPINTVL,
         rounded_up(options->keepalive_interval, second)},
        {"TCP_KEEPCNT", IPPROTO_TCP, TCP_KEEPCNT, options->keepalive_count},
        {"TCP_USER_TIMEOUT", IPPROTO_TCP, TCP_USER_TIMEOUT,
         rounded_up(options->user_timeout, millisecond)},
    };
    for (size_t i = 0; i < EDDY__COUNT(settings); i++) {
        if (settings[i].value == 0 || (family == AF_UNIX && settings[i].level == IPPROTO_TCP))
            continue;
        if (setsockopt(fd, settings[i].level, settings[i].name, &settings[i].value, sizeof(int)))
            return eddy_fail_errno(errno, "cannot set %s to %d", settings[i].text,
                                   settings[i].value);
    }
    return EDDY_OK;
}
