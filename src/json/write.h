/* The writer's parts, for code that encodes its keys once and writes them often. */
#ifndef EDDY_JSON_WRITE_H
#define EDDY_JSON_WRITE_H

#include <eddy/json.h>

/* Writes what precedes a value: a comma if one is due, and the key if there is one. */
void eddy__json_begin_value(eddy_json *json, const char *key);

/* These append one bare value. */
void eddy__json_append_string(eddy_buffer *out, eddy_slice text);
void eddy__json_append_time(eddy_buffer *out, eddy_timestamp time);

#endif
