#include <eddy/json.h>

#include "unit.h"

#include <math.h>

static eddy_arena *arena;

static eddy_status parse(const char *text, const eddy_json_value **value)
{
    return eddy_json_parse(arena, eddy_slice_of(text), value);
}

static void assert_written(eddy_buffer *out, const char *expected)
{
    assert_string_equal(eddy_buffer_text(out), expected);
    eddy_buffer_free(out);
}

static void writer_places_commas_and_keys(void **state)
{
    (void)state;
    eddy_buffer out = {0};
    eddy_json json = {.out = &out};
    eddy_json_object(&json, NULL);
    eddy_json_array(&json, "a\"");
    eddy_json_int(&json, NULL, INT64_MIN);
    eddy_json_double(&json, NULL, 0.1);
    eddy_json_double(&json, NULL, NAN);
    eddy_json_object(&json, NULL);
    eddy_json_end_object(&json);
    eddy_json_text(&json, NULL, NULL);
    eddy_json_end_array(&json);
    eddy_json_bool(&json, "b", true);
    eddy_json_time(&json, "t", 1735689610070999);
    eddy_json_text(&json, "s", "\x01\n\\é\xff\xed\xa0");
    eddy_json_end_object(&json);
    assert_written(&out, "{\"a\\\"\":[-9223372036854775808,0.1,null,{},null],\"b\":true,"
                         "\"t\":\"2025-01-01T00:00:10.070Z\","
                         "\"s\":\"\\u0001\\n\\\\é\ufffd\ufffd\ufffd\"}");
}

static void every_ascii_byte_survives_at_every_position(void **state)
{
    (void)state;
    char text[40];
    for (size_t len = 1; len <= sizeof(text); len += 3) {
        for (size_t i = 0; i < len * 128; i++) {
            memset(text, 'x', len);
            text[i / 128] = (char)(i % 128);
            eddy_buffer out = {0};
            eddy_json_slice(&(eddy_json){.out = &out}, NULL, (eddy_slice){text, len});
            const eddy_json_value *value;
            assert_int_equal(parse(eddy_buffer_text(&out), &value), EDDY_OK);
            assert_true(
                eddy_slice_equal(eddy_json_get_slice(value, NULL), (eddy_slice){text, len}));
            eddy_buffer_free(&out);
        }
    }
}

static void parsed_values_are_read_and_copied(void **state)
{
    (void)state;
    const eddy_json_value *value;
    assert_int_equal(parse("{\"n\": 9007199254740993, \"r\": 2.0, \"l\": [1.5, null, false],\r\n"
                           " \"s\": \"\\ud83d\\ude80 \\\\ud800\"}",
                           &value),
                     EDDY_OK);
    assert_int_equal(eddy_json_get_int(value, "n", 0), 9007199254740993);
    assert_int_equal(eddy_json_get_int(value, "r", 0), 2);
    assert_int_equal(eddy_json_get_int(value, "s", -1), -1);
    assert_null(eddy_json_at(eddy_json_get(value, "missing"), 0));
    eddy_buffer out = {0};
    eddy_json_copy(&(eddy_json){.out = &out}, NULL, value);
    assert_written(&out,
                   "{\"n\":9007199254740993,\"r\":2,\"l\":[1.5,null,false],\"s\":\"🚀 \\\\ud800\"}");
}

static void bad_documents_are_refused(void **state)
{
    (void)state;
    const eddy_json_value *value;
    const char *malformed[] = {"", " ", "{", "{} x", "\"\xff\"", "\ufeff{}", "\"\\", "\"\\ud8"};
    for (size_t i = 0; i < sizeof(malformed) / sizeof(malformed[0]); i++)
        assert_int_equal(parse(malformed[i], &value), EDDY_EPROTOCOL);
    assert_int_equal(parse("1e999", &value), EDDY_ELIMIT);
    assert_int_equal(parse("{\"password\": hunter2}", &value), EDDY_EPROTOCOL);
    assert_null(strstr(eddy_last_error(), "hunter"));

    enum {
        DEPTH = EDDY_JSON_MAX_DEPTH + 1
    };
    char nested[2 * DEPTH + 1] = {0};
    memset(nested, '[', DEPTH);
    assert_int_equal(parse(nested, &value), EDDY_EPROTOCOL);
    memset(nested + DEPTH, ']', DEPTH);
    assert_int_equal(parse(nested, &value), EDDY_ELIMIT);
    assert_int_equal(eddy_json_parse(arena, (eddy_slice){nested + 1, sizeof(nested) - 3}, &value),
                     EDDY_OK);
}

static void assert_reads_as(const char *text, const char *expected)
{
    const eddy_json_value *value;
    assert_int_equal(parse(text, &value), EDDY_OK);
    eddy_buffer out = {0};
    eddy_json_copy(&(eddy_json){.out = &out}, NULL, value);
    assert_written(&out, expected);
}

static void only_the_grammar_of_json_is_taken(void **state)
{
    (void)state;
    eddy_slice texts = EDDY_LITERAL(
        "01|-|+1|1.|.5|1e|1e+|0x1|-01|NaN|tru|nulll|[1,]|[,1]|[1 2]|[1}|{\"a\"}|{\"a\":}|{a:1}|"
        "{\"a\":1,}|\"\t\"|\"\\x\"|\"\\u12g4\"|\"\xc0\x80\"|\"\xed\xa0\x80\"|\"\xe2\x82|1\0|"
        "\"\0\"");
    const eddy_json_value *value;
    for (eddy_slice text; eddy_slice_split(&texts, '|', &text);)
        assert_int_equal(eddy_json_parse(arena, text, &value), EDDY_EPROTOCOL);
    assert_int_equal(parse("[\"\\n\",\n \"é\" 1]", &value), EDDY_EPROTOCOL);
    assert_string_equal(eddy_last_error(), "the JSON is malformed at line 2, column 6");
    assert_int_equal(parse("{\"a\\u0000\": 1}", &value), EDDY_ELIMIT);
}

static void numbers_and_escapes_keep_their_value(void **state)
{
    (void)state;
    assert_reads_as("[-9223372036854775808,9223372036854775807,-0,1E2]",
                    "[-9223372036854775808,9223372036854775807,0,100]");
    assert_reads_as("[9223372036854775808,7]", "[9.223372036854776e+18,7]");
    assert_reads_as("[-0.1,0.30000000000000004,1e-999,123456789012345678901234567890.5]",
                    "[-0.1,0.30000000000000004,0,1.2345678901234568e+29]");
    assert_reads_as("\"\\u0041b\\u00e9é\\u20AC\\/\\udc00\\ud800x\"", "\"Abéé€/\\u0000\\u0000x\"");
}

static void the_last_of_equal_keys_counts_in_objects_of_any_size(void **state)
{
    (void)state;
    assert_reads_as("{\"a\":1,\"\":{},\"a\":[]}", "{\"a\":[],\"\":{}}");
    eddy_buffer text = {0};
    for (int i = 0; i < 200000; i++)
        eddy_buffer_printf(&text, "%c\"k%d\":%d", i ? ',' : '{', i % 100000, i);
    eddy_buffer_append_byte(&text, '}');
    const eddy_json_value *value;
    assert_int_equal(parse(eddy_buffer_text(&text), &value), EDDY_OK);
    eddy_buffer_free(&text);
    assert_int_equal(eddy_json_count(value), 100000);
    assert_int_equal(eddy_json_get_int(value, "k7", 0), 100007);
    assert_null(eddy_json_get(value, "k"));
}

static const char *check_even(const eddy_json_value *value)
{
    return eddy_json_get_int(value, NULL, 0) % 2 ? "must be even" : NULL;
}

static const eddy_json_field point[] = {{"x", EDDY_JSON_NUMBER, .min = 1}, {0}};
static const eddy_json_field even = {.type = EDDY_JSON_INT, .check = check_even};
static const char *const sizes[] = {"S", "M", NULL};
static const eddy_json_field order[] = {
    {"id", EDDY_JSON_INT, .min = 1, .max = 9, .nullable = true},
    {"name", EDDY_JSON_STRING, .min = 1, .max = 2, .optional = true},
    {"size", EDDY_JSON_STRING, .one_of = sizes, .optional = true},
    {"list", EDDY_JSON_ARRAY, .max = 2, .items = &even, .distinct = true, .optional = true},
    {"at", EDDY_JSON_OBJECT, .fields = point, .optional = true},
    {0},
};

static void faults_name_their_field(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{\"id\":null,\"name\":\"é🚀\",\"size\":\"M\",\"list\":[2,4],\"at\":{\"x\":7}}"},
        {"[]", "", "the document must be an object"},
        {"{}", "id", "id is required"},
        {"{\"id\":\"1\"}", "id", "id must be an integer or null"},
        {"{\"id\":1.5}", "id", "id must be an integer or null"},
        {"{\"id\":99999999999999999999}", "id", "id must be an integer or null"},
        {"{\"id\":10}", "id", "id must be from 1 to 9"},
        {"{\"id\":1,\"name\":null}", "name", "name must be a string"},
        {"{\"id\":1,\"name\":\"abc\"}", "name", "name must have from 1 to 2 characters"},
        {"{\"id\":1,\"name\":\"\\udc00\"}", "name",
         "name must not hold U+0000 or a lone surrogate"},
        {"{\"id\":1,\"size\":\"s\"}", "size", "size must be one of S, M"},
        {"{\"id\":1,\"list\":[2,3]}", "list", "list[1] must be even"},
        {"{\"id\":1,\"list\":[2,2.0]}", "list", "list must not hold an item twice"},
        {"{\"id\":1,\"list\":[2,4,6]}", "list", "list must have from 0 to 2 items"},
        {"{\"id\":1,\"at\":{\"x\":0.5}}", "at", "at.x must be at least 1"},
        {"{\"id\":1,\"other\":1}", "other", "other is not a known key"},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        const eddy_json_value *value;
        eddy_json_faults faults;
        assert_int_equal(parse(cases[i][0], &value), EDDY_OK);
        assert_int_equal(eddy_json_check(arena, value, order, &faults), i ? EDDY_EINVAL : EDDY_OK);
        assert_int_equal(faults.count, i > 0);
        if (i > 0) {
            assert_string_equal(faults.items[0].field, cases[i][1]);
            assert_string_equal(faults.items[0].message, cases[i][2]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writer_places_commas_and_keys),
        cmocka_unit_test(every_ascii_byte_survives_at_every_position),
        cmocka_unit_test(parsed_values_are_read_and_copied),
        cmocka_unit_test(bad_documents_are_refused),
        cmocka_unit_test(only_the_grammar_of_json_is_taken),
        cmocka_unit_test(numbers_and_escapes_keep_their_value),
        cmocka_unit_test(the_last_of_equal_keys_counts_in_objects_of_any_size),
        cmocka_unit_test(faults_name_their_field),
    };
    arena = eddy_arena_new();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    eddy_arena_free(arena);
    return failed;
}
