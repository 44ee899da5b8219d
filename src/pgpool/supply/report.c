#include "pgpool/supply/report.h"

#include "base/table.h"
#include "pgpool/supply/host.h"

static void add_shelf(eddy__pool_report *report, const eddy__shelf *shelf, eddy_instant now)
{
    uint32_t idle = shelf->in_state[EDDY__MEMBER_IDLE];
    uint32_t due = shelf->due_for_check;
    uint32_t used = due < idle ? due : idle;
    report->active += shelf->in_state[EDDY__MEMBER_LENT];
    report->idle += idle - used + shelf->arriving;
    report->used += used;
    report->tested +=
        shelf->in_state[EDDY__MEMBER_CHECKING] + shelf->in_state[EDDY__MEMBER_RESETTING];
    report->login += shelf->in_state[EDDY__MEMBER_LOGIN];
    report->being_canceled += shelf->in_state[EDDY__MEMBER_AWAITING_CANCEL];
    report->cancels += shelf->cancels;
    report->waiting += shelf->waiting;
    eddy_instant since = shelf->waiting_since;
    if (since < now && now - since > report->longest_wait)
        report->longest_wait = now - since;
}

eddy__pool_report eddy__pool_report_locked(const eddy__pool *pool)
{
    eddy__pool_report report = {.servers = pool->members, .pinned = pool->pinned};
    eddy_instant now = eddy_clock_now();
    for (unsigned i = 0; i < EDDY__SOURCE_LIMIT; i++) {
        if (pool->sources[i] == NULL)
            continue;
        EDDY__EACH_SHELF(pool->sources[i], shelf)
            add_shelf(&report, shelf, now);
    }
    for (const eddy__branch *branch = pool->branches; branch; branch = branch->next) {
        for (size_t i = 0; i < EDDY__COUNTER_COUNT; i++)
            report.totals[i] += branch->local.counters[i];
    }
    return report;
}

eddy__pool_report eddy__pool_report_of(eddy__pool *pool)
{
    eddy__supply_lock();
    eddy__pool_report report = eddy__pool_report_locked(pool);
    eddy__supply_unlock();
    return report;
}

uint32_t eddy__database_server_count(const eddy__database *database)
{
    return database->servers;
}

bool eddy__database_is_up(eddy__database *database)
{
    eddy__supply_lock();
    bool up = eddy__hosts_are_reachable(database->route, EDDY__SOURCE_PRIMARY);
    eddy__supply_unlock();
    return up;
}

void eddy__database_visit_hosts(eddy__database *database,
                                void (*visit)(void *arg, const eddy__host_report *host), void *arg)
{
    eddy__supply_lock();
    const eddy__topology *topology = database->route->topology;
    for (size_t i = 0; i < topology->host_count + topology->replica_count; i++) {
        const eddy__host *host = &topology->hosts[i];
        eddy__host_report report = {
            .endpoint = host->endpoint,
            .replica = host->is_replica,
            .up = !host->down,
            .read_only = host->role == EDDY__ROLE_STANDBY,
            .breaker = eddy_breaker_state_of(host->breaker),
            .lag = host->lag,
            .error = host->down ? host->failure.message : "",
        };
        visit(arg, &report);
    }
    eddy__supply_unlock();
}

static const char *state_name(const eddy__member *member)
{
    static const char *const names[EDDY__MEMBER_STATE_COUNT] = {
        [EDDY__MEMBER_LOGIN] = "new",        [EDDY__MEMBER_IDLE] = "idle",
        [EDDY__MEMBER_LENT] = "active",      [EDDY__MEMBER_CHECKING] = "tested",
        [EDDY__MEMBER_RESETTING] = "tested", [EDDY__MEMBER_AWAITING_CANCEL] = "being_canceled",
    };
    bool used = member->state == EDDY__MEMBER_IDLE && eddy__member_is_due_for_check(member);
    return used ? "used" : names[member->state];
}

static void visit_member(const eddy__member *member,
                         void (*visit)(void *arg, const eddy__server_report *server), void *arg)
{
    const eddy__server *server = &member->uplink.server;
    eddy_slice application =
        eddy__parameters_get(&server->parameters, EDDY_LITERAL("application_name"));
    eddy__server_report report = {
        .server = server,
        .id = server->id,
        .database = member->source->pool->database->name,
        .user = member->source->pool->user,
        .state = state_name(member),
        .replication = member->replication,
        .address = member->uplink.address,
        .connected_at = member->opened_at,
        .requested_at = member->lent_at ? member->lent_at : member->opened_at,
        .close_needed = member->retired != NULL,
        .holder = server->holder,
        .backend_pid = server->cancel_key.pid,
        .application_name = application.data ? application.data : "",
        .prepared_statements = server->prepared_statements,
    };
    eddy_buffer tls = {0};
    if (server->conn) {
        eddy__conn_local_address(server->conn, &report.local_address);
        (void)eddy__conn_tls_describe(server->conn, &tls);
    }
    report.tls = eddy_buffer_text(&tls);
    visit(arg, &report);
    eddy_buffer_free(&tls);
}

void eddy__servers_visit(void (*visit)(void *arg, const eddy__server_report *server), void *arg)
{
    const eddy__station *station = eddy__station_here();
    EDDY__LIST_EACH(&station->branches, eddy__branch, link, branch) {
        for (unsigned i = 0; i < EDDY__SOURCE_LIMIT; i++) {
            if (branch->shelves[i] == NULL)
                continue;
            EDDY__LIST_EACH(&branch->shelves[i]->members, eddy__member, shelf_link, member) {
                if (state_name(member))
                    visit_member(member, visit, arg);
            }
        }
    }
}

typedef struct {
    eddy__entry entry;
    uint32_t serial, hosts;
} zone_total;

static void count_zones(eddy__table *zones, const eddy__topology *topology)
{
    for (size_t i = 0; i < topology->host_count + topology->replica_count; i++) {
        const eddy__host *host = &topology->hosts[i];
        eddy_slice name = eddy_slice_of(eddy__host_zone(host));
        if (name.data == NULL)
            continue;
        zone_total *zone = EDDY__TABLE_FIND(zones, name, zone_total, entry);
        if (zone == NULL) {
            zone = EDDY__NEW(zone_total);
            eddy__table_add(zones, &zone->entry, name);
        }
        zone->hosts++;
        if (host->zone_serial > zone->serial)
            zone->serial = host->zone_serial;
    }
}

void eddy__zones_visit(void (*visit)(void *arg, const char *zone, uint32_t serial, uint32_t hosts),
                       void *arg)
{
    eddy__table zones = {0};
    eddy__supply_lock();
    EDDY__LIST_EACH(eddy__databases_locked(), eddy__database, link, database) {
        if (database->route->options.zone_check_period > 0)
            count_zones(&zones, database->route->topology);
    }
    EDDY__TABLE_EACH(&zones, zone_total, entry, zone) {
        visit(arg, zone->entry.key.data, zone->serial, zone->hosts);
        free(zone);
    }
    eddy__supply_unlock();
    eddy__table_free(&zones);
}
