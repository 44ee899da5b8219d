/* A parsed value is a jansson value under another name, which keeps jansson out of our headers. */
#ifndef EDDY_JSON_VALUE_H
#define EDDY_JSON_VALUE_H

#include <eddy/json.h>

#include <jansson.h>

static inline json_t *eddy__json_node(const eddy_json_value *value)
{
    return (json_t *)value;
}

static inline const eddy_json_value *eddy__json_value(const json_t *node)
{
    return (const eddy_json_value *)node;
}

#endif
