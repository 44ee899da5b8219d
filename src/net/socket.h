/* Options for stream sockets. */
#ifndef EDDY_NET_SOCKET_H
#define EDDY_NET_SOCKET_H

#include <eddy/clock.h>
#include <eddy/status.h>

#include <stdbool.h>

/* A 0 leaves the kernel's value. Only the buffer size applies to Unix sockets. */
typedef struct {
    bool nagle; /* false sets TCP_NODELAY */
    bool keepalive;
    eddy_duration keepalive_idle, keepalive_interval; /* rounded up to seconds */
    int keepalive_count;
    eddy_duration user_timeout; /* for which sent bytes may go unacknowledged */
    int buffer_size;            /* in each direction */
} eddy__socket_options;

/* Fails with the name of the option that the kernel refused. */
EDDY_MUST_CHECK eddy_status eddy__socket_configure(int fd, int family,
                                                   const eddy__socket_options *options);

#endif
