/* Tokens follow each other, and each means the same when it stands alone. */
#include "dialect.h"

void fuzz(eddy_arena *arena, eddy_slice input)
{
    eddy__sql_dialect dialect = fuzz_dialect(arena, &input);
    eddy__lexer lexer = eddy__lexer_of(input, dialect);
    eddy_buffer *value = fuzz_buffer(arena);
    const char *reached = input.data;
    for (eddy__token token; (token = eddy__lexer_next(&lexer)).kind != EDDY__TOKEN_END;) {
        REQUIRE(token.text.len > 0 && token.text.data >= reached);
        REQUIRE(fuzz_is_within(token.text, input));
        reached = token.text.data + token.text.len;

        eddy__lexer alone = eddy__lexer_of(fuzz_isolate(arena, token.text), dialect);
        eddy__token again = eddy__lexer_next(&alone);
        REQUIRE(again.kind == token.kind && again.text.len == token.text.len);
        value->len = 0;
        if (eddy__token_is_name(token) || token.kind == EDDY__TOKEN_STRING)
            eddy__token_value(again, dialect, value);
        REQUIRE(value->len <= token.text.len);
    }
}
