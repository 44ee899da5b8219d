/* The cache of names, and those who wait for it. */
#include "net/resolver.h"

#include "base/ascii.h"
#include "base/table.h"
#include "loop/loop.h"

#include <pthread.h>

#define DEFAULT_TTL EDDY_SECONDS(15)
#define DEFAULT_TIMEOUT EDDY_SECONDS(5)

enum {
    NAME_LENGTH_LIMIT = 254,
    PENDING_LIMIT = 4096,
};

/* A name in the cache, or one query for a zone's serial number. */
typedef struct {
    eddy__entry entry;
    eddy__link by_use; /* unless it is being asked for */
    eddy__list waiters;
    eddy_instant expires;
    const char *failure;
    eddy__address *addresses;
    size_t count;
    bool is_zone, asking;
    bool outdated; /* it was expired while being asked for */
    char name[];
} record;

struct eddy__dns_waiter {
    eddy__link link; /* in its record, until the answer is on its way */
    eddy__message reply;
    eddy__alarm alarm;
    eddy__deferred at_loop_end;
    eddy_loop *loop;
    bool canceled;

    eddy__dns_callback on_addresses;
    void (*on_serial)(void *arg, eddy_status status, uint32_t serial);
    void *arg;
    uint16_t port;

    const char *failure;
    eddy__address *addresses;
    size_t count;
    uint32_t serial;
    char name[];
};

static struct {
    pthread_mutex_t lock;
    eddy__table names;
    eddy__list by_use; /* least recent first */
    unsigned pending;
    eddy_duration ttl, negative_ttl, timeout;
} cache = {PTHREAD_MUTEX_INITIALIZER, .ttl = DEFAULT_TTL, .negative_ttl = DEFAULT_TTL,
           .timeout = DEFAULT_TIMEOUT};

static eddy__address *copy_addresses(const eddy__address *addresses, size_t count)
{
    size_t size = count * sizeof(*addresses);
    return count ? memcpy(eddy__alloc(size), addresses, size) : NULL;
}

static void free_waiter(eddy__dns_waiter *waiter)
{
    free(waiter->addresses);
    free(waiter);
}

static void stop_waiting(eddy__dns_waiter *waiter)
{
    eddy__alarm_stop(&waiter->alarm);
    eddy__deferred_cancel(&waiter->at_loop_end);
    eddy_loop_unref(waiter->loop);
}

static void report(const eddy__dns_waiter *waiter, eddy_status status)
{
    if (waiter->on_serial)
        waiter->on_serial(waiter->arg, status, waiter->serial);
    else
        waiter->on_addresses(waiter->arg, status, waiter->addresses, waiter->count);
}

static void on_reply(eddy__message *reply)
{
    eddy__dns_waiter *waiter = EDDY__OWNER(reply, eddy__dns_waiter, reply);
    if (!waiter->canceled) {
        stop_waiting(waiter);
        for (size_t i = 0; i < waiter->count; i++)
            eddy__address_set_port(&waiter->addresses[i], waiter->port);
        report(waiter, waiter->failure ? eddy_fail(EDDY_EDNS, "cannot look up \"%.260s\": %s",
                                                   waiter->name, waiter->failure)
                                       : EDDY_OK);
    }
    free_waiter(waiter);
}

static void send_reply(eddy__dns_waiter *waiter, const eddy__answer *answer)
{
    waiter->failure = answer->failure;
    waiter->addresses = copy_addresses(answer->addresses, answer->count);
    waiter->count = answer->count;
    waiter->serial = answer->serial;
    eddy__loop_send(waiter->loop, &waiter->reply, on_reply);
}

/* False if it is too late, because the reply is on its way. */
static bool withdraw(eddy__dns_waiter *waiter)
{
    pthread_mutex_lock(&cache.lock);
    bool listed = eddy__link_is_listed(&waiter->link);
    eddy__link_remove(&waiter->link);
    pthread_mutex_unlock(&cache.lock);
    return listed;
}

void eddy__dns_cancel(eddy__dns_waiter *waiter)
{
    stop_waiting(waiter);
    waiter->canceled = true;
    if (withdraw(waiter))
        free_waiter(waiter);
}

static void on_deadline(eddy__alarm *alarm)
{
    eddy__dns_waiter *waiter = EDDY__OWNER(alarm, eddy__dns_waiter, alarm);
    if (!withdraw(waiter))
        return;
    stop_waiting(waiter);
    report(waiter,
           eddy_fail(EDDY_ETIMEDOUT, "no answer in time for the name \"%s\"", waiter->name));
    free_waiter(waiter);
}

static void on_loop_end(eddy__deferred *deferred)
{
    eddy__dns_cancel(EDDY__OWNER(deferred, eddy__dns_waiter, at_loop_end));
}

static void forget(record *self)
{
    if (!self->is_zone)
        eddy__table_remove(&cache.names, &self->entry);
    eddy__link_remove(&self->by_use);
    free(self->addresses);
    free(self);
}

static void store_answer(record *self, const eddy__answer *answer)
{
    self->asking = false;
    cache.pending--;
    EDDY__LIST_EACH(&self->waiters, eddy__dns_waiter, link, waiter) {
        eddy__link_remove(&waiter->link);
        send_reply(waiter, answer);
    }
    if (self->is_zone || (answer->failure && !answer->no_such_name)) {
        forget(self);
        return;
    }
    free(self->addresses);
    self->addresses = copy_addresses(answer->addresses, answer->count);
    self->count = answer->count;
    self->failure = answer->failure;
    eddy_duration ttl = answer->failure ? cache.negative_ttl : cache.ttl;
    eddy_instant now = eddy_clock_now();
    self->expires = self->outdated ? 0 : ttl < EDDY_NEVER - now ? now + ttl : EDDY_NEVER;
    eddy__list_append(&cache.by_use, &self->by_use);
}

static void on_answer(void *arg, const eddy__answer *answer)
{
    pthread_mutex_lock(&cache.lock);
    store_answer(arg, answer);
    pthread_mutex_unlock(&cache.lock);
}

static void ask(record *self)
{
    self->asking = true;
    self->outdated = false;
    if (++cache.pending > PENDING_LIMIT)
        store_answer(self, &(eddy__answer){.failure = "too many look-ups are under way"});
    else if (eddy__resolver_ask(self->name, self->is_zone, cache.timeout, on_answer, self))
        store_answer(self, &(eddy__answer){.failure = "the resolver's thread cannot start"});
}

static record *record_for(const eddy__dns_waiter *waiter)
{
    eddy_slice name = eddy_slice_of(waiter->name);
    bool is_zone = waiter->on_serial != NULL;
    record *self = is_zone ? NULL : EDDY__TABLE_FIND(&cache.names, name, record, entry);
    if (self)
        return self;
    self = eddy__zalloc(1, sizeof(*self) + name.len + 1);
    memcpy(self->name, name.data, name.len);
    self->is_zone = is_zone;
    if (is_zone)
        return self;
    if (cache.names.count >= EDDY__DNS_NAME_LIMIT)
        forget(EDDY__LIST_FIRST(&cache.by_use, record, by_use));
    eddy__table_add(&cache.names, &self->entry, eddy_slice_of(self->name));
    return self;
}

static void consult_cache(eddy__dns_waiter *waiter)
{
    if (waiter->name[0] == '\0' || strlen(waiter->name) > NAME_LENGTH_LIMIT) {
        send_reply(waiter, &(eddy__answer){.failure = "a name has 1 to 253 characters"});
        return;
    }
    for (char *c = waiter->name; *c; c++)
        *c = eddy__ascii_lower(*c);
    pthread_mutex_lock(&cache.lock);
    record *self = record_for(waiter);
    eddy__link_remove(&self->by_use);
    if (!self->asking && eddy_clock_now() < self->expires) {
        eddy__list_append(&cache.by_use, &self->by_use);
        send_reply(waiter, &(eddy__answer){.failure = self->failure,
                                           .addresses = self->addresses,
                                           .count = self->count});
    } else {
        eddy__list_append(&self->waiters, &waiter->link);
        if (!self->asking)
            ask(self);
    }
    pthread_mutex_unlock(&cache.lock);
}

static eddy__dns_waiter *waiter_new(eddy_loop *loop, const char *name, eddy_instant deadline,
                                    void *arg)
{
    size_t size = strlen(name) + 1;
    eddy__dns_waiter *waiter = eddy__zalloc(1, sizeof(*waiter) + size);
    memcpy(waiter->name, name, size);
    waiter->loop = loop;
    waiter->arg = arg;
    eddy_loop_ref(loop);
    eddy__alarm_set(loop, &waiter->alarm, deadline, on_deadline);
    eddy__defer_to_end(loop, &waiter->at_loop_end, on_loop_end);
    return waiter;
}

eddy__dns_waiter *eddy__dns_lookup(eddy_loop *loop, const char *host, uint16_t port,
                                   eddy_instant deadline, eddy__dns_callback done, void *arg)
{
    eddy__dns_waiter *waiter = waiter_new(loop, host, deadline, arg);
    waiter->on_addresses = done;
    waiter->port = port;
    eddy__address address;
    eddy_status status = eddy__address_parse(host, port, &address);
    if (status == EDDY_OK)
        send_reply(waiter, &(eddy__answer){.addresses = &address, .count = 1});
    else if (status == EDDY_EINVAL)
        send_reply(waiter, &(eddy__answer){.failure = "the path is too long for a socket"});
    else
        consult_cache(waiter);
    return waiter;
}

eddy__dns_waiter *
eddy__dns_zone_serial(eddy_loop *loop, const char *zone, eddy_instant deadline,
                      void (*done)(void *arg, eddy_status status, uint32_t serial), void *arg)
{
    eddy__dns_waiter *waiter = waiter_new(loop, zone, deadline, arg);
    waiter->on_serial = done;
    consult_cache(waiter);
    return waiter;
}

static eddy_slice without_root(const char *name)
{
    size_t len = strlen(name);
    return (eddy_slice){name, len - (len > 0 && name[len - 1] == '.')};
}

static bool is_in_zone(eddy_slice name, eddy_slice zone)
{
    size_t front = name.len - zone.len;
    return name.len >= zone.len && eddy_slice_equal_nocase(eddy_slice_skip(name, front), zone) &&
           (front == 0 || name.data[front - 1] == '.');
}

void eddy__dns_expire(const char *zone)
{
    pthread_mutex_lock(&cache.lock);
    EDDY__TABLE_EACH(&cache.names, record, entry, each) {
        if (zone == NULL || is_in_zone(without_root(each->name), without_root(zone))) {
            each->expires = 0;
            each->outdated = true;
        }
    }
    pthread_mutex_unlock(&cache.lock);
}

eddy_status eddy__dns_configure(const eddy__dns_options *options)
{
    bool changed;
    pthread_mutex_lock(&cache.lock);
    eddy_status status = eddy__resolver_configure(options->resolv_conf, options->servers, &changed);
    if (status == EDDY_OK) {
        cache.ttl = options->ttl ? options->ttl : DEFAULT_TTL;
        cache.negative_ttl = options->negative_ttl ? options->negative_ttl : DEFAULT_TTL;
        cache.timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT;
    }
    pthread_mutex_unlock(&cache.lock);
    if (status == EDDY_OK && changed)
        eddy__dns_expire(NULL);
    return status;
}

void eddy__dns_each(void (*visit)(void *arg, const eddy__dns_host *host), void *arg)
{
    eddy_instant now = eddy_clock_now();
    pthread_mutex_lock(&cache.lock);
    EDDY__TABLE_EACH(&cache.names, record, entry, each) {
        if (each->count > 0 || each->failure)
            visit(arg, &(eddy__dns_host){each->name, each->expires > now ? each->expires - now : 0,
                                         each->addresses, each->count});
    }
    pthread_mutex_unlock(&cache.lock);
}

unsigned eddy__dns_pending(void)
{
    pthread_mutex_lock(&cache.lock);
    unsigned pending = cache.pending;
    pthread_mutex_unlock(&cache.lock);
    return pending;
}
