/* Damaged input must never crash a parser, and whatever JSON is accepted must survive a rewrite. */
#include "pg/conninfo.h"
#include "pg/literal.h"

#include <eddy/json.h>

#include "base/memory.h"
#include "unit.h"

static const char *const samples[] = {
    "postgres://u:p%40@[::1]:5,h/d?sslmode=require&port=1",
    "host='a\\' b' user = c\\ d",
    "[0:1]={{\"a\\\"\",NULL},{b,\"\"}}",
    "0044-03-15 12:00:00.123456+05:30:15 BC",
    "\\x00ff\\377\\\\",
    "{\"a\": [1, -2.5e3, true, null, \"\\ud83d\\ude80\\u0000é\"], \"b\": {}}",
};

/* In memory of exactly its size, so that a sanitizer sees any read past the end. */
static eddy_slice damaged(const char *sample, unsigned *seed)
{
    size_t full = strlen(sample);
    size_t len = rand_r(seed) % 4 ? full : 1 + (size_t)rand_r(seed) % full;
    char *bytes = memcpy(eddy__alloc(len), sample, len);
    for (int changes = rand_r(seed) % 4; changes > 0; changes--)
        bytes[(size_t)rand_r(seed) % len] = sample[(size_t)rand_r(seed) % full];
    return (eddy_slice){bytes, len};
}

static eddy_slice rewritten(eddy_arena *arena, eddy_slice text)
{
    const eddy_json_value *value;
    if (eddy_json_parse(arena, text, &value) != EDDY_OK)
        return (eddy_slice){0};
    eddy_buffer out = {0};
    eddy_json_copy(&(eddy_json){.out = &out}, NULL, value);
    text = (eddy_slice){eddy_arena_copy(arena, eddy_buffer_slice(&out)), out.len};
    eddy_buffer_free(&out);
    return text;
}

static void parse_every_way(eddy_arena *arena, eddy_slice text)
{
    eddy__conninfo info;
    eddy_status status = eddy__conninfo_parse(arena, eddy_arena_copy(arena, text), &info);
    assert_true(status == EDDY_OK || status == EDDY_EINVAL);

    eddy__pg_array array;
    eddy__pg_element element;
    if (eddy__pg_array_open(text, &array)) {
        while (eddy__pg_array_next(&array, &element))
            assert_true(element.text.len < text.len);
        eddy_buffer_free(&array.unescaped);
    }
    eddy_timestamp time;
    eddy__pg_read_time(text, EDDY__OID_TIMESTAMPTZ, &time);
    assert_true(eddy__pg_read_bytea(arena, text).len <= text.len);

    eddy_slice once = rewritten(arena, text);
    assert_true(eddy_slice_equal(once, rewritten(arena, once)));
}

static void damaged_input_is_survived(void **state)
{
    (void)state;
    unsigned seed = 1;
    eddy_arena *arena = eddy_arena_new();
    for (size_t i = 0; i < 30000; i++) {
        eddy_slice text = damaged(samples[i % EDDY__COUNT(samples)], &seed);
        parse_every_way(arena, text);
        free((void *)text.data);
        eddy_arena_reset(arena);
    }
    eddy_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_input_is_survived)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
