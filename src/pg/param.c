/* All but bytea travels as text, which the server can read as whatever type a statement needs. */
#include "pg/param.h"

#include "base/number.h"
#include "pg/types.h"
#include "pgwire/encode.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#define START_OF_YEAR_1 INT64_C(-62135596800000000)
#define START_OF_YEAR_10000 INT64_C(253402300800000000)

enum {
    MAX_MESSAGE = (1 << 30) - 1, /* PostgreSQL's */
};

static void append_integer(eddy_buffer *out, const eddy_pg_param *param)
{
    eddy_buffer_append_i64(out, param->integer);
}

eddy_pg_param eddy_pg_bool(bool value)
{
    return (eddy_pg_param){append_integer, EDDY__OID_BOOL, .integer = value};
}

eddy_pg_param eddy_pg_int(int32_t value)
{
    return (eddy_pg_param){append_integer, EDDY__OID_INT4, .integer = value};
}

eddy_pg_param eddy_pg_bigint(int64_t value)
{
    return (eddy_pg_param){append_integer, EDDY__OID_INT8, .integer = value};
}

static void append_unsigned(eddy_buffer *out, const eddy_pg_param *param)
{
    eddy_buffer_printf(out, "%" PRIu64, (uint64_t)param->integer);
}

eddy_pg_param eddy_pg_unsigned(uint64_t value)
{
    return (eddy_pg_param){append_unsigned, EDDY__OID_INT8, .integer = (int64_t)value};
}

static void append_real(eddy_buffer *out, const eddy_pg_param *param)
{
    if (isfinite(param->real))
        eddy__append_double(out, param->real);
    else
        eddy_buffer_printf(out, "%f", isnan(param->real) ? NAN : param->real);
}

eddy_pg_param eddy_pg_double(double value)
{
    return (eddy_pg_param){append_real, EDDY__OID_FLOAT8, .real = value};
}

static void append_time(eddy_buffer *out, const eddy_pg_param *param)
{
    eddy_timestamp time = param->integer;
    if (time == INT64_MIN || time == INT64_MAX) {
        eddy_buffer_append_text(out, time < 0 ? "-infinity" : "infinity");
        return;
    }
    if (time >= START_OF_YEAR_1 && time < START_OF_YEAR_10000) {
        eddy_buffer_append_timestamp(out, time, 6);
        return;
    }
    /* PostgreSQL has no year 0, and takes no sign before a year. */
    int fraction = (int)((time % 1000000 + 1000000) % 1000000);
    struct tm at;
    gmtime_r(&(time_t){time / 1000000 - (time % 1000000 < 0)}, &at);
    int year = at.tm_year + 1900;
    eddy_buffer_printf(out, "%04d-%02d-%02d %02d:%02d:%02d.%06d+00%s", year > 0 ? year : 1 - year,
                       at.tm_mon + 1, at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec, fraction,
                       year > 0 ? "" : " BC");
}

eddy_pg_param eddy_pg_time(eddy_timestamp time)
{
    return (eddy_pg_param){append_time, EDDY__OID_TIMESTAMPTZ, .integer = time};
}

static void append_uuid(eddy_buffer *out, const eddy_pg_param *param)
{
    eddy_buffer_append_hex(out, (eddy_slice){(const char *)&param->uuid, sizeof(param->uuid)});
}

eddy_pg_param eddy_pg_uuid(eddy_uuid uuid)
{
    return (eddy_pg_param){append_uuid, EDDY__OID_UUID, .uuid = uuid};
}

eddy_pg_param eddy_pg_null_if(bool is_null, eddy_pg_param param)
{
    if (is_null)
        param.append = NULL;
    return param;
}

static eddy_pg_param borrowing(void (*append)(eddy_buffer *, const eddy_pg_param *), uint32_t type,
                               const void *data, size_t count)
{
    return (eddy_pg_param){data ? append : NULL, type, .data = data, .count = count};
}

static void append_bytes(eddy_buffer *out, const eddy_pg_param *param)
{
    eddy_buffer_append(out, (eddy_slice){param->data, param->count});
}

eddy_pg_param eddy_pg_slice(eddy_slice text)
{
    return borrowing(append_bytes, EDDY__OID_UNKNOWN, text.data, text.len);
}

eddy_pg_param eddy_pg_text(const char *text)
{
    return eddy_pg_slice(eddy_slice_of(text));
}

eddy_pg_param eddy_pg_bytes(eddy_slice bytes)
{
    return borrowing(append_bytes, EDDY__OID_BYTEA, bytes.data, bytes.len);
}

static void append_json(eddy_buffer *out, const eddy_pg_param *param)
{
    eddy_json_copy(&(eddy_json){.out = out}, NULL, param->data);
}

eddy_pg_param eddy_pg_json(const eddy_json_value *value)
{
    return borrowing(append_json, EDDY__OID_UNKNOWN, value, 0);
}

void eddy__pg_append_quoted(eddy_buffer *out, eddy_slice text, char quote)
{
    eddy_buffer_append_byte(out, quote);
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == quote || text.data[i] == '\\')
            eddy_buffer_append_byte(out, '\\');
        eddy_buffer_append_byte(out, text.data[i]);
    }
    eddy_buffer_append_byte(out, quote);
}

/* An array literal whose element i is `element(param, i)`. */
static void append_array(eddy_buffer *out, const eddy_pg_param *param,
                         eddy_pg_param (*element)(const eddy_pg_param *param, size_t index))
{
    eddy_buffer text = {0};
    eddy_buffer_append_byte(out, '{');
    for (size_t i = 0; i < param->count; i++) {
        eddy_pg_param item = element(param, i);
        if (i > 0)
            eddy_buffer_append_byte(out, ',');
        if (item.append == NULL) {
            eddy_buffer_append_text(out, "NULL");
        } else if (item.append == param->append) { /* a further dimension */
            item.append(out, &item);
        } else {
            text.len = 0;
            item.append(&text, &item);
            eddy__pg_append_quoted(out, eddy_buffer_slice(&text), '"');
        }
    }
    eddy_buffer_append_byte(out, '}');
    eddy_buffer_free(&text);
}

static eddy_pg_param text_at(const eddy_pg_param *param, size_t index)
{
    return eddy_pg_text(((const char *const *)param->data)[index]);
}

static void append_texts(eddy_buffer *out, const eddy_pg_param *param)
{
    append_array(out, param, text_at);
}

eddy_pg_param eddy_pg_text_array(const char *const *items, size_t count)
{
    return borrowing(append_texts, EDDY__OID_UNKNOWN, items, count);
}

static eddy_pg_param bigint_at(const eddy_pg_param *param, size_t index)
{
    return eddy_pg_bigint(((const int64_t *)param->data)[index]);
}

static void append_bigints(eddy_buffer *out, const eddy_pg_param *param)
{
    append_array(out, param, bigint_at);
}

eddy_pg_param eddy_pg_bigint_array(const int64_t *items, size_t count)
{
    return borrowing(append_bigints, EDDY__OID_INT8_ARRAY, items, count);
}

static eddy_pg_param item_at(const eddy_pg_param *param, size_t index)
{
    return eddy_pg_field(eddy_json_at(param->data, index), NULL);
}

static void append_items(eddy_buffer *out, const eddy_pg_param *param)
{
    append_array(out, param, item_at);
}

eddy_pg_param eddy_pg_field(const eddy_json_value *object, const char *key)
{
    const eddy_json_value *value = key ? eddy_json_get(object, key) : object;
    switch (eddy_json_type_of(value)) {
    case EDDY_JSON_ABSENT:
    case EDDY_JSON_NULL:
        return eddy_pg_text(NULL);
    case EDDY_JSON_STRING:
        return eddy_pg_slice(eddy_json_get_slice(value, NULL));
    case EDDY_JSON_ARRAY:
        return borrowing(append_items, EDDY__OID_UNKNOWN, value, eddy_json_count(value));
    default:
        return eddy_pg_json(value);
    }
}

static void put_argument(eddy_buffer *out, const eddy_pg_param *param)
{
    eddy__pg_put_u32(out, UINT32_MAX);
    if (param->append == NULL)
        return;
    size_t start = out->len;
    param->append(out, param);
    uint32_t length = htobe32((uint32_t)(out->len - start));
    memcpy(out->data + start - sizeof(length), &length, sizeof(length));
}

eddy_status eddy__pg_put_arguments(eddy_buffer *out, eddy_slice statement, const eddy_sql *sql)
{
    size_t start = out->len;
    size_t mark = eddy__pg_begin(out, 'B');
    eddy__pg_put_string(out, EDDY_LITERAL(""));
    eddy__pg_put_string(out, statement);
    eddy__pg_put_u16(out, (uint16_t)sql->param_count);
    for (size_t i = 0; i < sql->param_count; i++)
        eddy__pg_put_u16(out, sql->params[i].type == EDDY__OID_BYTEA);
    eddy__pg_put_u16(out, (uint16_t)sql->param_count);
    for (size_t i = 0; i < sql->param_count; i++)
        put_argument(out, &sql->params[i]);
    eddy__pg_put_u16(out, 0);
    eddy__pg_end(out, mark);
    if (sql->param_count <= UINT16_MAX && out->len - start <= MAX_MESSAGE)
        return EDDY_OK;
    out->len = start;
    return eddy_fail(EDDY_EINVAL, "a statement takes at most 65,535 parameters, of 1 GiB in all");
}
