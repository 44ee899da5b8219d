/* Socket addresses: IPv4, IPv6 and Unix. */
#ifndef EDDY_NET_ADDRESS_H
#define EDDY_NET_ADDRESS_H

#include <eddy/slice.h>
#include <eddy/status.h>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t len;
} eddy__address;

/* Returned by value, so that `eddy__address_text(&a).text` can be an argument. */
typedef struct {
    char text[112];
} eddy__address_string;

/* Reads a numeric IPv4 or IPv6 address, or the whole path of a Unix socket: "/path", or "@name" in
 * the abstract namespace. EDDY_ENOTFOUND: `host` is none of these, so it may be a name to look up.
 * EDDY_EINVAL: the path is too long. */
EDDY_MUST_CHECK eddy_status eddy__address_parse(const char *host, uint16_t port,
                                                eddy__address *address);

/* Splits "host:port" or "[v6]:port". The host may be empty. EDDY_EINVAL for anything else. */
EDDY_MUST_CHECK eddy_status eddy__address_split(eddy_slice text, eddy_slice *host, uint16_t *port);

/* What `fd` is bound to; zeroed if it is not a socket. */
void eddy__address_of_socket(int fd, eddy__address *address);

static inline bool eddy__address_is_unix(const eddy__address *address)
{
    return address->any.sa_family == AF_UNIX;
}

bool eddy__address_is_loopback(const eddy__address *address); /* true for Unix sockets too */
bool eddy__address_equal(const eddy__address *a, const eddy__address *b);

/* A Unix socket's port is 0, and cannot be set. */
uint16_t eddy__address_port(const eddy__address *address);
void eddy__address_set_port(eddy__address *address, uint16_t port);

/* The host is "10.0.0.1", "::1", "/path", "@name", or "unix" if the socket has no name. The text
 * adds the port: "10.0.0.1:80", "[::1]:80". */
eddy__address_string eddy__address_host(const eddy__address *address);
eddy__address_string eddy__address_text(const eddy__address *address);

#endif
