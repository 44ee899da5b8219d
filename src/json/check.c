/* A fault is a text that continues the path of its value, such as " must be a string". Each level
 * puts its own step in front on the way out, so a valid document costs no text at all. */
#include "json/value.h"

#include "base/table.h"

#include <eddy/utf8.h>

#include <inttypes.h>

static const char *check_value(eddy_arena *arena, const eddy_json_value *value,
                               const eddy_json_field *rule);

static const char *check_bounds(eddy_arena *arena, const eddy_json_field *rule, bool below,
                                bool above, const char *unit)
{
    bool has_max = rule->max >= rule->min;
    if ((rule->min == 0 && rule->max == 0) || !(below || (above && has_max)))
        return NULL;
    const char *verb = unit[0] ? "have" : "be";
    if (!has_max)
        return eddy_arena_printf(arena, " must %s at least %" PRId64 "%s", verb, rule->min, unit);
    return eddy_arena_printf(arena, " must %s from %" PRId64 " to %" PRId64 "%s", verb, rule->min,
                             rule->max, unit);
}

static const char *check_count(eddy_arena *arena, const eddy_json_field *rule, int64_t count,
                               const char *unit)
{
    return check_bounds(arena, rule, (count < rule->min), (count > rule->max), unit);
}

static const char *check_string(eddy_arena *arena, const eddy_json_value *value,
                                const eddy_json_field *rule)
{
    const char *text = eddy_json_get_text(value, NULL, NULL);
    if (text == NULL)
        return " must not hold U+0000 or a lone surrogate";
    if (rule->one_of == NULL)
        return check_count(arena, rule, (int64_t)eddy_utf8_length(eddy_slice_of(text)),
                           " characters");
    for (const char *const *choice = rule->one_of; *choice != NULL; choice++)
        if (strcmp(*choice, text) == 0)
            return NULL;
    const char *fault = " must be one of";
    for (const char *const *choice = rule->one_of; *choice != NULL; choice++)
        fault = eddy_arena_printf(arena, "%s %s%s", fault, *choice, choice[1] ? "," : "");
    return fault;
}

static bool has_repeats(eddy_arena *arena, const eddy_json_value *array)
{
    eddy__table seen = {0};
    eddy_buffer encoded = {0};
    size_t count = eddy_json_count(array);
    for (size_t i = 0; i < count; i++) {
        encoded.len = 0;
        eddy_json_copy(&(eddy_json){.out = &encoded}, NULL, eddy_json_at(array, i));
        eddy_slice key = {eddy_arena_copy(arena, eddy_buffer_slice(&encoded)), encoded.len};
        if (eddy__table_find(&seen, key) == NULL)
            eddy__table_add(&seen, eddy_arena_zalloc(arena, 1, sizeof(eddy__entry)), key);
    }
    bool repeats = seen.count < count;
    eddy_buffer_free(&encoded);
    eddy__table_free(&seen);
    return repeats;
}

static const char *check_array(eddy_arena *arena, const eddy_json_value *array,
                               const eddy_json_field *rule)
{
    size_t count = eddy_json_count(array);
    const char *fault = check_count(arena, rule, (int64_t)count, " items");
    if (fault != NULL)
        return fault;
    for (size_t i = 0; i < count; i++) {
        static const eddy_json_field anything = {0};
        fault = check_value(arena, eddy_json_at(array, i), rule->items ? rule->items : &anything);
        if (fault != NULL)
            return eddy_arena_printf(arena, "[%zu]%s", i, fault);
    }
    return rule->distinct && has_repeats(arena, array) ? " must not hold an item twice" : NULL;
}

static void add_fault(eddy_arena *arena, eddy_json_faults *faults, const char *key,
                      const char *fault)
{
    if (fault == NULL || faults->count == EDDY_JSON_MAX_FAULTS)
        return;
    faults->items[faults->count].field = key;
    faults->items[faults->count++].message = eddy_arena_printf(arena, "%.100s%s", key, fault);
}

static void check_members(eddy_arena *arena, const eddy_json_value *object,
                          const eddy_json_field *fields, eddy_json_faults *faults)
{
    faults->count = 0;
    for (const eddy_json_field *field = fields; field->key != NULL; field++)
        add_fault(arena, faults, field->key,
                  check_value(arena, eddy_json_get(object, field->key), field));

    const char *key;
    json_t *member;
    json_object_foreach(eddy__json_node(object), key, member) {
        const eddy_json_field *field = fields;
        while (field->key != NULL && strcmp(field->key, key) != 0)
            field++;
        if (field->key == NULL)
            add_fault(arena, faults, key, " is not a known key");
    }
}

static const char *check_object(eddy_arena *arena, const eddy_json_value *object,
                                const eddy_json_field *rule)
{
    if (rule->fields != NULL) {
        eddy_json_faults faults;
        check_members(arena, object, rule->fields, &faults);
        if (faults.count > 0)
            return eddy_arena_printf(arena, ".%s", faults.items[0].message);
    }
    return check_count(arena, rule, (int64_t)eddy_json_count(object), " members");
}

static const char *check_contents(eddy_arena *arena, const eddy_json_value *value,
                                  const eddy_json_field *rule)
{
    double number = eddy_json_get_double(value, NULL, 0);
    switch (eddy_json_type_of(value)) {
    case EDDY_JSON_INT:
        return check_count(arena, rule, eddy_json_get_int(value, NULL, 0), "");
    case EDDY_JSON_NUMBER:
        return check_bounds(arena, rule, (number < (double)rule->min), (number > (double)rule->max),
                            "");
    case EDDY_JSON_STRING:
        return check_string(arena, value, rule);
    case EDDY_JSON_ARRAY:
        return check_array(arena, value, rule);
    case EDDY_JSON_OBJECT:
        return check_object(arena, value, rule);
    default:
        return NULL;
    }
}

static const char *check_value(eddy_arena *arena, const eddy_json_value *value,
                               const eddy_json_field *rule)
{
    static const char *const type_names[] = {
        [EDDY_JSON_NULL] = "null",        [EDDY_JSON_BOOL] = "true or false",
        [EDDY_JSON_INT] = "an integer",   [EDDY_JSON_NUMBER] = "a number",
        [EDDY_JSON_STRING] = "a string",  [EDDY_JSON_ARRAY] = "an array",
        [EDDY_JSON_OBJECT] = "an object",
    };
    eddy_json_type type = eddy_json_type_of(value);
    if (type == EDDY_JSON_ABSENT)
        return rule->optional ? NULL : " is required";
    if (type == EDDY_JSON_NULL && rule->nullable)
        return NULL;
    if (rule->type != EDDY_JSON_ABSENT && type != rule->type &&
        !(type == EDDY_JSON_INT && rule->type == EDDY_JSON_NUMBER))
        return eddy_arena_printf(arena, " must be %s%s", type_names[rule->type],
                                 rule->nullable ? " or null" : "");
    const char *fault = check_contents(arena, value, rule);
    if (fault != NULL || rule->check == NULL)
        return fault;
    fault = rule->check(value);
    return fault ? eddy_arena_printf(arena, " %s", fault) : NULL;
}

eddy_status eddy_json_check(eddy_arena *arena, const eddy_json_value *value,
                            const eddy_json_field *fields, eddy_json_faults *faults)
{
    faults->count = 0;
    if (eddy_json_type_of(value) == EDDY_JSON_OBJECT)
        check_members(arena, value, fields, faults);
    else
        add_fault(arena, faults, "", "the document must be an object");
    return faults->count == 0 ? EDDY_OK : eddy_fail(EDDY_EINVAL, "%s", faults->items[0].message);
}
