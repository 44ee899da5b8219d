/* A connection, socket or pipe, as a reader and a writer for tasks. */
#ifndef EDDY_STREAM_DUPLEX_H
#define EDDY_STREAM_DUPLEX_H

#include <eddy/stream.h>

#include "net/tls.h"

typedef struct eddy__duplex eddy__duplex;

typedef struct {
    const char *name;  /* static, for messages: "a socket" */
    bool is_pipe;      /* its writer ends it by closing */
    size_t read_ahead; /* bytes held for a reader that is not waiting */
    uint64_t limit;    /* for all input; 0: none */

    /* The input passed its limit, or the writer was abandoned; see eddy_last_error(). It is not
     * called after eddy__duplex_release(). May be NULL. */
    void (*on_fault)(void *arg, eddy_status why);
    void *arg;
} eddy__duplex_options;

/* Takes over `conn`, which is closed when the duplex is released and its streams are closed. */
eddy__duplex *eddy__duplex_new(eddy__conn *conn, const eddy__duplex_options *options);
void eddy__duplex_release(eddy__duplex *duplex); /* NULL is allowed */

/* Each may be taken once. */
eddy_reader *eddy__duplex_reader(eddy__duplex *duplex);
eddy_writer *eddy__duplex_writer(eddy__duplex *duplex);

bool eddy__duplex_has_writer(const eddy__duplex *duplex); /* NULL is allowed */

/* Whether it is waiting for the peer to send more or hang up. */
bool eddy__duplex_has_peer(const eddy__duplex *duplex);

/* Waits for a TLS handshake. */
EDDY_MUST_CHECK eddy_status eddy__duplex_secure(eddy__duplex *duplex, eddy__tls_context *context,
                                                const char *host);

/* Makes its streams fail with `why` and eddy_last_error(), and discards further input. */
void eddy__duplex_fail(eddy__duplex *duplex, eddy_status why); /* NULL is allowed */

#endif
