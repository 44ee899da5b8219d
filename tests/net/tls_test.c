#include "net/peer.h"

#include "net/conn_state.h"
#include "net/tls.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <unistd.h>

/* Each file holds a key and a certificate that signs itself, so it serves as its own CA too. */
static char db_file[] = "/tmp/eddy-db-XXXXXX", user_file[] = "/tmp/eddy-user-XXXXXX";
static peer client, server;

static void write_identity(char *path, const char *name)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *certificate = X509_new();
    X509_NAME *subject = X509_get_subject_name(certificate);
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)name, -1, -1, 0);
    X509_set_issuer_name(certificate, subject);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha384());
    FILE *file = fdopen(mkstemp(path), "w");
    PEM_write_X509(file, certificate);
    PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL);
    fclose(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void on_secured(void *owner)
{
    ((peer *)owner)->secured++;
}

static void start(peer *self, eddy__tls_options options, const char *host)
{
    eddy__tls_context *context;
    options.server = self == &server;
    options.cert_file = options.server ? db_file : options.cert_file;
    assert_int_equal(eddy__tls_context_new(&options, &context), EDDY_OK);
    eddy__conn_start_tls(self->conn, context, host, on_secured);
    eddy__tls_context_unref(context);
}

static void part(void)
{
    peer_free(&client);
    peer_free(&server);
}

/* Whether a message gets through. The caller parts the peers. */
static bool shake_hands(eddy__tls_options as_client, const char *host, eddy__tls_options as_server)
{
    peers_join(&client, &server);
    start(&client, as_client, host);
    start(&server, as_server, NULL);
    eddy__conn_write(client.conn, EDDY_LITERAL("hello"));
    RUN_UNTIL(peer_got(&server, "hello") || (client.end == EDDY_ETLS && server.end == EDDY_ETLS));
    return peer_got(&server, "hello");
}

LOOP_TEST(checks_follow_the_mode)
{
    const struct {
        eddy__tls_options client, server;
        const char *host, *failure;
    } cases[] = {
        {{.mode = EDDY__TLS_REQUIRE}, {0}, "other.test", NULL},
        {{.mode = EDDY__TLS_REQUIRE, .ca_file = user_file}, {0}, "db.test", "self-signed"},
        {{.mode = EDDY__TLS_VERIFY_CA, .ca_file = db_file}, {0}, "other.test", NULL},
        {{.mode = EDDY__TLS_VERIFY_FULL, .ca_file = db_file}, {0}, "db.test", NULL},
        {{.mode = EDDY__TLS_VERIFY_FULL, .ca_file = db_file}, {0}, "other.test", "mismatch"},
        {{.mode = EDDY__TLS_VERIFY_FULL, .ca_file = db_file}, {0}, "127.0.0.1", "mismatch"},
        {{0}, {.mode = EDDY__TLS_REQUIRE, .ca_file = user_file}, NULL, NULL},
        {{0}, {.mode = EDDY__TLS_VERIFY_CA, .ca_file = user_file}, NULL, "certificate required"},
        {{.protocols = "tlsv1.2"}, {.protocols = "TLSv1.3"}, NULL, "protocol version"},
        {{.alpn = "h2"}, {.alpn = "postgresql"}, NULL, "application protocol"},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        assert_int_equal(shake_hands(cases[i].client, cases[i].host, cases[i].server),
                         cases[i].failure == NULL);
        assert_non_null(strstr(client.error, cases[i].failure ? cases[i].failure : ""));
        part();
    }
}

LOOP_TEST(session_describes_itself)
{
    assert_true(shake_hands((eddy__tls_options){.cert_file = user_file, .alpn = "postgresql"}, NULL,
                            (eddy__tls_options){.ca_file = user_file, .alpn = "postgresql"}));
    assert_true(client.secured == 1 && server.secured == 1);
    assert_true(eddy_slice_is(eddy__conn_tls_alpn(client.conn), "postgresql"));
    eddy_buffer out = {0};
    assert_false(eddy__conn_tls_peer_name(client.conn, &out));
    assert_true(eddy__conn_tls_peer_name(server.conn, &out));
    assert_true(eddy__conn_tls_describe(server.conn, &out));
    assert_true(eddy_slice_starts(eddy_buffer_slice(&out), "aliceTLSv1.3/TLS_"));
    eddy_buffer_free(&out);
    part();
}

LOOP_TEST(every_record_size_arrives_at_once_and_close_flushes)
{
    assert_true(shake_hands((eddy__tls_options){0}, NULL, (eddy__tls_options){0}));
    size_t total = 0;
    for (size_t size = 1; size < 70000; size += size / 4 + 1) {
        append_pattern(eddy__conn_output(server.conn), total, size);
        total += size;
        RUN_UNTIL(client.got.len == total);
    }
    append_pattern(eddy__conn_output(server.conn), total, 3000000);
    eddy__conn_close(server.conn);
    server.conn = NULL;
    RUN_UNTIL(client.end == EDDY_EEOF);
    assert_got_pattern(&client, total + 3000000);
    part();
}

LOOP_TEST(held_bytes_start_the_handshake_behind_plain_output)
{
    peers_join(&client, &server);
    eddy__conn_pause(server.conn);
    eddy__conn_write(client.conn, EDDY_LITERAL("?"));
    start(&client, (eddy__tls_options){0}, NULL);
    eddy__conn_write(client.conn, EDDY_LITERAL("secret"));
    RUN_UNTIL(eddy__conn_unread(server.conn).len > 1);
    server.take_limit = 1;
    eddy__conn_resume(server.conn);
    RUN_UNTIL(peer_got(&server, "?"));
    server.take_limit = 0;
    start(&server, (eddy__tls_options){0}, NULL);
    RUN_UNTIL(peer_got(&server, "?secret"));
    part();
}

LOOP_TEST(plain_text_or_a_hang_up_fails_the_handshake)
{
    for (size_t len = 0; len <= 16; len += 16) {
        peers_join(&client, &server);
        start(&server, (eddy__tls_options){0}, NULL);
        eddy__conn_write(client.conn, (eddy_slice){"GET / HTTP/1.1\r\n", len});
        eddy__conn_shutdown(client.conn);
        RUN_UNTIL(server.end != EDDY_OK);
        assert_true(server.end == EDDY_ETLS && server.got.len == 0 && server.secured == 0);
        part();
    }
}

/* Each polite refusal would be output for a peer that need never read it. */
LOOP_TEST(renegotiating_ends_the_connection)
{
    assert_true(
        shake_hands((eddy__tls_options){.protocols = "tlsv1.2"}, NULL, (eddy__tls_options){0}));
    SSL *ssl = client.conn->tls->ssl;
    SSL_clear_options(ssl, SSL_OP_NO_RENEGOTIATION);
    assert_int_equal(SSL_renegotiate(ssl), 1);
    SSL_do_handshake(ssl);
    eddy__conn_attend_soon(client.conn);
    RUN_UNTIL(server.end != EDDY_OK);
    assert_non_null(strstr(server.error, "renegotiate"));
    part();
}

LOOP_TEST(updating_keys_does_not)
{
    assert_true(shake_hands((eddy__tls_options){0}, NULL, (eddy__tls_options){0}));
    assert_int_equal(SSL_key_update(client.conn->tls->ssl, SSL_KEY_UPDATE_REQUESTED), 1);
    eddy__conn_write(client.conn, EDDY_LITERAL("!"));
    RUN_UNTIL(peer_got(&server, "hello!"));
    eddy__conn_write(server.conn, EDDY_LITERAL("bye"));
    RUN_UNTIL(peer_got(&client, "bye"));
    part();
}

LOOP_TEST(bad_settings_name_their_cause)
{
    const struct {
        eddy__tls_options options;
        const char *cause;
    } cases[] = {
        {{.server = true}, "certificate"},
        {{.cert_file = "/no/such.pem"}, "/no/such.pem"},
        {{.cert_file = db_file, .key_file = user_file}, user_file},
        {{.server = true, .cert_file = db_file, .mode = EDDY__TLS_VERIFY_CA}, "CA file"},
        {{.protocols = "tlsv1.2, sslv3"}, "sslv3"},
        {{.ciphers = "rot13"}, "rot13"},
        {{.ecdh_curve = "circle"}, "circle"},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        eddy__tls_context *context;
        assert_int_equal(eddy__tls_context_new(&cases[i].options, &context), EDDY_ETLS);
        assert_non_null(strstr(eddy_last_error(), cases[i].cause));
    }
}

int main(void)
{
    write_identity(db_file, "db.test");
    write_identity(user_file, "alice");
    const struct CMUnitTest tests[] = {
        WITH_LOOP(checks_follow_the_mode),
        WITH_LOOP(session_describes_itself),
        WITH_LOOP(every_record_size_arrives_at_once_and_close_flushes),
        WITH_LOOP(held_bytes_start_the_handshake_behind_plain_output),
        WITH_LOOP(plain_text_or_a_hang_up_fails_the_handshake),
        WITH_LOOP(renegotiating_ends_the_connection),
        WITH_LOOP(updating_keys_does_not),
        cmocka_unit_test(bad_settings_name_their_cause),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(db_file);
    unlink(user_file);
    return failures;
}
