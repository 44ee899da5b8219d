/* Either side of a login, against a peer that does not know the password and so must never pass.
 * The input is a choice, then the peer's messages with line feeds between them. */
#include "fuzz.h"

#include "pgwire/challenge.h"
#include "pgwire/encode.h"
#include "pgwire/login.h"

/* The first two are of the password "pencil". A plain one holds the separator, so cannot be sent.
 */
static const char *const secrets[] = {
    "md528754acffc5400623f44a44d30b50393",
    ("SCRAM-SHA-256$2:c2FsdA==$N0owGsXBfH12esosC4BHCgtNaJcrRB2tjKwgoe5o/r0=:"
     "ogf0krTd/slOXRLYzDjm8yDmBHbLGUj/GLs7kED/Y64="),
    "pen\ncil",
    NULL,
};

static void check_client(eddy_arena *arena, eddy__challenge challenge, eddy_slice input)
{
    eddy_buffer *out = fuzz_buffer(arena);
    eddy__verdict verdict = EDDY__VERDICT_PENDING;
    eddy__challenge_begin(&challenge, out);
    for (eddy_slice body;
         verdict == EDDY__VERDICT_PENDING && eddy_slice_split(&input, '\n', &body);)
        verdict = eddy__challenge_check(&challenge, fuzz_isolate(arena, body), out);
    if (verdict == EDDY__VERDICT_DERIVE) {
        eddy__scram_derive(challenge.password, &challenge.keys);
        verdict = eddy__challenge_resume(&challenge, out);
    }
    REQUIRE(verdict != EDDY__VERDICT_PASSED);
    eddy__challenge_clear(&challenge);
}

static void answer_server(eddy_arena *arena, eddy__login login, eddy_slice input)
{
    eddy_buffer *out = fuzz_buffer(arena);
    eddy__login_step step = EDDY__LOGIN_CONTINUE;
    for (eddy_slice body; step == EDDY__LOGIN_CONTINUE && eddy_slice_split(&input, '\n', &body);) {
        eddy_buffer *message = fuzz_buffer(arena);
        /* The code of a SASL request is a line feed, so codes are letters from 'a'. */
        eddy__pg_put_u32(message, (uint32_t)(fuzz_choice(&body) - 'a'));
        eddy_buffer_append(message, body);
        step = eddy__login_answer(&login, fuzz_isolate(arena, eddy_buffer_slice(message)), out);
        if (step == EDDY__LOGIN_DERIVE && login.keys.iterations <= 16) {
            eddy__scram_derive(login.secret, &login.keys);
            eddy__login_resume(&login, out);
            step = EDDY__LOGIN_CONTINUE;
        }
    }
    bool began_scram = login.transcript.len > 0;
    REQUIRE(!(began_scram && step == EDDY__LOGIN_DONE));
    eddy__login_clear(&login);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    uint8_t side = fuzz_choice(&input) % 5;
    const char *secret = secrets[fuzz_choice(&input) % EDDY__COUNT(secrets)];
    if (side == 3) {
        answer_server(arena, (eddy__login){.user = "ann", .secret = secret}, input);
    } else if (side == 4) {
        eddy__scram_keys keys;
        const char *text = fuzz_text(arena, input);
        REQUIRE(eddy__scram_parse_secret(text, &keys) ==
                (eddy__secret_kind_of(text) == EDDY__SECRET_SCRAM));
    } else if (input.len > 0 && memmem(input.data, input.len, "pencil", 6) == NULL) {
        eddy__challenge challenge = {
            .method = side, .user = "ann", .secret = secret, .iterations = 2};
        check_client(arena, challenge, input);
    }
}
