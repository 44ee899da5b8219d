#include "json/value.h"

eddy_json_type eddy_json_type_of(const eddy_json_value *value)
{
    return value ? value->type : EDDY_JSON_ABSENT;
}

static bool is(const eddy_json_value *value, eddy_json_type type)
{
    return value != NULL && value->type == type;
}

eddy_json_value *eddy__json_find(eddy__json_children *members, const char *key)
{
    if (members->index.count > 0) {
        eddy__json_place *place =
            EDDY__TABLE_FIND(&members->index, eddy_slice_of(key), eddy__json_place, entry);
        return place ? place->member : NULL;
    }
    for (size_t i = 0; i < members->count; i++) {
        if (eddy__json_same_key(members->items[i].key, key))
            return &members->items[i];
    }
    return NULL;
}

const eddy_json_value *eddy_json_get(const eddy_json_value *object, const char *key)
{
    return key && is(object, EDDY_JSON_OBJECT) ? eddy__json_find(object->children, key) : NULL;
}

const eddy_json_value *eddy_json_at(const eddy_json_value *array, size_t index)
{
    bool exists = is(array, EDDY_JSON_ARRAY) && index < array->children->count;
    return exists ? &array->children->items[index] : NULL;
}

size_t eddy_json_count(const eddy_json_value *array_or_object)
{
    bool counts = is(array_or_object, EDDY_JSON_ARRAY) || is(array_or_object, EDDY_JSON_OBJECT);
    return counts ? array_or_object->children->count : 0;
}

static const eddy_json_value *pick(const eddy_json_value *value, const char *key)
{
    return key ? eddy_json_get(value, key) : value;
}

bool eddy_json_get_bool(const eddy_json_value *value, const char *key, bool otherwise)
{
    value = pick(value, key);
    return is(value, EDDY_JSON_BOOL) ? value->truth : otherwise;
}

int64_t eddy_json_get_int(const eddy_json_value *value, const char *key, int64_t otherwise)
{
    value = pick(value, key);
    return is(value, EDDY_JSON_INT) ? value->integer : otherwise;
}

double eddy_json_get_double(const eddy_json_value *value, const char *key, double otherwise)
{
    value = pick(value, key);
    if (is(value, EDDY_JSON_INT))
        return (double)value->integer;
    return is(value, EDDY_JSON_NUMBER) ? value->real : otherwise;
}

eddy_slice eddy_json_get_slice(const eddy_json_value *value, const char *key)
{
    value = pick(value, key);
    return is(value, EDDY_JSON_STRING) ? value->text : (eddy_slice){0};
}

const char *eddy_json_get_text(const eddy_json_value *value, const char *key, const char *otherwise)
{
    value = pick(value, key);
    return is(value, EDDY_JSON_STRING) && !value->has_nul ? value->text.data : otherwise;
}

void eddy_json_copy(eddy_json *json, const char *key, const eddy_json_value *value)
{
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
        for (size_t i = 0; i < eddy_json_count(value); i++)
            eddy_json_copy(json, value->children->items[i].key, &value->children->items[i]);
        eddy_json_end_object(json);
        break;
    }
}
