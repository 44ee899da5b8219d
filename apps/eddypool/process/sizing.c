#include "process/sizing.h"

#include "catalog/options.h"
#include "config/endpoints.h"
#include "login/rules.h"
#include "process/probe.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

/* Of max_connections, what poolers should take; the rest is for people, replication and growth. */
#define ADVISED_SHARE 0.7

struct server {
    eddy__entry by_name;
    eddy__link in_order;
    eddy__endpoint endpoint;
    eddy__list uses;
};

struct use {
    eddy__link link;
    const struct database_entry *entry;
};

/* Connections, or INFINITY. */
static double cap(double count, int limit)
{
    return limit > 0 ? fmin(count, limit) : count;
}

static double most_for_pool(const struct config *config, const struct database_entry *entry,
                            const char *role)
{
    eddy__pool_options pool = options_for_pool(config, entry, role);
    bool pins = options_for_session(config, entry, role).mode != EDDY__MODE_SESSION;
    double most = (double)pool.size + pool.reserve_size + (pins ? pool.max_pinned : 0);
    most = cap(pool.size > 0 ? most : INFINITY, limit_of_database_servers(config, entry));
    return cap(strcmp(entry->entry.name, WILDCARD_DATABASE) == 0 ? INFINITY : most,
               limit_of_user_servers(config, role));
}

/* Whether users who are in no file can log in. */
static bool is_open_to_others(const struct config *config, const struct database_entry *entry)
{
    const struct settings *settings = &config->settings;
    return entry->user == NULL &&
           (entry->auth_user != NULL || settings->auth_user != NULL ||
            settings->auth_type == AUTH_PAM || settings->auth_type == AUTH_LDAP);
}

/* The roles that have pools: the forced one, or those of auth_file. NULL past the last. */
static const char *role_of(const struct config *config, const struct database_entry *entry,
                           size_t index)
{
    if (entry->user != NULL)
        return index == 0 ? entry->user : NULL;
    return login_rules_user(config->login, index);
}

static double most_for_entry(const struct config *config, const struct database_entry *entry)
{
    double most = is_open_to_others(config, entry) ? INFINITY : 0;
    const char *role = NULL;
    for (size_t i = 0; (role = role_of(config, entry, i)) != NULL; i++)
        most += most_for_pool(config, entry, role);
    bool wildcard = strcmp(entry->entry.name, WILDCARD_DATABASE) == 0;
    return wildcard ? most : cap(most, limit_of_database_servers(config, entry));
}

struct tally {
    eddy__entry by_role;
    double most;
};

/* The same sum taken user by user, since their caps reach across databases. */
static double most_for_users(const struct config *config, const struct server *server,
                             eddy_arena *arena)
{
    eddy__table tallies = {0};
    double most = 0;
    EDDY__LIST_EACH(&server->uses, struct use, link, use) {
        most += is_open_to_others(config, use->entry) ? INFINITY : 0;
        const char *role = NULL;
        for (size_t i = 0; (role = role_of(config, use->entry, i)) != NULL; i++) {
            struct tally *tally =
                EDDY__TABLE_FIND(&tallies, eddy_slice_of(role), struct tally, by_role);
            if (tally == NULL) {
                tally = eddy_arena_zalloc(arena, 1, sizeof(*tally));
                eddy__table_add(&tallies, &tally->by_role, eddy_slice_of(role));
            }
            tally->most += most_for_pool(config, use->entry, role);
        }
    }
    EDDY__TABLE_EACH(&tallies, struct tally, by_role, tally)
        most += cap(tally->most, limit_of_user_servers(config, tally->by_role.key.data));
    eddy__table_free(&tallies);
    return most;
}

static double print_worst_case(const struct config *config, const struct server *server,
                               eddy_arena *arena)
{
    double most = 0;
    EDDY__LIST_EACH(&server->uses, struct use, link, use) {
        double count = most_for_entry(config, use->entry);
        if (isinf(count))
            printf("  %s: no limit; set max_db_connections, or for * max_user_connections\n",
                   use->entry->entry.name);
        else
            printf("  %s: up to %.0f\n", use->entry->entry.name, count);
        most += count;
    }
    return fmin(most, most_for_users(config, server, arena));
}

static eddy_status ask_server(const struct config *config, const struct server *server,
                              struct server_limits *limits)
{
    enum {
        ROLES_TRIED = 5
    };
    eddy_status status = eddy_fail(EDDY_EINVAL, "the files name no user to log in as");
    EDDY__LIST_EACH(&server->uses, struct use, link, use) {
        const char *role = NULL;
        for (size_t i = 0; i < ROLES_TRIED && (role = role_of(config, use->entry, i)); i++) {
            status = probe_limits(config, use->entry, server->endpoint, role, limits);
            if (status != EDDY_EDENIED)
                return status;
        }
    }
    return status;
}

static void print_advice(const struct flags *flags, const struct server_limits *limits)
{
    int instances = MAX(flags->instances, 1);
    printf("  advice: at most %d for each instance (max_connections x %g / %d)\n",
           (int)(limits->max_connections * ADVISED_SHARE / instances + 1e-9), ADVISED_SHARE,
           instances);
    if (flags->server_cores == 0)
        return;
    int disks = MAX(flags->server_disks, 1);
    printf("  advice: about %d in all (%d cores x 2 + %d for disks)\n",
           flags->server_cores * 2 + disks, flags->server_cores, disks);
}

static bool report_server(const struct config *config, const struct flags *flags,
                          const struct server *server, eddy_arena *arena)
{
    printf("\nserver %s\n", server->by_name.key.data);
    double each = print_worst_case(config, server, arena);
    int instances = MAX(flags->instances, 1);
    if (isinf(each))
        printf("  worst case: no limit\n");
    else
        printf("  worst case: %.0f (%.0f x %d instance%s)\n", each * instances, each, instances,
               instances == 1 ? "" : "s");

    struct server_limits limits = {0};
    if (ask_server(config, server, &limits) != EDDY_OK) {
        printf("  cannot ask the server: %s\n", eddy_last_error());
        return false;
    }
    int available = limits.max_connections - limits.reserved;
    bool fits = each * instances <= available;
    printf("  available: %d (max_connections %d, less %d reserved)\n  %s\n", available,
           limits.max_connections, limits.reserved, fits ? "fits" : "does not fit");
    print_advice(flags, &limits);
    return fits;
}

static void add_uses(struct entries *servers, const struct database_entry *entry,
                     const struct endpoints *endpoints, eddy_arena *arena)
{
    for (size_t i = 0; i < endpoints->count; i++) {
        eddy__endpoint endpoint = endpoints->items[i];
        eddy_slice name =
            eddy_slice_of(eddy_arena_printf(arena, "%s:%d", endpoint.name, endpoint.port));
        struct server *server = EDDY__TABLE_FIND(&servers->by_name, name, struct server, by_name);
        if (server == NULL) {
            server = eddy_arena_zalloc(arena, 1, sizeof(*server));
            server->endpoint = endpoint;
            eddy__table_add(&servers->by_name, &server->by_name, name);
            eddy__list_append(&servers->in_order, &server->in_order);
        }
        struct use *use = eddy_arena_zalloc(arena, 1, sizeof(*use));
        use->entry = entry;
        eddy__list_append(&server->uses, &use->link);
    }
}

eddy_status sizing_report(const struct config *config, const struct flags *flags)
{
    eddy_arena *arena = eddy_arena_new();
    struct entries servers = {0};
    ENTRIES_EACH(&config->databases, struct database_entry, entry) {
        struct endpoints endpoints;
        endpoints_of_hosts(entry, &config->settings, arena, &endpoints);
        add_uses(&servers, entry, &endpoints, arena);
        endpoints_of_replicas(entry, arena, &endpoints);
        add_uses(&servers, entry, &endpoints, arena);
    }
    int faults = 0;
    EDDY__LIST_EACH(&servers.in_order, struct server, in_order, server)
        faults += !report_server(config, flags, server, arena);
    (void)fflush(stdout);
    eddy__table_free(&servers.by_name);
    eddy_arena_free(arena);
    return faults ? eddy_fail(EDDY_ELIMIT, "%d of the servers failed the check", faults) : EDDY_OK;
}
