/* Parsing, writing and checking JSON. Whatever is written parses, and checks the same. */
#include "fuzz.h"

#include <eddy/json.h>

static const char *check_time(const eddy_json_value *value)
{
    eddy_timestamp time;
    return eddy_timestamp_parse(eddy_json_get_slice(value, NULL), &time) ? NULL : "must be a time";
}

static const char *const colours[] = {"red", "blue", NULL};
static const eddy_json_field word = {.type = EDDY_JSON_STRING, .min = 1, .max = 4};
static const eddy_json_field number = {.type = EDDY_JSON_NUMBER, .min = -1, .max = 9};
static const eddy_json_field inner[] = {
    {"on", EDDY_JSON_BOOL, .nullable = true},
    {"sizes", EDDY_JSON_ARRAY, .optional = true, .items = &number, .distinct = true},
    {0},
};
static const eddy_json_field fields[] = {
    {"id", EDDY_JSON_INT, .min = 1, .max = 99},
    {"colour", EDDY_JSON_STRING, .optional = true, .one_of = colours},
    {"at", EDDY_JSON_STRING, .optional = true, .check = check_time},
    {"tags", EDDY_JSON_ARRAY, .optional = true, .max = 3, .items = &word, .distinct = true},
    {"inner", EDDY_JSON_OBJECT, .optional = true, .fields = inner},
    {"any", .optional = true},
    {0},
};

static eddy_slice written(eddy_arena *arena, const eddy_json_value *value)
{
    eddy_json json = {.out = fuzz_buffer(arena)};
    eddy_json_copy(&json, NULL, value);
    return eddy_buffer_slice(json.out);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    const eddy_json_value *value, *again;
    eddy_json text = {.out = fuzz_buffer(arena)};
    eddy_json_slice(&text, NULL, input);
    REQUIRE(eddy_json_parse(arena, eddy_buffer_slice(text.out), &value) == EDDY_OK);
    REQUIRE(!fuzz_is_utf8(input) || eddy_slice_equal(eddy_json_get_slice(value, NULL), input));

    if (eddy_json_parse(arena, input, &value) != EDDY_OK)
        return;
    REQUIRE(eddy_json_parse(arena, written(arena, value), &again) == EDDY_OK);
    REQUIRE(eddy_json_type_of(again) == eddy_json_type_of(value));
    REQUIRE(eddy_json_count(again) == eddy_json_count(value));

    eddy_json_faults faults;
    bool valid = eddy_json_check(arena, value, fields, &faults) == EDDY_OK;
    REQUIRE(valid == (faults.count == 0) && faults.count <= EDDY_JSON_MAX_FAULTS);
    REQUIRE(valid == (eddy_json_check(arena, again, fields, &faults) == EDDY_OK));
    int64_t id = eddy_json_get_int(value, "id", 0);
    REQUIRE(!valid || (id >= 1 && id <= 99 && eddy_json_count(eddy_json_get(value, "tags")) <= 3));
}
