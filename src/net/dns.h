/* Name look-ups, with one cache for the process. Look-ups of one name share a query. The resolver
 * has a thread of its own, started at first need, which nothing ever waits for. */
#ifndef EDDY_NET_DNS_H
#define EDDY_NET_DNS_H

#include <eddy/loop.h>

#include "net/address.h"

typedef struct eddy__dns_waiter eddy__dns_waiter;

enum {
    EDDY__DNS_ADDRESS_LIMIT = 64, /* kept for one name */
    EDDY__DNS_NAME_LIMIT = 16384, /* in the cache; the least recently used go first */
};

typedef struct {
    const char *resolv_conf; /* default /etc/resolv.conf */
    const char *servers;     /* "10.0.0.1:5353,[::1]:53", instead of the file's servers */
    eddy_duration ttl;       /* how long an answer is kept; default 15 s, negative for not at all */
    eddy_duration negative_ttl; /* the same for "no such name". Other failures are not kept */
    eddy_duration timeout;      /* for a query, with its retries; default 5 s */
} eddy__dns_options;

/* From any thread, at any time; the options are copied. New servers expire the cache.
 * EDDY_EINVAL: the file cannot be read, or `servers` is malformed. Nothing has changed then. */
EDDY_MUST_CHECK eddy_status eddy__dns_configure(const eddy__dns_options *options);

/* On success there is at least one address, borrowed for the call. Otherwise the status is
 * EDDY_EDNS, or EDDY_ETIMEDOUT for the caller's own deadline, with eddy_last_error(). */
typedef void (*eddy__dns_callback)(void *arg, eddy_status status, const eddy__address *addresses,
                                   size_t count);

/* `host` is a name, or anything that eddy__address_parse() reads, and is copied. `done` is called
 * once, on `loop` and never before this returns; the waiter is then gone. Until then it keeps the
 * loop alive. */
eddy__dns_waiter *eddy__dns_lookup(eddy_loop *loop, const char *host, uint16_t port,
                                   eddy_instant deadline, eddy__dns_callback done, void *arg);

/* Likewise asks for the serial number in a zone's SOA record. It is never cached. */
eddy__dns_waiter *
eddy__dns_zone_serial(eddy_loop *loop, const char *zone, eddy_instant deadline,
                      void (*done)(void *arg, eddy_status status, uint32_t serial), void *arg);

/* From the waiter's loop: ends the wait without a callback. The query goes on for the cache. */
void eddy__dns_cancel(eddy__dns_waiter *waiter);

/* From any thread: expires `zone` and the names under it, or with NULL all names. */
void eddy__dns_expire(const char *zone);

typedef struct {
    const char *name;
    eddy_duration ttl;              /* what is left of it; 0 once expired */
    const eddy__address *addresses; /* with port 0 */
    size_t count;                   /* 0 if the name does not exist */
} eddy__dns_host;

/* From any thread: lists the cache. `visit` must make no call from this file. */
void eddy__dns_each(void (*visit)(void *arg, const eddy__dns_host *host), void *arg);

/* Queries in flight, and the resolver library's name and version. */
unsigned eddy__dns_pending(void);
const char *eddy__dns_backend(void);

#endif
