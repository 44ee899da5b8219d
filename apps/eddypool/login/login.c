#include "login/attempt.h"

enum {
    TLS_HANDSHAKE_RECORD = 0x16,
    ANSWER_LIMIT = 65535, /* as PostgreSQL's, which leaves room for a token as the password */
    HEADER_BYTES_SHOWN = 8,
};

void login_log(struct login *login, eddy_log_level level, const char *format, ...)
{
    eddy_buffer text = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&text, format, args);
    va_end(args);
    login->handler->log(login->owner, level, eddy_buffer_text(&text));
    eddy_buffer_free(&text);
}

void login_hold(struct login *login)
{
    login->holds++;
}

void login_let_go(struct login *login)
{
    if (--login->holds != 0 || login->stage != LOGIN_ENDED)
        return;
    eddy__challenge_clear(&login->challenge);
    eddy__secret_free(login->queried_secret);
    eddy_arena_free(login->arena);
    config_release(login->config);
    free(login);
}

static void end(struct login *login)
{
    login->stage = LOGIN_ENDED;
    eddy__alarm_stop(&login->deadline);
    authenticate_stop(login);
}

static void fail(struct login *login, const char *reason, bool tell_client)
{
    /* The reason may be eddy_last_error(), which the steps below are free to overwrite. */
    char *kept = eddy__copy_text(reason);
    end(login);
    login->handler->on_failed(login->owner, kept, tell_client);
    free(kept);
}

void login_refuse(struct login *login, const char *reason)
{
    fail(login, reason, true);
}

void login_accept(struct login *login, const struct login_result *result)
{
    end(login);
    login->handler->on_authenticated(login->owner, result);
}

static void refuse_header(struct login *login, eddy_slice bytes)
{
    eddy_buffer reason = {0};
    eddy_buffer_append_text(&reason, "bad packet header: '");
    /* Once a password has been asked for, the bytes behind the header may be part of it. */
    size_t shown = login->stage == LOGIN_OPENING ? HEADER_BYTES_SHOWN : EDDY__PG_HEADER_SIZE;
    eddy_buffer_append_hex(&reason, eddy_slice_first(bytes, shown));
    eddy_buffer_append_byte(&reason, '\'');
    login_refuse(login, eddy_buffer_text(&reason));
    eddy_buffer_free(&reason);
}

static bool offers_tls(const struct login *login)
{
    return login->config->login->tls != NULL && !eddy__address_is_unix(&login->address);
}

/* Without a request first, only ALPN shows that the client meant to speak to PostgreSQL. */
static void check_direct_tls(void *owner)
{
    struct login *login = owner;
    login_hold(login);
    if (!eddy_slice_is(eddy__conn_tls_alpn(login->conn), POSTGRESQL_ALPN))
        login_refuse(login, "direct TLS requires the ALPN protocol \"" POSTGRESQL_ALPN "\"");
    login_let_go(login);
}

/* Bytes that came along were not encrypted, yet would be read as if they had been. */
static void answer_tls_request(struct login *login, bool bytes_follow)
{
    if (login->asked_for_tls) {
        login_refuse(login, "SSL req inside SSL");
    } else if (bytes_follow) {
        login_refuse(login, "received unencrypted data after SSL request");
    } else if (offers_tls(login)) {
        eddy__conn_write(login->conn, EDDY_LITERAL("S"));
        eddy__conn_start_tls(login->conn, login->config->login->tls, NULL, NULL);
    } else {
        eddy__conn_write(login->conn, EDDY_LITERAL("N"));
    }
    login->asked_for_tls = true;
}

static void decline_gss_request(struct login *login, bool bytes_follow)
{
    if (login->asked_for_gss)
        login_refuse(login, "client re-sent GSSAPI encryption request");
    else if (bytes_follow)
        login_refuse(login, "received unencrypted data after GSSAPI encryption request");
    else
        eddy__conn_write(login->conn, EDDY_LITERAL("N"));
    login->asked_for_gss = true;
}

static void take_startup(struct login *login, const eddy__pg_startup *packet)
{
    const struct settings *settings = &login->config->settings;
    if (settings->client_tls.sslmode >= EDDY__TLS_REQUIRE && offers_tls(login) &&
        !eddy__conn_is_tls(login->conn)) {
        login_refuse(login, "SSL required");
        return;
    }
    login->arena = eddy_arena_new();
    struct startup *startup = &login->startup;
    const char *refusal =
        startup_read(startup, login->arena, packet, settings, login->conn) == EDDY_OK
            ? login->handler->on_named(login->owner, startup->database, startup->user)
            : eddy_last_error();
    if (refusal != NULL)
        login_refuse(login, refusal);
    else
        authenticate_begin(login);
}

static void take_opening(struct login *login, const eddy__pg_message *message, eddy_slice bytes)
{
    eddy__pg_startup packet;
    bool valid = eddy__pg_decode_startup(message->body, &packet);
    uint32_t major_version = packet.code >> 16;
    if (valid && packet.code == EDDY__PG_SSL_REQUEST) {
        answer_tls_request(login, bytes.len > message->size);
    } else if (valid && packet.code == EDDY__PG_GSS_REQUEST) {
        decline_gss_request(login, bytes.len > message->size);
    } else if (valid && packet.code == EDDY__PG_CANCEL_REQUEST) {
        end(login);
        login->handler->on_cancel_request(login->owner, packet.key);
    } else if (valid && major_version == 3) {
        take_startup(login, &packet);
    } else if (major_version == 3) {
        login_refuse(login, "invalid startup packet layout: expected terminator as last byte");
    } else if (major_version == 2) {
        login_refuse(login, "old V2 protocol not supported");
    } else {
        refuse_header(login, bytes);
    }
}

/* Gives the size of the message that it took, or 0. */
static size_t take_message(struct login *login, eddy_slice bytes)
{
    eddy__pg_message message;
    bool opening = login->stage == LOGIN_OPENING;
    eddy__pg_framing framing = opening ? eddy__pg_peek_startup(bytes, &message)
                                       : eddy__pg_peek(bytes, ANSWER_LIMIT, &message);
    if (framing == EDDY__PG_NO_HEADER)
        return 0;
    if (!opening && message.type == '\0')
        login_refuse(login, "client re-sent startup pkt");
    else if (framing == EDDY__PG_BAD_SIZE)
        refuse_header(login, bytes);
    else if (framing == EDDY__PG_PARTIAL)
        return 0;
    else if (opening)
        take_opening(login, &message, bytes);
    else if (message.type == 'p')
        authenticate_answer(login, message.body);
    else if (message.type == 'X')
        fail(login, "client close request", false);
    else
        login_refuse(login, "bad packet");
    return framing == EDDY__PG_WHOLE ? message.size : 0;
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    struct login *login = owner;
    bool is_first = !login->heard;
    login->heard = true;
    if (is_first && bytes.data[0] == TLS_HANDSHAKE_RECORD && offers_tls(login)) {
        login->asked_for_tls = true;
        eddy__conn_start_tls(login->conn, login->config->login->tls, NULL, check_direct_tls);
        return 0;
    }

    login_hold(login);
    size_t consumed = 0;
    while (login->stage == LOGIN_OPENING || login->stage == LOGIN_ASKING) {
        size_t size = take_message(login, eddy_slice_skip(bytes, consumed));
        if (size == 0)
            break;
        consumed += size;
    }
    login_let_go(login);
    return consumed;
}

static void on_end(void *owner, eddy_status why)
{
    struct login *login = owner;
    login_hold(login);
    if (why == EDDY_ETLS) {
        login_log(login, EDDY_LOG_WARNING, "TLS handshake error: %s", eddy_last_error());
        fail(login, "failed to accept SSL", false);
    } else {
        fail(login, login->heard ? "client unexpected eof" : NULL, false);
    }
    login_let_go(login);
}

static void on_deadline(eddy__alarm *alarm)
{
    struct login *login = EDDY__OWNER(alarm, struct login, deadline);
    login_hold(login);
    login_refuse(login,
                 login->query ? "client_login_timeout (server down)" : "client_login_timeout");
    login_let_go(login);
}

struct login *login_start(eddy__conn *conn, const struct config *config,
                          const struct login_handler *handler, void *owner)
{
    static const eddy__conn_handler conn_handler = {.on_data = on_data, .on_end = on_end};

    struct login *login = EDDY__NEW(struct login);
    login->conn = conn;
    login->config = config_retain(config);
    login->handler = handler;
    login->owner = owner;
    eddy__conn_peer_address(conn, &login->address);
    eddy__conn_set_handler(conn, &conn_handler, login);

    eddy_loop *loop = eddy__conn_loop(conn);
    eddy_duration timeout = config->settings.client_login_timeout;
    if (timeout != 0)
        eddy__alarm_set(loop, &login->deadline, eddy_loop_now(loop) + timeout, on_deadline);
    return login;
}

void login_abort(struct login *login)
{
    login_hold(login);
    end(login);
    login_let_go(login);
}
