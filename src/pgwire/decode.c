#include "pgwire/decode.h"

#include "base/ascii.h"

bool eddy__pg_bind_value(const eddy__pg_bind *bind, size_t index, eddy_slice *value, bool *binary)
{
    eddy__pg_cursor cursor = {.rest = bind->arguments};
    size_t format_count = eddy__pg_read_u16(&cursor);
    eddy__pg_cursor formats = {.rest = eddy__pg_read_bytes(&cursor, format_count * 2)};
    if (index >= eddy__pg_read_u16(&cursor))
        return false;
    for (size_t i = 0; i <= index; i++)
        *value = eddy__pg_read_value(&cursor);

    /* No format means text, and a single one applies to every parameter. */
    if (format_count > 1)
        eddy__pg_read_bytes(&formats, index * 2);
    bool is_binary = format_count != 0 && eddy__pg_read_u16(&formats) == 1;
    if (binary != NULL)
        *binary = is_binary;
    return !cursor.failed && !formats.failed;
}

bool eddy__pg_decode_startup(eddy_slice body, eddy__pg_startup *startup)
{
    eddy__pg_cursor cursor = {.rest = body};
    *startup = (eddy__pg_startup){.code = eddy__pg_read_u32(&cursor)};
    if (startup->code == EDDY__PG_CANCEL_REQUEST)
        return eddy__pg_decode_backend_key(cursor.rest, &startup->key);
    if (startup->code == EDDY__PG_SSL_REQUEST || startup->code == EDDY__PG_GSS_REQUEST)
        return eddy__pg_read_all(&cursor);
    if (startup->code >> 16 != 3)
        return !cursor.failed;

    startup->parameters = cursor.rest;
    while (eddy__pg_read_string(&cursor).len != 0)
        eddy__pg_read_string(&cursor);
    return eddy__pg_read_all(&cursor);
}

bool eddy__pg_next_parameter(eddy_slice *rest, eddy_slice *name, eddy_slice *value)
{
    eddy__pg_cursor cursor = {.rest = *rest};
    *name = eddy__pg_read_string(&cursor);
    *value = eddy__pg_read_string(&cursor);
    *rest = cursor.rest;
    return !cursor.failed && name->len != 0;
}

/* Words end at white space, and a backslash makes the next character an ordinary one. */
static bool next_word(eddy_slice *rest, eddy_buffer *word)
{
    size_t at = 0;
    while (at < rest->len && eddy__ascii_is_space(rest->data[at]))
        at++;
    bool found = at < rest->len;
    word->len = 0;
    for (; at < rest->len && !eddy__ascii_is_space(rest->data[at]); at++) {
        if (rest->data[at] == '\\' && ++at == rest->len)
            break;
        eddy_buffer_append_byte(word, rest->data[at]);
    }
    *rest = eddy_slice_skip(*rest, at);
    return found;
}

static bool append_setting(eddy_buffer *pairs, eddy_slice setting)
{
    eddy_slice name;
    if (!eddy_slice_split(&setting, '=', &name) || setting.data == NULL || name.len == 0)
        return false;
    for (size_t i = 0; i < name.len; i++)
        eddy_buffer_append_byte(pairs, (char)(name.data[i] == '-' ? '_' : name.data[i]));
    eddy_buffer_append_byte(pairs, '\0');
    eddy__pg_put_string(pairs, setting);
    return true;
}

bool eddy__pg_decode_options(eddy_slice options, eddy_buffer *pairs)
{
    eddy_buffer word = {0};
    bool valid = true;
    while (valid && next_word(&options, &word)) {
        eddy_slice text = eddy_buffer_slice(&word);
        if (eddy_slice_is(text, "-c"))
            valid = next_word(&options, &word) && append_setting(pairs, eddy_buffer_slice(&word));
        else if (eddy_slice_starts(text, "-c") || eddy_slice_starts(text, "--"))
            valid = append_setting(pairs, eddy_slice_skip(text, 2));
        else
            valid = false;
    }
    eddy_buffer_free(&word);
    return valid;
}

static eddy_slice *error_field(eddy__pg_error *error, char code)
{
    switch (code) {
    case 'S': /* translated, so it stands in only for a missing 'V' */
        return error->severity.data == NULL ? &error->severity : NULL;
    case 'V':
        return &error->severity;
    case 'C':
        return &error->sqlstate;
    case 'M':
        return &error->message;
    case 'D':
        return &error->detail;
    case 'H':
        return &error->hint;
    case 's':
        return &error->schema;
    case 't':
        return &error->table;
    case 'c':
        return &error->column;
    case 'n':
        return &error->constraint;
    case 'R':
        return &error->routine;
    default:
        return NULL;
    }
}

bool eddy__pg_decode_error(eddy_slice body, eddy__pg_error *error)
{
    eddy__pg_cursor cursor = {.rest = body};
    *error = (eddy__pg_error){0};
    for (char code; (code = eddy__pg_read_byte(&cursor)) != '\0';) {
        eddy_slice text = eddy__pg_read_string(&cursor);
        eddy_slice *field = error_field(error, code);
        if (field != NULL)
            *field = text;
    }
    return eddy__pg_read_all(&cursor);
}

bool eddy__pg_decode_parameter_status(eddy_slice body, eddy_slice *name, eddy_slice *value)
{
    return eddy__pg_next_parameter(&body, name, value) && body.len == 0;
}

bool eddy__pg_decode_backend_key(eddy_slice body, eddy__pg_cancel_key *key)
{
    eddy__pg_cursor cursor = {.rest = body};
    key->pid = eddy__pg_read_u32(&cursor);
    key->secret = eddy__pg_read_u32(&cursor);
    return eddy__pg_read_all(&cursor);
}

eddy__pg_column eddy__pg_read_column(eddy__pg_cursor *cursor)
{
    eddy__pg_column column = {.name = eddy__pg_read_string(cursor).data};
    eddy__pg_read_bytes(cursor, 6); /* table and position */
    column.type = eddy__pg_read_u32(cursor);
    eddy__pg_read_bytes(cursor, 8); /* width, modifier and format */
    return column;
}
