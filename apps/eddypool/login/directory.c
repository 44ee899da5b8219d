#include "login/directory.h"

#include "pgwire/secret.h"

#ifdef EDDYPOOL_LDAP

#include <eddy/buffer.h>

#include "base/memory.h"

#include <ldap.h>

#define USER_PLACEHOLDER "$username"

/* For each step, so that a silent directory cannot keep a thread. */
static const struct timeval step_timeout = {.tv_sec = 10};

struct directory {
    const char *url, *scheme, *servers, *port, *start_tls;
    const char *prefix, *suffix;
    const char *base, *bind_name, *bind_password, *attribute, *filter;
    int scope;
    const char *uris;
};

static const char **option_field(struct directory *directory, const char *name)
{
    const struct {
        const char *name, **field;
    } options[] = {
        {"ldapurl", &directory->url},
        {"ldapscheme", &directory->scheme},
        {"ldapserver", &directory->servers},
        {"ldapport", &directory->port},
        {"ldaptls", &directory->start_tls},
        {"ldapprefix", &directory->prefix},
        {"ldapsuffix", &directory->suffix},
        {"ldapbasedn", &directory->base},
        {"ldapbinddn", &directory->bind_name},
        {"ldapbindpasswd", &directory->bind_password},
        {"ldapsearchattribute", &directory->attribute},
        {"ldapsearchfilter", &directory->filter},
    };
    for (size_t i = 0; i < EDDY__COUNT(options); i++) {
        if (strcasecmp(name, options[i].name) == 0)
            return options[i].field;
    }
    return NULL;
}

static void set_if_given(const char **field, eddy_arena *arena, const char *text)
{
    if (text != NULL && text[0] != '\0')
        *field = eddy_arena_copy(arena, eddy_slice_of(text));
}

static eddy_status apply_url(struct directory *directory, eddy_arena *arena)
{
    LDAPURLDesc *url;
    if (ldap_url_parse(directory->url, &url) != LDAP_URL_SUCCESS)
        return eddy_fail(EDDY_EINVAL, "ldapurl is not an LDAP URL");
    set_if_given(&directory->scheme, arena, url->lud_scheme);
    set_if_given(&directory->servers, arena, url->lud_host);
    set_if_given(&directory->base, arena, url->lud_dn);
    set_if_given(&directory->attribute, arena, url->lud_attrs ? url->lud_attrs[0] : NULL);
    set_if_given(&directory->filter, arena, url->lud_filter);
    directory->port = eddy_arena_printf(arena, "%d", url->lud_port);
    directory->scope = url->lud_scope;
    ldap_free_urldesc(url);
    return EDDY_OK;
}

static eddy_status build_uris(struct directory *directory, eddy_arena *arena)
{
    bool secure = strcmp(directory->scheme, "ldaps") == 0;
    if (!secure && strcmp(directory->scheme, "ldap") != 0)
        return eddy_fail(EDDY_EINVAL, "the LDAP scheme must be ldap or ldaps");
    int64_t port = secure ? LDAPS_PORT : LDAP_PORT;
    if (directory->port != NULL && (!eddy_slice_to_i64(eddy_slice_of(directory->port), &port) ||
                                    port < 1 || port > UINT16_MAX))
        return eddy_fail(EDDY_EINVAL, "ldapport must be from 1 to 65535");

    struct words servers = {.rest = eddy_slice_of(directory->servers), .arena = arena};
    directory->uris = "";
    for (struct word host; words_next(&servers, &host);) {
        const char *format = strchr(host.text, ':') ? "%s%s://[%s]:%d " : "%s%s://%s:%d ";
        directory->uris = eddy_arena_printf(arena, format, directory->uris, directory->scheme,
                                            host.text, (int)port);
    }
    return directory->uris[0] ? EDDY_OK
                              : eddy_fail(EDDY_EINVAL, "LDAP needs ldapserver or ldapurl");
}

static eddy_status check_options(const struct directory *directory)
{
    bool binds = directory->prefix || directory->suffix;
    bool searches = directory->base || directory->bind_name || directory->bind_password ||
                    directory->attribute || directory->filter;
    if (binds && searches)
        return eddy_fail(EDDY_EINVAL, "ldapprefix and ldapsuffix cannot be mixed with the options "
                                      "for a search");
    if (!binds && directory->base == NULL)
        return eddy_fail(EDDY_EINVAL, "LDAP needs ldapbasedn, ldapprefix or ldapsuffix");
    if (directory->attribute && directory->filter)
        return eddy_fail(EDDY_EINVAL, "ldapsearchattribute cannot be mixed with ldapsearchfilter");
    if (strcmp(directory->start_tls, "0") != 0 && strcmp(directory->start_tls, "1") != 0)
        return eddy_fail(EDDY_EINVAL, "ldaptls must be 0 or 1");
    return EDDY_OK;
}

eddy_status directory_parse(struct words *words, const struct directory **result)
{
    struct directory *directory = eddy_arena_alloc(words->arena, sizeof(*directory));
    *directory =
        (struct directory){.scheme = "ldap", .start_tls = "0", .scope = LDAP_SCOPE_SUBTREE};
    for (struct word word; words_next(words, &word);) {
        char *value = word.text;
        const char *name = strsep(&value, "=");
        if (value == NULL) /* not quoted, for it may be part of a password */
            return eddy_fail(EDDY_EINVAL, "LDAP options have the form name=\"value\"");
        const char **field = option_field(directory, name);
        if (field == NULL)
            return eddy_fail(EDDY_EINVAL, "unknown LDAP option \"%s\"", name);
        *field = value;
        if (field == &directory->bind_password)
            eddy_arena_defer(words->arena, eddy__secret_wipe, value);
    }
    if (words->unclosed)
        return eddy_fail(EDDY_EINVAL, "a double quote is not closed");
    if (directory->url != NULL)
        EDDY_TRY(apply_url(directory, words->arena));
    EDDY_TRY(build_uris(directory, words->arena));

    /* The library sets itself up at its first use, which two threads must not reach together. */
    int version;
    ldap_get_option(NULL, LDAP_OPT_PROTOCOL_VERSION, &version);
    *result = directory;
    return check_options(directory);
}

static eddy_status outcome(int result, const char *step)
{
    if (result == LDAP_SUCCESS)
        return EDDY_OK;
    return eddy_fail(EDDY_EDENIED, "LDAP %s failed: %s", step, ldap_err2string(result));
}

/* \XX means the same in a distinguished name and in a filter, so a user's name stays a name. */
static void append_escaped(eddy_buffer *out, const char *user)
{
    for (const char *c = user; *c != '\0'; c++) {
        bool at_edge = c == user || c[1] == '\0';
        if (strchr("\"#()*+,;<=>\\", *c) != NULL || (*c == ' ' && at_edge))
            eddy_buffer_printf(out, "\\%02x", (unsigned char)*c);
        else
            eddy_buffer_append_byte(out, *c);
    }
}

static void append_filter(eddy_buffer *out, const struct directory *directory, const char *user)
{
    const char *rest = directory->filter;
    if (rest == NULL) {
        eddy_buffer_printf(out, "(%s=", directory->attribute ? directory->attribute : "uid");
        rest = USER_PLACEHOLDER ")";
    }
    for (const char *at; (at = strstr(rest, USER_PLACEHOLDER)) != NULL;) {
        eddy_buffer_append(out, (eddy_slice){rest, (size_t)(at - rest)});
        append_escaped(out, user);
        rest = at + strlen(USER_PLACEHOLDER);
    }
    eddy_buffer_append_text(out, rest);
}

static int bind_as(LDAP *session, const char *name, const char *password)
{
    struct berval credentials = {password ? strlen(password) : 0, (char *)password};
    return ldap_sasl_bind_s(session, name, LDAP_SASL_SIMPLE, &credentials, NULL, NULL, NULL);
}

static eddy_status search_name(LDAP *session, const struct directory *directory, const char *user,
                               eddy_buffer *name)
{
    EDDY_TRY(outcome(bind_as(session, directory->bind_name, directory->bind_password),
                     "bind for the search"));
    eddy_buffer filter = {0};
    append_filter(&filter, directory, user);
    char *no_attributes[] = {LDAP_NO_ATTRS, NULL};
    LDAPMessage *entries = NULL;
    int result =
        ldap_search_ext_s(session, directory->base, directory->scope, eddy_buffer_text(&filter),
                          no_attributes, 0, NULL, NULL, NULL, 2, &entries);
    eddy_buffer_free(&filter);

    eddy_status status = outcome(result, "search");
    if (status == EDDY_OK) {
        int count = ldap_count_entries(session, entries);
        char *found = count == 1 ? ldap_get_dn(session, ldap_first_entry(session, entries)) : NULL;
        if (found == NULL || found[0] == '\0')
            status = eddy_fail(EDDY_EDENIED, "LDAP search found %d users, not one", count);
        eddy_buffer_append_text(name, found);
        ldap_memfree(found);
    }
    ldap_msgfree(entries);
    return status;
}

static eddy_status bind_user(LDAP *session, const struct directory *directory, const char *user,
                             const char *password, eddy_buffer *name)
{
    const int version = LDAP_VERSION3;
    ldap_set_option(session, LDAP_OPT_PROTOCOL_VERSION, &version);
    ldap_set_option(session, LDAP_OPT_NETWORK_TIMEOUT, &step_timeout);
    ldap_set_option(session, LDAP_OPT_TIMEOUT, &step_timeout);
    ldap_set_option(session, LDAP_OPT_REFERRALS, LDAP_OPT_OFF);
    if (strcmp(directory->start_tls, "1") == 0)
        EDDY_TRY(outcome(ldap_start_tls_s(session, NULL, NULL), "StartTLS"));

    if (directory->base != NULL) {
        EDDY_TRY(search_name(session, directory, user, name));
    } else {
        eddy_buffer_append_text(name, directory->prefix);
        append_escaped(name, user);
        eddy_buffer_append_text(name, directory->suffix);
    }
    return outcome(bind_as(session, eddy_buffer_text(name), password), "login");
}

eddy_status directory_check(const struct directory *directory, const char *user,
                            const char *password)
{
    LDAP *session;
    EDDY_TRY(outcome(ldap_initialize(&session, directory->uris), "set-up"));
    eddy_buffer name = {0};
    eddy_status status = bind_user(session, directory, user, password, &name);
    eddy_buffer_free(&name);
    ldap_unbind_ext(session, NULL, NULL);
    return status;
}

#else

eddy_status directory_parse(struct words *words, const struct directory **directory)
{
    (void)words, (void)directory;
    return eddy_fail(EDDY_EINVAL, "this eddypool was built without LDAP");
}

eddy_status directory_check(const struct directory *directory, const char *user,
                            const char *password)
{
    (void)directory, (void)user, (void)password;
    return directory_parse(NULL, NULL);
}

#endif
