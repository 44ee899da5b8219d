#include "pgwire/challenge.h"

#include "base/memory.h"
#include "pgwire/decode.h"
#include "pgwire/exchange.h"

#include <pthread.h>

enum {
    INVENTED_SALT_SIZE = 16,    /* as PostgreSQL's */
    SCRAM_MESSAGE_LIMIT = 1024, /* a stranger's nonce is kept twice and sent back */
};

static uint8_t salt_seed[EDDY__SCRAM_KEY_SIZE];

static void choose_salt_seed(void)
{
    eddy__random(salt_seed, sizeof(salt_seed));
}

static eddy__verdict fail(const char *why)
{
    eddy_fail(EDDY_EDENIED, "%s", why);
    return EDDY__VERDICT_FAILED;
}

static eddy__verdict sasl_failed(void)
{
    return fail("SASL authentication failed");
}

static eddy__verdict password_verdict(const eddy__challenge *challenge, bool matches)
{
    return matches && !challenge->doomed ? EDDY__VERDICT_PASSED
                                         : fail("password authentication failed");
}

static size_t begin_request(eddy_buffer *out, uint32_t code)
{
    size_t mark = eddy__pg_begin(out, 'R');
    eddy__pg_put_u32(out, code);
    return mark;
}

static void put_request(eddy_buffer *out, uint32_t code, eddy_slice data)
{
    size_t mark = begin_request(out, code);
    eddy_buffer_append(out, data);
    eddy__pg_end(out, mark);
}

/* The salt depends only on the name, so an unknown user's is as steady as a real one's. */
static void invent_salt(eddy__challenge *challenge)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_salt_seed);

    eddy__scram_keys invented = {.iterations = challenge->iterations,
                                 .salt_len = INVENTED_SALT_SIZE};
    eddy__scram_sign(salt_seed, eddy_slice_of(challenge->user), invented.salt);
    challenge->has_keys = eddy__scram_same_salt(&challenge->keys, &invented);
    if (!challenge->has_keys)
        challenge->keys = invented;
}

void eddy__challenge_begin(eddy__challenge *challenge, eddy_buffer *out)
{
    if (challenge->secret == NULL || challenge->secret[0] == '\0') {
        challenge->doomed = true;
        challenge->secret = "";
    }
    eddy__secret_kind kind = eddy__secret_kind_of(challenge->secret);
    if (kind == EDDY__SECRET_SCRAM) {
        challenge->has_keys = eddy__scram_parse_secret(challenge->secret, &challenge->keys);
        if (challenge->method == EDDY__CHALLENGE_MD5)
            challenge->method = EDDY__CHALLENGE_SCRAM;
    }

    if (challenge->method == EDDY__CHALLENGE_SCRAM) {
        challenge->doomed |= kind == EDDY__SECRET_MD5;
        if (kind != EDDY__SECRET_SCRAM)
            invent_salt(challenge);
        put_request(out, EDDY__AUTH_SASL, EDDY_LITERAL(EDDY__SCRAM_MECHANISM "\0\0"));
    } else if (challenge->method == EDDY__CHALLENGE_MD5) {
        eddy__random(challenge->md5_salt, sizeof(challenge->md5_salt));
        put_request(out, EDDY__AUTH_MD5, (eddy_slice){challenge->md5_salt, 4});
    } else {
        put_request(out, EDDY__AUTH_PASSWORD, (eddy_slice){0});
    }
}

static eddy__verdict check_md5(eddy__challenge *challenge, eddy_slice answer)
{
    char expected[EDDY__MD5_TEXT_SIZE];
    eddy__md5_answer(challenge->user, challenge->secret, (eddy_slice){challenge->md5_salt, 4},
                     expected);
    return password_verdict(challenge, eddy__secret_equal(answer, eddy_slice_of(expected)));
}

static eddy__verdict check_password(eddy__challenge *challenge, eddy_slice password)
{
    challenge->password = eddy__copy(password);
    if (challenge->method == EDDY__CHALLENGE_EXTERNAL)
        return EDDY__VERDICT_YOURS;

    eddy__secret_kind kind = eddy__secret_kind_of(challenge->secret);
    if (kind == EDDY__SECRET_SCRAM)
        return EDDY__VERDICT_DERIVE;
    char hashed[EDDY__MD5_TEXT_SIZE];
    if (kind == EDDY__SECRET_MD5) {
        eddy__md5_text(password, eddy_slice_of(challenge->user), hashed);
        password = eddy_slice_of(hashed);
    }
    bool matches = eddy__secret_equal(password, eddy_slice_of(challenge->secret));
    explicit_bzero(hashed, sizeof(hashed));
    return password_verdict(challenge, matches);
}

static bool is_printable(eddy_slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] < '!' || text.data[i] > '~')
            return false;
    }
    return text.len != 0;
}

static eddy__verdict send_salt(eddy__challenge *challenge, eddy_slice body, eddy_buffer *out)
{
    eddy__pg_cursor cursor = {.rest = body};
    if (!eddy_slice_is(eddy__pg_read_string(&cursor), EDDY__SCRAM_MECHANISM))
        return fail("client selected an invalid SASL authentication mechanism");
    eddy_slice message = eddy__pg_read_value(&cursor);

    /* "y" is from a client that could bind the channel, had we offered to. */
    challenge->client_could_bind = eddy_slice_starts(message, "y,,");
    if (!eddy__pg_read_all(&cursor) ||
        !(challenge->client_could_bind || eddy_slice_starts(message, "n,,")))
        return sasl_failed();
    message = eddy_slice_skip(message, 3);
    eddy_slice rest = message;
    eddy_slice name, nonce;
    if (!eddy__scram_attribute(&rest, 'n', &name) || !eddy__scram_attribute(&rest, 'r', &nonce) ||
        !is_printable(nonce))
        return sasl_failed();

    eddy_buffer *transcript = &challenge->transcript;
    eddy_buffer_append(transcript, message);
    eddy_buffer_append_text(transcript, ",r=");
    challenge->nonce_at = transcript->len;
    challenge->nonce_size = nonce.len + EDDY__SCRAM_NONCE_TEXT_SIZE;
    eddy_buffer_append(transcript, nonce);
    eddy__scram_append_nonce(transcript);
    eddy_buffer_append_text(transcript, ",s=");
    eddy__scram_append_base64(transcript, challenge->keys.salt, challenge->keys.salt_len);
    eddy_buffer_printf(transcript, ",i=%u", challenge->keys.iterations);

    put_request(out, EDDY__AUTH_SASL_CONTINUE,
                eddy_slice_skip(eddy_buffer_slice(transcript), message.len + 1));
    challenge->sent_salt = true;
    return EDDY__VERDICT_PENDING;
}

static eddy__verdict check_proof(eddy__challenge *challenge, eddy_buffer *out)
{
    eddy__scram_keys *keys = &challenge->keys;
    eddy_slice transcript = eddy_buffer_slice(&challenge->transcript);
    memcpy(keys->client_key, challenge->proof, sizeof(keys->client_key));
    eddy__scram_mask(keys, transcript, keys->client_key);
    keys->has_client_key = eddy__scram_client_key_fits(keys) && !challenge->doomed;
    if (!keys->has_client_key)
        return sasl_failed();

    uint8_t signature[EDDY__SCRAM_KEY_SIZE];
    eddy__scram_sign(keys->server_key, transcript, signature);
    size_t mark = begin_request(out, EDDY__AUTH_SASL_FINAL);
    eddy_buffer_append_text(out, "v=");
    eddy__scram_append_base64(out, signature, sizeof(signature));
    eddy__pg_end(out, mark);
    return EDDY__VERDICT_PASSED;
}

static eddy__verdict take_proof(eddy__challenge *challenge, eddy_slice message, eddy_buffer *out)
{
    /* The proof comes last, behind any extensions, and signs all that is before it. */
    const char *comma = message.len ? memrchr(message.data, ',', message.len) : NULL;
    if (comma == NULL)
        return sasl_failed();
    eddy_slice signed_part = eddy_slice_first(message, (size_t)(comma - message.data));
    eddy_slice last = eddy_slice_skip(message, signed_part.len + 1);
    eddy_slice sent_nonce = {challenge->transcript.data + challenge->nonce_at,
                             challenge->nonce_size};
    eddy_slice binding, nonce, proof;
    if (!eddy__scram_attribute(&message, 'c', &binding) ||
        !eddy_slice_is(binding, challenge->client_could_bind ? "eSws" : "biws") ||
        !eddy__scram_attribute(&message, 'r', &nonce) || !eddy_slice_equal(nonce, sent_nonce) ||
        !eddy__scram_attribute(&last, 'p', &proof) ||
        !eddy__scram_read_key(proof, challenge->proof))
        return sasl_failed();
    eddy_buffer_append_byte(&challenge->transcript, ',');
    eddy_buffer_append(&challenge->transcript, signed_part);

    if (challenge->has_keys || challenge->doomed)
        return check_proof(challenge, out);
    challenge->password = eddy__copy_text(challenge->secret);
    return EDDY__VERDICT_DERIVE;
}

eddy__verdict eddy__challenge_check(eddy__challenge *challenge, eddy_slice body, eddy_buffer *out)
{
    /* The second message repeats the nonce of the first, with ours and a proof. */
    size_t limit = challenge->sent_salt ? 2 * SCRAM_MESSAGE_LIMIT : SCRAM_MESSAGE_LIMIT;
    if (challenge->method == EDDY__CHALLENGE_SCRAM && body.len > limit)
        return sasl_failed();
    if (challenge->method == EDDY__CHALLENGE_SCRAM)
        return challenge->sent_salt ? take_proof(challenge, body, out)
                                    : send_salt(challenge, body, out);
    eddy_slice answer;
    if (!eddy__pg_decode_string(body, &answer))
        return password_verdict(challenge, false);
    if (answer.len == 0)
        return fail("empty password returned by client");
    return challenge->method == EDDY__CHALLENGE_MD5 ? check_md5(challenge, answer)
                                                    : check_password(challenge, answer);
}

eddy__verdict eddy__challenge_resume(eddy__challenge *challenge, eddy_buffer *out)
{
    if (challenge->method == EDDY__CHALLENGE_SCRAM)
        return check_proof(challenge, out);

    /* The keys came from the client's password: see whether they are the secret's. */
    eddy__scram_keys stored;
    bool matches = eddy__scram_parse_secret(challenge->secret, &stored);
    memcpy(stored.client_key, challenge->keys.client_key, sizeof(stored.client_key));
    matches = matches && eddy__scram_client_key_fits(&stored);
    explicit_bzero(&stored, sizeof(stored));
    return password_verdict(challenge, matches);
}

void eddy__challenge_clear(eddy__challenge *challenge)
{
    eddy__secret_free(challenge->password);
    eddy_buffer_free(&challenge->transcript);
    explicit_bzero(challenge, sizeof(*challenge));
}
