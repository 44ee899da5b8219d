#include "console/show_process.h"

#include "client/client.h"
#include "client/peers.h"
#include "config/value.h"
#include "console/show_catalog.h"
#include "net/dns.h"
#include "pgpool/supply/report.h"
#include "process/flags.h"

void show_config(struct command *command, struct catalog *catalog)
{
    struct table *table = &command->reply;
    KEYS_EACH(&setting_keys, key) {
        eddy_buffer value = {0};
        bool set = value_print(key, &catalog->config->settings, &value);
        bool hidden = set && (key->flags & KEY_SECRET) && !command->is_admin;
        table_text(table, key->name);
        table_text(table, hidden ? "********" : set ? eddy_buffer_text(&value) : NULL);
        table_text(table, key->fallback);
        table_text(table, key->flags & KEY_FIXED ? "no" : "yes");
        eddy_buffer_free(&value);
    }
}

static void put_dns_host(void *table, const eddy__dns_host *host)
{
    eddy_buffer addresses = {0};
    for (size_t i = 0; i < host->count; i++)
        eddy_buffer_printf(&addresses, "%s%s", i > 0 ? "," : "",
                           eddy__address_text(&host->addresses[i]).text);
    table_text(table, host->name);
    table_number(table, host->ttl / EDDY_SECONDS(1));
    table_text(table, eddy_buffer_text(&addresses));
    eddy_buffer_free(&addresses);
}

void show_dns_hosts(struct command *command, struct catalog *catalog)
{
    (void)catalog;
    eddy__dns_each(put_dns_host, &command->reply);
}

static void put_zone(void *table, const char *zone, uint32_t serial, uint32_t hosts)
{
    table_text(table, zone);
    table_number(table, serial);
    table_number(table, hosts);
}

void show_dns_zones(struct command *command, struct catalog *catalog)
{
    (void)catalog;
    eddy__zones_visit(put_zone, &command->reply);
}

static void count_dns_host(void *count, const eddy__dns_host *host)
{
    (void)host;
    ++*(int64_t *)count;
}

static void count_zone(void *count, const char *zone, uint32_t serial, uint32_t hosts)
{
    (void)zone, (void)serial, (void)hosts;
    ++*(int64_t *)count;
}

static void put_count(struct table *table, const char *name, int64_t count)
{
    table_text(table, name);
    table_number(table, count);
}

void show_lists(struct command *command, struct catalog *catalog)
{
    int64_t users = 0;
    int64_t servers = 0;
    int64_t names = 0;
    int64_t zones = 0;
    for (const char **name = show_user_names(command->arena, catalog); *name != NULL; name++)
        users++;
    EDDY__TABLE_EACH(&catalog->databases, struct database, by_name, database)
        servers += eddy__database_server_count(database->handle);
    eddy__dns_each(count_dns_host, &names);
    eddy__zones_visit(count_zone, &zones);
    struct client_counts clients = client_counts();

    struct table *table = &command->reply;
    put_count(table, "databases", catalog->databases.count + 1);
    put_count(table, "users", users);
    put_count(table, "peers", catalog->config->peers.by_name.count);
    put_count(table, "pools", (int64_t)catalog->pool_count + 1);
    put_count(table, "peer_pools", catalog->config->peers.by_name.count);
    put_count(table, "free_clients", 0);
    put_count(table, "used_clients", clients.connected);
    put_count(table, "login_clients", clients.logging_in);
    put_count(table, "free_servers", 0);
    put_count(table, "used_servers", servers);
    put_count(table, "dns_names", names);
    put_count(table, "dns_zones", zones);
    put_count(table, "dns_queries", eddy__dns_pending());
    put_count(table, "dns_pending", eddy__dns_pending());
}

static void put_memory(struct table *table, const char *name, size_t size, size_t used)
{
    table_text(table, name);
    table_number(table, (int64_t)size);
    table_number(table, (int64_t)used);
    table_number(table, 0);
    table_number(table, (int64_t)(size * used));
}

void show_memory(struct command *command, struct catalog *catalog)
{
    struct table *table = &command->reply;
    put_memory(table, "user_cache", sizeof(struct user), catalog->users.count);
    put_memory(table, "db_cache", sizeof(struct database), catalog->databases.count);
    put_memory(table, "pool_cache", sizeof(struct pool), catalog->pool_count);
    put_memory(table, "client_cache", sizeof(struct client), (size_t)client_counts().connected);
}

void show_peers(struct command *command, struct catalog *catalog)
{
    ENTRIES_EACH(&catalog->config->peers, struct peer_entry, peer) {
        table_text(&command->reply, peer->entry.name);
        table_text(&command->reply, peer->host);
        table_number(&command->reply, peer->port);
        table_number(&command->reply, peers_pool_size(catalog->config, peer));
    }
}

void show_peer_pools(struct command *command, struct catalog *catalog)
{
    ENTRIES_EACH(&catalog->config->peers, struct peer_entry, peer) {
        struct peer_load load = peers_load((int)strtol(peer->entry.name, NULL, 10));
        table_text(&command->reply, peer->entry.name);
        table_number(&command->reply, load.sent);
        table_number(&command->reply, load.waiting + load.connecting);
        table_number(&command->reply, load.sent);
        table_number(&command->reply, load.connecting);
    }
}

static void put_state(struct table *table, const char *name, bool holds)
{
    table_text(table, name);
    table_text(table, holds ? "yes" : "no");
}

void show_state(struct command *command, struct catalog *catalog)
{
    put_state(&command->reply, "active", !catalog->paused);
    put_state(&command->reply, "paused", catalog->paused);
    put_state(&command->reply, "suspended", false);
}

void show_version(struct command *command, struct catalog *catalog)
{
    (void)catalog;
    table_text(&command->reply, VERSION_TEXT);
}
