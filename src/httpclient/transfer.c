#include "httpclient/transfer.h"

#include "base/memory.h"
#include "http/syntax.h"

#include <arpa/inet.h>

enum {
    HEAD_LIMIT = 64 * 1024,
    HEAD_LINE_LIMIT = 256,
};

static bool is_idempotent(const eddy_client_request *request)
{
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE"};
    for (size_t i = 0; i < EDDY__COUNT(methods); i++) {
        if (strcmp(request->method, methods[i]) == 0)
            return true;
    }
    return request->idempotent;
}

static eddy_status read_url(eddy__transfer *transfer)
{
    CURLU *url = transfer->url = curl_url();
    char *scheme = NULL, *port = NULL;
    CURLUcode result = curl_url_set(url, CURLUPART_URL, transfer->request->url, 0);
    if (result == CURLUE_OK)
        result = curl_url_get(url, CURLUPART_SCHEME, &scheme, 0);
    if (result == CURLUE_OK && strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        result = CURLUE_UNSUPPORTED_SCHEME;
    if (result == CURLUE_OK)
        result = curl_url_get(url, CURLUPART_HOST, &transfer->host, CURLU_PUNYCODE);
    if (result == CURLUE_OK)
        result = curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (result == CURLUE_OK) {
        transfer->port = (uint16_t)strtoul(port, NULL, 10);
        eddy_buffer_printf(&transfer->origin, "%s://%s:%s", scheme, transfer->host, port);
    }
    curl_free(scheme);
    curl_free(port);
    if (result != CURLUE_OK)
        return eddy_fail(EDDY_EINVAL, "not an http:// or https:// URL: %s",
                         curl_url_strerror(result));
    return EDDY_OK;
}

const char *eddy_client_check_url(const char *url)
{
    eddy__transfer transfer = {.request = &(eddy_client_request){.url = url}};
    eddy_status status = read_url(&transfer);
    eddy__transfer_clear(&transfer);
    return status == EDDY_OK ? NULL : "must be an http:// or https:// URL";
}

static void append_line(struct curl_slist **list, const char *line)
{
    *list = curl_slist_append(*list, line);
    EDDY__ASSERT(*list != NULL);
}

void eddy__transfer_add_header(eddy__transfer *transfer, const char *name, const char *value)
{
    /* To libcurl, "Name:" removes a header and "Name;" sends an empty one. */
    eddy_slice text = eddy_slice_trim(eddy_slice_of(value));
    eddy_buffer line = {0};
    eddy_buffer_append_text(&line, name);
    eddy_buffer_append_text(&line, text.len ? ": " : ";");
    eddy_buffer_append(&line, text);
    append_line(&transfer->headers, eddy_buffer_text(&line));
    eddy_buffer_free(&line);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
}

static eddy_status check_header(const eddy_client_header *header)
{
    if (!eddy__http_is_token(eddy_slice_of(header->name)))
        return eddy_fail(EDDY_EINVAL, "a header's name holds a character that is not allowed");
    if (header->value == NULL || !eddy__http_is_value(eddy_slice_of(header->value)))
        return eddy_fail(EDDY_EINVAL, "the header %s is NULL or holds a control character",
                         header->name);
    eddy_slice name = eddy_slice_of(header->name);
    if (eddy_slice_is_nocase(name, "Content-Length") ||
        eddy_slice_is_nocase(name, "Transfer-Encoding"))
        return eddy_fail(EDDY_EINVAL, "the header %s is the client's own to set", header->name);
    return EDDY_OK;
}

static eddy_status set_headers(eddy__transfer *transfer)
{
    const eddy_client_header *header = transfer->request->headers;
    for (; header != NULL && header->name != NULL; header++) {
        EDDY_TRY(check_header(header));
        eddy__transfer_add_header(transfer, header->name, header->value);
    }
    /* Unless the caller gave these, libcurl would call a body a form and wait to send it. */
    append_line(&transfer->headers, "Content-Type:");
    append_line(&transfer->headers, "Expect:");
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
    return EDDY_OK;
}

static eddy_status set_method(CURL *easy, const eddy_client_request *request)
{
    if (!eddy__http_is_token(eddy_slice_of(request->method)))
        return eddy_fail(EDDY_EINVAL, "the method holds a character that is not allowed");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (strcmp(request->method, "HEAD") == 0) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
        return request->body.len ? eddy_fail(EDDY_EINVAL, "HEAD takes no body") : EDDY_OK;
    }
    if (request->body.len != 0 || strcmp(request->method, "GET") != 0) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.len ? request->body.data : "");
    }
    return EDDY_OK;
}

/* When a kept connection dies without a reply, libcurl sends again whatever the method, and up to
 * five times. This is asked before each sending, and allows only what is safe. */
static int before_sending(void *arg, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    eddy__transfer *transfer = arg;
    if (transfer->sends > (is_idempotent(transfer->request) ? 1 : 0))
        return CURL_PREREQFUNC_ABORT;
    transfer->sends++;
    /* The host's other kept connections are likely to be as dead. */
    curl_easy_setopt(transfer->easy, CURLOPT_FRESH_CONNECT, 1L);
    return CURL_PREREQFUNC_OK;
}

static size_t count_head(char *line, size_t one, size_t size, void *arg)
{
    (void)line, (void)one;
    eddy__transfer *transfer = arg;
    transfer->head_size += size;
    if (transfer->head_size <= HEAD_LIMIT && ++transfer->head_lines <= HEAD_LINE_LIMIT)
        return size;
    transfer->over_limit = "head";
    return CURL_WRITEFUNC_ERROR;
}

static size_t keep_body(char *bytes, size_t one, size_t size, void *arg)
{
    (void)one;
    eddy__transfer *transfer = arg;
    if (size > transfer->request->reply_limit - transfer->body.len) {
        transfer->over_limit = "body";
        return CURL_WRITEFUNC_ERROR;
    }
    eddy_buffer_append(&transfer->body, (eddy_slice){bytes, size});
    return size;
}

static void set_connection(CURL *easy, const eddy_client_options *client)
{
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, ""); /* else the environment could name one */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)((client->connect_timeout - 1) / EDDY_MILLISECONDS(1) + 1));

    /* The system's roots are read from their folder, one at need. Parsing their bundle would block
     * the loop for tens of milliseconds at every connection. */
    curl_easy_setopt(easy, CURLOPT_CAINFO, client->ca_file);
    if (client->ca_file != NULL)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, client->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, client->key_file);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

eddy_status eddy__transfer_prepare(eddy__transfer *transfer)
{
    EDDY_TRY(read_url(transfer));
    CURL *easy = transfer->easy = curl_easy_init();
    EDDY__ASSERT(easy != NULL);
    curl_easy_setopt(easy, CURLOPT_CURLU, transfer->url);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "eddy/" EDDY_VERSION);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, count_head);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    set_connection(easy, transfer->request->client);
    EDDY_TRY(set_method(easy, transfer->request));
    return set_headers(transfer);
}

void eddy__transfer_clear(eddy__transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    curl_url_cleanup(transfer->url);
    curl_free(transfer->host);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->addresses);
    eddy_buffer_free(&transfer->origin);
    eddy_buffer_free(&transfer->body);
}

bool eddy__transfer_needs_addresses(const eddy__transfer *transfer)
{
    struct in_addr address;
    return transfer->host[0] != '[' && inet_pton(AF_INET, transfer->host, &address) != 1;
}

/* libcurl's resolver runs in a thread that a cancel would have to wait for. */
static int refuse_lookup(void *resolver, void *reserved, void *arg)
{
    (void)resolver, (void)reserved, (void)arg;
    return 1;
}

void eddy__transfer_set_addresses(eddy__transfer *transfer, const eddy__address *addresses,
                                  size_t count)
{
    eddy_buffer line = {0};
    eddy_buffer_printf(&line, "%s:%u", transfer->host, transfer->port);
    for (size_t i = 0; i < count; i++)
        eddy_buffer_printf(&line, addresses[i].any.sa_family == AF_INET6 ? "%c[%s]" : "%c%s",
                           i == 0 ? ':' : ',', eddy__address_host(&addresses[i]).text);
    append_line(&transfer->addresses, eddy_buffer_text(&line));
    eddy_buffer_free(&line);
    curl_easy_setopt(transfer->easy, CURLOPT_RESOLVE, transfer->addresses);
    curl_easy_setopt(transfer->easy, CURLOPT_RESOLVER_START_FUNCTION, refuse_lookup);
}

static eddy_status explain(const eddy__transfer *transfer, CURLcode result, int http_status)
{
    if (transfer->over_limit != NULL)
        return eddy_fail(EDDY_ELIMIT, "the reply's %s is over the limit", transfer->over_limit);
    const char *cause = transfer->error[0] ? transfer->error : curl_easy_strerror(result);
    if (transfer->sends == 0) {
        bool unreachable = result == CURLE_COULDNT_CONNECT || result == CURLE_OPERATION_TIMEDOUT ||
                           eddy_slice_starts(eddy_buffer_slice(&transfer->origin), "http:");
        return eddy_fail(unreachable ? EDDY_ECONNECT : EDDY_ETLS, "%s", cause);
    }
    if (http_status != 0 || result == CURLE_WEIRD_SERVER_REPLY ||
        result == CURLE_UNSUPPORTED_PROTOCOL)
        return eddy_fail(EDDY_EPROTOCOL, "%s", cause);
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return eddy_fail(EDDY_ECLOSED, "a kept connection closed before any reply");
    return eddy_fail(EDDY_ECLOSED, "%s", cause);
}

static void free_body(void *body)
{
    eddy_buffer_free(body);
}

eddy_status eddy__transfer_finish(eddy__transfer *transfer, CURLcode result, eddy_arena *arena,
                                  eddy_client_reply *reply)
{
    if (result != CURLE_OK)
        return explain(transfer, result, reply->status);

    eddy_client_header *headers =
        eddy_arena_zalloc(arena, transfer->head_lines + 1, sizeof(*headers));
    reply->headers = headers;
    for (struct curl_header *header = NULL;
         (header = curl_easy_nextheader(transfer->easy, CURLH_HEADER, -1, header)) != NULL;)
        *headers++ = (eddy_client_header){eddy_arena_copy(arena, eddy_slice_of(header->name)),
                                          eddy_arena_copy(arena, eddy_slice_of(header->value))};

    eddy_buffer *body = eddy_arena_alloc(arena, sizeof(*body));
    *body = transfer->body;
    transfer->body = (eddy_buffer){0};
    eddy_arena_defer(arena, free_body, body);
    reply->body = (eddy_slice){eddy_buffer_text(body), body->len};
    return EDDY_OK;
}
