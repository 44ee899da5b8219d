/* The built-in types that get more than their text, by their ids in pg_type. */
#ifndef EDDY_PG_TYPES_H
#define EDDY_PG_TYPES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    EDDY__OID_UNKNOWN = 0,
    EDDY__OID_BOOL = 16,
    EDDY__OID_BYTEA = 17,
    EDDY__OID_INT8 = 20,
    EDDY__OID_INT2 = 21,
    EDDY__OID_INT4 = 23,
    EDDY__OID_TEXT = 25,
    EDDY__OID_OID = 26,
    EDDY__OID_JSON = 114,
    EDDY__OID_FLOAT4 = 700,
    EDDY__OID_FLOAT8 = 701,
    EDDY__OID_TEXT_ARRAY = 1009,
    EDDY__OID_INT8_ARRAY = 1016,
    EDDY__OID_DATE = 1082,
    EDDY__OID_TIME = 1083,
    EDDY__OID_TIMESTAMP = 1114,
    EDDY__OID_TIMESTAMPTZ = 1184,
    EDDY__OID_NUMERIC = 1700,
    EDDY__OID_UUID = 2950,
    EDDY__OID_JSONB = 3802,
    EDDY__OID_FIRST_USER = 16384,
} eddy__oid;

static inline bool eddy__oid_is_integer(uint32_t type)
{
    return type == EDDY__OID_INT4 || type == EDDY__OID_INT8 || type == EDDY__OID_INT2 ||
           type == EDDY__OID_OID;
}

static inline bool eddy__oid_is_number(uint32_t type)
{
    return eddy__oid_is_integer(type) || type == EDDY__OID_FLOAT8 || type == EDDY__OID_FLOAT4 ||
           type == EDDY__OID_NUMERIC;
}

static inline bool eddy__oid_is_json(uint32_t type)
{
    return type == EDDY__OID_JSON || type == EDDY__OID_JSONB;
}

#endif
