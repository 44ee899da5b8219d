/* TLS on a connection. OpenSSL sees only memory, never the socket. Every record that arrives is
 * decrypted at once, so no plain text can be stranded inside the library. */
#include "net/conn_state.h"
#include "net/tls_context.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <pthread.h>

enum {
    LEAST_READ_ROOM = 1024,
    SEAL_LIMIT = 128 * 1024, /* at a time, so that large output is not held twice */
};

static BIO_METHOD *wire_method;

static int wire_read(BIO *wire, char *out, size_t room, size_t *taken)
{
    eddy__tls *tls = ((eddy__conn *)BIO_get_data(wire))->tls;
    BIO_clear_retry_flags(wire);
    *taken = eddy_slice_first(tls->incoming, room).len;
    if (*taken == 0) {
        BIO_set_retry_read(wire);
        return 0;
    }
    memcpy(out, tls->incoming.data, *taken);
    tls->incoming = eddy_slice_skip(tls->incoming, *taken);
    return 1;
}

static int wire_write(BIO *wire, const char *bytes, size_t len, size_t *written)
{
    eddy__conn *conn = BIO_get_data(wire);
    if (conn->tls->outgoing.data == NULL)
        eddy__buffer_borrow(conn->io.loop, &conn->tls->outgoing);
    eddy_buffer_append(&conn->tls->outgoing, (eddy_slice){bytes, len});
    *written = len;
    return 1;
}

static long wire_control(BIO *wire, int command, long number, void *pointer)
{
    (void)wire, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void make_wire_method(void)
{
    wire_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "eddy connection");
    EDDY__ASSERT(wire_method != NULL);
    BIO_meth_set_read_ex(wire_method, wire_read);
    BIO_meth_set_write_ex(wire_method, wire_write);
    BIO_meth_set_ctrl(wire_method, wire_control);
}

static void fail(eddy__conn *conn, const char *reason)
{
    eddy__tls *tls = conn->tls;
    conn->input_ended = true;
    if (conn->error != 0 && tls->established)
        return;
    eddy_buffer message = {0};
    eddy_buffer_printf(&message, "TLS %s: %s", tls->established ? "failed" : "handshake failed",
                       reason);
    long verdict = SSL_get_verify_result(tls->ssl);
    if (verdict != X509_V_OK && SSL_get_verify_mode(tls->ssl) != SSL_VERIFY_NONE)
        eddy_buffer_printf(&message, " (%s)", X509_verify_cert_error_string(verdict));
    free(tls->failure);
    tls->failure = message.data;
    conn->error = EPROTO;
}

static void decrypt(eddy__conn *conn, eddy_slice bytes)
{
    eddy__tls *tls = conn->tls;
    eddy_buffer *plain = &conn->input;
    if (conn->input_ended)
        return;
    if (plain->data == NULL)
        eddy__buffer_borrow(conn->io.loop, plain);
    tls->incoming = bytes;
    ERR_clear_error();
    int outcome = tls->established ? 1 : SSL_do_handshake(tls->ssl);
    tls->established = outcome > 0;
    size_t queued = tls->outgoing.len;
    while (outcome > 0 && (tls->incoming.len > 0 || SSL_pending(tls->ssl) > 0)) {
        size_t len = 0;
        char *room = eddy_buffer_reserve(plain, tls->incoming.len + LEAST_READ_ROOM);
        outcome = SSL_read_ex(tls->ssl, room, plain->capacity - plain->len, &len);
        plain->len += len;
        conn->offer_due |= len > 0;
    }
    int error = outcome > 0 ? SSL_ERROR_NONE : SSL_get_error(tls->ssl, outcome);
    if (error == SSL_ERROR_ZERO_RETURN && tls->established)
        conn->input_ended = true;
    else if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ)
        fail(conn, eddy__tls_reason());
    else if (tls->outgoing.len > queued && SSL_version(tls->ssl) < TLS1_3_VERSION)
        fail(conn, "the peer tried to renegotiate"); /* or refusals could pile up unread */
    tls->incoming = (eddy_slice){0};
    if (plain->len == 0)
        eddy__buffer_return(conn->io.loop, plain);
}

void eddy__tls_receive(eddy__conn *conn, eddy_slice bytes)
{
    if (!conn->tls->started) {
        conn->tls->started = true;
        eddy_buffer held = conn->input;
        conn->input = (eddy_buffer){0};
        decrypt(conn, eddy_buffer_slice(&held));
        eddy__buffer_return(conn->io.loop, &held);
    }
    if (bytes.len > 0)
        decrypt(conn, bytes);
    if (conn->wire_ended)
        eddy__tls_receive_end(conn);
}

/* After the handshake, an end without close_notify is an ordinary one. Many peers send none, and
 * the protocols above know where their messages end. */
void eddy__tls_receive_end(eddy__conn *conn)
{
    if (!conn->tls->established && conn->tls->failure == NULL)
        fail(conn, "the peer closed the connection");
}

void eddy__tls_seal(eddy__conn *conn)
{
    eddy__tls *tls = conn->tls;
    if (tls->failure || tls->finished)
        eddy__buffer_return(conn->io.loop, &conn->output);
    if (!eddy__tls_is_usable(tls) || conn->write_failed)
        return;
    eddy_slice plain = eddy_slice_first(eddy_buffer_slice(&conn->output), SEAL_LIMIT);
    size_t written;
    if (plain.len > 0 && !SSL_write_ex(tls->ssl, plain.data, plain.len, &written)) {
        fail(conn, eddy__tls_reason());
        conn->write_failed = true;
        eddy__conn_attend_soon(conn);
        return;
    }
    eddy_buffer_consume(&conn->output, plain.len);
    if (conn->ending && conn->output.len == 0) {
        SSL_shutdown(tls->ssl);
        ERR_clear_error();
        tls->finished = true;
    }
}

static bool name_host(const eddy__tls *tls, const char *host)
{
    eddy__address address;
    if (host == NULL || host[0] == '\0')
        return !tls->context->checks_host;
    if (eddy__address_parse(host, 0, &address) == EDDY_ENOTFOUND)
        SSL_set_tlsext_host_name(tls->ssl, host); /* SNI is only for names */
    SSL_set_hostflags(tls->ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return !tls->context->checks_host || SSL_set1_host(tls->ssl, host);
}

void eddy__conn_start_tls(eddy__conn *conn, eddy__tls_context *context, const char *host,
                          void (*secured)(void *owner))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_wire_method);
    EDDY__ASSERT(conn->tls == NULL);
    eddy__tls *tls = conn->tls = EDDY__NEW(eddy__tls);
    tls->context = eddy__tls_context_ref(context);
    tls->secured = secured;
    tls->outgoing = conn->output;
    conn->output = (eddy_buffer){0};

    tls->ssl = eddy__tls_ssl_new(context);
    BIO *wire = BIO_new(wire_method);
    EDDY__ASSERT(tls->ssl != NULL && wire != NULL);
    BIO_set_data(wire, conn);
    BIO_set_init(wire, 1);
    SSL_set_bio(tls->ssl, wire, wire);
    (context->server ? SSL_set_accept_state : SSL_set_connect_state)(tls->ssl);
    if (!context->server && !name_host(tls, host))
        fail(conn, "verify-full needs the name of the host");
    eddy__conn_attend_soon(conn);
}

void eddy__tls_free(eddy__tls *tls)
{
    if (tls == NULL)
        return;
    SSL_free(tls->ssl);
    eddy__tls_context_unref(tls->context);
    eddy_buffer_free(&tls->outgoing);
    free(tls->failure);
    free(tls);
}

bool eddy__conn_is_tls(const eddy__conn *conn)
{
    return conn->tls != NULL;
}

static SSL *established(const eddy__conn *conn)
{
    return conn->tls && conn->tls->established ? conn->tls->ssl : NULL;
}

eddy_slice eddy__conn_tls_alpn(const eddy__conn *conn)
{
    const unsigned char *name = NULL;
    unsigned len = 0;
    if (established(conn))
        SSL_get0_alpn_selected(conn->tls->ssl, &name, &len);
    return (eddy_slice){(const char *)name, len};
}

bool eddy__conn_tls_describe(const eddy__conn *conn, eddy_buffer *out)
{
    SSL *ssl = established(conn);
    if (ssl == NULL)
        return false;
    eddy_buffer_printf(out, "%s/%s", SSL_get_version(ssl), SSL_get_cipher_name(ssl));
    int group = (int)SSL_get_negotiated_group(ssl);
    if (group != NID_undef && !(group & TLSEXT_nid_unknown))
        eddy_buffer_printf(out, "/ECDH=%s", OBJ_nid2sn(group));
    return true;
}

bool eddy__conn_tls_peer_name(const eddy__conn *conn, eddy_buffer *out)
{
    SSL *ssl = established(conn);
    const X509 *certificate = ssl ? SSL_get0_peer_certificate(ssl) : NULL;
    if (certificate == NULL || SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE ||
        SSL_get_verify_result(ssl) != X509_V_OK)
        return false;
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (at < 0)
        return false;
    unsigned char *name = NULL;
    int len =
        ASN1_STRING_to_UTF8(&name, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    /* With a NUL inside, the name would pass for a shorter one. */
    bool usable = len > 0 && memchr(name, '\0', (size_t)len) == NULL;
    if (usable)
        eddy_buffer_append(out, (eddy_slice){(const char *)name, (size_t)len});
    OPENSSL_free(name);
    return usable;
}
