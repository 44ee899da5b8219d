#include "process/probe.h"

#include "catalog/options.h"
#include "login/rules.h"

#define PATIENCE EDDY_SECONDS(15)

/* reserved_connections exists from PostgreSQL 16. */
static const char question[] =
    "SELECT pg_catalog.current_setting('max_connections'), "
    "pg_catalog.current_setting('superuser_reserved_connections')::int + "
    "coalesce(pg_catalog.current_setting('reserved_connections', true)::int, 0)";

struct probe {
    eddy__session *session;
    eddy_buffer request, reply;
    eddy_status status;
    char *cause;
};

static void feed(void *owner)
{
    struct probe *probe = owner;
    bool blocked = false;
    eddy_slice rest = eddy_buffer_slice(&probe->request);
    if (rest.len > 0)
        eddy_buffer_consume(&probe->request, eddy__session_feed(probe->session, rest, &blocked));
}

static void on_hungry(void *owner)
{
    eddy_loop_next_tick(eddy_loop_current(), feed, owner);
}

static bool on_reply(void *owner, eddy_slice bytes)
{
    eddy_buffer_append(&((struct probe *)owner)->reply, bytes);
    return true;
}

static void stop_loop(void *unused)
{
    (void)unused;
    eddy_loop_stop(eddy_loop_current());
}

static void on_end(void *owner, const eddy__session_end *end)
{
    struct probe *probe = owner;
    probe->status = end->status;
    probe->cause = eddy__copy_text(end->message);
    stop_loop(NULL);
}

static eddy_status read_limits(eddy_slice reply, struct server_limits *limits)
{
    for (eddy__pg_message message; eddy__pg_next(&reply, &message);) {
        eddy__pg_cursor row = {.rest = message.body};
        int64_t most = 0;
        int64_t reserved = 0;
        if (message.type == 'D' && eddy__pg_read_u16(&row) == 2 &&
            eddy_slice_to_i64(eddy__pg_read_value(&row), &most) &&
            eddy_slice_to_i64(eddy__pg_read_value(&row), &reserved)) {
            *limits = (struct server_limits){(int)most, (int)reserved};
            return EDDY_OK;
        }
    }
    return eddy_fail(EDDY_ESQL, "it did not tell its max_connections");
}

static void converse(eddy_loop *loop, eddy__pool *pool, struct probe *probe)
{
    static const eddy__session_options options = {.skip_greeting = true, .query_timeout = PATIENCE};
    static const eddy__session_handler handler = {
        .on_reply = on_reply, .on_hungry = on_hungry, .on_idle = stop_loop, .on_end = on_end};
    probe->session = eddy__session_new(&(eddy__session_config){
        .pool = pool, .options = &options, .handler = &handler, .owner = probe});
    eddy__pg_put_query(&probe->request, eddy_slice_of(question));
    on_hungry(probe);
    eddy_loop_ref(loop);
    eddy_loop_run(loop);
    eddy_loop_unref(loop);
    eddy__session_free(probe->session);
}

eddy_status probe_limits(const struct config *config, const struct database_entry *entry,
                         eddy__endpoint server, const char *role, struct server_limits *limits)
{
    eddy_loop *loop = NULL;
    EDDY_TRY(eddy_loop_new(&loop));
    eddy_arena *arena = eddy_arena_new();
    const char *name = entry->entry.name;
    eddy__database_options options = options_for_database(
        config, entry, strcmp(name, WILDCARD_DATABASE) == 0 ? "postgres" : name, arena);
    options.hosts = &server;
    options.host_count = 1;
    options.replica_count = 0;
    options.connect_query = options.reset_query = NULL;
    options.log_connections = options.log_disconnections = false;
    eddy__database *database = eddy__database_new(&options);
    eddy__pool *pool = eddy__pool_new(database, role, NULL,
                                      &(eddy__pool_options){.size = 1, .wait_timeout = PATIENCE});
    bool has_password = entry->user != NULL && entry->password != NULL;
    eddy__pool_set_secret(pool,
                          has_password ? entry->password : login_rules_secret(config->login, role));

    struct probe probe = {0};
    converse(loop, pool, &probe);
    eddy__pool_free(pool);
    eddy__database_free(database, NULL, NULL);
    eddy_loop_free(loop);

    eddy_status status = probe.status == EDDY_OK
                             ? read_limits(eddy_buffer_slice(&probe.reply), limits)
                             : eddy_fail(probe.status, "%s", probe.cause);
    free(probe.cause);
    eddy_buffer_free(&probe.request);
    eddy_buffer_free(&probe.reply);
    eddy_arena_free(arena);
    return status;
}
