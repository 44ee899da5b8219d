#include "json/value.h"

#include <math.h>

eddy_json_type eddy_json_type_of(const eddy_json_value *value)
{
    static const eddy_json_type types[] = {
        [JSON_OBJECT] = EDDY_JSON_OBJECT, [JSON_ARRAY] = EDDY_JSON_ARRAY,
        [JSON_STRING] = EDDY_JSON_STRING, [JSON_INTEGER] = EDDY_JSON_INT,
        [JSON_REAL] = EDDY_JSON_NUMBER,   [JSON_TRUE] = EDDY_JSON_BOOL,
        [JSON_FALSE] = EDDY_JSON_BOOL,    [JSON_NULL] = EDDY_JSON_NULL,
    };
    const json_t *node = eddy__json_node(value);
    if (node == NULL)
        return EDDY_JSON_ABSENT;
    /* From 2^53 on, a double that looks whole may have been rounded. */
    double real = json_real_value(node);
    if (json_is_real(node) && real == trunc(real) && fabs(real) < 0x1p53)
        return EDDY_JSON_INT;
    return types[json_typeof(node)];
}

const eddy_json_value *eddy_json_get(const eddy_json_value *object, const char *key)
{
    return eddy__json_value(json_object_get(eddy__json_node(object), key));
}

const eddy_json_value *eddy_json_at(const eddy_json_value *array, size_t index)
{
    return eddy__json_value(json_array_get(eddy__json_node(array), index));
}

size_t eddy_json_count(const eddy_json_value *array_or_object)
{
    const json_t *node = eddy__json_node(array_or_object);
    return json_is_array(node) ? json_array_size(node) : json_object_size(node);
}

static const json_t *pick(const eddy_json_value *value, const char *key)
{
    return eddy__json_node(key ? eddy_json_get(value, key) : value);
}

bool eddy_json_get_bool(const eddy_json_value *value, const char *key, bool otherwise)
{
    const json_t *node = pick(value, key);
    return json_is_boolean(node) ? json_is_true(node) : otherwise;
}

int64_t eddy_json_get_int(const eddy_json_value *value, const char *key, int64_t otherwise)
{
    const json_t *node = pick(value, key);
    if (eddy_json_type_of(eddy__json_value(node)) != EDDY_JSON_INT)
        return otherwise;
    return json_is_integer(node) ? json_integer_value(node) : (int64_t)json_real_value(node);
}

double eddy_json_get_double(const eddy_json_value *value, const char *key, double otherwise)
{
    const json_t *node = pick(value, key);
    return json_is_number(node) ? json_number_value(node) : otherwise;
}

eddy_slice eddy_json_get_slice(const eddy_json_value *value, const char *key)
{
    const json_t *node = pick(value, key);
    return (eddy_slice){json_string_value(node), json_string_length(node)};
}

const char *eddy_json_get_text(const eddy_json_value *value, const char *key, const char *otherwise)
{
    eddy_slice text = eddy_json_get_slice(value, key);
    return text.data != NULL && strlen(text.data) == text.len ? text.data : otherwise;
}

void eddy_json_copy(eddy_json *json, const char *key, const eddy_json_value *value)
{
    const char *name;
    json_t *member;
    switch (eddy_json_type_of(value)) {
    case EDDY_JSON_ABSENT:
    case EDDY_JSON_NULL:
        eddy_json_null(json, key);
        break;
    case EDDY_JSON_BOOL:
        eddy_json_bool(json, key, eddy_json_get_bool(value, NULL, false));
        break;
    case EDDY_JSON_INT:
        eddy_json_int(json, key, eddy_json_get_int(value, NULL, 0));
        break;
    case EDDY_JSON_NUMBER:
        eddy_json_double(json, key, eddy_json_get_double(value, NULL, 0));
        break;
    case EDDY_JSON_STRING:
        eddy_json_slice(json, key, eddy_json_get_slice(value, NULL));
        break;
    case EDDY_JSON_ARRAY:
        eddy_json_array(json, key);
        for (size_t i = 0; i < eddy_json_count(value); i++)
            eddy_json_copy(json, NULL, eddy_json_at(value, i));
        eddy_json_end_array(json);
        break;
    case EDDY_JSON_OBJECT:
        eddy_json_object(json, key);
        json_object_foreach(eddy__json_node(value), name, member)
            eddy_json_copy(json, name, eddy__json_value(member));
        eddy_json_end_object(json);
        break;
    }
}
