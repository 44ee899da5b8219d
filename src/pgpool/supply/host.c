#include "pgpool/supply/host.h"

#include "pgpool/supply/monitor.h"

#include <stdio.h>

/* When broken connections alone have opened a breaker, as after pg_terminate_backend(), the first
 * probe usually closes it again at once. Waiters stay for that long. */
static const eddy_duration BENEFIT_OF_DOUBT = EDDY_MILLISECONDS(100);

void eddy__host_log(const eddy__host *host, eddy_log_level level, const char *what,
                    const char *detail)
{
    eddy_log(level, "database %s: host %s:%u %s%s", host->topology->database->name,
             host->endpoint.name, host->endpoint.port, what, detail);
}

void eddy__host_emit(const eddy__host *host, eddy__pool_event_kind kind, uint32_t backend_pid,
                     const char *detail)
{
    const eddy__database *database = host->topology->database;
    if (database->on_event == NULL)
        return;
    eddy__pool_event event = {
        kind,        host->endpoint, host->is_replica,
        backend_pid, detail,         eddy_breaker_state_of(host->breaker),
    };
    database->on_event(database->event_arg, &event);
}

static void on_breaker_change(void *arg, eddy_breaker_state from, eddy_breaker_state to)
{
    const char *state = eddy_breaker_state_name(to);
    eddy_log_level level = EDDY_LOG_INFO;
    if (from == EDDY_BREAKER_CLOSED)
        level = EDDY_LOG_WARNING;
    eddy__host_log(arg, level, "circuit breaker is ", state);
    eddy__host_emit(arg, EDDY__POOL_BREAKER, 0, state);
}

static void free_breaker(void *breaker)
{
    eddy_breaker_free(breaker);
}

void eddy__host_init(eddy__host *host, eddy__topology *topology, eddy__endpoint endpoint)
{
    static _Atomic uint64_t last_id;
    eddy__address address;
    host->topology = topology;
    host->endpoint = endpoint;
    host->id = ++last_id;
    host->is_replica = host >= topology->replicas;
    host->has_name = eddy__address_parse(endpoint.name, endpoint.port, &address) == EDDY_ENOTFOUND;
    host->lag = -1;
    host->breaker =
        eddy_breaker_new(&(eddy_breaker_options){.on_change = on_breaker_change, .arg = host});
    eddy_arena_defer(topology->arena, free_breaker, host->breaker);
}

const char *eddy__host_zone(const eddy__host *host)
{
    const char *dot = host->has_name ? strchr(host->endpoint.name, '.') : NULL;
    return dot && dot[1] != '\0' ? dot + 1 : NULL;
}

static bool may_be_writable(const eddy__host *host)
{
    return host->role == EDDY__ROLE_WRITABLE || host->role == EDDY__ROLE_UNKNOWN;
}

bool eddy__host_is_eligible(const eddy__host *host, const eddy__database_options *options)
{
    if (host->is_replica || may_be_writable(host))
        return true;
    if (options->require_writable || host->role == EDDY__ROLE_DEPOSED)
        return false;
    for (size_t i = 0; i < host->topology->host_count; i++) {
        const eddy__host *other = &host->topology->hosts[i];
        if (!other->down && may_be_writable(other))
            return false;
    }
    return true;
}

static eddy__host *find_host(const eddy__route *route, unsigned source, size_t start)
{
    const eddy__topology *topology = route->topology;
    if (source >= EDDY__SOURCE_FIRST_REPLICA) {
        size_t index = source - EDDY__SOURCE_FIRST_REPLICA;
        bool usable = index < topology->replica_count && !topology->replicas[index].down;
        return usable ? &topology->replicas[index] : NULL;
    }
    eddy__host *suspect = NULL;
    for (size_t i = 0; i < topology->host_count; i++) {
        eddy__host *host = &topology->hosts[(start + i) % topology->host_count];
        if (host->down || !eddy__host_is_eligible(host, &route->options))
            continue;
        if (!host->suspect)
            return host;
        suspect = suspect ? suspect : host;
    }
    return suspect;
}

bool eddy__hosts_have_trusted(const eddy__route *route, unsigned source)
{
    const eddy__host *host = find_host(route, source, 0);
    return host && !host->suspect;
}

bool eddy__hosts_are_reachable(const eddy__route *route, unsigned source)
{
    return find_host(route, source, 0) != NULL;
}

void eddy__host_pass_over_locked(const eddy__host *host)
{
    if (!host->is_replica)
        host->topology->next_host = (size_t)(host - host->topology->hosts) + 1;
}

eddy__host *eddy__host_choose_locked(const eddy__route *route, unsigned source)
{
    eddy__host *host = find_host(route, source, route->topology->next_host);
    if (host && !host->is_replica) {
        eddy__host_pass_over_locked(host);
        route->topology->next_host -= route->options.stick_to_host;
    }
    return host;
}

eddy_instant eddy__hosts_explain_locked(const eddy__route *route, eddy__failure *failure)
{
    const eddy__host *latest = NULL;
    bool all_open = true;
    for (size_t i = 0; i < route->topology->host_count; i++) {
        const eddy__host *host = &route->topology->hosts[i];
        all_open = all_open && eddy_breaker_state_of(host->breaker) != EDDY_BREAKER_CLOSED;
        if (host->down && (latest == NULL || host->failed_at > latest->failed_at))
            latest = host;
    }
    if (latest == NULL) {
        *failure = (eddy__failure){EDDY_ECONNECT, .reason = "no writable server",
                                   .message = "no host accepts writes"};
        /* Or a host has just come back, and there is nothing to explain. */
        if (eddy__hosts_are_reachable(route, EDDY__SOURCE_PRIMARY))
            failure->status = EDDY_OK;
        return 0;
    }
    *failure = latest->failure;
    if (failure->status == EDDY_ECLOSED && eddy_clock_now() < latest->failed_at + BENEFIT_OF_DOUBT)
        failure->status = EDDY_OK;
    else if (all_open)
        failure->status = EDDY_EBREAKER;
    return latest->failed_at;
}

void eddy__hosts_forgive_locked(eddy__topology *topology)
{
    for (size_t i = 0; i < topology->host_count; i++) {
        eddy__host *host = &topology->hosts[i];
        host->suspect = host->down; /* so that a probe still closes its breaker */
        host->down = false;
        host->role = EDDY__ROLE_UNKNOWN;
    }
}

static void retire_servers_locked(const eddy__host *host, const char *reason)
{
    EDDY__LIST_EACH(&host->topology->database->members, eddy__member, database_link, member) {
        if (member->uplink.host == host)
            eddy__member_retire_locked(member, reason);
    }
}

static void mark_down(eddy__host *host, eddy__branch *branch, const eddy__failure *failure)
{
    bool open = eddy_breaker_state_of(host->breaker) != EDDY_BREAKER_CLOSED;
    eddy__supply_lock();
    bool was_down = atomic_exchange(&host->down, true);
    host->failure = *failure;
    host->lag = -1;
    if (!was_down)
        host->failed_at = eddy_clock_now();
    if (open)
        retire_servers_locked(host, "circuit breaker is open");
    eddy__database_announce_locked(host->topology->database);
    eddy__supply_unlock();
    if (!was_down)
        eddy__host_log(host, EDDY_LOG_WARNING, "is down: ", failure->message);
    eddy__monitors_start(branch);
}

void eddy__host_note_failure(eddy__host *host, eddy__branch *branch, const eddy__failure *failure)
{
    /* A server that says that it is starting has answered. And while servers still work, our own
     * repeated probes must not outvote them. */
    if (failure->sqlstate[0] == '\0' && !(host->down && host->servers > 0))
        eddy_breaker_count(host->breaker, 0, 1);
    mark_down(host, branch, failure);
}

static void announce(const eddy__host *host)
{
    eddy__supply_lock();
    eddy__database_announce_locked(host->topology->database);
    eddy__supply_unlock();
}

void eddy__host_note_delay(eddy__host *host)
{
    if (!atomic_exchange(&host->suspect, true))
        announce(host);
}

void eddy__host_note_fault(eddy__host *host, eddy__branch *branch, const char *reason)
{
    if (eddy_breaker_state_of(host->breaker) != EDDY_BREAKER_CLOSED)
        return;
    eddy_breaker_count(host->breaker, 0, 1);
    if (eddy_breaker_state_of(host->breaker) == EDDY_BREAKER_CLOSED) {
        host->faulted_at = eddy_clock_now();
        announce(host);
        return;
    }
    eddy__failure failure = {EDDY_ECLOSED, .reason = "server conn crashed?"};
    (void)snprintf(failure.message, sizeof(failure.message), "too many connections failed: %s",
                   reason);
    mark_down(host, branch, &failure);
}

void eddy__host_note_answer(eddy__host *host, eddy_instant stuck_before)
{
    if (eddy_breaker_state_of(host->breaker) != EDDY_BREAKER_CLOSED) {
        eddy_breaker_ticket ticket;
        eddy_breaker_end_wait(host->breaker);
        if (eddy_breaker_admit(host->breaker, &ticket) == EDDY_OK)
            eddy_breaker_report(host->breaker, ticket, EDDY_BREAKER_SUCCESS);
    }
    if (!host->down && !host->suspect)
        return;
    eddy__database *database = host->topology->database;
    eddy__supply_lock();
    bool was_down = atomic_exchange(&host->down, false);
    host->suspect = false;
    EDDY__LIST_EACH(&database->members, eddy__member, database_link, member) {
        if (member->uplink.host == host && !member->logged_in && member->opened_at < stuck_before)
            eddy__member_retire_locked(member, "connect timeout");
    }
    eddy__database_announce_locked(database);
    eddy__supply_unlock();
    if (was_down)
        eddy__host_log(host, EDDY_LOG_INFO, "is up again", "");
}

/* Two writable hosts after a promotion mean that the old primary has not been stopped, and what is
 * written to it will be lost. */
static void follow_primary_locked(const eddy__host *primary, bool promoted)
{
    for (size_t i = 0; i < primary->topology->host_count; i++) {
        eddy__host *other = &primary->topology->hosts[i];
        if (promoted && other != primary && other->role == EDDY__ROLE_WRITABLE)
            other->role = EDDY__ROLE_DEPOSED;
        if (!may_be_writable(other))
            retire_servers_locked(other, "server is not the primary");
    }
}

void eddy__host_note_role(eddy__host *host, bool standby)
{
    eddy__host_role role = standby ? EDDY__ROLE_STANDBY : EDDY__ROLE_WRITABLE;
    /* Back from an absence, a primary takes over again from the standbys that stood in. */
    if ((host->role == role && !host->down) || (host->role == EDDY__ROLE_DEPOSED && !standby))
        return;
    eddy__supply_lock();
    bool promoted = host->role == EDDY__ROLE_STANDBY && !standby;
    host->role = role;
    if (host->role == EDDY__ROLE_WRITABLE && !host->is_replica)
        follow_primary_locked(host, promoted);
    eddy__database_announce_locked(host->topology->database);
    eddy__supply_unlock();
    if (promoted)
        eddy__host_log(host, EDDY_LOG_INFO, "has been promoted", "");
}

void eddy__host_note_addresses(eddy__host *host, const eddy__address *addresses, size_t count)
{
    eddy__supply_lock();
    EDDY__LIST_EACH(&host->topology->database->members, eddy__member, database_link, member) {
        if (member->uplink.host != host || !member->logged_in || member->retired)
            continue;
        size_t i = 0;
        while (i < count && !eddy__address_equal(&addresses[i], &member->uplink.address))
            i++;
        if (i == count)
            eddy__member_retire_locked(member, eddy__reason_obsolete);
    }
    eddy__supply_unlock();
}
