/* One request and its reply, as a libcurl handle. Nothing here waits. */
#ifndef EDDY_HTTPCLIENT_TRANSFER_H
#define EDDY_HTTPCLIENT_TRANSFER_H

#include <eddy/buffer.h>
#include <eddy/client.h>

#include "net/address.h"

#include <curl/curl.h>

/* Zero it and set `request`, whose defaults, and its client's, must be filled in. */
typedef struct {
    const eddy_client_request *request;

    CURLU *url;
    char *host; /* a name, or an address with IPv6 in brackets */
    uint16_t port;
    eddy_buffer origin; /* scheme, host and port: what may be logged of a URL */

    CURL *easy;
    struct curl_slist *headers, *addresses;
    unsigned sends;
    size_t head_size, head_lines;
    eddy_buffer body;
    const char *over_limit; /* "head" or "body" */
    char error[CURL_ERROR_SIZE];
} eddy__transfer;

/* Checks the request and builds the handle. Clear the transfer whether or not this succeeds. */
EDDY_MUST_CHECK eddy_status eddy__transfer_prepare(eddy__transfer *transfer);
void eddy__transfer_clear(eddy__transfer *transfer);

/* The header must be valid. */
void eddy__transfer_add_header(eddy__transfer *transfer, const char *name, const char *value);

/* A host that is a name needs its addresses, because libcurl is not allowed to look them up. */
bool eddy__transfer_needs_addresses(const eddy__transfer *transfer);
void eddy__transfer_set_addresses(eddy__transfer *transfer, const eddy__address *addresses,
                                  size_t count);

/* Turns libcurl's result into ours, and on success moves the headers and body to `arena`. */
EDDY_MUST_CHECK eddy_status eddy__transfer_finish(eddy__transfer *transfer, CURLcode result,
                                                  eddy_arena *arena, eddy_client_reply *reply);

#endif
