/* Calling HTTP and HTTPS services from a task.
 *
 * Each loop keeps connections, a queue and a circuit breaker for each host that it calls. Redirects
 * are returned and not followed, and no proxy is used. */
#ifndef EDDY_CLIENT_H
#define EDDY_CLIENT_H

#include <eddy/breaker.h>
#include <eddy/task.h>

/* How hosts are treated. Calls with equal options share a host's connections and limits. */
typedef struct {
    unsigned connections;          /* to one host from one loop; default 64 */
    unsigned queue_limit;          /* calls that wait for one of those; default 1,024 */
    eddy_duration connect_timeout; /* with the TLS handshake; default 5 s */
    eddy_duration idle_timeout;    /* default 4 s, or less if the host announces less */

    const char *ca_file;              /* PEM; default: the system's roots */
    const char *cert_file, *key_file; /* for a host that asks for a certificate */

    /* It counts calls that got no proper answer, whatever status a proper one has. Only its five
     * thresholds are used. */
    eddy_breaker_options breaker;
    bool no_breaker;
} eddy_client_options;

typedef struct {
    const char *name, *value;
} eddy_client_header;

/* `.headers = EDDY_HEADERS({"Accept", "text/csv"}, {"X-Tenant", tenant})` */
#define EDDY_HEADERS(...) ((const eddy_client_header[]){__VA_ARGS__, {NULL, NULL}})

/* All of it is borrowed until the call returns. */
typedef struct {
    const char *url;
    const char *method;                /* default GET, or POST if there is a body */
    const eddy_client_header *headers; /* NULL, or ended by a NULL name */
    eddy_slice body;

    eddy_duration timeout; /* in all, and never past the task's deadline; default 30 s */
    size_t reply_limit;    /* on the reply's body once decompressed; default 8 MiB */

    /* A request is sent again, once, if a connection that was kept alive closes before any reply
     * and its method is GET, HEAD, OPTIONS, PUT or DELETE. This allows it for any method. */
    bool idempotent;

    const eddy_client_options *client; /* NULL for the defaults */
} eddy_client_request;

/* All of it belongs to the calling task's arena. */
typedef struct {
    eddy_status outcome; /* what eddy_fetch() returns */
    const char *error;   /* its message, or NULL */

    int status;                        /* 0 unless the host sent one, even after a failure */
    const eddy_client_header *headers; /* ended by a NULL name */
    eddy_slice body;                   /* with a NUL behind it; empty after a failure */
} eddy_client_reply;

/* Sends a request and waits for the whole reply. Any HTTP status, 500 too, is EDDY_OK.
 *
 * Nothing was sent:
 * EDDY_EINVAL     the URL, the method or a header is not valid
 * EDDY_EBUSY      the host's queue is full
 * EDDY_EBREAKER   the host's breaker is open
 * EDDY_EDNS, EDDY_ECONNECT, EDDY_ETLS
 *
 * The host may have acted on the request:
 * EDDY_ECLOSED    the connection was lost before a reply began
 * EDDY_EPROTOCOL  the reply is malformed or cut short
 * EDDY_ELIMIT     its body is over `reply_limit`, or its head over 64 KiB or 256 lines
 * EDDY_ETIMEDOUT, EDDY_ECANCELED */
EDDY_MUST_CHECK eddy_status eddy_fetch(const eddy_client_request *request,
                                       eddy_client_reply *reply);

/* Makes all the requests at once and waits until each has ended. One's failure does not affect the
 * others, so see each reply's `outcome`. */
void eddy_fetch_all(const eddy_client_request *requests, size_t count, eddy_client_reply *replies);

/* NULL if `url` can be fetched, or else a static "must be ...". It fits a setting's `check`. */
const char *eddy_client_check_url(const char *url);

/* Whether the call succeeded with a status of 2xx. */
bool eddy_client_reply_ok(const eddy_client_reply *reply);

/* The first header of this name, in any letter case, or NULL. */
const char *eddy_client_reply_header(const eddy_client_reply *reply, const char *name);

#endif
