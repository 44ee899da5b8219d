#include "net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

static eddy_status parse_path(const char *path, eddy__address *address)
{
    size_t len = strlen(path);
    if (len >= sizeof(address->local.sun_path))
        return eddy_fail(EDDY_EINVAL, "the socket path \"%s\" is longer than %zu bytes", path,
                         sizeof(address->local.sun_path) - 1);
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path, path, len);
    if (path[0] == '@')
        address->local.sun_path[0] = '\0';
    /* Every byte of an abstract name counts, so it has no NUL at the end. */
    address->len = (socklen_t)(PATH_OFFSET + len + (path[0] == '/'));
    return EDDY_OK;
}

eddy_status eddy__address_parse(const char *host, uint16_t port, eddy__address *address)
{
    *address = (eddy__address){0};
    if (host[0] == '/' || host[0] == '@')
        return parse_path(host, address);
    struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(host, NULL, &hints, &found) != 0)
        return eddy_fail(EDDY_ENOTFOUND, "\"%s\" is not an IP address", host);
    address->len = found->ai_addrlen;
    memcpy(&address->local, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    eddy__address_set_port(address, port);
    return EDDY_OK;
}

eddy_status eddy__address_split(eddy_slice text, eddy_slice *host, uint16_t *port)
{
    text = eddy_slice_trim(text);
    const char *colon = text.len ? memrchr(text.data, ':', text.len) : NULL;
    *host = eddy_slice_first(text, colon ? (size_t)(colon - text.data) : 0);
    int64_t number;
    bool valid = colon && eddy_slice_to_i64(eddy_slice_skip(text, host->len + 1), &number) &&
                 number >= 0 && number <= UINT16_MAX;
    if (host->len >= 2 && host->data[0] == '[' && host->data[host->len - 1] == ']')
        *host = (eddy_slice){host->data + 1, host->len - 2};
    else if (host->len > 0 && memchr(host->data, ':', host->len))
        valid = false;
    if (!valid)
        return eddy_fail(EDDY_EINVAL, "\"%.*s\" is not host:port or [address]:port",
                         EDDY_SLICE_ARGS(text));
    *port = (uint16_t)number;
    return EDDY_OK;
}

void eddy__address_of_socket(int fd, eddy__address *address)
{
    *address = (eddy__address){.len = sizeof(address->local)};
    if (getsockname(fd, &address->any, &address->len) != 0 || address->len > sizeof(address->local))
        *address = (eddy__address){0};
}

bool eddy__address_is_loopback(const eddy__address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    switch (address->any.sa_family) {
    case AF_INET:
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    case AF_INET6:
        return IN6_IS_ADDR_LOOPBACK(v6) ||
               (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
    default:
        return eddy__address_is_unix(address);
    }
}

bool eddy__address_equal(const eddy__address *a, const eddy__address *b)
{
    return a->len == b->len && memcmp(&a->local, &b->local, a->len) == 0;
}

uint16_t eddy__address_port(const eddy__address *address)
{
    sa_family_t family = address->any.sa_family;
    return ntohs(family == AF_INET    ? address->v4.sin_port
                 : family == AF_INET6 ? address->v6.sin6_port
                                      : 0);
}

void eddy__address_set_port(eddy__address *address, uint16_t port)
{
    if (address->any.sa_family == AF_INET)
        address->v4.sin_port = htons(port);
    else if (address->any.sa_family == AF_INET6)
        address->v6.sin6_port = htons(port);
}

eddy__address_string eddy__address_host(const eddy__address *address)
{
    eddy__address_string host = {"unknown"};
    if (!eddy__address_is_unix(address)) {
        getnameinfo(&address->any, address->len, host.text, sizeof(host.text), NULL, 0,
                    NI_NUMERICHOST);
    } else if (address->len <= PATH_OFFSET) {
        host = (eddy__address_string){"unix"};
    } else {
        const char *path = address->local.sun_path;
        snprintf(host.text, sizeof(host.text), "%c%.*s", path[0] ? path[0] : '@',
                 (int)(address->len - PATH_OFFSET - 1), path + 1);
    }
    return host;
}

eddy__address_string eddy__address_text(const eddy__address *address)
{
    eddy__address_string host = eddy__address_host(address), whole;
    if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
        return host;
    snprintf(whole.text, sizeof(whole.text),
             address->any.sa_family == AF_INET6 ? "[%.64s]:%u" : "%.64s:%u", host.text,
             eddy__address_port(address));
    return whole;
}
