/* Rows as JSON and CSV, copied from the server's text with no values made in between. */
#include <eddy/stages.h>

#include "base/ascii.h"
#include "pg/literal.h"
#include "pg/row.h"
#include "json/write.h"

/* Turns "2025-01-01 00:00:10.07+00" into "2025-01-01T00:00:10.070Z". The usual case, a session in
 * UTC, needs no arithmetic. */
static void append_time(eddy_buffer *out, eddy_slice text)
{
    static const char model[] = "0000-00-00T00:00:00.000Z";
    enum {
        T_AT = 10,
        POINT_AT = 19,
        ZONE_AT = 23,
        ZONE_LENGTH = 3
    };
    if (text.len >= POINT_AT + ZONE_LENGTH && text.data[T_AT] == ' ' &&
        memcmp(text.data + text.len - ZONE_LENGTH, "+00", ZONE_LENGTH) == 0) {
        char *time = memcpy(eddy_buffer_reserve(out, sizeof(model)), model, sizeof(model));
        memcpy(time, text.data, POINT_AT);
        time[T_AT] = 'T';
        for (size_t i = POINT_AT + 1; i < ZONE_AT && i < text.len - ZONE_LENGTH; i++)
            time[i] = text.data[i];
        out->len += strlen(model);
        return;
    }
    eddy_timestamp time;
    if (eddy__pg_read_time(text, EDDY__OID_TIMESTAMPTZ, &time) && time != INT64_MIN &&
        time != INT64_MAX)
        eddy_buffer_append_timestamp(out, time, 3);
    else
        eddy_buffer_append(out, text);
}

static void append_json_value(eddy_buffer *out, uint32_t type, eddy_slice text);

static void append_json_array(eddy_buffer *out, uint32_t element_type, eddy_slice text,
                              int dimensions_left)
{
    eddy__pg_array array;
    eddy__pg_element element;
    bool has_elements = eddy__pg_array_open(text, &array) && dimensions_left > 0;
    eddy_buffer_append_byte(out, '[');
    for (size_t i = 0; has_elements && eddy__pg_array_next(&array, &element); i++) {
        if (i > 0)
            eddy_buffer_append_byte(out, ',');
        if (element.is_array)
            append_json_array(out, element_type, element.text, dimensions_left - 1);
        else
            append_json_value(out, element_type, element.text);
    }
    eddy_buffer_append_byte(out, ']');
    if (array.unescaped.data != NULL)
        eddy_buffer_free(&array.unescaped);
}

static void append_json_value(eddy_buffer *out, uint32_t type, eddy_slice text)
{
    enum {
        MAX_DIMENSIONS = 6
    }; /* PostgreSQL's */
    if (text.data == NULL) {
        eddy_buffer_append(out, EDDY_LITERAL("null"));
    } else if (eddy__oid_is_number(type)) {
        bool finite = text.len > 0 && eddy__ascii_is_digit(text.data[text.len - 1]);
        eddy_buffer_append(out, finite ? text : EDDY_LITERAL("null"));
    } else if (type == EDDY__OID_TIMESTAMPTZ) {
        eddy_buffer_append_byte(out, '"');
        append_time(out, text);
        eddy_buffer_append_byte(out, '"');
    } else if (type == EDDY__OID_BOOL) {
        eddy_buffer_append_text(out, eddy_slice_is(text, "t") ? "true" : "false");
    } else if (eddy__oid_is_json(type)) {
        eddy_buffer_append(out, text);
    } else if (type != EDDY__OID_TEXT && eddy__pg_element_type(type) != EDDY__OID_UNKNOWN) {
        append_json_array(out, eddy__pg_element_type(type), text, MAX_DIMENSIONS);
    } else {
        eddy__json_append_string(out, text);
    }
}

/* One member of an object: a column, or an object made of the columns from `first` up to `end`. */
typedef struct eddy__pg_layout {
    struct eddy__pg_layout *next;
    struct eddy__pg_layout *members;
    eddy_slice lead; /* any comma, the key and the colon */
    size_t first, end;
} member;

/* Lays out the columns from `first` up to `end`, whose names have `skip` bytes in common. */
static member *lay_out(const eddy__pg_shape *shape, size_t first, size_t end, size_t skip)
{
    member *members = NULL;
    member **last = &members;
    eddy_buffer lead = {0};
    for (size_t column = first; column < end; last = &(*last)->next) {
        const char *name = shape->columns[column].name + skip;
        size_t len = strcspn(name, ".");
        member *added = *last = eddy_arena_zalloc(shape->arena, 1, sizeof(member));
        added->first = column++;
        if (name[len] == '.') {
            while (column < end && strncmp(shape->columns[column].name + skip, name, len + 1) == 0)
                column++;
            added->members = lay_out(shape, added->first, column, skip + len + 1);
        }
        added->end = column;

        lead.len = 0;
        if (added != members)
            eddy_buffer_append_byte(&lead, ',');
        eddy__json_append_string(&lead, (eddy_slice){name, len});
        eddy_buffer_append_byte(&lead, ':');
        added->lead =
            (eddy_slice){eddy_arena_copy(shape->arena, eddy_buffer_slice(&lead)), lead.len};
    }
    eddy_buffer_free(&lead);
    return members;
}

static bool has_value(const eddy_pg_row *row, const member *object)
{
    for (size_t column = object->first; column < object->end; column++)
        if (row->values[column].data != NULL)
            return true;
    return false;
}

static void append_members(eddy_buffer *out, const eddy_pg_row *row, const member *members)
{
    for (const member *each = members; each != NULL; each = each->next) {
        eddy_buffer_append(out, each->lead);
        if (each->members != NULL && has_value(row, each)) {
            eddy_buffer_append_byte(out, '{');
            append_members(out, row, each->members);
            eddy_buffer_append_byte(out, '}');
        } else {
            append_json_value(out, row->shape->columns[each->first].type, row->values[each->first]);
        }
    }
}

void eddy_json_columns(eddy_json *json, const eddy_pg_row *row)
{
    eddy__pg_shape *shape = row->shape;
    if (shape->count == 0)
        return;
    if (shape->layout == NULL)
        shape->layout = lay_out(shape, 0, shape->count, 0);
    eddy__json_begin_value(json, NULL);
    append_members(json->out, row, shape->layout);
}

void eddy_json_row(eddy_json *json, const char *key, const eddy_pg_row *row)
{
    if (row == NULL) {
        eddy_json_null(json, key);
        return;
    }
    eddy_json_object(json, key);
    eddy_json_columns(json, row);
    eddy_json_end_object(json);
}

void eddy_json_rows(eddy_json *json, const char *key, eddy_pg_rows rows)
{
    eddy_json_array(json, key);
    for (size_t i = 0; i < rows.count; i++)
        eddy_json_row(json, NULL, rows.items[i]);
    eddy_json_end_array(json);
}

void eddy_pg_append_csv(eddy_buffer *out, const eddy_pg_row *row)
{
    /* This would be a blank line, which readers skip. */
    if (row->shape->count == 1 && row->values[0].len == 0) {
        eddy_csv_append(out, row->values, 1);
        return;
    }
    for (size_t i = 0; i < row->shape->count; i++) {
        uint32_t type = row->shape->columns[i].type;
        if (i > 0)
            eddy_buffer_append_byte(out, ',');
        if (eddy__oid_is_number(type))
            eddy_buffer_append(out, row->values[i]);
        else if (type == EDDY__OID_TIMESTAMPTZ)
            append_time(out, row->values[i]);
        else
            eddy_csv_append_cell(out, row->values[i]);
    }
    eddy_buffer_append(out, EDDY_LITERAL("\r\n"));
}

void eddy__pg_append_csv_header(eddy_buffer *out, const eddy__pg_shape *shape)
{
    for (size_t i = 0; i < shape->count; i++) {
        if (i > 0)
            eddy_buffer_append_byte(out, ',');
        eddy_csv_append_cell(out, eddy_slice_of(shape->columns[i].name));
    }
    eddy_buffer_append(out, EDDY_LITERAL("\r\n"));
}
