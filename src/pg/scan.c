/* Checked reading of columns into C variables. Messages name the column and never its value. */
#include "pg/literal.h"
#include "pg/row.h"

#include <locale.h>
#include <stdlib.h>

static uint32_t type_of(const eddy_pg_row *row, size_t column)
{
    return row->shape->columns[column].type;
}

static eddy_status expect(const eddy_pg_row *row, size_t column, bool holds, const char *wanted)
{
    const char *name = eddy_pg_column_name(row, column);
    if (row->values[column].data == NULL)
        return eddy_fail(EDDY_EINVAL, "column \"%s\" is NULL; read it with eddy_pg_nullable()",
                         name);
    if (!holds)
        return eddy_fail(EDDY_EINVAL, "column \"%s\" (type %u) is not %s", name,
                         type_of(row, column), wanted);
    return EDDY_OK;
}

static eddy_status read_bool(const eddy_pg_row *row, size_t column, void *to)
{
    EDDY_TRY(expect(row, column, type_of(row, column) == EDDY__OID_BOOL, "a boolean"));
    *(bool *)to = eddy_slice_is(row->values[column], "t");
    return EDDY_OK;
}

static eddy_status read_bigint(const eddy_pg_row *row, size_t column, void *to)
{
    uint32_t type = type_of(row, column);
    eddy_slice decimals = row->values[column];
    eddy_slice whole = {0};
    eddy_slice_split(&decimals, '.', &whole);
    bool holds = (eddy__oid_is_integer(type) || type == EDDY__OID_NUMERIC) &&
                 (decimals.data == NULL || strspn(decimals.data, "0") == decimals.len) &&
                 eddy_slice_to_i64(whole, to);
    return expect(row, column, holds, "an integer of 64 bits");
}

static eddy_status read_int(const eddy_pg_row *row, size_t column, void *to)
{
    int64_t value = 0;
    EDDY_TRY(read_bigint(row, column, &value));
    EDDY_TRY(expect(row, column, value == (int32_t)value, "an integer of 32 bits"));
    *(int32_t *)to = (int32_t)value;
    return EDDY_OK;
}

static eddy_status read_double(const eddy_pg_row *row, size_t column, void *to)
{
    EDDY_TRY(expect(row, column, eddy__oid_is_number(type_of(row, column)), "a number"));
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    *(double *)to = strtod_l(row->values[column].data, NULL, plain);
    freelocale(plain);
    return EDDY_OK;
}

static eddy_status read_uuid(const eddy_pg_row *row, size_t column, void *to)
{
    bool holds = type_of(row, column) == EDDY__OID_UUID &&
                 eddy__pg_read_hex(row->values[column], to, sizeof(eddy_uuid)) == sizeof(eddy_uuid);
    return expect(row, column, holds, "a uuid");
}

static eddy_status read_text(const eddy_pg_row *row, size_t column, void *to)
{
    *(const char **)to = row->values[column].data;
    return EDDY_OK;
}

static eddy_status read_slice(const eddy_pg_row *row, size_t column, void *to)
{
    eddy_slice value = row->values[column];
    if (value.data != NULL && type_of(row, column) == EDDY__OID_BYTEA)
        value = eddy__pg_read_bytea(row->arena, value);
    *(eddy_slice *)to = value;
    return EDDY_OK;
}

static eddy_status read_json(const eddy_pg_row *row, size_t column, void *to)
{
    *(const eddy_json_value **)to = NULL;
    if (row->values[column].data == NULL)
        return EDDY_OK;
    EDDY_TRY(expect(row, column, eddy__oid_is_json(type_of(row, column)), "json"));
    if (eddy_json_parse(row->arena, row->values[column], to) != EDDY_OK)
        return eddy_fail(EDDY_EINVAL, "column \"%s\": %s", eddy_pg_column_name(row, column),
                         eddy_last_error());
    return EDDY_OK;
}

static eddy_status read_time(const eddy_pg_row *row, size_t column, void *to)
{
    uint32_t type = type_of(row, column);
    bool holds = (type == EDDY__OID_TIMESTAMPTZ || type == EDDY__OID_TIMESTAMP ||
                  type == EDDY__OID_DATE || type == EDDY__OID_TIME) &&
                 eddy__pg_read_time(row->values[column], type, to);
    return expect(row, column, holds, "a time that fits an eddy_timestamp");
}

static eddy__pg_shape *element_shape(const eddy_pg_row *row, size_t column, bool is_array)
{
    eddy_arena *arena = row->arena;
    eddy__pg_shape *shape = eddy_arena_alloc(arena, sizeof(*shape) + sizeof(eddy__pg_column));
    *shape = (eddy__pg_shape){.arena = arena, .count = 1};
    shape->columns[0] = row->shape->columns[column];
    if (!is_array)
        shape->columns[0].type = eddy__pg_element_type(shape->columns[0].type);
    return shape;
}

static eddy_status read_array(const eddy_pg_row *row, size_t column, void *to)
{
    /* The array of an enum has a type of its own, so there only the text can tell. */
    uint32_t type = type_of(row, column);
    eddy__pg_array array = {0};
    bool holds = (type >= EDDY__OID_FIRST_USER || eddy__pg_element_type(type) != 0) &&
                 eddy__pg_array_open(row->values[column], &array);
    EDDY_TRY(expect(row, column, holds, "an array"));

    eddy_arena *arena = row->arena;
    eddy__pg_row_list list = {0};
    eddy__pg_shape *shape = NULL;
    for (eddy__pg_element element; eddy__pg_array_next(&array, &element);) {
        if (shape == NULL)
            shape = element_shape(row, column, element.is_array);
        eddy_pg_row *item = eddy_arena_alloc(arena, sizeof(*item) + sizeof(eddy_slice));
        item->shape = shape;
        item->arena = arena;
        item->values[0] = element.text;
        if (element.text.data != NULL)
            item->values[0].data = eddy_arena_copy(arena, element.text);
        eddy__pg_row_list_add(&list, item);
    }
    eddy_buffer_free(&array.unescaped);
    *(eddy_pg_rows *)to = (eddy_pg_rows){.items = list.items, .count = list.count};
    return EDDY_OK;
}

#define DEFINE_TARGET(name, type)                                                                  \
    eddy_pg_target eddy_pg_to_##name(__typeof__(type) *to)                                         \
    {                                                                                              \
        return (eddy_pg_target){.read = read_##name, .to = to};                                    \
    }

DEFINE_TARGET(bool, bool)
DEFINE_TARGET(int, int32_t)
DEFINE_TARGET(bigint, int64_t)
DEFINE_TARGET(double, double)
DEFINE_TARGET(uuid, eddy_uuid)
DEFINE_TARGET(text, const char *)
DEFINE_TARGET(slice, eddy_slice)
DEFINE_TARGET(json, const eddy_json_value *)
DEFINE_TARGET(time, eddy_timestamp)
DEFINE_TARGET(array, eddy_pg_rows)

eddy_pg_target eddy_pg_nullable(eddy_pg_target target, bool *is_null)
{
    target.is_null = is_null;
    return target;
}

static eddy_status read_column(const eddy_pg_row *row, size_t column, eddy_pg_target target)
{
    if (target.is_null != NULL) {
        *target.is_null = row->values[column].data == NULL;
        if (*target.is_null)
            return EDDY_OK;
    }
    return target.read(row, column, target.to);
}

static eddy_status expect_row(const eddy_pg_row *row)
{
    return row ? EDDY_OK : eddy_fail(EDDY_EINVAL, "there is no row to read");
}

eddy_status eddy_pg_scan(const eddy_pg_row *row, const eddy_pg_target *targets, size_t count)
{
    EDDY_TRY(expect_row(row));
    if (count > row->shape->count)
        return eddy_fail(EDDY_EINVAL, "%zu columns are wanted of a row that has %zu", count,
                         row->shape->count);
    for (size_t i = 0; i < count; i++)
        EDDY_TRY(read_column(row, i, targets[i]));
    return EDDY_OK;
}

eddy_status eddy_pg_get(const eddy_pg_row *row, const char *name, eddy_pg_target target)
{
    EDDY_TRY(expect_row(row));
    for (size_t i = 0; i < row->shape->count; i++)
        if (strcmp(row->shape->columns[i].name, name) == 0)
            return read_column(row, i, target);
    return eddy_fail(EDDY_EINVAL, "the row has no column \"%s\"", name);
}
