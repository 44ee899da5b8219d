/* What a TLS context is made of, for the files of this folder. */
#ifndef EDDY_NET_TLS_CONTEXT_H
#define EDDY_NET_TLS_CONTEXT_H

#include "net/tls.h"

#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <stdatomic.h>

struct eddy__tls_context {
    atomic_uint references;
    SSL_CTX *ssl;
    bool server;
    bool checks_host;
    eddy_buffer alpn; /* as on the wire */
    unsigned char fingerprint[SHA256_DIGEST_LENGTH];
};

SSL *eddy__tls_ssl_new(eddy__tls_context *context);

/* The first cause in OpenSSL's error queue, which this empties. The text is static. */
const char *eddy__tls_reason(void);

#endif
