#include "pgpool/sql/reads.h"

#include "base/memory.h"

static eddy__lexer lexer_of(eddy_slice sql)
{
    return eddy__lexer_of(sql, (eddy__sql_dialect){0});
}

bool eddy__sql_opens_like_read(eddy_slice sql)
{
    eddy__lexer lexer = lexer_of(sql);
    eddy__token first = eddy__lexer_next(&lexer);
    return eddy__token_is_word(first, "select") || eddy__token_is_word(first, "with") ||
           eddy__token_is_word(first, "values") || eddy__token_is_word(first, "table") ||
           eddy__token_is_mark(first, '(');
}

void eddy__sql_put_fingerprint(eddy_buffer *fingerprint, eddy_slice sql, eddy__sql_dialect dialect)
{
    /* Each token is at least a byte long, and gains at most a space. */
    char *const start = eddy_buffer_reserve(fingerprint, 2 * sql.len);
    char *out = start;
    char *behind_literal = NULL;
    eddy__lexer lexer = eddy__lexer_of(sql, dialect);
    for (eddy__token token; (token = eddy__lexer_next(&lexer)).kind != EDDY__TOKEN_END;) {
        if (token.kind == EDDY__TOKEN_UNCLOSED) {
            *out++ = '\''; /* the rest is part of a literal */
            *out++ = ' ';
        } else if (token.kind != EDDY__TOKEN_STRING && token.kind != EDDY__TOKEN_NUMBER) {
            out = mempcpy(out, token.text.data, token.text.len);
            *out++ = ' ';
        } else if (behind_literal != NULL && out == behind_literal + 2 && *behind_literal == ',') {
            out = behind_literal;
        } else {
            out = behind_literal = mempcpy(out, "0 ", 2);
        }
    }
    fingerprint->len += (size_t)(out - start) - (out > start);
}

static const char *word_objection(eddy__token token, eddy__token previous)
{
    static const char *const writes[] = {"insert", "update", "delete", "merge"};
    if (eddy__token_is_word(token, "into"))
        return "it has INTO";
    if (eddy__token_is_word(token, "tablesample"))
        return "it has TABLESAMPLE";
    if (eddy__token_is_word(previous, "for") || eddy__token_is_word(previous, "key"))
        if (eddy__token_is_word(token, "update") || eddy__token_is_word(token, "share"))
            return "it locks rows";
    for (size_t i = 0; i < EDDY__COUNT(writes); i++)
        if (eddy__token_is_word(token, writes[i]))
            return "it changes data";
    return NULL;
}

const char *eddy__sql_read_objection(eddy_slice sql)
{
    if (!eddy__sql_opens_like_read(sql))
        return "it is not a query";
    eddy__lexer lexer = lexer_of(sql);
    eddy__token previous = {0};
    for (eddy__token token; (token = eddy__lexer_next(&lexer)).kind != EDDY__TOKEN_END;) {
        if (token.kind == EDDY__TOKEN_UNCLOSED)
            return "a quote or comment is not closed";
        if (eddy__token_is_mark(previous, ';') && !eddy__token_is_mark(token, ';'))
            return "it is several statements";
        if (token.kind == EDDY__TOKEN_QUOTED_NAME && token.text.data[0] != '"')
            return "it has a U& name";
        /* The server would cut it, at a character in an encoding that we do not know. */
        if (eddy__token_is_name(token) && token.text.len > 63)
            return "it has a name over 63 bytes";
        const char *objection = word_objection(token, previous);
        if (objection != NULL)
            return objection;
        previous = token;
    }
    return NULL;
}

void eddy__sql_visit_names(eddy_slice sql,
                           void (*visit)(void *arg, eddy_slice name, eddy__name_use use), void *arg)
{
    eddy_buffer name = {0};
    eddy__lexer lexer = lexer_of(sql);
    eddy__token previous = {0}, token = eddy__lexer_next(&lexer);
    while (token.kind != EDDY__TOKEN_END) {
        eddy__token next = eddy__lexer_next(&lexer);
        name.len = 0;
        if (eddy__token_is_name(token) && eddy__token_value(token, lexer.dialect, &name))
            visit(arg, eddy_buffer_slice(&name),
                  eddy__token_is_mark(next, '(')       ? EDDY__NAME_CALLED
                  : eddy__token_is_mark(previous, '.') ? EDDY__NAME_FIELD
                                                       : EDDY__NAME_PLAIN);
        previous = token;
        token = next;
    }
    eddy_buffer_free(&name);
}
