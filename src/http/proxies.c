/* Who the client is, behind proxies. */
#include <eddy/middleware.h>

#include "http/request.h"

#include <arpa/inet.h>

enum {
    ADDRESS_BITS = 128,
    IPV4_BITS = 32,
};

struct network {
    struct in6_addr address;
    unsigned bits;
};

struct proxies {
    size_t count;
    struct network networks[];
};

static bool parse_address(eddy_slice text, struct in6_addr *mapped)
{
    char copy[INET6_ADDRSTRLEN] = "";
    eddy__address address;
    if (text.len == 0 || text.len >= sizeof(copy))
        return false;
    memcpy(copy, text.data, text.len);
    if (eddy__address_parse(copy, 0, &address) != EDDY_OK || eddy__address_is_unix(&address))
        return false;
    *mapped = eddy__mapped_address(&address);
    return true;
}

static bool parse_network(eddy_slice text, struct network *network)
{
    if (eddy_slice_is(text, "unix")) {
        *network = (struct network){in6addr_any, ADDRESS_BITS};
        return true;
    }
    eddy_slice host;
    if (!eddy_slice_split(&text, '/', &host) || !parse_address(host, &network->address))
        return false;
    int64_t width = memchr(host.data, ':', host.len) ? ADDRESS_BITS : IPV4_BITS;
    int64_t bits = width;
    if (text.data != NULL && (!eddy_slice_to_i64(text, &bits) || bits < 0 || bits > width))
        return false;
    network->bits = (unsigned)(ADDRESS_BITS - width + bits);
    return true;
}

static bool contains(const struct network *network, const struct in6_addr *address)
{
    unsigned whole = network->bits / 8;
    unsigned spare = network->bits % 8;
    return memcmp(&network->address, address, whole) == 0 &&
           (spare == 0 ||
            (network->address.s6_addr[whole] ^ address->s6_addr[whole]) >> (8 - spare) == 0);
}

static bool is_trusted(const struct proxies *proxies, const struct in6_addr *address)
{
    for (size_t i = 0; i < proxies->count; i++) {
        if (contains(&proxies->networks[i], address))
            return true;
    }
    return false;
}

/* Each proxy appends to the list, so only its end can be believed. */
static eddy_slice take_last(eddy_slice *list)
{
    const char *comma = list->len ? memrchr(list->data, ',', list->len) : NULL;
    size_t start = comma ? (size_t)(comma - list->data) + 1 : 0;
    eddy_slice last = eddy_slice_skip(*list, start);
    list->len = start ? start - 1 : 0;
    return eddy_slice_trim(last);
}

static bool parse_hop(eddy_slice hop, struct in6_addr *address)
{
    eddy_slice host;
    uint16_t port;
    return parse_address(hop, address) ||
           (eddy__address_split(hop, &host, &port) == EDDY_OK && parse_address(host, address));
}

static eddy_status look_behind(eddy_request *request, void *arg)
{
    const struct proxies *proxies = arg;
    if (!is_trusted(proxies, &request->client))
        return eddy_request_next(request);
    eddy_slice schemes = eddy_slice_of(eddy_request_header(request, "X-Forwarded-Proto"));
    if (schemes.len > 0)
        request->secure = eddy_slice_is_nocase(take_last(&schemes), "https");
    eddy_slice hops = eddy_slice_of(eddy_request_header(request, "X-Forwarded-For"));
    while (hops.len > 0 && is_trusted(proxies, &request->client) &&
           parse_hop(take_last(&hops), &request->client))
        continue;
    return eddy_request_next(request);
}

const char *eddy__proxy_check(const char *text)
{
    struct network network;
    return parse_network(eddy_slice_of(text), &network)
               ? NULL
               : "must be addresses or networks, such as 10.0.0.0/8";
}

void eddy_router_trust_proxies(eddy_router *router, const char *const *proxies)
{
    size_t count = 0;
    while (proxies[count] != NULL)
        count++;
    struct proxies *trusted = eddy_arena_zalloc(eddy__router_arena(router), 1,
                                                sizeof(*trusted) + count * sizeof(struct network));
    trusted->count = count;
    for (size_t i = 0; i < count; i++) {
        if (!parse_network(eddy_slice_of(proxies[i]), &trusted->networks[i]))
            eddy__router_fail(router, "proxy \"%s\" is not an address or a network", proxies[i]);
    }
    eddy_router_use(router, look_behind, trusted);
}
