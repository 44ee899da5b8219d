/* Statements and their parameters on the way to PostgreSQL, and rows on the way back. Nothing here
 * waits. */
#ifndef EDDY_PG_VALUE_H
#define EDDY_PG_VALUE_H

#include <eddy/json.h>

typedef struct {
    uint8_t bytes[16];
} eddy_uuid;

/* Parameters. They borrow what they point to, until the call that sends them returns. */

typedef struct eddy_pg_param { /* private */
    void (*append)(eddy_buffer *out, const struct eddy_pg_param *param);
    uint32_t type;
    union {
        int64_t integer;
        double real;
        eddy_uuid uuid;
        struct {
            const void *data;
            size_t count;
        };
    };
} eddy_pg_param;

eddy_pg_param eddy_pg_bool(bool value);
eddy_pg_param eddy_pg_int(int32_t value);
eddy_pg_param eddy_pg_bigint(int64_t value);
eddy_pg_param eddy_pg_unsigned(uint64_t value); /* a bigint, which the server may find too large */
eddy_pg_param eddy_pg_double(double value);
eddy_pg_param eddy_pg_uuid(eddy_uuid uuid);

/* A timestamptz. A column without a zone stores it in the session's TimeZone, and reads back the
 * same only if that is UTC. */
eddy_pg_param eddy_pg_time(eddy_timestamp time);

/* From here on, a NULL pointer is SQL's NULL. Text takes the type that the statement needs in its
 * place, as a quoted literal would, so it also serves for numeric, dates and enums. */
eddy_pg_param eddy_pg_text(const char *text);
eddy_pg_param eddy_pg_slice(eddy_slice text);
eddy_pg_param eddy_pg_bytes(eddy_slice bytes); /* bytea */
eddy_pg_param eddy_pg_json(const eddy_json_value *value);
eddy_pg_param eddy_pg_text_array(const char *const *items, size_t count);
eddy_pg_param eddy_pg_bigint_array(const int64_t *items, size_t count);

/* The member `key` of a JSON object, as text is: NULL if it is absent or null, an SQL array if it
 * is an array, and JSON if it is an object. */
eddy_pg_param eddy_pg_field(const eddy_json_value *object, const char *key);

/* `param`, or if `is_null` a NULL of its type. */
eddy_pg_param eddy_pg_null_if(bool is_null, eddy_pg_param param);

/* One statement. Fill it in yourself for more than 16 parameters. */
typedef struct {
    const char *text;
    const eddy_pg_param *params;
    size_t param_count;
    const char *file; /* static, for reports of held connections; may be NULL */
    int line;
} eddy_sql;

/* EDDY_SQL("SELECT name FROM users WHERE id = $1", id) is valid in the enclosing block. Each
 * argument is a bool, an integer, a double, a string, an eddy_slice, an eddy_uuid, a JSON value,
 * NULL or an eddy_pg_param. To C, `true` and comparisons are integers, and so is an eddy_timestamp:
 * pass those through eddy_pg_bool() and eddy_pg_time(). */
#define EDDY_SQL(text, ...)                                                                        \
    ((eddy_sql){text, EDDY__LIST_OF(eddy_pg_param, EDDY__PG_PARAM, __VA_ARGS__), __FILE__,         \
                __LINE__})

/* Rows. */

typedef struct eddy_pg_row eddy_pg_row;

typedef struct {
    const eddy_pg_row *const *items;
    size_t count;
    int64_t affected; /* rows that the statement returned or changed */
} eddy_pg_rows;

size_t eddy_pg_column_count(const eddy_pg_row *row);
const char *eddy_pg_column_name(const eddy_pg_row *row, size_t column); /* NULL past the last */

/* Where a column's value is to go. */
typedef struct eddy_pg_target { /* private */
    eddy_status (*read)(const eddy_pg_row *row, size_t column, void *to);
    void *to;
    bool *is_null;
} eddy_pg_target;

/* What these give lasts as long as the row. NULL is an error unless a way to tell it is named. */
eddy_pg_target eddy_pg_to_bool(bool *to);
eddy_pg_target eddy_pg_to_int(int32_t *to);    /* an integer or whole numeric that fits */
eddy_pg_target eddy_pg_to_bigint(int64_t *to); /* likewise */
eddy_pg_target eddy_pg_to_double(double *to);  /* any number */
eddy_pg_target eddy_pg_to_uuid(eddy_uuid *to);
eddy_pg_target eddy_pg_to_text(const char **to); /* any type, as PostgreSQL prints it; or NULL */
eddy_pg_target eddy_pg_to_slice(eddy_slice *to); /* the same, but a bytea's own bytes */
eddy_pg_target eddy_pg_to_json(const eddy_json_value **to); /* json or jsonb; or NULL */

/* A timestamptz; a timestamp or date, taken as UTC; a time, from midnight. The infinities are
 * INT64_MIN and INT64_MAX. */
eddy_pg_target eddy_pg_to_time(eddy_timestamp *to);

/* An array, with a row of one column for each element, or for each array of the next dimension. */
eddy_pg_target eddy_pg_to_array(eddy_pg_rows *to);

/* Allows NULL, which leaves the target as it is. */
eddy_pg_target eddy_pg_nullable(eddy_pg_target target, bool *is_null);

/* EDDY_PG_SCAN(row, &id, &name) reads the first columns, and EDDY_PG_GET(row, "name", &name) one by
 * its name. Each argument is an eddy_pg_target or a pointer that one of the calls above takes; a
 * time needs eddy_pg_to_time().
 *
 * EDDY_EINVAL  there is no such row or column, or its type or value does not fit the target */
#define EDDY_PG_SCAN(row, ...)                                                                     \
    eddy_pg_scan(row, EDDY__LIST_OF(eddy_pg_target, EDDY__PG_TARGET, __VA_ARGS__))
#define EDDY_PG_GET(row, name, to) eddy_pg_get(row, name, EDDY__PG_TARGET(to))
EDDY_MUST_CHECK eddy_status eddy_pg_scan(const eddy_pg_row *row, const eddy_pg_target *targets,
                                         size_t count);
EDDY_MUST_CHECK eddy_status eddy_pg_get(const eddy_pg_row *row, const char *name,
                                        eddy_pg_target target);

/* Writes a row as an object with a member for each column; a NULL `row` gives null. Numbers,
 * booleans, json and arrays of built-in types become their like, a timestamptz is written as by
 * eddy_json_time(), and the rest are strings. Neighbours named "author.id" and "author.name" make
 * an object "author", which is null if all of them are. */
void eddy_json_row(eddy_json *json, const char *key, const eddy_pg_row *row);
void eddy_json_rows(eddy_json *json, const char *key, eddy_pg_rows rows);

/* Only the members, into an object that is open. */
void eddy_json_columns(eddy_json *json, const eddy_pg_row *row);

/* Appends a row as a line of CSV, with text quoted and kept from being run as a formula. NULL is
 * empty, and a timestamptz is as in JSON. */
void eddy_pg_append_csv(eddy_buffer *out, const eddy_pg_row *row);

/* The rest serves the macros above. */

static inline eddy_pg_param eddy__pg_same_param(eddy_pg_param param)
{
    return param;
}

static inline eddy_pg_target eddy__pg_same_target(eddy_pg_target target)
{
    return target;
}

/* clang-format off */
#define EDDY__PG_PARAM(value) _Generic((value),                                                    \
    bool: eddy_pg_bool,                                                                            \
    short: eddy_pg_int, unsigned short: eddy_pg_int, int: eddy_pg_int,                             \
    unsigned: eddy_pg_bigint, long: eddy_pg_bigint, long long: eddy_pg_bigint,                     \
    unsigned long: eddy_pg_unsigned, unsigned long long: eddy_pg_unsigned,                         \
    float: eddy_pg_double, double: eddy_pg_double,                                                 \
    char *: eddy_pg_text, const char *: eddy_pg_text, void *: eddy_pg_text,                        \
    eddy_slice: eddy_pg_slice, eddy_uuid: eddy_pg_uuid, const eddy_json_value *: eddy_pg_json,     \
    eddy_pg_param: eddy__pg_same_param)(value)

#define EDDY__PG_TARGET(to) _Generic((to),                                                         \
    bool *: eddy_pg_to_bool, int32_t *: eddy_pg_to_int, int64_t *: eddy_pg_to_bigint,              \
    double *: eddy_pg_to_double, eddy_uuid *: eddy_pg_to_uuid, const char **: eddy_pg_to_text,     \
    eddy_slice *: eddy_pg_to_slice, const eddy_json_value **: eddy_pg_to_json,                     \
    eddy_pg_rows *: eddy_pg_to_array, eddy_pg_target: eddy__pg_same_target)(to)

/* An array of `type` with f() of each argument, a comma, and the array's length. */
#define EDDY__LIST_OF(type, f, ...)                                                                \
    (const type[]){__VA_OPT__(EDDY__MAP16(f, __VA_ARGS__),) {0}},                                  \
    0 __VA_OPT__(+ sizeof((char[]){EDDY__MAP16(EDDY__ZERO, __VA_ARGS__)}))
#define EDDY__ZERO(x) 0
#define EDDY__MAP16(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP15(f, __VA_ARGS__))
#define EDDY__MAP15(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP14(f, __VA_ARGS__))
#define EDDY__MAP14(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP13(f, __VA_ARGS__))
#define EDDY__MAP13(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP12(f, __VA_ARGS__))
#define EDDY__MAP12(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP11(f, __VA_ARGS__))
#define EDDY__MAP11(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP10(f, __VA_ARGS__))
#define EDDY__MAP10(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP9(f, __VA_ARGS__))
#define EDDY__MAP9(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP8(f, __VA_ARGS__))
#define EDDY__MAP8(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP7(f, __VA_ARGS__))
#define EDDY__MAP7(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP6(f, __VA_ARGS__))
#define EDDY__MAP6(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP5(f, __VA_ARGS__))
#define EDDY__MAP5(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP4(f, __VA_ARGS__))
#define EDDY__MAP4(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP3(f, __VA_ARGS__))
#define EDDY__MAP3(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP2(f, __VA_ARGS__))
#define EDDY__MAP2(f, x, ...) f(x) __VA_OPT__(, EDDY__MAP1(f, __VA_ARGS__))
#define EDDY__MAP1(f, x) f(x)
/* clang-format on */

#endif
