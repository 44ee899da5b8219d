#include "pgwire/encode.h"

void eddy__pg_put_startup(eddy_buffer *out, const eddy__pg_parameter *parameters, size_t count)
{
    size_t mark = eddy__pg_begin(out, 0);
    eddy__pg_put_u32(out, EDDY__PG_PROTOCOL_3_0);
    for (size_t i = 0; i < count; i++) {
        if (parameters[i].value == NULL)
            continue;
        eddy__pg_put_string(out, eddy_slice_of(parameters[i].name));
        eddy__pg_put_string(out, eddy_slice_of(parameters[i].value));
    }
    eddy_buffer_append_byte(out, '\0');
    eddy__pg_end(out, mark);
}

void eddy__pg_put_ssl_request(eddy_buffer *out)
{
    eddy__pg_put_u32(out, 8);
    eddy__pg_put_u32(out, EDDY__PG_SSL_REQUEST);
}

void eddy__pg_put_cancel_request(eddy_buffer *out, eddy__pg_cancel_key key)
{
    eddy__pg_put_u32(out, 16);
    eddy__pg_put_u32(out, EDDY__PG_CANCEL_REQUEST);
    eddy__pg_put_u32(out, key.pid);
    eddy__pg_put_u32(out, key.secret);
}

void eddy__pg_put_query(eddy_buffer *out, eddy_slice sql)
{
    eddy__pg_put_header(out, 'Q', sql.len + 1);
    eddy__pg_put_string(out, sql);
}

void eddy__pg_put_parse(eddy_buffer *out, eddy_slice statement, eddy_slice sql,
                        const uint32_t *types, size_t type_count)
{
    size_t mark = eddy__pg_begin(out, 'P');
    eddy__pg_put_string(out, statement);
    eddy__pg_put_string(out, sql);
    eddy__pg_put_u16(out, (uint16_t)type_count);
    for (size_t i = 0; i < type_count; i++)
        eddy__pg_put_u32(out, types[i]);
    eddy__pg_end(out, mark);
}

static void put_values(eddy_buffer *out, const eddy_slice *values, size_t count)
{
    eddy__pg_put_u16(out, (uint16_t)count);
    for (size_t i = 0; i < count; i++)
        eddy__pg_put_value(out, values[i]);
}

void eddy__pg_put_bind(eddy_buffer *out, eddy_slice statement, const eddy_slice *values,
                       size_t count)
{
    size_t mark = eddy__pg_begin(out, 'B');
    eddy__pg_put_string(out, EDDY_LITERAL(""));
    eddy__pg_put_string(out, statement);
    eddy__pg_put_u16(out, 0); /* no parameter formats: all text */
    put_values(out, values, count);
    eddy__pg_put_u16(out, 0); /* no result formats: all text */
    eddy__pg_end(out, mark);
}

static void put_target(eddy_buffer *out, char type, char kind, eddy_slice name)
{
    eddy__pg_put_header(out, type, name.len + 2);
    eddy_buffer_append_byte(out, kind);
    eddy__pg_put_string(out, name);
}

void eddy__pg_put_describe(eddy_buffer *out, char kind, eddy_slice name)
{
    put_target(out, 'D', kind, name);
}

void eddy__pg_put_close(eddy_buffer *out, char kind, eddy_slice name)
{
    put_target(out, 'C', kind, name);
}

void eddy__pg_put_execute(eddy_buffer *out, eddy_slice portal, uint32_t row_limit)
{
    eddy__pg_put_header(out, 'E', portal.len + 5);
    eddy__pg_put_string(out, portal);
    eddy__pg_put_u32(out, row_limit);
}

static void put_field(eddy_buffer *out, char code, const char *text)
{
    eddy_buffer_append_byte(out, code);
    eddy__pg_put_string(out, eddy_slice_of(text));
}

static size_t begin_report(eddy_buffer *out, char type, const char *severity, const char *sqlstate)
{
    size_t mark = eddy__pg_begin(out, type);
    put_field(out, 'S', severity);
    put_field(out, 'V', severity);
    put_field(out, 'C', sqlstate);
    return mark;
}

void eddy__pg_put_error(eddy_buffer *out, const char *severity, const char *sqlstate,
                        const char *format, ...)
{
    size_t mark = begin_report(out, 'E', severity, sqlstate);
    eddy_buffer_append_byte(out, 'M');
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(out, format, args);
    va_end(args);
    eddy_buffer_append(out, EDDY_LITERAL("\0\0")); /* ends the text, then the fields */
    eddy__pg_end(out, mark);
}

void eddy__pg_put_notice(eddy_buffer *out, const char *message, const char *detail)
{
    size_t mark = begin_report(out, 'N', "NOTICE", "00000");
    put_field(out, 'M', message);
    if (detail != NULL)
        put_field(out, 'D', detail);
    eddy_buffer_append_byte(out, '\0');
    eddy__pg_end(out, mark);
}

void eddy__pg_put_authentication_ok(eddy_buffer *out)
{
    eddy__pg_put_message(out, 'R', EDDY_LITERAL("\0\0\0\0"));
}

void eddy__pg_put_parameter_status(eddy_buffer *out, eddy_slice name, eddy_slice value)
{
    eddy__pg_put_header(out, 'S', name.len + value.len + 2);
    eddy__pg_put_string(out, name);
    eddy__pg_put_string(out, value);
}

void eddy__pg_put_backend_key(eddy_buffer *out, eddy__pg_cancel_key key)
{
    eddy__pg_put_header(out, 'K', 8);
    eddy__pg_put_u32(out, key.pid);
    eddy__pg_put_u32(out, key.secret);
}

static uint16_t type_width(uint32_t type)
{
    if (type == EDDY__PG_TYPE_INT4)
        return 4;
    return type == EDDY__PG_TYPE_INT8 ? 8 : UINT16_MAX;
}

void eddy__pg_put_row_description(eddy_buffer *out, const eddy__pg_column *columns, size_t count)
{
    size_t mark = eddy__pg_begin(out, 'T');
    eddy__pg_put_u16(out, (uint16_t)count);
    for (size_t i = 0; i < count; i++) {
        eddy__pg_put_string(out, eddy_slice_of(columns[i].name));
        eddy__pg_put_u32(out, 0); /* of no table */
        eddy__pg_put_u16(out, 0); /* so at no position in it */
        eddy__pg_put_u32(out, columns[i].type);
        eddy__pg_put_u16(out, type_width(columns[i].type));
        eddy__pg_put_u32(out, UINT32_MAX); /* no type modifier */
        eddy__pg_put_u16(out, 0);          /* as text */
    }
    eddy__pg_end(out, mark);
}

void eddy__pg_put_data_row(eddy_buffer *out, const eddy_slice *values, size_t count)
{
    size_t mark = eddy__pg_begin(out, 'D');
    put_values(out, values, count);
    eddy__pg_end(out, mark);
}

void eddy__pg_put_command_complete(eddy_buffer *out, eddy_slice tag)
{
    eddy__pg_put_header(out, 'C', tag.len + 1);
    eddy__pg_put_string(out, tag);
}
