#include "pgpool/supply/monitor.h"

#include "net/dns.h"
#include "pgpool/supply/host.h"
#include "pgpool/supply/replica.h"
#include "pgwire/decode.h"

static const eddy_duration BEAT = EDDY_MILLISECONDS(100);
static const eddy_duration LAG_INTERVAL = EDDY_MILLISECONDS(200);
static const eddy_duration ROLE_INTERVAL = EDDY_MILLISECONDS(500);
static const eddy_duration LOOKUP_INTERVAL = EDDY_SECONDS(1);
static const eddy_duration LONGEST_BACKOFF = EDDY_MILLISECONDS(800);
static const eddy_duration QUERY_TIMEOUT = EDDY_SECONDS(2);
/* A connect that has hung this long gets a rival, since the network may be back by now. */
static const eddy_duration RIVAL_AFTER = EDDY_SECONDS(1);

static const char STATE_QUERY[] =
    "SELECT pg_catalog.pg_is_in_recovery(),"
    " CASE WHEN pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_last_wal_replay_lsn()"
    " ELSE pg_catalog.pg_current_wal_flush_lsn() END - '0/0',"
    " CASE WHEN pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_last_wal_replay_lsn()"
    " ELSE pg_catalog.pg_current_wal_insert_lsn() END - '0/0'";

typedef struct {
    eddy__uplink uplink;
    struct monitor *monitor;
    eddy_instant opened_at, asked_at;
    bool logged_in;
} probe;

typedef struct monitor {
    eddy__link link;
    eddy__branch *branch;
    eddy__route *route;
    eddy__host *host;
    eddy__alarm beat;

    probe *probe, *rival;
    eddy_instant probe_at;
    eddy_duration backoff;

    eddy__dns_waiter *lookup, *zone_check;
    eddy_instant lookup_at, zone_check_at;
} monitor;

static void monitor_free(monitor *self);
static void beat_at(monitor *self, eddy_instant when);

static eddy_instant now_of(const monitor *self)
{
    return eddy_loop_now(self->branch->local.loop);
}

/* Whether its state must be followed, beyond whether it is up. */
static bool needs_polling(const eddy__host *host, const eddy__route *route)
{
    const eddy__topology *topology = host->topology;
    if (topology->replica_count > 0)
        return true;
    if (host->role == EDDY__ROLE_UNKNOWN)
        return topology->host_count > 1;
    return host->role != EDDY__ROLE_WRITABLE &&
           (topology->host_count > 1 || route->options.require_writable);
}

static bool needs_probe(const eddy__host *host)
{
    return host->down || host->suspect;
}

static bool needs_monitor(const eddy__host *host, const eddy__branch *branch)
{
    if (eddy__branch_is_ending(branch) || branch->local.pool->database->paused)
        return false;
    bool may_poll = eddy_loop_now(branch->local.loop) >= branch->polls_barred_until;
    return needs_probe(host) || (may_poll && needs_polling(host, branch->route)) ||
           (host->has_name && host->servers > 0);
}

static void drop_probe(probe **slot)
{
    probe *self = *slot;
    if (self == NULL)
        return;
    *slot = NULL;
    self->uplink.host->topology->database->probes--;
    eddy__uplink_clear(&self->uplink, self->logged_in);
    free(self);
}

static void back_off(monitor *self)
{
    self->backoff = self->backoff ? self->backoff * 2 : BEAT;
    if (self->backoff > LONGEST_BACKOFF)
        self->backoff = LONGEST_BACKOFF;
    self->probe_at = now_of(self) + self->backoff;
}

static void on_probe_lost(eddy__uplink *uplink, const eddy__failure *failure)
{
    (void)failure;
    monitor *self = EDDY__OWNER(uplink, probe, uplink)->monitor;
    self->host->lag = -1;
    drop_probe(&self->probe);
    back_off(self);
}

static void take_state(monitor *self, const probe *asked)
{
    eddy__host *host = self->host;
    eddy_slice row[3];
    int64_t flushed;
    int64_t inserted;
    if (!eddy__pg_decode_row(eddy_buffer_slice(&asked->uplink.row), row, EDDY__COUNT(row))) {
        /* Something that only speaks PostgreSQL's protocol. */
        eddy__host_note_role(host, false);
        return;
    }
    bool standby = eddy_slice_is(row[0], "t");
    if (host->is_replica && !standby && host->role != EDDY__ROLE_WRITABLE)
        eddy__host_log(host, EDDY_LOG_WARNING, "is not a standby, so it is not used as a replica",
                       "");
    eddy__host_note_role(host, standby);
    if (host->topology->replica_count == 0)
        return;
    if (!eddy_slice_to_i64(row[1], &flushed) || !eddy_slice_to_i64(row[2], &inserted) ||
        (host->is_replica && !standby))
        host->lag = -1;
    else if (host->is_replica)
        eddy__replica_note_replay(host, (uint64_t)flushed);
    else if (eddy__host_is_eligible(host, &self->route->options))
        eddy__replicas_note_primary(
            host->topology,
            (eddy__log_sample){asked->asked_at, (uint64_t)flushed, (uint64_t)inserted});
}

/* A login that has taken several times as long as this whole probe is not coming back. */
static void note_answer(monitor *self, eddy_instant opened_at)
{
    eddy__host_note_answer(self->host,
                           opened_at - 3 * (now_of(self) - opened_at) - RIVAL_AFTER / 2);
}

static void on_state(eddy__uplink *uplink, const eddy__failure *failure)
{
    probe *asked = EDDY__OWNER(uplink, probe, uplink);
    monitor *self = asked->monitor;
    if (failure) {
        on_probe_lost(uplink, failure);
        return;
    }
    take_state(self, asked);
    note_answer(self, asked->opened_at);
    self->backoff = 0;
    self->probe_at =
        asked->asked_at + (self->host->topology->replica_count > 0 ? LAG_INTERVAL : ROLE_INTERVAL);

    /* With no host to write to, only a new connection shows whether a proxy now leads elsewhere. */
    if (needs_polling(self->host, self->route) &&
        (self->host->is_replica || eddy__hosts_are_reachable(self->route, EDDY__SOURCE_PRIMARY)))
        eddy__uplink_rest(uplink, on_probe_lost);
    else
        drop_probe(&self->probe);
}

static void ask_state(probe *self)
{
    self->asked_at = eddy_clock_now();
    eddy__uplink_query(&self->uplink, STATE_QUERY, QUERY_TIMEOUT, on_state);
}

/* Asking again and again with a wrong password can lock an account, and another pool's may work. */
static void step_aside(monitor *self, const eddy__failure *failure)
{
    eddy_duration pause = self->route->options.login_retry;
    if (needs_polling(self->host, self->route))
        eddy__host_log(self->host, EDDY_LOG_WARNING, "cannot be checked: ", failure->message);
    self->branch->polls_barred_until =
        now_of(self) + (pause > ROLE_INTERVAL ? pause : ROLE_INTERVAL);
    monitor_free(self);
}

static void on_probe_login(eddy__uplink *uplink, const eddy__failure *failure)
{
    probe *done = EDDY__OWNER(uplink, probe, uplink);
    monitor *self = done->monitor;
    eddy_instant opened_at = done->opened_at;
    if (done == self->rival) {
        self->rival = self->probe;
        self->probe = done;
    }
    drop_probe(&self->rival);
    if (failure == NULL) {
        done->logged_in = true;
        ask_state(done);
        return;
    }
    drop_probe(&self->probe);
    back_off(self);
    if (failure->status == EDDY_EDENIED) {
        note_answer(self, opened_at);
        if (strcmp(failure->sqlstate, "53300") != 0)
            step_aside(self, failure);
        return;
    }
    /* Once the reset timeout has passed, this was the half-open breaker's probe. */
    eddy_breaker_ticket ticket;
    if (eddy_breaker_state_of(self->host->breaker) != EDDY_BREAKER_CLOSED &&
        eddy_breaker_admit(self->host->breaker, &ticket) == EDDY_OK)
        eddy_breaker_report(self->host->breaker, ticket, EDDY_BREAKER_FAILURE);
    eddy__host_note_failure(self->host, self->branch, failure);
}

static probe *probe_new(monitor *self)
{
    static const eddy__pg_parameter name = {"application_name", "eddy monitor"};
    eddy__pool_local *local = &self->branch->local;
    probe *opened = EDDY__NEW(probe);
    opened->monitor = self;
    opened->opened_at = now_of(self);
    local->pool->database->probes++;
    eddy__uplink_init(&opened->uplink, local->loop, self->route, self->host);
    eddy__uplink_open(&opened->uplink, local->pool, &name, 1, on_probe_login);
    return opened;
}

static void drive_probes(monitor *self, eddy_instant now)
{
    if (self->probe && !self->probe->logged_in) {
        if (now - (self->rival ? self->rival : self->probe)->opened_at >= RIVAL_AFTER) {
            drop_probe(&self->rival);
            self->rival = probe_new(self);
        }
    } else if (!needs_probe(self->host) && !needs_polling(self->host, self->route)) {
        drop_probe(&self->probe);
    } else if (now >= self->probe_at) {
        if (self->probe == NULL)
            self->probe = probe_new(self);
        else if (!self->probe->uplink.querying)
            ask_state(self->probe);
    }
}

static void on_lookup(void *arg, eddy_status status, const eddy__address *addresses, size_t count)
{
    monitor *self = arg;
    self->lookup = NULL;
    if (status == EDDY_OK)
        eddy__host_note_addresses(self->host, addresses, count);
}

static void on_zone_serial(void *arg, eddy_status status, uint32_t serial)
{
    monitor *self = arg;
    self->zone_check = NULL;
    if (status != EDDY_OK)
        return;
    eddy__supply_lock();
    bool changed = self->host->zone_serial != serial;
    self->host->zone_serial = serial;
    eddy__supply_unlock();
    if (changed) {
        eddy__dns_expire(eddy__host_zone(self->host));
        self->lookup_at = 0;
        beat_at(self, now_of(self));
    }
}

/* The resolver's cache answers most of these look-ups, and asks again when its entry expires. */
static void follow_name(monitor *self, eddy_instant now)
{
    eddy_loop *loop = self->branch->local.loop;
    eddy__endpoint endpoint = self->host->endpoint;
    if (self->lookup == NULL && now >= self->lookup_at) {
        self->lookup_at = now + LOOKUP_INTERVAL;
        self->lookup =
            eddy__dns_lookup(loop, endpoint.name, endpoint.port, EDDY_NEVER, on_lookup, self);
    }
    const char *zone = eddy__host_zone(self->host);
    eddy_duration period = self->route->options.zone_check_period;
    if (zone && period > 0 && self->zone_check == NULL && now >= self->zone_check_at) {
        self->zone_check_at = now + period;
        self->zone_check = eddy__dns_zone_serial(loop, zone, EDDY_NEVER, on_zone_serial, self);
    }
}

static void monitor_free(monitor *self)
{
    drop_probe(&self->probe);
    drop_probe(&self->rival);
    if (self->lookup)
        eddy__dns_cancel(self->lookup);
    if (self->zone_check)
        eddy__dns_cancel(self->zone_check);
    eddy__alarm_stop(&self->beat);
    eddy__link_remove(&self->link);
    self->host->lag = -1;
    self->host->monitored = false;
    eddy__route_unref(self->route);
    free(self);
}

static bool is_overtaken(const monitor *self)
{
    return self->route != self->branch->route || !needs_monitor(self->host, self->branch);
}

static void on_beat(eddy__alarm *alarm)
{
    monitor *self = EDDY__OWNER(alarm, monitor, beat);
    if (is_overtaken(self)) {
        monitor_free(self);
        return;
    }
    eddy_instant now = now_of(self);
    drive_probes(self, now);
    if (self->host->has_name)
        follow_name(self, now);
    bool probing = self->probe || needs_probe(self->host) || needs_polling(self->host, self->route);
    eddy_instant next = probing ? now + BEAT : self->lookup_at;
    if (self->zone_check_at > now && self->zone_check_at < next)
        next = self->zone_check_at;
    beat_at(self, next > now ? next : now + BEAT);
}

static void beat_at(monitor *self, eddy_instant when)
{
    eddy__alarm_set(self->branch->local.loop, &self->beat, when, on_beat);
}

void eddy__monitors_start(eddy__branch *branch)
{
    const eddy__topology *topology = branch->route->topology;
    for (size_t i = 0; i < topology->host_count + topology->replica_count; i++) {
        eddy__host *host = &topology->hosts[i];
        if (host->monitored || !needs_monitor(host, branch) ||
            atomic_exchange(&host->monitored, true))
            continue;
        monitor *self = EDDY__NEW(monitor);
        self->branch = branch;
        self->route = eddy__route_ref(branch->route);
        self->host = host;
        eddy__list_append(&branch->monitors, &self->link);
        beat_at(self, now_of(self));
    }
}

void eddy__monitors_review(eddy__branch *branch)
{
    EDDY__LIST_EACH(&branch->monitors, monitor, link, self) {
        if (is_overtaken(self))
            monitor_free(self);
        else
            beat_at(self, now_of(self));
    }
    eddy__monitors_start(branch);
}
