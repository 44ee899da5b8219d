/* What one loop keeps for a host that it calls: connections, a queue and a breaker. */
#ifndef EDDY_HTTPCLIENT_HOST_H
#define EDDY_HTTPCLIENT_HOST_H

#include <eddy/client.h>

#include "base/table.h"
#include "loop/loop.h"

#include <curl/curl.h>

typedef struct {
    eddy_breaker *breaker;
    eddy_duration idle_timeout; /* ours, or what the host's last announcement allows */

    eddy_loop *loop;
    eddy__entry by_key;
    eddy__link unused; /* listed while it has no callers */
    unsigned callers, running, waiting;
    eddy__list queue;

    CURLM *multi; /* holds the connections; NULL when they have been retired */
    eddy__list sockets;
    eddy__alarm curl_timer, retirement;
    eddy__deferred curl_turn;
} eddy__host;

/* Sets libcurl up. Call it before any other use, from any thread. */
void eddy__curl_prepare(void);

/* `options` has its defaults filled in. The host is the caller's to use until it leaves. */
eddy__host *eddy__host_enter(const char *origin, const eddy_client_options *options);
void eddy__host_leave(eddy__host *host);

/* The connections close once no call has run for `timeout`, counted from now. */
void eddy__host_set_idle_timeout(eddy__host *host, eddy_duration timeout);

/* Waits for one of the host's connections to be free, then until `easy` has ended. `*result` is set
 * only on EDDY_OK. `*started` tells whether the wait in the queue was passed. */
EDDY_MUST_CHECK eddy_status eddy__host_perform(eddy__host *host, const eddy_client_options *options,
                                               CURL *easy, CURLcode *result, bool *started);

#endif
