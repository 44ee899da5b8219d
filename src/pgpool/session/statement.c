#include "pgpool/session/statement.h"

/* Each thread counts from its own random start, so ids need no shared counter. */
static uint64_t next_id(void)
{
    static _Thread_local uint64_t last;
    if (last == 0) {
        eddy__random(&last, sizeof(last));
        last = last >> 2 | UINT64_C(1) << 62;
    }
    return ++last;
}

/* The key begins with the text and the types, so that statements can share them. */
static eddy__atom *key_of(const eddy__pg_parse *parse, const eddy__settings *context, bool unique)
{
    eddy_buffer bytes = {0};
    eddy__pg_put_string(&bytes, parse->sql);
    eddy_buffer_append(&bytes, parse->types);
    eddy_buffer_append_i64(&bytes, unique ? (int64_t)next_id() : 0);
    eddy_buffer_append_byte(&bytes, '\0');
    eddy_buffer_append(&bytes, eddy__atom_bytes(context));
    eddy__atom *key = eddy__atom_of(eddy_buffer_slice(&bytes));
    eddy_buffer_free(&bytes);
    return key;
}

eddy__statement *eddy__statement_new(const eddy__pg_parse *parse, eddy__effects effects,
                                     eddy__settings *context, bool unique)
{
    eddy_slice name = eddy__statement_name(parse->statement);
    size_t text_size = parse->sql.len + 1 + parse->types.len;
    eddy__statement *statement =
        eddy__alloc(sizeof(*statement) + name.len + 1 + (name.len ? 0 : text_size));
    *statement = (eddy__statement){
        .entry.key = {statement->storage, name.len},
        .effects = effects,
        .context = eddy__atom_hold(context),
        .references = 1,
    };
    char *end = mempcpy(statement->storage, name.data, name.len);
    *end++ = '\0';

    const char *text = end;
    if (name.len > 0) {
        statement->unique = unique || (statement->effects.flags & EDDY__SQL_READS_CLOCK);
        statement->key = key_of(parse, context, statement->unique);
        text = eddy__atom_bytes(statement->key).data;
    } else {
        statement->id = next_id();
        memcpy(end, parse->sql.data, text_size); /* the types follow the text in a Parse too */
    }
    statement->sql = (eddy_slice){text, parse->sql.len};
    statement->types = (eddy_slice){text + parse->sql.len + 1, parse->types.len};
    return statement;
}

void eddy__statement_make_unique(eddy__statement *statement)
{
    if (statement->unique)
        return;
    statement->unique = true;
    eddy__pg_parse parse = {.sql = statement->sql, .types = statement->types};
    eddy__atom_move(&statement->key, key_of(&parse, NULL, true));
    statement->sql.data = eddy__atom_bytes(statement->key).data;
    statement->types.data = statement->sql.data + statement->sql.len + 1;
}

eddy__statement *eddy__statement_of_effects(eddy__effects effects)
{
    eddy__statement *statement = EDDY__NEW(eddy__statement);
    statement->effects = effects;
    statement->references = 1;
    return statement;
}

void eddy__statement_release(eddy__statement *statement)
{
    if (statement == NULL || --statement->references > 0)
        return;
    eddy__effects_free(&statement->effects);
    eddy__atom_release(statement->context);
    eddy__atom_release(statement->key);
    eddy__atom_release(statement->shape);
    eddy__atom_release(statement->fingerprint);
    free(statement);
}

/* A shape is the body of a ParameterDescription, which is also how a Parse lists types, and then
 * what PostgreSQL compares of each column. */
static eddy_slice columns_of(const eddy__atom *shape)
{
    eddy__pg_cursor cursor = {.rest = eddy__atom_bytes(shape)};
    eddy__pg_read_bytes(&cursor, (size_t)eddy__pg_read_u16(&cursor) * 4);
    return cursor.rest;
}

void eddy__shape_add(eddy_buffer *shape, const eddy__pg_message *description)
{
    if (description->type == 't') {
        shape->len = 0;
        eddy_buffer_append(shape, description->body);
        return;
    }
    eddy__pg_cursor cursor = {.rest = description->body};
    eddy_buffer_append(shape, eddy__pg_read_bytes(&cursor, 2));
    while (cursor.rest.len > 0) {
        eddy__pg_put_string(shape, eddy__pg_read_string(&cursor));
        eddy__pg_read_bytes(&cursor, 6);                             /* table and column number */
        eddy_buffer_append(shape, eddy__pg_read_bytes(&cursor, 10)); /* type, size and modifier */
        eddy__pg_read_bytes(&cursor, 2);                             /* format */
    }
}

eddy_slice eddy__statement_parameter_types(const eddy__statement *statement)
{
    if (statement->shape == NULL)
        return statement->types;
    eddy_slice shape = eddy__atom_bytes(statement->shape);
    return eddy_slice_first(shape, shape.len - columns_of(statement->shape).len);
}

void eddy__statement_put_parse(const eddy__statement *statement, eddy_buffer *out, eddy_slice name)
{
    size_t mark = eddy__pg_begin(out, 'P');
    eddy__pg_put_string(out, name);
    eddy__pg_put_string(out, statement->sql);
    eddy_buffer_append(out, eddy__statement_parameter_types(statement));
    eddy__pg_end(out, mark);
}

bool eddy__statement_can_reshape(const eddy__statement *statement)
{
    return (statement->effects.flags & EDDY__SQL_PLANNED) && columns_of(statement->shape).len > 0;
}

bool eddy__statement_accept_shape(eddy__statement *statement, eddy__atom *shape)
{
    if (eddy__statement_can_reshape(statement) &&
        !eddy_slice_equal(columns_of(statement->shape), columns_of(shape)))
        return false;
    eddy__atom_assign(&statement->shape, shape);
    return true;
}
