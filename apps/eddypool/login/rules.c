#include "login/rules.h"

#include "config/config.h"
#include "login/directory.h"
#include "login/pam.h"

static const enum method_kind method_of_auth_type[] = {
    [AUTH_ANY] = METHOD_ANY,    [AUTH_TRUST] = METHOD_TRUST, [AUTH_PLAIN] = METHOD_PASSWORD,
    [AUTH_MD5] = METHOD_MD5,    [AUTH_SCRAM] = METHOD_SCRAM, [AUTH_CERT] = METHOD_CERT,
    [AUTH_HBA] = METHOD_REJECT, [AUTH_LDAP] = METHOD_LDAP,   [AUTH_PAM] = METHOD_PAM,
};

static eddy_status load_tls(struct login_rules *rules, const struct tls_settings *tls)
{
    if (tls->sslmode == EDDY__TLS_DISABLE)
        return EDDY_OK;
    if (tls->cert_file == NULL || tls->key_file == NULL)
        return eddy_fail(EDDY_EINVAL, "to allow TLS connections from clients, client_tls_key_file "
                                      "and client_tls_cert_file must be set");
    if (tls->sslmode >= EDDY__TLS_VERIFY_CA && tls->ca_file == NULL)
        return eddy_fail(EDDY_EINVAL, "client_tls_sslmode requires client_tls_ca_file");
    eddy__tls_options options = tls_options_of(tls);
    options.server = true;
    options.mode = tls->sslmode >= EDDY__TLS_VERIFY_CA ? EDDY__TLS_VERIFY_CA : EDDY__TLS_REQUIRE;
    options.alpn = POSTGRESQL_ALPN;
    eddy_status status = eddy__tls_context_new(&options, &rules->tls);
    return status == EDDY_OK ? status : eddy_fail(status, "client TLS: %s", eddy_last_error());
}

static eddy_status load_hba(struct login_rules *rules, const struct settings *settings)
{
    if (settings->auth_hba_file == NULL)
        return eddy_fail(EDDY_EINVAL, "auth_type=hba requires auth_hba_file");
    if (settings->auth_ident_file != NULL)
        EDDY_TRY(ident_load(&rules->ident, rules->arena, settings->auth_ident_file));
    return hba_load(&rules->hba, rules->arena, settings->auth_hba_file, &rules->ident);
}

static eddy_status load_method(struct login_rules *rules, const struct settings *settings)
{
    rules->method.kind = method_of_auth_type[settings->auth_type];
    if (settings->auth_type == AUTH_HBA)
        return load_hba(rules, settings);
    if (settings->auth_type == AUTH_PAM)
        return pam_login_available();
    if (settings->auth_type == AUTH_CERT && settings->client_tls.sslmode < EDDY__TLS_VERIFY_CA)
        return eddy_fail(EDDY_EINVAL, "auth_type=cert requires client_tls_sslmode=verify-full");
    if (settings->auth_type == AUTH_LDAP) {
        struct words options = {eddy_slice_of(settings->auth_ldap_options), rules->arena, false};
        if (directory_parse(&options, &rules->method.directory) != EDDY_OK)
            return eddy_fail(EDDY_EINVAL, "auth_ldap_options: %s", eddy_last_error());
    }
    return EDDY_OK;
}

static eddy_status load_all(struct login_rules *rules, const struct settings *settings)
{
    if (settings->auth_file != NULL)
        EDDY_TRY(userlist_load(&rules->users, rules->arena, settings->auth_file));
    rules->scram_is_usual = userlist_prefers_scram(&rules->users);
    EDDY_TRY(load_method(rules, settings));
    return load_tls(rules, &settings->client_tls);
}

eddy_status login_rules_load(const struct settings *settings, struct login_rules **rules)
{
    *rules = EDDY__NEW(struct login_rules);
    (*rules)->arena = eddy_arena_new();
    (*rules)->references = 1;
    eddy_status status = load_all(*rules, settings);
    if (status != EDDY_OK) {
        login_rules_release(*rules);
        *rules = NULL;
    }
    return status;
}

struct login_rules *login_rules_retain(struct login_rules *rules)
{
    atomic_fetch_add(&rules->references, 1);
    return rules;
}

void login_rules_release(struct login_rules *rules)
{
    if (rules == NULL || atomic_fetch_sub(&rules->references, 1) != 1)
        return;
    userlist_clear(&rules->users);
    eddy__tls_context_unref(rules->tls);
    eddy_arena_free(rules->arena);
    free(rules);
}

const char *login_rules_secret(const struct login_rules *rules, const char *user)
{
    const struct listed_user *listed = userlist_find(&rules->users, user);
    return listed ? listed->secret : NULL;
}

const char *login_rules_user(const struct login_rules *rules, size_t index)
{
    return index < rules->users.count ? rules->users.in_order[index]->name : NULL;
}
