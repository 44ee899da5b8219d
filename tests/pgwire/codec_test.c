#include "unit.h"

#include "base/memory.h"
#include "pgwire/decode.h"

static void assert_slice(eddy_slice actual, eddy_slice expected)
{
    assert_int_equal(actual.len, expected.len);
    assert_memory_equal(actual.data, expected.data, expected.len);
}

static eddy_slice take_body(eddy_slice *rest, char type)
{
    eddy__pg_message message;
    assert_true(eddy__pg_next(rest, &message));
    assert_int_equal(message.type, type);
    return message.body;
}

static void framing_follows_the_bytes_as_they_come(void **state)
{
    (void)state;
    eddy_slice bytes = EDDY_LITERAL("Q\0\0\0\7hi\0S");
    eddy__pg_message message;
    for (size_t count = 0; count <= bytes.len; count++) {
        eddy__pg_framing expected = count < 8 ? EDDY__PG_PARTIAL : EDDY__PG_WHOLE;
        assert_int_equal(eddy__pg_peek(eddy_slice_first(bytes, count), 7, &message),
                         count < 5 ? EDDY__PG_NO_HEADER : expected);
    }
    assert_int_equal(message.size, 8);
    assert_slice(message.body, EDDY_LITERAL("hi\0"));
}

static void impossible_sizes_lose_the_framing(void **state)
{
    (void)state;
    eddy__pg_message message;
    assert_int_equal(eddy__pg_peek(EDDY_LITERAL("Q\0\0\0\3"), 99, &message), EDDY__PG_BAD_SIZE);
    assert_int_equal(eddy__pg_peek(EDDY_LITERAL("Q\0\0\0\7"), 6, &message), EDDY__PG_BAD_SIZE);
    assert_int_equal(eddy__pg_peek(EDDY_LITERAL("Q\x80\0\0\0"), EDDY__PG_MESSAGE_LIMIT, &message),
                     EDDY__PG_BAD_SIZE);
    assert_int_equal(eddy__pg_peek_startup(EDDY_LITERAL("GET / HTTP"), &message),
                     EDDY__PG_BAD_SIZE);
}

static void a_cursor_stays_failed(void **state)
{
    (void)state;
    eddy__pg_cursor cursor = {.rest = EDDY_LITERAL("\0\1abc")};
    assert_int_equal(eddy__pg_read_u16(&cursor), 1);
    assert_string_equal(eddy__pg_read_string(&cursor).data, "");
    assert_int_equal(eddy__pg_read_byte(&cursor), 0);
    assert_false(eddy__pg_read_all(&cursor));
}

static void requests_are_encoded_as_the_manual_says(void **state)
{
    (void)state;
    eddy_buffer out = {0};
    eddy_slice values[] = {EDDY_LITERAL("7"), {0}};
    eddy__pg_put_parse(&out, EDDY_LITERAL("s"), EDDY_LITERAL("q"), (uint32_t[]){23}, 1);
    eddy__pg_put_bind(&out, EDDY_LITERAL("s"), values, 2);
    eddy__pg_put_describe(&out, 'P', EDDY_LITERAL(""));
    eddy__pg_put_execute(&out, EDDY_LITERAL(""), 2);
    eddy__pg_put_close(&out, 'S', EDDY_LITERAL("s"));
    eddy__pg_put_sync(&out);
    assert_slice(eddy_buffer_slice(&out),
                 EDDY_LITERAL("P\0\0\0\16s\0q\0\0\1\0\0\0\27"
                              "B\0\0\0\26\0s\0\0\0\0\2\0\0\0\0017\377\377\377\377\0\0"
                              "D\0\0\0\6P\0"
                              "E\0\0\0\11\0\0\0\0\2"
                              "C\0\0\0\7Ss\0"
                              "S\0\0\0\4"));
    eddy_buffer_free(&out);
}

static void bind_counts_are_unsigned(void **state)
{
    (void)state;
    eddy_slice *values = eddy__zalloc(UINT16_MAX, sizeof(*values));
    values[UINT16_MAX - 1] = EDDY_LITERAL("last");
    eddy_buffer out = {0};
    eddy__pg_put_bind(&out, EDDY_LITERAL("s"), values, UINT16_MAX);

    eddy_slice rest = eddy_buffer_slice(&out), value;
    eddy__pg_bind bind;
    assert_true(eddy__pg_decode_bind(take_body(&rest, 'B'), &bind));
    assert_true(eddy__pg_bind_value(&bind, UINT16_MAX - 1, &value, NULL));
    assert_slice(value, EDDY_LITERAL("last"));
    assert_true(eddy__pg_bind_value(&bind, 0, &value, NULL));
    assert_null(value.data);
    assert_false(eddy__pg_bind_value(&bind, UINT16_MAX, &value, NULL));
    eddy_buffer_free(&out);
    free(values);
}

static void each_parameter_has_its_format(void **state)
{
    (void)state;
    eddy__pg_bind each = {.arguments = EDDY_LITERAL("\0\2\0\0\0\1\0\2\0\0\0\1a\0\0\0\1b\0\0")};
    eddy__pg_bind all = {.arguments = EDDY_LITERAL("\0\1\0\1\0\2\0\0\0\1a\0\0\0\1b\0\0")};
    eddy_slice value;
    bool binary;
    assert_true(eddy__pg_bind_value(&each, 0, &value, &binary) && !binary);
    assert_true(eddy__pg_bind_value(&each, 1, &value, &binary) && binary);
    assert_true(eddy__pg_bind_value(&all, 1, &value, &binary) && binary);
}

static void replies_round_trip(void **state)
{
    (void)state;
    eddy_buffer out = {0};
    eddy_slice row[] = {{0}, EDDY_LITERAL("")}, values[2];
    eddy__pg_put_row_description(&out, &(eddy__pg_column){"n", EDDY__PG_TYPE_INT8}, 1);
    eddy__pg_put_data_row(&out, row, 2);
    eddy__pg_put_error(&out, "FATAL", "08P01", "no such database: %s", "x");
    eddy_slice rest = eddy_buffer_slice(&out);

    eddy__pg_cursor cursor = {.rest = take_body(&rest, 'T')};
    assert_int_equal(eddy__pg_read_u16(&cursor), 1);
    assert_int_equal(eddy__pg_read_column(&cursor).type, EDDY__PG_TYPE_INT8);
    assert_true(eddy__pg_read_all(&cursor));

    eddy_slice body = take_body(&rest, 'D');
    assert_false(eddy__pg_decode_row(body, values, 1));
    assert_true(eddy__pg_decode_row(body, values, 2));
    assert_true(values[0].data == NULL && values[1].data != NULL);

    eddy__pg_error error;
    assert_true(eddy__pg_decode_error(take_body(&rest, 'E'), &error));
    assert_string_equal(error.message.data, "no such database: x");
    assert_string_equal(error.sqlstate.data, "08P01");
    assert_null(error.detail.data);
    eddy_buffer_free(&out);
}

static void severity_is_the_untranslated_one(void **state)
{
    (void)state;
    eddy__pg_error error;
    assert_true(eddy__pg_decode_error(EDDY_LITERAL("SFEHLER\0VERROR\0?new\0\0"), &error));
    assert_string_equal(error.severity.data, "ERROR");
    assert_null(error.sqlstate.data);
}

static void options_are_split_as_postgresql_does(void **state)
{
    (void)state;
    eddy_buffer pairs = {0};
    eddy_slice options = EDDY_LITERAL(" -c a=1\t-cb=x\\ y\\\\ --work-mem=a-b=c -c e= ");
    assert_true(eddy__pg_decode_options(options, &pairs));
    assert_slice(eddy_buffer_slice(&pairs),
                 EDDY_LITERAL("a\0001\0b\0x y\\\0work_mem\0a-b=c\0e\0\0"));

    const char *refused[] = {"-c", "-c a", "--=1", "-F", "a=1"};
    for (size_t i = 0; i < EDDY__COUNT(refused); i++)
        assert_false(eddy__pg_decode_options(eddy_slice_of(refused[i]), &pairs));
    eddy_buffer_free(&pairs);
}

static void a_startup_packet_must_end_with_its_terminator(void **state)
{
    (void)state;
    eddy_slice body = EDDY_LITERAL("\0\3\0\0user\0ann\0\0x");
    eddy__pg_startup startup;
    for (size_t count = 0; count <= body.len; count++)
        assert_int_equal(eddy__pg_decode_startup(eddy_slice_first(body, count), &startup),
                         count == body.len - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(framing_follows_the_bytes_as_they_come),
        cmocka_unit_test(impossible_sizes_lose_the_framing),
        cmocka_unit_test(a_cursor_stays_failed),
        cmocka_unit_test(requests_are_encoded_as_the_manual_says),
        cmocka_unit_test(bind_counts_are_unsigned),
        cmocka_unit_test(each_parameter_has_its_format),
        cmocka_unit_test(replies_round_trip),
        cmocka_unit_test(severity_is_the_untranslated_one),
        cmocka_unit_test(options_are_split_as_postgresql_does),
        cmocka_unit_test(a_startup_packet_must_end_with_its_terminator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
