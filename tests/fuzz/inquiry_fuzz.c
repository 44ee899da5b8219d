/* Rows that answer the pool's own questions, and the SQL that it makes of them, in which no name or
 * value may leave its quotes. Each line of the input is a row, with '|' between its columns. */
#include "fuzz.h"

#include "pgpool/sql/catalog.h"
#include "pgpool/sql/effects.h"
#include "pgpool/sql/inquiry.h"
#include "pgwire/encode.h"

static eddy_slice row_of(eddy_arena *arena, eddy_slice line)
{
    eddy_slice columns[8];
    size_t count = 0;
    for (; count < EDDY__COUNT(columns) && eddy_slice_split(&line, '|', &columns[count]); count++)
        if (eddy_slice_is(columns[count], "NULL"))
            columns[count] = (eddy_slice){0};
    eddy_buffer *row = fuzz_buffer(arena);
    eddy__pg_put_data_row(row, columns, count);
    return fuzz_isolate(arena, eddy_slice_skip(eddy_buffer_slice(row), EDDY__PG_HEADER_SIZE));
}

static void require_inert(eddy_slice sql)
{
    for (size_t i = 0; i < sql.len; i++)
        REQUIRE(sql.data[i] > 0 && (uint8_t)sql.data[i] < 0x80);
    eddy__lexer usual = eddy__lexer_of(sql, (eddy__sql_dialect){0});
    eddy__lexer odd = eddy__lexer_of(sql, (eddy__sql_dialect){EDDY__ENCODING_SHIFT_JIS, true});
    for (eddy__token token; (token = eddy__lexer_next(&usual)).kind != EDDY__TOKEN_END;) {
        REQUIRE(token.kind != EDDY__TOKEN_UNCLOSED && !eddy__token_is_word(token, "drop"));
        REQUIRE(eddy_slice_equal(token.text, eddy__lexer_next(&odd).text));
    }
}

static void touch(eddy_arena *arena, eddy__inquiry *inquiry, eddy_slice line)
{
    static const char *const ways[] = {EDDY__TOUCH_SET, EDDY__TOUCH_MAYBE, EDDY__TOUCH_RESET};
    const char *how = ways[fuzz_choice(&line) % EDDY__COUNT(ways)];
    eddy_buffer *name = fuzz_buffer(arena);
    eddy_buffer_append_text(name, fuzz_text(arena, line));
    if (eddy__setting_name_fold(name))
        eddy__inquiry_touch(inquiry, eddy_buffer_text(name), how);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    eddy__inquiry inquiry = {0};
    eddy_buffer *sql = fuzz_buffer(arena);
    eddy_slice read = EDDY_LITERAL("SELECT f(a), t.b FROM t");
    eddy__catalog_check *check = eddy__catalog_check_new();
    eddy__catalog_check_add(check, read);
    eddy__catalog_check_put_query(check, fuzz_buffer(arena));
    for (eddy_slice line; eddy_slice_split(&input, '\n', &line);) {
        if (eddy_slice_starts(line, "+")) {
            touch(arena, &inquiry, eddy_slice_skip(line, 1));
        } else {
            eddy__inquiry_take_row(&inquiry, row_of(arena, line));
            eddy__catalog_check_take_row(check, row_of(arena, line));
        }
    }
    free(eddy__catalog_check_verdict(check, read).objection);
    eddy__catalog_check_free(check);

    eddy__settings *server = NULL, *client = NULL;
    REQUIRE(eddy__inquiry_apply(&inquiry, (eddy__inquiry_sets){&server, &client, NULL, NULL}));
    eddy__sql_put_transition(sql, NULL, client, EDDY__BY_DIFFERENCE);
    eddy__sql_put_transition(sql, server, NULL, EDDY__BY_RESET_AND_IDENTITY_FIRST);
    eddy__inquiry_put_query(&inquiry, sql, true);
    require_inert(eddy_buffer_slice(sql));
    eddy__atom_release(server);
    eddy__atom_release(client);
    eddy__inquiry_clear(&inquiry);
}
