#include "login/hba.h"

#include "config/lines.h"
#include "login/directory.h"
#include "login/pam.h"

#include <arpa/inet.h>

enum {
    OVER_UNIX = 1,
    OVER_PLAIN_TCP = 2,
    OVER_TLS = 4,
};

enum {
    INCLUDE_DEPTH_LIMIT = 10,
};

struct name {
    struct name *next;
    const char *text;
};

struct names {
    struct name *first;
    bool of_databases;
    bool all, same_as_user, replication;
};

struct ip {
    size_t size; /* 4 or 16; in a rule, 0 stands for any address */
    uint8_t bytes[16];
};

struct rule {
    eddy__link link;
    int transports;
    struct names databases, users;
    struct ip network, mask;
    struct method method;
};

struct keyword {
    const char *text;
    int value;
};

static const struct keyword types[] = {
    {"local", OVER_UNIX},
    {"host", OVER_PLAIN_TCP | OVER_TLS},
    {"hostssl", OVER_TLS},
    {"hostnossl", OVER_PLAIN_TCP},
    {0},
};

static const struct keyword methods[] = {
    {"trust", METHOD_TRUST},
    {"reject", METHOD_REJECT},
    {"password", METHOD_PASSWORD},
    {"md5", METHOD_MD5},
    {"scram-sha-256", METHOD_SCRAM},
    {"cert", METHOD_CERT},
    {"peer", METHOD_PEER},
    {"ldap", METHOD_LDAP},
    {"pam", METHOD_PAM},
    {0},
};

/* The functions that read a line leave it to hba_load() to say which line it was. */

static eddy_status missing(const struct words *words, const char *what)
{
    if (words->unclosed)
        return eddy_fail(EDDY_EINVAL, "a double quote is not closed");
    return eddy_fail(EDDY_EINVAL, "%s is missing", what);
}

static eddy_status read_keyword(struct words *words, const char *what,
                                const struct keyword *keywords, int *value)
{
    struct word word;
    if (!words_next(words, &word))
        return missing(words, what);
    const char *known = "";
    for (const struct keyword *keyword = keywords; keyword->text != NULL; keyword++) {
        *value = keyword->value;
        if (word_is_keyword(word, keyword->text))
            return EDDY_OK;
        known = eddy_arena_printf(words->arena, "%s %s", known, keyword->text);
    }
    return eddy_fail(EDDY_EINVAL, "%s \"%s\" is not one of:%s", what, word.text, known);
}

/* The flag that `word` is the keyword for, in any letter case, or NULL. */
static bool *keyword_flag(struct names *names, struct word word)
{
    if (word_is_keyword(word, "all"))
        return &names->all;
    if (names->of_databases && word_is_keyword(word, "sameuser"))
        return &names->same_as_user;
    if (names->of_databases && word_is_keyword(word, "replication"))
        return &names->replication;
    return NULL;
}

/* PostgreSQL gives these a meaning. Taken as plain names, they would let a `reject` miss. */
static bool needs_catalog(const struct names *names, struct word word)
{
    if (!word.quoted && word.text[0] == '/')
        return true;
    if (names->of_databases)
        return word_is_keyword(word, "samerole") || word_is_keyword(word, "samegroup");
    return !word.quoted && word.text[0] == '+';
}

static eddy_status add_name(struct names *names, eddy_arena *arena, struct word word,
                            const char *from, int depth);

static eddy_status add_line_of_names(struct names *names, struct words *words, const char *from,
                                     int depth)
{
    for (struct word word; words_next_item(words, &word);)
        EDDY_TRY(add_name(names, words->arena, word, from, depth));
    return words_ended(words) ? EDDY_OK : missing(words, "a name");
}

static eddy_status add_file_of_names(struct names *names, eddy_arena *arena, const char *path,
                                     const char *from, int depth)
{
    if (depth > INCLUDE_DEPTH_LIMIT)
        return eddy_fail(EDDY_EINVAL, "@files nest more than %d deep", INCLUDE_DEPTH_LIMIT);
    const char *slash = strrchr(from, '/');
    if (path[0] != '/' && slash != NULL)
        path = eddy_arena_printf(arena, "%.*s/%s", (int)(slash - from), from, path);

    struct lines lines;
    EDDY_TRY(lines_open(&lines, path));
    eddy_status status = EDDY_OK;
    for (eddy_slice line; status == EDDY_OK && lines_next(&lines, &line);)
        status = add_line_of_names(names, &(struct words){line, arena, false}, path, depth);
    if (status != EDDY_OK && depth == 1)
        status = lines_fail(&lines, "%s", eddy_last_error());
    lines_close(&lines);
    return status;
}

static eddy_status add_name(struct names *names, eddy_arena *arena, struct word word,
                            const char *from, int depth)
{
    if (!word.quoted && word.text[0] == '@')
        return add_file_of_names(names, arena, word.text + 1, from, depth + 1);
    if (!word.quoted && strstr(word.text, "\u00A0") != NULL)
        return eddy_fail(EDDY_EINVAL, "a no-break space is in or beside the name %s", word.text);
    if (needs_catalog(names, word))
        return eddy_fail(EDDY_EINVAL, "groups and patterns are not supported: %s", word.text);

    bool *flag = keyword_flag(names, word);
    if (flag == NULL) {
        struct name *name = eddy_arena_alloc(arena, sizeof(*name));
        *name = (struct name){names->first, word.text};
        names->first = name;
    } else if (word.text[strspn(word.text, "abcdefghijklmnopqrstuvwxyz")] == '\0') {
        *flag = true;
    } else {
        return eddy_fail(EDDY_EINVAL,
                         "write %s in lower case for the keyword, or in double quotes "
                         "for a name",
                         word.text);
    }
    return EDDY_OK;
}

static eddy_status read_names(struct words *words, const char *from, struct names *names)
{
    struct word word;
    do {
        if (!words_next_item(words, &word))
            return missing(words, names->of_databases ? "a database" : "a user");
        EDDY_TRY(add_name(names, words->arena, word, from, 0));
    } while (word.more);
    return EDDY_OK;
}

static bool parse_ip(const char *text, struct ip *ip)
{
    bool is_v6 = strchr(text, ':') != NULL;
    ip->size = is_v6 ? 16 : 4;
    return inet_pton(is_v6 ? AF_INET6 : AF_INET, text, ip->bytes) == 1;
}

static eddy_status read_address(struct words *words, struct rule *rule)
{
    struct word word;
    if (!words_next(words, &word))
        return missing(words, "the address");
    if (word_is_keyword(word, "all"))
        return EDDY_OK;
    char *bits_text = word.text;
    const char *network = strsep(&bits_text, "/");
    if (!parse_ip(network, &rule->network))
        return eddy_fail(EDDY_EINVAL, "the address \"%s\" is not all, or numeric IPv4 or IPv6",
                         network);

    if (bits_text == NULL) {
        if (!words_next(words, &word) || !parse_ip(word.text, &rule->mask) ||
            rule->mask.size != rule->network.size)
            return eddy_fail(EDDY_EINVAL, "the address %s needs a mask, as in %s/%zu", network,
                             network, rule->network.size * 8);
        return EDDY_OK;
    }
    int64_t bits;
    if (!eddy_slice_to_i64(eddy_slice_of(bits_text), &bits) || bits < 0 ||
        bits > (int64_t)rule->network.size * 8)
        return eddy_fail(EDDY_EINVAL, "the mask /%s is not from 0 to %zu", bits_text,
                         rule->network.size * 8);
    for (int64_t bit = 0; bit < bits; bit++)
        rule->mask.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    return EDDY_OK;
}

static eddy_status read_method(struct words *words, const struct ident *ident,
                               struct method *method)
{
    int kind = METHOD_REJECT;
    EDDY_TRY(read_keyword(words, "the method", methods, &kind));
    method->kind = kind;
    if (kind == METHOD_LDAP)
        return directory_parse(words, &method->directory);
    if (kind == METHOD_PAM)
        EDDY_TRY(pam_login_available());

    for (struct word word; words_next(words, &word);) {
        char *value = word.text;
        const char *name = strsep(&value, "=");
        if (strcasecmp(name, "map") != 0 || value == NULL ||
            (kind != METHOD_CERT && kind != METHOD_PEER))
            return eddy_fail(EDDY_EINVAL,
                             "unexpected \"%s\": the only option is map=NAME, for "
                             "cert and peer",
                             name);
        if (!ident_has_map(ident, value))
            return eddy_fail(EDDY_EINVAL, "the map \"%s\" is not in auth_ident_file", value);
        method->map = value;
    }
    return words_ended(words) ? EDDY_OK : missing(words, "an option");
}

static eddy_status read_rule(struct hba *hba, struct words *words, const char *from,
                             const struct ident *ident)
{
    if (words_ended(words))
        return EDDY_OK;
    struct rule *rule = eddy_arena_zalloc(words->arena, 1, sizeof(*rule));
    rule->databases.of_databases = true;
    EDDY_TRY(read_keyword(words, "the connection type", types, &rule->transports));
    EDDY_TRY(read_names(words, from, &rule->databases));
    EDDY_TRY(read_names(words, from, &rule->users));
    if (rule->transports != OVER_UNIX)
        EDDY_TRY(read_address(words, rule));
    EDDY_TRY(read_method(words, ident, &rule->method));
    eddy__list_append(&hba->rules, &rule->link);
    return EDDY_OK;
}

eddy_status hba_load(struct hba *hba, eddy_arena *arena, const char *path,
                     const struct ident *ident)
{
    struct lines lines;
    EDDY_TRY(lines_open(&lines, path));
    eddy_status status = EDDY_OK;
    for (eddy_slice line; status == EDDY_OK && lines_next(&lines, &line);)
        status = read_rule(hba, &(struct words){.rest = line, .arena = arena}, path, ident);
    if (status != EDDY_OK)
        status = lines_fail(&lines, "%s", eddy_last_error());
    lines_close(&lines);
    return status;
}

static bool names_match(const struct names *names, const char *text)
{
    for (const struct name *name = names->first; name != NULL; name = name->next) {
        if (strcmp(name->text, text) == 0)
            return true;
    }
    return names->all;
}

static bool database_matches(const struct names *databases, const struct hba_client *client)
{
    /* Physical replication is of no database, so even `all` does not cover it. */
    if (client->physical_replication)
        return databases->replication;
    return names_match(databases, client->database) ||
           (databases->same_as_user && strcmp(client->database, client->user) == 0);
}

static struct ip ip_of(const eddy__address *address)
{
    struct ip ip = {0};
    if (address->any.sa_family == AF_INET) {
        ip.size = 4;
        memcpy(ip.bytes, &address->v4.sin_addr, ip.size);
    } else if (address->any.sa_family == AF_INET6) {
        const struct in6_addr *v6 = &address->v6.sin6_addr;
        ip.size = IN6_IS_ADDR_V4MAPPED(v6) ? 4 : 16;
        memcpy(ip.bytes, v6->s6_addr + 16 - ip.size, ip.size);
    }
    return ip;
}

static bool address_matches(const struct rule *rule, const struct ip *ip)
{
    for (size_t i = 0; i < rule->network.size; i++) {
        if ((ip->bytes[i] ^ rule->network.bytes[i]) & rule->mask.bytes[i])
            return false;
    }
    return rule->network.size == 0 || rule->network.size == ip->size;
}

const struct method *hba_match(const struct hba *hba, const struct hba_client *client)
{
    struct ip ip = ip_of(client->address);
    int transport = client->tls ? OVER_TLS : OVER_PLAIN_TCP;
    if (eddy__address_is_unix(client->address))
        transport = OVER_UNIX;
    else if (ip.size == 0)
        return NULL; /* the kernel has forgotten the peer, and a `reject` must not miss it */

    EDDY__LIST_EACH(&hba->rules, struct rule, link, rule) {
        if ((rule->transports & transport) && address_matches(rule, &ip) &&
            database_matches(&rule->databases, client) && names_match(&rule->users, client->user))
            return &rule->method;
    }
    return NULL;
}
