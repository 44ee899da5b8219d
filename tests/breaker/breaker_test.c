#include <eddy/breaker.h>

#include "unit.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static eddy_instant now;
static char changes[256];
static eddy_breaker *breaker;

static eddy_instant read_now(void *arg)
{
    (void)arg;
    return now;
}

static void note_change(void *arg, eddy_breaker_state from, eddy_breaker_state to)
{
    (void)arg;
    assert_int_not_equal(from, to);
    size_t len = strlen(changes);
    (void)snprintf(changes + len, sizeof(changes) - len, "%s ", eddy_breaker_state_name(to));
}

static int set_up(void **state)
{
    (void)state;
    now = EDDY_SECONDS(1000);
    changes[0] = '\0';
    breaker = eddy_breaker_new(
        &(eddy_breaker_options){.name = "billing", .now = read_now, .on_change = note_change});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    eddy_breaker_free(breaker);
    return 0;
}

static eddy_breaker_ticket admit(void)
{
    eddy_breaker_ticket ticket;
    assert_int_equal(eddy_breaker_admit(breaker, &ticket), EDDY_OK);
    return ticket;
}

static void assert_refuses(void)
{
    eddy_breaker_ticket ticket;
    assert_int_equal(eddy_breaker_admit(breaker, &ticket), EDDY_EBREAKER);
}

static void calls(int count, eddy_breaker_outcome outcome)
{
    for (int i = 0; i < count; i++)
        eddy_breaker_report(breaker, admit(), outcome);
}

static void opens_at_half_of_at_least_five(void **state)
{
    (void)state;
    calls(4, EDDY_BREAKER_FAILURE);
    calls(9, EDDY_BREAKER_IGNORED);
    calls(6, EDDY_BREAKER_SUCCESS);
    calls(1, EDDY_BREAKER_FAILURE);
    assert_string_equal(changes, "");
    calls(1, EDDY_BREAKER_FAILURE);
    assert_string_equal(changes, "open ");
    assert_refuses();
    assert_string_equal(eddy_last_error(), "the circuit breaker for billing is open");
}

static void forgets_calls_that_have_left_the_window(void **state)
{
    (void)state;
    calls(4, EDDY_BREAKER_FAILURE);
    now += EDDY_SECONDS(10);
    calls(4, EDDY_BREAKER_FAILURE);
    calls(1000, EDDY_BREAKER_SUCCESS);
    now += EDDY_MILLISECONDS(9999);
    calls(4, EDDY_BREAKER_FAILURE);
    assert_string_equal(changes, "");
    now += EDDY_MILLISECONDS(1);
    calls(1, EDDY_BREAKER_FAILURE);
    assert_string_equal(changes, "open ");
}

static void probes_decide_after_the_timeout(void **state)
{
    (void)state;
    calls(5, EDDY_BREAKER_FAILURE);
    now += EDDY_SECONDS(10) - 1;
    assert_refuses();
    now++;
    eddy_breaker_ticket first = admit();
    eddy_breaker_ticket second = admit();
    assert_refuses();
    eddy_breaker_report(breaker, first, EDDY_BREAKER_FAILURE);
    eddy_breaker_report(breaker, second, EDDY_BREAKER_SUCCESS);
    assert_refuses();
    now += EDDY_SECONDS(10);
    calls(1, EDDY_BREAKER_SUCCESS);
    assert_string_equal(changes, "open half-open open half-open closed ");
}

static void ignores_results_from_before_a_change(void **state)
{
    (void)state;
    eddy_breaker_ticket old = admit();
    calls(5, EDDY_BREAKER_FAILURE);
    eddy_breaker_end_wait(breaker);
    eddy_breaker_report(breaker, old, EDDY_BREAKER_SUCCESS);
    assert_int_equal(eddy_breaker_state_of(breaker), EDDY_BREAKER_HALF_OPEN);
    calls(1, EDDY_BREAKER_SUCCESS);
    calls(4, EDDY_BREAKER_FAILURE);
    eddy_breaker_report(breaker, old, EDDY_BREAKER_FAILURE);
    assert_int_equal(eddy_breaker_state_of(breaker), EDDY_BREAKER_CLOSED);
}

static void lost_probes_do_not_keep_it_shut(void **state)
{
    (void)state;
    eddy_breaker_count(breaker, 2, 3);
    eddy_breaker_end_wait(breaker);
    calls(5, EDDY_BREAKER_IGNORED);
    admit();
    admit();
    assert_refuses();
    now += EDDY_SECONDS(10);
    calls(1, EDDY_BREAKER_SUCCESS);
    assert_string_equal(changes, "open half-open closed ");
}

static eddy_status give(void *status)
{
    return *(eddy_status *)status;
}

static eddy_status fall_back(void *arg, eddy_status why)
{
    (void)arg;
    return why == EDDY_EBREAKER ? EDDY_OK : EDDY_ENOTFOUND;
}

static void a_call_falls_back_only_on_failures(void **state)
{
    (void)state;
    eddy_breaker_configure(breaker, &(eddy_breaker_options){.min_calls = 2});
    eddy_status status = EDDY_ESQL;
    assert_int_equal(eddy_breaker_call(breaker, give, fall_back, &status), EDDY_ESQL);
    status = EDDY_ECONNECT;
    assert_int_equal(eddy_breaker_call(breaker, give, fall_back, &status), EDDY_ENOTFOUND);
    assert_int_equal(eddy_breaker_call(breaker, give, fall_back, &status), EDDY_OK);
    assert_int_equal(eddy_breaker_call(breaker, give, NULL, &status), EDDY_EBREAKER);
}

static void *succeed_often(void *arg)
{
    eddy_status status = EDDY_OK;
    for (int i = 0; i < 1000 && status == EDDY_OK; i++)
        status = eddy_breaker_call(breaker, give, NULL, &status);
    return arg;
}

static void counts_exactly_across_threads(void **state)
{
    (void)state;
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, succeed_often, NULL);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    calls(3999, EDDY_BREAKER_FAILURE);
    assert_string_equal(changes, "");
    calls(1, EDDY_BREAKER_FAILURE);
    assert_string_equal(changes, "open ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(opens_at_half_of_at_least_five),  TEST(forgets_calls_that_have_left_the_window),
        TEST(probes_decide_after_the_timeout), TEST(ignores_results_from_before_a_change),
        TEST(lost_probes_do_not_keep_it_shut), TEST(a_call_falls_back_only_on_failures),
        TEST(counts_exactly_across_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
