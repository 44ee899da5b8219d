#include "config/config.h"

#include "base/ascii.h"
#include "config/entries.h"
#include "config/ini.h"
#include "config/value.h"
#include "login/rules.h"
#include "net/address.h"

#include <stdio.h>

static struct config *config_new(void)
{
    eddy_arena *arena = eddy_arena_new();
    struct config *config = eddy_arena_zalloc(arena, 1, sizeof(*config));
    config->arena = arena;
    config->references = 1;
    config->given_without_effect = eddy_arena_zalloc(arena, setting_keys.count, sizeof(bool));
    value_set_defaults(&setting_keys, arena, &config->settings);
    return config;
}

const struct config *config_retain(const struct config *config)
{
    atomic_fetch_add(&((struct config *)config)->references, 1);
    return config;
}

void config_release(const struct config *config)
{
    struct config *owned = (struct config *)config;
    if (owned == NULL || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    login_rules_release(owned->login);
    eddy__tls_context_unref(owned->server_tls);
    eddy__table_free(&owned->databases.by_name);
    eddy__table_free(&owned->users.by_name);
    eddy__table_free(&owned->peers.by_name);
    eddy_buffer_free(&owned->warnings);
    eddy_arena_free(owned->arena);
}

eddy__tls_options tls_options_of(const struct tls_settings *tls)
{
    return (eddy__tls_options){
        .mode = (eddy__tls_mode)tls->sslmode,
        .ca_file = tls->ca_file,
        .cert_file = tls->cert_file,
        .key_file = tls->key_file,
        .protocols = tls->protocols,
        .ciphers = tls->ciphers,
        .tls13_ciphers = tls->tls13_ciphers,
        .ecdh_curve = tls->ecdhcurve,
        .dhe_params = tls->dheparams,
    };
}

static eddy_status load_server_tls(struct config *config)
{
    eddy__tls_options options = tls_options_of(&config->settings.server_tls);
    if (options.mode == EDDY__TLS_DISABLE)
        return EDDY_OK;
    if (eddy__tls_context_new(&options, &config->server_tls) != EDDY_OK)
        return eddy_fail(EDDY_EINVAL, "server_tls: %s", eddy_last_error());
    return EDDY_OK;
}

/* What no single line shows. */
static eddy_status check_settings(const struct settings *settings)
{
    eddy_slice host = {0};
    uint16_t port = 0;
    if (settings->metrics_listen != NULL &&
        eddy__address_split(eddy_slice_of(settings->metrics_listen), &host, &port) != EDDY_OK)
        return eddy_fail(EDDY_EINVAL, "metrics_listen: %s", eddy_last_error());
    if (settings->auth_dbname != NULL && strcmp(settings->auth_dbname, CONSOLE_DATABASE) == 0)
        return eddy_fail(EDDY_EINVAL, "auth_dbname cannot be the console, " CONSOLE_DATABASE);
    return EDDY_OK;
}

/* Loads what `config` does not share with an older snapshot, then hands it over or frees it. */
static eddy_status finish(struct config *config, eddy_status status, const struct config **out)
{
    if (status == EDDY_OK)
        status = check_settings(&config->settings);
    if (status == EDDY_OK && config->login == NULL)
        status = login_rules_load(&config->settings, &config->login);
    if (status == EDDY_OK && config->server_tls == NULL)
        status = load_server_tls(config);
    if (status == EDDY_OK)
        *out = config;
    else
        config_release(config);
    return status;
}

static void keep_fixed_settings(struct config *config, const struct config *running)
{
    KEYS_EACH(&setting_keys, key) {
        if (!(key->flags & KEY_FIXED) || value_equal(key, &config->settings, &running->settings))
            continue;
        if (!(key->flags & KEY_NO_EFFECT))
            eddy_buffer_printf(&config->warnings, "the change of %s needs a restart\n", key->name);
        value_copy(key, &running->settings, config->arena, &config->settings);
    }
}

eddy_status config_load(const char *path, const struct config *running,
                        const struct config **config)
{
    struct config *loaded = config_new();
    loaded->settings.conffile = eddy_arena_copy(loaded->arena, eddy_slice_of(path));
    eddy_status status = ini_read(path, loaded);
    if (running != NULL)
        keep_fixed_settings(loaded, running);
    return finish(loaded, status, config);
}

eddy_status config_set(const struct config *running, const char *name, const char *value,
                       const struct config **config)
{
    const struct key *changed = NULL;
    EDDY_TRY(key_require(&setting_keys, eddy_slice_of(name), &changed));
    if (changed->flags & KEY_FIXED)
        return eddy_fail(EDDY_EINVAL, "a change of %s needs a restart", changed->name);

    struct config *copy = config_new();
    KEYS_EACH(&setting_keys, key)
        value_copy(key, &running->settings, copy->arena, &copy->settings);
    entries_copy(&running->databases, &database_keys, copy->arena, &copy->databases);
    entries_copy(&running->users, &user_keys, copy->arena, &copy->users);
    entries_copy(&running->peers, &peer_keys, copy->arena, &copy->peers);
    copy->given_without_effect[changed - setting_keys.keys] = changed->flags & KEY_NO_EFFECT;
    if (!(changed->flags & KEY_LOGIN))
        copy->login = login_rules_retain(running->login);
    if (!eddy_slice_starts(eddy_slice_of(changed->name), "server_tls"))
        copy->server_tls = eddy__tls_context_ref(running->server_tls);
    return finish(copy, value_parse(changed, eddy_slice_of(value), copy->arena, &copy->settings),
                  config);
}

const struct database_entry *config_database(const struct config *config, const char *name)
{
    if (strcmp(name, CONSOLE_DATABASE) == 0)
        return NULL;
    const struct database_entry *entry = entries_find(&config->databases, eddy_slice_of(name));
    return entry ? entry : entries_find(&config->databases, EDDY_LITERAL(WILDCARD_DATABASE));
}

const struct user_entry *config_user(const struct config *config, const char *name)
{
    return entries_find(&config->users, eddy_slice_of(name));
}

const struct peer_entry *config_peer(const struct config *config, int id)
{
    char name[16];
    (void)snprintf(name, sizeof name, "%d", id);
    return entries_find(&config->peers, eddy_slice_of(name));
}

static bool separates_names(char c)
{
    return c == ',' || eddy__ascii_is_space(c);
}

bool name_list_next(eddy_slice *list, eddy_slice *name)
{
    while (list->len > 0 && separates_names(list->data[0]))
        *list = eddy_slice_skip(*list, 1);
    *name = (eddy_slice){list->data, 0};
    while (name->len < list->len && !separates_names(list->data[name->len]))
        name->len++;
    *list = eddy_slice_skip(*list, name->len);
    return name->len > 0;
}

bool name_list_has(const char *list, const char *name)
{
    eddy_slice rest = eddy_slice_of(list);
    for (eddy_slice listed; name_list_next(&rest, &listed);) {
        if (eddy_slice_is(listed, name))
            return true;
    }
    return false;
}
