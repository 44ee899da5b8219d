/* Reading the text in which PostgreSQL prints arrays, times and bytes. */
#ifndef EDDY_PG_LITERAL_H
#define EDDY_PG_LITERAL_H

#include <eddy/arena.h>
#include <eddy/timestamp.h>

#include "pg/types.h"

/* The type of a built-in array's elements, or EDDY__OID_UNKNOWN for any other type. */
uint32_t eddy__pg_element_type(uint32_t type);

typedef struct {
    eddy_slice rest;
    eddy_buffer unescaped; /* the caller frees it */
} eddy__pg_array;

typedef struct {
    eddy_slice text; /* borrowed until the next element; NULL `data` for NULL */
    bool is_array;   /* of the next dimension */
} eddy__pg_element;

/* False if `text` is no array. */
bool eddy__pg_array_open(eddy_slice text, eddy__pg_array *array);
bool eddy__pg_array_next(eddy__pg_array *array, eddy__pg_element *element);

/* A date, time, timestamp or timestamptz in the ISO style. False if it is out of range. */
bool eddy__pg_read_time(eddy_slice text, uint32_t type, eddy_timestamp *time);

/* In either format of bytea_output. The result is in `arena`. */
eddy_slice eddy__pg_read_bytea(eddy_arena *arena, eddy_slice text);

/* Fills `out` from pairs of hexadecimal digits, passing over hyphens. Returns how many bytes. */
size_t eddy__pg_read_hex(eddy_slice text, void *out, size_t size);

#endif
