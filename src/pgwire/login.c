#include "pgwire/login.h"

#include "pgwire/encode.h"
#include "pgwire/exchange.h"

/* The transcript is SCRAM's AuthMessage. It begins with our first message, which names no user
 * because PostgreSQL takes the one from the start-up packet. */
#define FIRST_MESSAGE_PREFIX "n=,r="

enum {
    AWAIT_METHOD,
    AWAIT_SALT,
    AWAIT_KEYS,
    AWAIT_SIGNATURE,
    AWAIT_OK,
};

enum {
    SASL_MESSAGE_LIMIT = 4096,
};

static eddy__login_step fail(const char *why)
{
    eddy_fail(EDDY_EDENIED, "server login failed: %s", why);
    return EDDY__LOGIN_FAILED;
}

static eddy__login_step wrong_type(void)
{
    return fail("wrong password type");
}

static eddy__login_step send_password(eddy__login *login, const char *password, eddy_buffer *out)
{
    eddy__pg_put_message(out, 'p', (eddy_slice){password, strlen(password) + 1});
    login->stage = AWAIT_OK;
    return EDDY__LOGIN_CONTINUE;
}

static eddy__login_step begin_scram(eddy__login *login, eddy__pg_cursor mechanisms,
                                    eddy_buffer *out)
{
    eddy_slice name;
    do {
        name = eddy__pg_read_string(&mechanisms);
        if (name.len == 0)
            return fail("the server does not offer " EDDY__SCRAM_MECHANISM);
    } while (!eddy_slice_is(name, EDDY__SCRAM_MECHANISM));

    eddy_buffer_append_text(&login->transcript, FIRST_MESSAGE_PREFIX);
    eddy__scram_append_nonce(&login->transcript);

    eddy_slice no_binding = EDDY_LITERAL("n,,");
    size_t mark = eddy__pg_begin(out, 'p');
    eddy__pg_put_string(out, name);
    eddy__pg_put_u32(out, (uint32_t)(no_binding.len + login->transcript.len));
    eddy_buffer_append(out, no_binding);
    eddy_buffer_append(out, eddy_buffer_slice(&login->transcript));
    eddy__pg_end(out, mark);
    login->stage = AWAIT_SALT;
    return EDDY__LOGIN_CONTINUE;
}

static bool has_secret(const eddy__login *login, eddy__secret_kind kind)
{
    return login->secret != NULL && eddy__secret_kind_of(login->secret) == kind;
}

static eddy__login_step answer_method(eddy__login *login, uint32_t code, eddy__pg_cursor cursor,
                                      eddy_buffer *out)
{
    if (code != EDDY__AUTH_PASSWORD && code != EDDY__AUTH_MD5 && code != EDDY__AUTH_SASL)
        return fail("the server asks for an unsupported authentication method");
    if (login->secret == NULL && !login->keys.has_client_key)
        return fail("the server asks for a password, but none is known");

    bool is_plain = has_secret(login, EDDY__SECRET_PLAIN);
    if (code == EDDY__AUTH_PASSWORD)
        return is_plain ? send_password(login, login->secret, out) : wrong_type();
    if (code == EDDY__AUTH_SASL)
        return is_plain || login->keys.has_client_key ? begin_scram(login, cursor, out)
                                                      : wrong_type();

    if (!is_plain && !has_secret(login, EDDY__SECRET_MD5))
        return wrong_type();
    if (cursor.rest.len != 4)
        return fail("malformed MD5 challenge");
    char answer[EDDY__MD5_TEXT_SIZE];
    eddy__md5_answer(login->user, login->secret, cursor.rest, answer);
    return send_password(login, answer, out);
}

static eddy__login_step take_salt(eddy__login *login, eddy_slice message, eddy_buffer *out)
{
    eddy_slice rest = message;
    eddy_slice nonce, salt, iterations;
    eddy__scram_keys wanted = {0};
    if (message.len > SASL_MESSAGE_LIMIT || !eddy__scram_attribute(&rest, 'r', &nonce) ||
        !eddy__scram_attribute(&rest, 's', &salt) ||
        !eddy__scram_attribute(&rest, 'i', &iterations) ||
        !eddy__scram_read_salt(iterations, salt, &wanted))
        return fail("malformed or oversized SCRAM challenge");
    eddy_slice ours =
        eddy_slice_skip(eddy_buffer_slice(&login->transcript), strlen(FIRST_MESSAGE_PREFIX));
    if (!eddy_slice_equal(eddy_slice_first(nonce, ours.len), ours))
        return fail("the SCRAM nonce is not ours");

    eddy_buffer_append_byte(&login->transcript, ',');
    eddy_buffer_append(&login->transcript, message);
    eddy_buffer_append_text(&login->transcript, ",c=biws,r=");
    eddy_buffer_append(&login->transcript, nonce);
    login->final_size = strlen("c=biws,r=") + nonce.len;

    if (login->keys.has_client_key && eddy__scram_same_salt(&login->keys, &wanted)) {
        eddy__login_resume(login, out);
        return EDDY__LOGIN_CONTINUE;
    }
    if (!has_secret(login, EDDY__SECRET_PLAIN))
        return fail("wrong password type (the server holds another SCRAM secret)");
    login->keys = wanted;
    login->stage = AWAIT_KEYS;
    return EDDY__LOGIN_DERIVE;
}

void eddy__login_resume(eddy__login *login, eddy_buffer *out)
{
    eddy_slice transcript = eddy_buffer_slice(&login->transcript);
    uint8_t proof[EDDY__SCRAM_KEY_SIZE];
    memcpy(proof, login->keys.client_key, sizeof(proof));
    eddy__scram_mask(&login->keys, transcript, proof);

    size_t mark = eddy__pg_begin(out, 'p');
    eddy_buffer_append(out, eddy_slice_skip(transcript, transcript.len - login->final_size));
    eddy_buffer_append_text(out, ",p=");
    eddy__scram_append_base64(out, proof, sizeof(proof));
    eddy__pg_end(out, mark);
    login->stage = AWAIT_SIGNATURE;
}

static eddy__login_step check_signature(eddy__login *login, eddy_slice message)
{
    eddy_slice text;
    uint8_t given[EDDY__SCRAM_KEY_SIZE], expected[EDDY__SCRAM_KEY_SIZE];
    eddy__scram_sign(login->keys.server_key, eddy_buffer_slice(&login->transcript), expected);
    if (!eddy__scram_attribute(&message, 'v', &text) || !eddy__scram_read_key(text, given) ||
        !eddy__secret_equal((eddy_slice){(char *)given, sizeof(given)},
                            (eddy_slice){(char *)expected, sizeof(expected)}))
        return fail("the server's SCRAM signature is wrong");
    login->stage = AWAIT_OK;
    return EDDY__LOGIN_CONTINUE;
}

eddy__login_step eddy__login_answer(eddy__login *login, eddy_slice body, eddy_buffer *out)
{
    eddy__pg_cursor cursor = {.rest = body};
    uint32_t code = eddy__pg_read_u32(&cursor);
    if (cursor.failed)
        return fail("malformed authentication request");

    /* In mid-SCRAM an OK is refused, or a server could pass without knowing the secret. */
    if (code == EDDY__AUTH_OK && (login->stage == AWAIT_METHOD || login->stage == AWAIT_OK))
        return EDDY__LOGIN_DONE;
    if (login->stage == AWAIT_METHOD)
        return answer_method(login, code, cursor, out);
    if (login->stage == AWAIT_SALT && code == EDDY__AUTH_SASL_CONTINUE)
        return take_salt(login, cursor.rest, out);
    if (login->stage == AWAIT_SIGNATURE && code == EDDY__AUTH_SASL_FINAL)
        return check_signature(login, cursor.rest);
    return fail("authentication request out of order");
}

void eddy__login_clear(eddy__login *login)
{
    eddy_buffer_free(&login->transcript);
    explicit_bzero(login, sizeof(*login));
}
