/* The two sides of a login, played against each other. */
#include "unit.h"

#include "base/memory.h"
#include "pgwire/challenge.h"
#include "pgwire/decode.h"
#include "pgwire/login.h"

/* Both are of the password "pencil", for the user "ann". */
#define MD5_SECRET "md528754acffc5400623f44a44d30b50393"
#define SCRAM_SECRET                                                                               \
    "SCRAM-SHA-256$2:c2FsdA==$"                                                                    \
    "N0owGsXBfH12esosC4BHCgtNaJcrRB2tjKwgoe5o/r0=:"                                                \
    "ogf0krTd/slOXRLYzDjm8yDmBHbLGUj/GLs7kED/Y64="

struct outcome {
    bool passed, logged_in;
    int derivations;
    eddy__scram_keys server_keys, client_keys;
};

/* One byte of one message to change on its way. Messages are counted from 1. */
struct damage {
    int message;
    size_t at;
    bool cut, applied;
};

static eddy_slice carry(eddy_buffer *from, struct damage *damage)
{
    eddy_slice rest = eddy_buffer_slice(from);
    eddy__pg_message message;
    assert_true(eddy__pg_next(&rest, &message));
    if (damage != NULL && --damage->message == 0 && damage->at < message.body.len) {
        damage->applied = true;
        if (damage->cut)
            message.body.len = damage->at;
        else
            from->data[EDDY__PG_HEADER_SIZE + damage->at] ^= 0x40;
    }
    eddy_buffer_consume(from, message.size);
    return message.body;
}

static struct outcome play(eddy__challenge server, eddy__login client, struct damage *damage)
{
    struct outcome outcome = {0};
    eddy_buffer down = {0}, up = {0};
    server.user = client.user = "ann";
    server.iterations = 2;
    eddy__challenge_begin(&server, &down);
    while (down.len != 0) {
        eddy__login_step step = eddy__login_answer(&client, carry(&down, damage), &up);
        if (step == EDDY__LOGIN_DERIVE) {
            outcome.derivations++;
            eddy__scram_derive(client.secret, &client.keys);
            eddy__login_resume(&client, &up);
        }
        outcome.logged_in = step == EDDY__LOGIN_DONE;
        if (step == EDDY__LOGIN_FAILED)
            break;
        if (up.len == 0)
            continue;
        eddy__verdict verdict = eddy__challenge_check(&server, carry(&up, damage), &down);
        if (verdict == EDDY__VERDICT_DERIVE) {
            outcome.derivations++;
            eddy__scram_derive(server.password, &server.keys);
            verdict = eddy__challenge_resume(&server, &down);
        }
        outcome.passed = verdict == EDDY__VERDICT_PASSED;
        if (outcome.passed)
            eddy__pg_put_authentication_ok(&down);
    }
    outcome.server_keys = server.keys;
    outcome.client_keys = client.keys;
    eddy__challenge_clear(&server);
    eddy__login_clear(&client);
    eddy_buffer_free(&down);
    eddy_buffer_free(&up);
    return outcome;
}

static struct outcome try_login(eddy__challenge_method method, const char *stored,
                                const char *given)
{
    return play((eddy__challenge){.method = method, .secret = stored},
                (eddy__login){.secret = given}, NULL);
}

static void every_method_checks_every_secret_that_it_can(void **state)
{
    (void)state;
    const char *secrets[] = {"pencil", MD5_SECRET, SCRAM_SECRET};
    for (int method = EDDY__CHALLENGE_PASSWORD; method <= EDDY__CHALLENGE_SCRAM; method++) {
        for (size_t kind = 0; kind < EDDY__COUNT(secrets); kind++) {
            assert_int_equal(eddy__secret_kind_of(secrets[kind]), kind);
            bool usable = method != EDDY__CHALLENGE_SCRAM || kind != EDDY__SECRET_MD5;
            assert_int_equal(try_login(method, secrets[kind], "pencil").logged_in, usable);
            assert_false(try_login(method, secrets[kind], "pencil2").passed);
        }
        assert_false(try_login(method, NULL, "pencil").passed);
        assert_false(try_login(method, NULL, "").passed);
        assert_false(try_login(method, "", "").passed);
    }
}

static void a_stored_secret_serves_only_its_own_method(void **state)
{
    (void)state;
    assert_true(try_login(EDDY__CHALLENGE_MD5, "pencil", MD5_SECRET).logged_in);
    assert_false(try_login(EDDY__CHALLENGE_PASSWORD, MD5_SECRET, MD5_SECRET).passed);
    assert_false(try_login(EDDY__CHALLENGE_SCRAM, SCRAM_SECRET, SCRAM_SECRET).passed);
    assert_string_equal(eddy_last_error(), "server login failed: wrong password type");
}

static void cached_keys_save_both_derivations(void **state)
{
    (void)state;
    eddy__challenge server = {.method = EDDY__CHALLENGE_SCRAM, .secret = "pencil"};
    eddy__login client = {.secret = "pencil"};
    struct outcome first = play(server, client, NULL);
    server.keys = first.server_keys;
    client.keys = first.client_keys;
    struct outcome second = play(server, client, NULL);
    assert_int_equal(first.derivations, 2);
    assert_int_equal(second.derivations, 0);
    assert_true(second.logged_in);
}

static void a_clients_keys_pass_through_only_to_the_same_secret(void **state)
{
    (void)state;
    eddy__challenge server = {.method = EDDY__CHALLENGE_SCRAM, .secret = SCRAM_SECRET};
    eddy__login pooler = {.secret = SCRAM_SECRET};
    pooler.keys = try_login(EDDY__CHALLENGE_SCRAM, SCRAM_SECRET, "pencil").server_keys;
    assert_true(play(server, pooler, NULL).logged_in);
    server.secret = "pencil";
    assert_false(play(server, pooler, NULL).passed);
}

static void passwords_are_prepared_where_they_can_be(void **state)
{
    (void)state;
    assert_true(try_login(EDDY__CHALLENGE_SCRAM, "IX", "I\u00ADX").logged_in);
    assert_true(try_login(EDDY__CHALLENGE_SCRAM, "IX", "\u2168").logged_in);
    assert_true(try_login(EDDY__CHALLENGE_SCRAM, "\xff\a", "\xff\a").logged_in);
    assert_false(try_login(EDDY__CHALLENGE_SCRAM, "\a\u2168", "\aIX").passed);
}

static void no_damaged_scram_message_gives_a_login(void **state)
{
    (void)state;
    eddy__challenge server = {.method = EDDY__CHALLENGE_SCRAM, .secret = SCRAM_SECRET};
    eddy__login client = {.secret = "pencil"};
    for (int message = 2; message <= 5; message++) {
        for (size_t i = 0; i < 256; i++) {
            struct damage damage = {.message = message, .at = i / 2, .cut = i % 2};
            bool logged_in = play(server, client, &damage).logged_in;
            assert_int_equal(logged_in, !damage.applied);
        }
    }
}

static eddy__login_step answer_after_first_message(eddy_slice body)
{
    eddy__login client = {.user = "ann", .secret = "pencil"};
    eddy_buffer out = {0};
    assert_int_equal(eddy__login_answer(&client, EDDY_LITERAL("\0\0\0\12SCRAM-SHA-256\0\0"), &out),
                     EDDY__LOGIN_CONTINUE);
    eddy__login_step step = eddy__login_answer(&client, body, &out);
    eddy__login_clear(&client);
    eddy_buffer_free(&out);
    return step;
}

static void a_server_cannot_leave_scram_half_way(void **state)
{
    (void)state;
    assert_int_equal(answer_after_first_message(EDDY_LITERAL("\0\0\0\0")), EDDY__LOGIN_FAILED);
    assert_int_equal(answer_after_first_message(EDDY_LITERAL("\0\0\0\3")), EDDY__LOGIN_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_method_checks_every_secret_that_it_can),
        cmocka_unit_test(a_stored_secret_serves_only_its_own_method),
        cmocka_unit_test(cached_keys_save_both_derivations),
        cmocka_unit_test(a_clients_keys_pass_through_only_to_the_same_secret),
        cmocka_unit_test(passwords_are_prepared_where_they_can_be),
        cmocka_unit_test(no_damaged_scram_message_gives_a_login),
        cmocka_unit_test(a_server_cannot_leave_scram_half_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
