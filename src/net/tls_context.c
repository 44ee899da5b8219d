#include "net/tls_context.h"

#include "base/memory.h"

#include <openssl/err.h>
#include <pthread.h>

static const char *const mode_names[] = {"disable", "allow",     "prefer",
                                         "require", "verify-ca", "verify-full"};

bool eddy__tls_mode_parse(eddy_slice text, eddy__tls_mode *mode)
{
    for (size_t i = 0; i < EDDY__COUNT(mode_names); i++) {
        if (eddy_slice_is_nocase(text, mode_names[i])) {
            *mode = (eddy__tls_mode)i;
            return true;
        }
    }
    return false;
}

const char *eddy__tls_reason(void)
{
    unsigned long error = ERR_peek_error();
    const char *reason = ERR_SYSTEM_ERROR(error) ? strerrordesc_np(ERR_GET_REASON(error))
                                                 : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason ? reason : "not accepted";
}

static bool is_set(const char *setting)
{
    return setting != NULL && setting[0] != '\0';
}

static bool is(const char *setting, const char *word)
{
    return eddy_slice_is_nocase(eddy_slice_of(setting), word);
}

static eddy_status check(long succeeded, const char *what, const char *value)
{
    return succeeded > 0 ? EDDY_OK
                         : eddy_fail(EDDY_ETLS, "cannot use the TLS %s \"%s\": %s", what, value,
                                     eddy__tls_reason());
}

/* Bit 0 is TLS 1.0, and so on. 0 for an unknown name. */
static unsigned versions_named(eddy_slice name)
{
    static const struct {
        const char *name;
        unsigned versions;
    } names[] = {{"tlsv1.0", 1}, {"tlsv1.1", 2}, {"tlsv1.2", 4}, {"tlsv1.3", 8}, {"tlsv1", 15},
                 {"all", 15},    {"legacy", 15}, {"secure", 12}, {"default", 12}};
    for (size_t i = 0; i < EDDY__COUNT(names); i++) {
        if (eddy_slice_is_nocase(name, names[i].name))
            return names[i].versions;
    }
    return 0;
}

static eddy_status set_protocols(SSL_CTX *ssl, const char *list)
{
    static const uint64_t refusals[] = {SSL_OP_NO_TLSv1, SSL_OP_NO_TLSv1_1, SSL_OP_NO_TLSv1_2,
                                        SSL_OP_NO_TLSv1_3};
    unsigned chosen = 0;
    for (const char *rest = is_set(list) ? list : "secure"; *rest; rest += *rest != '\0') {
        eddy_slice name = {rest, strcspn(rest, ",: \t")};
        rest += name.len;
        bool without = eddy_slice_starts(name, "!");
        unsigned versions = versions_named(eddy_slice_skip(name, without));
        if (name.len > 0 && versions == 0)
            return eddy_fail(EDDY_ETLS,
                             "\"%.*s\" is not a TLS protocol: use tlsv1.0 to tlsv1.3, "
                             "secure or all",
                             EDDY_SLICE_ARGS(name));
        chosen = without ? (chosen ? chosen : 15) & ~versions : chosen | versions;
    }
    if (chosen == 0)
        return eddy_fail(EDDY_ETLS, "\"%s\" leaves no TLS protocol", list);
    SSL_CTX_set_min_proto_version(ssl, TLS1_VERSION + __builtin_ctz(chosen));
    for (size_t i = 0; i < EDDY__COUNT(refusals); i++) {
        if (!(chosen & 1U << i))
            SSL_CTX_set_options(ssl, refusals[i]);
    }
    return EDDY_OK;
}

static eddy_status set_ciphers(SSL_CTX *ssl, const eddy__tls_options *options)
{
    const char *list = options->ciphers;
    if (is(list, "all") || is(list, "insecure") || is(list, "legacy"))
        list = "ALL:!aNULL:!eNULL";
    if (is_set(list) && !is(list, "default") && !is(list, "secure") && !is(list, "fast") &&
        !is(list, "normal") && !is(list, "compat"))
        EDDY_TRY(check(SSL_CTX_set_cipher_list(ssl, list), "ciphers", list));
    list = options->tls13_ciphers;
    if (is_set(list))
        EDDY_TRY(check(SSL_CTX_set_ciphersuites(ssl, list), "1.3 ciphers", list));
    list = options->ecdh_curve;
    if (is_set(list) && !is(list, "auto") && !is(list, "none"))
        EDDY_TRY(check(SSL_CTX_set1_groups_list(ssl, list), "curve", list));
    list = options->dhe_params;
    if (is_set(list) && !is(list, "auto") && !is(list, "legacy") && !is(list, "none"))
        return eddy_fail(EDDY_ETLS, "DHE parameters must be auto, legacy or none, not \"%s\"",
                         list);
    SSL_CTX_set_dh_auto(ssl, !is(list, "none"));
    return EDDY_OK;
}

static eddy_status load_identity(SSL_CTX *ssl, const eddy__tls_options *options)
{
    const char *cert = options->cert_file;
    const char *key = is_set(options->key_file) ? options->key_file : cert;
    if (!is_set(cert))
        return options->server || is_set(key) ? eddy_fail(EDDY_ETLS, "TLS needs a certificate file")
                                              : EDDY_OK;
    EDDY_TRY(check(SSL_CTX_use_certificate_chain_file(ssl, cert), "certificate", cert));
    /* Even an empty password stops OpenSSL from asking at the terminal. */
    const char *password = options->key_password ? options->key_password : "";
    SSL_CTX_set_default_passwd_cb_userdata(ssl, (void *)password);
    int loaded = SSL_CTX_use_PrivateKey_file(ssl, key, SSL_FILETYPE_PEM);
    SSL_CTX_set_default_passwd_cb_userdata(ssl, NULL);
    return check(loaded > 0 && SSL_CTX_check_private_key(ssl), "key", key);
}

static eddy_status load_trust(SSL_CTX *ssl, const eddy__tls_options *options)
{
    const char *ca = options->ca_file, *crl = options->crl_file;
    bool demands = options->mode >= EDDY__TLS_VERIFY_CA;
    if (!demands && !(is_set(ca) && (options->server || options->mode == EDDY__TLS_REQUIRE)))
        return EDDY_OK;
    if (options->server && !is_set(ca))
        return eddy_fail(EDDY_ETLS, "checking clients' certificates needs a CA file");
    if (!is_set(ca) || strcmp(ca, "system") == 0)
        EDDY_TRY(check(SSL_CTX_set_default_verify_paths(ssl), "roots", "system"));
    else
        EDDY_TRY(check(SSL_CTX_load_verify_file(ssl, ca), "CA file", ca));
    if (options->server)
        SSL_CTX_set_client_CA_list(ssl, SSL_load_client_CA_file(ca));
    if (is_set(crl)) {
        EDDY_TRY(check(SSL_CTX_load_verify_file(ssl, crl), "revocation list", crl));
        X509_STORE_set_flags(SSL_CTX_get_cert_store(ssl),
                             X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
    }
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | (demands ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                       NULL);
    return EDDY_OK;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                           const unsigned char *offered, unsigned offered_len, void *arg)
{
    (void)ssl;
    const eddy_buffer *ours = arg;
    int outcome = SSL_select_next_proto((unsigned char **)chosen, chosen_len,
                                        (const unsigned char *)ours->data, (unsigned)ours->len,
                                        offered, offered_len);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static void set_alpn(eddy__tls_context *context, const char *name)
{
    if (!is_set(name))
        return;
    eddy_buffer *alpn = &context->alpn;
    EDDY__ASSERT(strlen(name) <= UINT8_MAX);
    eddy_buffer_append_byte(alpn, (char)strlen(name));
    eddy_buffer_append_text(alpn, name);
    if (context->server)
        SSL_CTX_set_alpn_select_cb(context->ssl, choose_protocol, alpn);
    else
        SSL_CTX_set_alpn_protos(context->ssl, (unsigned char *)alpn->data, (unsigned)alpn->len);
}

static void digest_file(EVP_MD_CTX *digest, const char *path)
{
    BIO *file = is_set(path) ? BIO_new_file(path, "re") : NULL;
    char block[4096];
    for (int len; file && (len = BIO_read(file, block, sizeof(block))) > 0;)
        EVP_DigestUpdate(digest, block, (size_t)len);
    OPENSSL_cleanse(block, sizeof(block));
    BIO_free(file);
}

static void take_fingerprint(eddy__tls_context *context, const eddy__tls_options *options)
{
    const char *files[] = {options->ca_file, options->crl_file, options->cert_file,
                           options->key_file};
    const char *settings[] = {options->server ? "server" : "client",
                              mode_names[options->mode],
                              options->protocols,
                              options->ciphers,
                              options->tls13_ciphers,
                              options->ecdh_curve,
                              options->dhe_params,
                              options->alpn,
                              options->ca_file};
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    EDDY__ASSERT(digest != NULL && EVP_DigestInit(digest, EVP_sha256()));
    for (size_t i = 0; i < EDDY__COUNT(settings); i++) {
        const char *text = settings[i] ? settings[i] : "";
        EVP_DigestUpdate(digest, text, strlen(text) + 1);
    }
    for (size_t i = 0; i < EDDY__COUNT(files); i++) {
        digest_file(digest, files[i]);
        EVP_DigestUpdate(digest, "", 1);
    }
    EVP_DigestFinal(digest, context->fingerprint, NULL);
    EVP_MD_CTX_free(digest);
}

static eddy_status configure(eddy__tls_context *context, const eddy__tls_options *options)
{
    SSL_CTX *ssl = context->ssl = SSL_CTX_new(TLS_method());
    EDDY_TRY(check(ssl != NULL, "library", OpenSSL_version(OPENSSL_VERSION)));
    /* Without resumption every peer is checked afresh, and no ticket key weakens old sessions. */
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET |
                                 SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    EDDY_TRY(set_protocols(ssl, options->protocols));
    EDDY_TRY(set_ciphers(ssl, options));
    EDDY_TRY(load_identity(ssl, options));
    EDDY_TRY(load_trust(ssl, options));
    set_alpn(context, options->alpn);
    take_fingerprint(context, options);
    return EDDY_OK;
}

eddy_status eddy__tls_context_new(const eddy__tls_options *options, eddy__tls_context **result)
{
    eddy__tls_context *context = EDDY__NEW(eddy__tls_context);
    context->references = 1;
    context->server = options->server;
    context->checks_host = !options->server && options->mode == EDDY__TLS_VERIFY_FULL;
    ERR_clear_error();
    eddy_status status = configure(context, options);
    ERR_clear_error();
    *result = status == EDDY_OK ? context : NULL;
    if (status != EDDY_OK)
        eddy__tls_context_unref(context);
    return status;
}

static eddy__tls_context unchecked = {.references = 1};

eddy__tls_context *eddy__tls_context_unchecked(void)
{
    return eddy__tls_context_ref(&unchecked);
}

static void configure_unchecked(void)
{
    EDDY__ASSERT(configure(&unchecked, &(eddy__tls_options){.mode = EDDY__TLS_PREFER}) == EDDY_OK);
}

SSL *eddy__tls_ssl_new(eddy__tls_context *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (context == &unchecked)
        pthread_once(&once, configure_unchecked);
    return SSL_new(context->ssl);
}

eddy__tls_context *eddy__tls_context_ref(eddy__tls_context *context)
{
    if (context)
        context->references++;
    return context;
}

void eddy__tls_context_unref(eddy__tls_context *context)
{
    if (context == NULL || --context->references > 0)
        return;
    SSL_CTX_free(context->ssl);
    eddy_buffer_free(&context->alpn);
    free(context);
}

bool eddy__tls_context_equal(const eddy__tls_context *a, const eddy__tls_context *b)
{
    return a == b ||
           (a && b && memcmp(a->fingerprint, b->fingerprint, sizeof(a->fingerprint)) == 0);
}
