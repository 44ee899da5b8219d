/* JSON: written straight into a buffer, parsed into an arena, and checked against a declaration.
 * Nothing here waits. */
#ifndef EDDY_JSON_H
#define EDDY_JSON_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/timestamp.h>

/* Writing.
 *
 *     eddy_json json = {.out = &buffer};
 *     eddy_json_object(&json, NULL);
 *     eddy_json_int(&json, "id", 7);
 *     eddy_json_end_object(&json);
 *
 * `key` names a member of an object, and is NULL in an array and at the top. The writer adds commas
 * and escapes, and replaces bytes that are not UTF-8 by U+FFFD. The caller may empty the buffer
 * between any two calls. */
typedef struct {
    eddy_buffer *out;
    bool needs_comma;
} eddy_json;

void eddy_json_object(eddy_json *json, const char *key);
void eddy_json_end_object(eddy_json *json);
void eddy_json_array(eddy_json *json, const char *key);
void eddy_json_end_array(eddy_json *json);

void eddy_json_null(eddy_json *json, const char *key);
void eddy_json_bool(eddy_json *json, const char *key, bool value);
void eddy_json_int(eddy_json *json, const char *key, int64_t value);
void eddy_json_double(eddy_json *json, const char *key, double value);   /* null unless finite */
void eddy_json_text(eddy_json *json, const char *key, const char *text); /* NULL gives null */
void eddy_json_slice(eddy_json *json, const char *key, eddy_slice text);

/* A string in RFC 3339, in UTC, with three decimals. */
void eddy_json_time(eddy_json *json, const char *key, eddy_timestamp time);

/* Copies `encoded`, which must be one valid JSON value. */
void eddy_json_raw(eddy_json *json, const char *key, eddy_slice encoded);

/* Parsing. */

#define EDDY_JSON_MAX_DEPTH 64

typedef struct eddy_json_value eddy_json_value;

typedef enum {
    EDDY_JSON_ABSENT, /* the type of a NULL pointer */
    EDDY_JSON_NULL,
    EDDY_JSON_BOOL,
    EDDY_JSON_INT, /* a whole number, even if written 1.0 */
    EDDY_JSON_NUMBER,
    EDDY_JSON_STRING,
    EDDY_JSON_ARRAY,
    EDDY_JSON_OBJECT,
} eddy_json_type;

/* Parses one value of any type. `*value` and all that is read from it belong to `arena`. Of two
 * equal keys the last counts. An escaped lone surrogate reads as U+0000.
 *
 * EDDY_EPROTOCOL  `text` is empty, malformed or not UTF-8
 * EDDY_ELIMIT     it is nested deeper than EDDY_JSON_MAX_DEPTH, has a number beyond the range of a
 *                 double, or has U+0000 in a key */
EDDY_MUST_CHECK eddy_status eddy_json_parse(eddy_arena *arena, eddy_slice text,
                                            const eddy_json_value **value);

/* All of these take NULL and values of any type, so calls can be chained. They give NULL, zero or
 * `otherwise` where there is no such thing. */
eddy_json_type eddy_json_type_of(const eddy_json_value *value);
const eddy_json_value *eddy_json_get(const eddy_json_value *object, const char *key);
const eddy_json_value *eddy_json_at(const eddy_json_value *array, size_t index);
size_t eddy_json_count(const eddy_json_value *array_or_object);

/* These read the member `key` of `value`, or with a NULL key `value` itself. */
bool eddy_json_get_bool(const eddy_json_value *value, const char *key, bool otherwise);
int64_t eddy_json_get_int(const eddy_json_value *value, const char *key, int64_t otherwise);
double eddy_json_get_double(const eddy_json_value *value, const char *key, double otherwise);
/* A string that holds U+0000 gives `otherwise` too, since C would cut it short. */
const char *eddy_json_get_text(const eddy_json_value *value, const char *key,
                               const char *otherwise);
eddy_slice eddy_json_get_slice(const eddy_json_value *value, const char *key);

/* Writes a parsed value. NULL gives null. */
void eddy_json_copy(eddy_json *json, const char *key, const eddy_json_value *value);

/* Checking.
 *
 *     static const eddy_json_field new_order[] = {
 *         {"item", EDDY_JSON_STRING, .min = 1, .max = 80},
 *         {"count", EDDY_JSON_INT, .min = 1, .max = 99, .optional = true},
 *         {0},
 *     };
 *
 * Nothing is coerced, unknown keys are refused, and no string may hold U+0000. */
typedef struct eddy_json_field {
    const char *key;     /* NULL ends a list of fields */
    eddy_json_type type; /* EDDY_JSON_NUMBER takes whole numbers too; zero takes anything */
    bool optional;       /* may be absent */
    bool nullable;       /* may be null */
    bool distinct;       /* of an array of strings or numbers: no item twice */
    /* Inclusive bounds on a number, a string's code points, or an array's items or an object's
     * members. With both zero there are none; a `max` below `min` sets no upper bound. */
    int64_t min, max;
    const char *const *one_of;            /* of a string: the choices, ended by NULL */
    const struct eddy_json_field *items;  /* of an array: the rule for each; its key is unused */
    const struct eddy_json_field *fields; /* of an object; NULL takes any members */
    /* Called once all else holds, but not for null. Returns NULL or a static "must be ...". */
    const char *(*check)(const eddy_json_value *value);
} eddy_json_field;

#define EDDY_JSON_MAX_FAULTS 16

typedef struct {
    size_t count;
    struct {
        const char *field;   /* the top-level key, or "" for the document itself */
        const char *message; /* a sentence with the full path: "tags[2] must be a string" */
    } items[EDDY_JSON_MAX_FAULTS];
} eddy_json_faults;

/* Checks that `value` is an object with these `fields`. `*faults` gets the first fault of each
 * top-level key, as many as fit; its strings last as long as `arena` and `value`.
 *
 * EDDY_EINVAL  there is a fault */
EDDY_MUST_CHECK eddy_status eddy_json_check(eddy_arena *arena, const eddy_json_value *value,
                                            const eddy_json_field *fields,
                                            eddy_json_faults *faults);

#endif
