#include "unit.h"

#include "base/memory.h"
#include "pgwire/lexer.h"

static const eddy__sql_dialect usual = {0};

/* Each token as a letter for its kind and its text, with a bar between them. */
static void assert_tokens(eddy__sql_dialect dialect, const char *sql, const char *expected)
{
    eddy_buffer found = {0};
    eddy__lexer lexer = eddy__lexer_of(eddy_slice_of(sql), dialect);
    for (eddy__token token; (token = eddy__lexer_next(&lexer)).kind != EDDY__TOKEN_END;)
        eddy_buffer_printf(&found, "%s%c:%.*s", found.len ? "|" : "", " wqsnpo.u"[token.kind],
                           EDDY_SLICE_ARGS(token.text));
    assert_string_equal(eddy_buffer_text(&found), expected);
    eddy_buffer_free(&found);
}

static void tokens_end_where_the_server_ends_them(void **state)
{
    (void)state;
    assert_tokens(usual, "a$1+$1 1.5e-3 .5 1..2", "w:a$1|o:+|p:$1|n:1.5e-3|n:.5|n:1|.:.|n:.2");
    assert_tokens(usual, "'a''b' \"c\"\"d\" e'\\'' U&\"x\"",
                  "s:'a''b'|q:\"c\"\"d\"|s:e'\\''|q:U&\"x\"");
    assert_tokens(usual, "$t$ $$ ' $t$;$$$$", "s:$t$ $$ ' $t$|.:;|s:$$$$");
    assert_tokens(usual, "a/* /* ; */ ' */b<--c\rd", "w:a|w:b|o:<|w:d");
    assert_tokens(usual, "E'a' -- c\n '\\'' 'b'", "s:E'a' -- c\n '\\''|s:'b'");
    assert_int_equal(eddy__lexer_next((eddy__lexer[]){eddy__lexer_of((eddy_slice){0}, usual)}).kind,
                     EDDY__TOKEN_END);
    assert_tokens(usual, "a 'b", "w:a|u:'b");
    assert_tokens(usual, "/* /* */", "u:/* /* */");
}

static void settings_change_what_a_backslash_does(void **state)
{
    (void)state;
    assert_tokens(usual, "'\\';'", "s:'\\'|.:;|u:'");
    assert_tokens(eddy__sql_dialect_of(EDDY_LITERAL("UTF8"), EDDY_LITERAL("off")), "'\\';'",
                  "s:'\\';'");

    /* In Shift JIS, 95 5C is one character, and B1 is one by itself. */
    eddy__sql_dialect japanese = eddy__sql_dialect_of(EDDY_LITERAL("SJIS"), EDDY_LITERAL("on"));
    assert_tokens(japanese, "E'\x95\\';", "s:E'\x95\\'|.:;");
    assert_tokens(japanese, "E'\xb1\\';", "u:E'\xb1\\';");
}

static void assert_value(const char *sql, const char *expected)
{
    eddy_buffer value = {0};
    eddy__lexer lexer = eddy__lexer_of(eddy_slice_of(sql), usual);
    assert_int_equal(eddy__token_value(eddy__lexer_next(&lexer), usual, &value), expected != NULL);
    if (expected != NULL)
        assert_string_equal(eddy_buffer_text(&value), expected);
    eddy_buffer_free(&value);
}

static void values_lose_their_quoting(void **state)
{
    (void)state;
    assert_value("TimeZone", "timezone");
    assert_value("\"A\"\"b\"", "A\"b");
    assert_value("'a''b'\n'c'", "a'bc");
    assert_value("E'\\t\\\\\\''", "\t\\'");
    assert_value("$x$a$$b$x$", "a$$b");
    assert_value("E'\\x41'", NULL);
    assert_value("U&'\\0041'", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_end_where_the_server_ends_them),
        cmocka_unit_test(settings_change_what_a_backslash_does),
        cmocka_unit_test(values_lose_their_quoting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
