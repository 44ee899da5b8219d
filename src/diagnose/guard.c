#include "diagnose/guard.h"

#include <eddy/reply.h>

#include "diagnose/diagnose.h"
#include "net/address.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

static bool is_set(const char *token)
{
    return token != NULL && token[0] != '\0';
}

/* A bearer token, or the password of a basic login, which is what a browser can be asked for. */
static eddy_slice presented_token(eddy_request *request)
{
    eddy_slice rest = eddy_slice_of(eddy_request_header(request, "Authorization")), scheme = {0};
    eddy_slice_split(&rest, ' ', &scheme);
    rest = eddy_slice_trim(rest);
    if (!eddy_slice_is_nocase(scheme, "Basic"))
        return eddy_slice_is_nocase(scheme, "Bearer") ? rest : (eddy_slice){0};
    char *login = eddy_arena_zalloc(eddy_request_arena(request), rest.len + 1, 1);
    int len =
        EVP_DecodeBlock((unsigned char *)login, (const unsigned char *)rest.data, (int)rest.len);
    const char *colon = len > 0 ? strchr(login, ':') : NULL;
    return eddy_slice_of(colon ? colon + 1 : NULL);
}

/* Comparing digests takes the same time whatever the lengths. */
static bool matches(eddy_slice presented, const char *token)
{
    unsigned char ours[SHA256_DIGEST_LENGTH], theirs[SHA256_DIGEST_LENGTH];
    if (!is_set(token) || presented.len == 0)
        return false;
    SHA256((const unsigned char *)token, strlen(token), ours);
    SHA256((const unsigned char *)presented.data, presented.len, theirs);
    return CRYPTO_memcmp(ours, theirs, sizeof(ours)) == 0;
}

static eddy_status demand_token(eddy_request *request)
{
    EDDY_TRY(eddy_reply_header(request, "WWW-Authenticate", "Basic realm=\"admin\""));
    return eddy_reply_error(request, 401, "send the token as a bearer token or as the password");
}

/* A site can point its own name at 127.0.0.1, and its pages then count as this origin. */
static bool names_loopback(eddy_request *request, const char *header)
{
    eddy_arena *arena = eddy_request_arena(request);
    bool bracketed = header[0] == '[';
    eddy_slice host = {header + bracketed, strcspn(header + bracketed, bracketed ? "]" : ":")};
    eddy__address address;
    return eddy_slice_is_nocase(host, "localhost") ||
           (eddy__address_parse(eddy_arena_copy(arena, host), 0, &address) == EDDY_OK &&
            eddy__address_is_loopback(&address));
}

static bool comes_from_another_site(eddy_request *request, const char *host)
{
    const char *site = eddy_request_header(request, "Sec-Fetch-Site");
    if (site != NULL)
        return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    const char *origin = eddy_request_header(request, "Origin");
    const char *authority = origin ? strstr(origin, "://") : NULL;
    return origin != NULL &&
           (authority == NULL || host == NULL || strcasecmp(authority + 3, host) != 0);
}

eddy_status eddy__admin_guard(eddy_request *request, void *arg)
{
    const eddy__admin_access *access = arg;
    /* Not the path, which can be spelt in many ways and may match a route with parameters. */
    const char *route = eddy_request_route(request), *host = eddy_request_header(request, "Host");
    if (strcmp(route, "/live") == 0 || strcmp(route, "/ready") == 0)
        return eddy_request_next(request);
    eddy_slice token = presented_token(request);
    if (strcmp(route, "/metrics") == 0) {
        bool allowed = !is_set(access->metrics_token) || matches(token, access->metrics_token) ||
                       matches(token, access->token);
        return allowed ? eddy_request_next(request) : demand_token(request);
    }

    /* A link to the status page may be followed from anywhere: loading it changes nothing. */
    bool is_page = strcmp(route, "/") == 0 && strcmp(eddy_request_method(request), "GET") == 0;
    if (!is_page && comes_from_another_site(request, host))
        return eddy_reply_error(request, 403, "other sites' pages may not use the admin port");
    if (is_set(access->token))
        return matches(token, access->token) ? eddy_request_next(request) : demand_token(request);
    if (!access->on_loopback || (host != NULL && !names_loopback(request, host)))
        return eddy_reply_error(request, 403,
                                "away from loopback this needs an admin token to be set");
    return eddy_request_next(request);
}
