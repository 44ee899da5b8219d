/* TLS for connections, in both roles. */
#ifndef EDDY_NET_TLS_H
#define EDDY_NET_TLS_H

#include "net/conn.h"

/* Certificates and settings. It never changes, and any thread may use it. */
typedef struct eddy__tls_context eddy__tls_context;

/* libpq's sslmode. Whether to use TLS is the caller's choice; here it sets the checks:
 *
 *                  as a client                           as a server
 *   up to REQUIRE  none; but REQUIRE with a `ca_file`    with a `ca_file`, checks a certificate
 *                  is VERIFY_CA, as in libpq             if the client shows one
 *   VERIFY_CA      the chain                             demands a valid certificate
 *   VERIFY_FULL    the chain and the host's name         the same */
typedef enum {
    EDDY__TLS_DISABLE,
    EDDY__TLS_ALLOW,
    EDDY__TLS_PREFER,
    EDDY__TLS_REQUIRE,
    EDDY__TLS_VERIFY_CA,
    EDDY__TLS_VERIFY_FULL,
} eddy__tls_mode;

/* Reads "disable", "verify-full" and the like, in any letter case. */
bool eddy__tls_mode_parse(eddy_slice text, eddy__tls_mode *mode);

/* NULL and "" both mean the default. Files are PEM. */
typedef struct {
    bool server;
    eddy__tls_mode mode;
    const char *ca_file;   /* default for a client, or "system": the system's roots */
    const char *crl_file;  /* revoked certificates */
    const char *cert_file; /* with its chain; a server needs one */
    const char *key_file;  /* default: the key is in `cert_file` */
    const char *key_password;
    const char *protocols;     /* a list of tlsv1.0 to tlsv1.3, "secure" (default) or "all" */
    const char *ciphers;       /* OpenSSL's syntax, or default, secure, fast, normal or all */
    const char *tls13_ciphers; /* separated by colons */
    const char *ecdh_curve;    /* "auto" (default), "none", or names separated by colons */
    const char *dhe_params;    /* "auto" (default), "none" or "legacy" */
    const char *alpn;          /* one protocol; a server refuses a client that offers only others */
} eddy__tls_options;

/* Reads the files, so it blocks briefly. The caller holds one reference, and so does each
 * connection that uses the context. EDDY_ETLS names the file or setting at fault. */
EDDY_MUST_CHECK eddy_status eddy__tls_context_new(const eddy__tls_options *options,
                                                  eddy__tls_context **context);
eddy__tls_context *eddy__tls_context_ref(eddy__tls_context *context); /* NULL is allowed */
void eddy__tls_context_unref(eddy__tls_context *context);             /* NULL is allowed */

/* A reference to the client context that has no files and checks nothing. It is set up at its first
 * handshake, so a process whose servers offer no TLS is spared OpenSSL's megabytes. */
eddy__tls_context *eddy__tls_context_unchecked(void);

/* Whether both were made from the same options and the same contents of files. NULL is allowed. */
bool eddy__tls_context_equal(const eddy__tls_context *a, const eddy__tls_context *b);

/* Starts the handshake on a connection that has a handler, in the context's role. Output queued
 * before this call goes out plain, and later output waits for the handshake. Input that is held, or
 * that the present on_data does not consume, is taken as the first bytes of TLS: a protocol that
 * asks before it upgrades must itself refuse bytes that came with the request.
 *
 * A client names the `host` that it meant to reach, for SNI and VERIFY_FULL; it is copied.
 * `secured(owner)`, which may be NULL, comes before any more on_data. A failed handshake is
 * on_end(EDDY_ETLS), with eddy_last_error(). The owner bounds the time. */
void eddy__conn_start_tls(eddy__conn *conn, eddy__tls_context *context, const char *host,
                          void (*secured)(void *owner));

bool eddy__conn_is_tls(const eddy__conn *conn);

/* The protocol agreed by ALPN; empty if none. It lasts as long as the connection. */
eddy_slice eddy__conn_tls_alpn(const eddy__conn *conn);

/* Each appends to `out`, or returns false if there is no such thing.
 *
 * describe    "TLSv1.3/TLS_AES_256_GCM_SHA384/ECDH=X25519"
 * peer_name   the common name in the peer's certificate, if that was verified */
bool eddy__conn_tls_describe(const eddy__conn *conn, eddy_buffer *out);
bool eddy__conn_tls_peer_name(const eddy__conn *conn, eddy_buffer *out);

#endif
