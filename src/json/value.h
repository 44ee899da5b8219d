/* A parsed value. All of it lives in an arena, and none of it changes after parsing. */
#ifndef EDDY_JSON_VALUE_H
#define EDDY_JSON_VALUE_H

#include <eddy/json.h>

#include "base/table.h"

typedef struct eddy__json_children eddy__json_children;

struct eddy_json_value {
    eddy_json_type type;
    bool has_nul;    /* of a string, before its end */
    const char *key; /* of an object's member */
    union {
        bool truth;
        int64_t integer;
        double real;
        eddy_slice text; /* with a NUL behind it */
        eddy__json_children *children;
    };
};

/* An array's items, or an object's members in the order of the text and with no key twice. */
struct eddy__json_children {
    size_t count;
    eddy__table index; /* of eddy__json_place; empty while searching is quicker */
    eddy_json_value items[];
};

typedef struct {
    eddy__entry entry;
    eddy_json_value *member;
} eddy__json_place;

/* Keys are short, so this is quicker than a call. */
static inline bool eddy__json_same_key(const char *a, const char *b)
{
    for (; *a == *b; a++, b++) {
        if (*a == '\0')
            return true;
    }
    return false;
}

eddy_json_value *eddy__json_find(eddy__json_children *members, const char *key);

#endif
