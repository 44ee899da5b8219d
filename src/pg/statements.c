#include "pg/statements.h"

#include "pg/param.h"
#include "pgwire/encode.h"
#include "pgwire/lexer.h"

#include <stdio.h>

enum {
    MAX_PREPARED = 256
};

struct statement {
    eddy__entry by_key;
    eddy__link link;
    bool confirmed;
    char name[16];
    char key[]; /* the body of its Parse, after the name */
};

static void forget(eddy__pg_statements *statements, struct statement *statement)
{
    eddy__table_remove(&statements->by_key, &statement->by_key);
    eddy__link_remove(&statement->link);
    free(statement);
}

void eddy__pg_statements_begin(eddy__pg_statements *statements, eddy_buffer *out)
{
    EDDY__LIST_EACH(&statements->prepared, struct statement, link, oldest) {
        if (!statements->stale && statements->by_key.count <= MAX_PREPARED)
            break;
        eddy__pg_put_close(out, 'S', eddy_slice_of(oldest->name));
        forget(statements, oldest);
    }
    statements->stale = false;
}

static eddy_slice key_of(eddy_buffer *key, const eddy_sql *sql)
{
    key->len = 0;
    eddy__pg_put_string(key, eddy_slice_of(sql->text));
    eddy__pg_put_u16(key, (uint16_t)sql->param_count);
    for (size_t i = 0; i < sql->param_count; i++)
        eddy__pg_put_u32(key, sql->params[i].type);
    return eddy_buffer_slice(key);
}

static void put_parse(eddy_buffer *out, const char *name, eddy_slice key)
{
    size_t mark = eddy__pg_begin(out, 'P');
    eddy__pg_put_string(out, eddy_slice_of(name));
    eddy_buffer_append(out, key);
    eddy__pg_end(out, mark);
}

static const char *prepare(eddy__pg_statements *statements, eddy_buffer *out, eddy_slice key)
{
    struct statement *statement =
        EDDY__TABLE_FIND(&statements->by_key, key, struct statement, by_key);
    if (statement == NULL) {
        statement = eddy__zalloc(1, sizeof(*statement) + key.len);
        snprintf(statement->name, sizeof(statement->name), "q%x", ++statements->last_number);
        key.data = memcpy(statement->key, key.data, key.len);
        eddy__table_add(&statements->by_key, &statement->by_key, key);
        eddy__list_append(&statements->unconfirmed, &statement->link);
        put_parse(out, statement->name, key);
    } else if (statement->confirmed) {
        eddy__link_remove(&statement->link);
        eddy__list_append(&statements->prepared, &statement->link);
    }
    return statement->name;
}

eddy_status eddy__pg_statements_put(eddy__pg_statements *statements, eddy_buffer *out,
                                    const eddy_sql *sql, bool named)
{
    eddy_slice key = key_of(&statements->key, sql);
    const char *name = "";
    if (named)
        name = prepare(statements, out, key);
    else
        put_parse(out, name, key);
    EDDY_TRY(eddy__pg_put_arguments(out, eddy_slice_of(name), sql));
    /* Asked each time: another server may have prepared it after the schema changed. */
    eddy__pg_put_describe(out, 'P', EDDY_LITERAL(""));
    eddy__pg_put_execute(out, EDDY_LITERAL(""), 0);
    return EDDY_OK;
}

void eddy__pg_statements_confirm(eddy__pg_statements *statements)
{
    struct statement *statement =
        EDDY__LIST_FIRST(&statements->unconfirmed, struct statement, link);
    if (statement == NULL)
        return;
    statement->confirmed = true;
    eddy__link_remove(&statement->link);
    eddy__list_append(&statements->prepared, &statement->link);
}

void eddy__pg_statements_settle(eddy__pg_statements *statements)
{
    EDDY__LIST_EACH(&statements->unconfirmed, struct statement, link, statement)
        forget(statements, statement);
}

void eddy__pg_statements_free(eddy__pg_statements *statements)
{
    EDDY__TABLE_EACH(&statements->by_key, struct statement, by_key, statement)
        free(statement);
    eddy__table_free(&statements->by_key);
    eddy_buffer_free(&statements->key);
}

eddy_status eddy__pg_vet_statement(const char *text, bool in_transaction)
{
    static const struct {
        const char *word, *advice;
        bool fine_in_transaction;
    } refusals[] = {
        {"BEGIN", "use eddy_pg_begin()", false},
        {"START", "use eddy_pg_begin()", false},
        {"SAVEPOINT", "use eddy_pg_begin() on the transaction", false},
        {"COMMIT", "use eddy_pg_commit()", false},
        {"END", "use eddy_pg_commit()", false},
        {"RELEASE", "use eddy_pg_commit()", false},
        {"ROLLBACK", "use eddy_pg_rollback()", false},
        {"ABORT", "use eddy_pg_rollback()", false},
        {"LISTEN", "use eddy_pg_listen()", false},
        {"COPY", "use eddy_pg_copy_in(), eddy_pg_copy_out() or eddy_pg_script()", false},
        {"DEALLOCATE", "the pool keeps the prepared statements", false},
        {"DISCARD", "the pool keeps the state of its sessions", false},
        {"SET", "use the pool's settings, or SET LOCAL after eddy_pg_begin()", true},
    };
    if (text == NULL)
        return eddy_fail(EDDY_EINVAL, "the statement has no text");
    eddy__lexer lexer = eddy__lexer_of(eddy_slice_of(text), (eddy__sql_dialect){0});
    eddy__token first = eddy__lexer_next(&lexer);
    while (eddy__token_is_mark(first, ';'))
        first = eddy__lexer_next(&lexer);
    if (eddy__token_is_word(first, "SELECT"))
        return EDDY_OK;
    for (size_t i = 0; i < EDDY__COUNT(refusals); i++) {
        if (eddy__token_is_word(first, refusals[i].word) &&
            !(in_transaction && refusals[i].fine_in_transaction))
            return eddy_fail(EDDY_EINVAL, "%s cannot be sent as a statement: %s", refusals[i].word,
                             refusals[i].advice);
    }
    return EDDY_OK;
}
