#include "config/value.h"

#include "config/spelling.h"
#include "pgwire/secret.h"

#include <limits.h>
#include <stdio.h>

#define FIELD(type, key, record) (*(type *)((char *)(record) + (key)->offset))

enum {
    LONGEST_NUMBER = 40,
    MOST_SECONDS = INT_MAX, /* leaves room to add a few such times to an instant */
};

const struct key *key_find(const struct key_table *table, eddy_slice name)
{
    KEYS_EACH(table, key) {
        if (eddy_slice_is_nocase(name, key->name))
            return key;
    }
    return NULL;
}

eddy_status key_require(const struct key_table *table, eddy_slice name, const struct key **key)
{
    static const struct key_table *const tables[] = {&setting_keys, &database_keys, &user_keys};

    *key = key_find(table, name);
    if (*key != NULL)
        return EDDY_OK;

    struct spelling spelling = {.typed = name};
    KEYS_EACH(table, known)
        spelling_consider(&spelling, known->name);
    eddy_fail(EDDY_EINVAL, "unknown key \"%.*s\"", EDDY_SLICE_ARGS(eddy_slice_first(name, 64)));
    for (size_t i = 0; i < EDDY__COUNT(tables); i++) {
        if (key_find(tables[i], name) != NULL)
            return eddy_fail(EDDY_EINVAL, "%s in [%s]; it belongs in [%s]", eddy_last_error(),
                             table->section, tables[i]->section);
    }
    if (spelling.best != NULL)
        eddy_fail(EDDY_EINVAL, "%s; did you mean \"%s\"?", eddy_last_error(), spelling.best);
    return EDDY_EINVAL;
}

const char *choice_name(const struct choice *choices, int value)
{
    while (choices->name != NULL && choices->value != value)
        choices++;
    return choices->name;
}

void choice_print_all(const struct choice *choices, eddy_buffer *out)
{
    for (const struct choice *choice = choices; choice->name != NULL; choice++) {
        const char *separator = choice[1].name != NULL ? ", " : " or ";
        eddy_buffer_printf(out, "%s%s", choice == choices ? "" : separator, choice->name);
    }
}

static bool choice_find(const struct choice *choices, eddy_slice text, int *value)
{
    for (; choices->name != NULL; choices++) {
        if (eddy_slice_is_nocase(text, choices->name)) {
            *value = choices->value;
            return true;
        }
    }
    return false;
}

/* In C's notation, so 0777 is octal. */
static bool read_number(const char *text, long *number)
{
    char *end = NULL;
    *number = strtol(text, &end, 0);
    return end != text && *end == '\0';
}

static bool parse_number(const struct key *key, const char *text, int *value)
{
    long number = 0;
    if (!read_number(text, &number))
        return false;
    bool inherits = number == INHERITED && key->fallback == NULL;
    if (!inherits && (number < key->least || number > (key->most ? key->most : INT_MAX)))
        return false;
    *value = (int)number;
    return true;
}

static bool parse_switch(const char *text, bool *value)
{
    static const struct choice words[] = {{"on", 1},  {"off", 0}, {"true", 1}, {"false", 0},
                                          {"yes", 1}, {"no", 0},  {0}};
    int word = 0;
    long number = 0;
    if (!choice_find(words, eddy_slice_of(text), &word) && !read_number(text, &number))
        return false;
    *value = word != 0 || number != 0;
    return true;
}

static bool parse_seconds(const char *text, eddy_duration *value)
{
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (end == text || *end != '\0' || !(seconds >= 0 && seconds <= MOST_SECONDS))
        return false;
    *value = (eddy_duration)(seconds * 1e9 + 0.5);
    return true;
}

static void store_text(const struct key *key, eddy_slice text, eddy_arena *arena, void *record)
{
    char *copy = text.len > 0 ? eddy_arena_copy(arena, text) : NULL;
    if (copy != NULL && (key->flags & KEY_SECRET))
        eddy_arena_defer(arena, eddy__secret_wipe, copy);
    FIELD(const char *, key, record) = copy;
}

static void print_expectation(const struct key *key, eddy_slice text, eddy_buffer *out)
{
    if (key->type == KEY_NUMBER)
        eddy_buffer_printf(out, "a whole number from %d to %d", key->least,
                           key->most ? key->most : INT_MAX);
    else if (key->type == KEY_SWITCH)
        eddy_buffer_append_text(out, "1, 0, on or off");
    else if (key->type == KEY_SECONDS)
        eddy_buffer_append_text(out, "seconds with no unit, such as 15 or 0.5");
    else
        choice_print_all(key->choices, out);

    struct spelling spelling = {.typed = text};
    for (const struct choice *choice = key->choices; choice && choice->name; choice++)
        spelling_consider(&spelling, choice->name);
    if (text.len > 0 && (memchr(text.data, ';', text.len) || memchr(text.data, '#', text.len)))
        eddy_buffer_append_text(out, "; a comment needs a line of its own");
    else if (spelling.best != NULL)
        eddy_buffer_printf(out, "; did you mean %s?", spelling.best);
}

static bool parse(const struct key *key, eddy_slice text, eddy_arena *arena, void *record)
{
    char word[LONGEST_NUMBER + 1] = "";
    if (text.len <= LONGEST_NUMBER)
        (void)snprintf(word, sizeof word, "%.*s", EDDY_SLICE_ARGS(text));

    switch (key->type) {
    case KEY_TEXT:
        store_text(key, text, arena, record);
        return true;
    case KEY_NUMBER:
        return parse_number(key, word, &FIELD(int, key, record));
    case KEY_SWITCH:
        return parse_switch(word, &FIELD(bool, key, record));
    case KEY_SECONDS:
        return parse_seconds(word, &FIELD(eddy_duration, key, record));
    case KEY_CHOICE:
        return choice_find(key->choices, text, &FIELD(int, key, record));
    }
    return false;
}

eddy_status value_parse(const struct key *key, eddy_slice text, eddy_arena *arena, void *record)
{
    if (parse(key, text, arena, record))
        return EDDY_OK;
    eddy_buffer expected = {0};
    print_expectation(key, text, &expected);
    eddy_fail(EDDY_EINVAL, "%s: invalid value \"%.*s\": expected %s", key->name,
              EDDY_SLICE_ARGS(eddy_slice_first(text, 64)), eddy_buffer_text(&expected));
    eddy_buffer_free(&expected);
    return EDDY_EINVAL;
}

void value_set_defaults(const struct key_table *table, eddy_arena *arena, void *record)
{
    KEYS_EACH(table, key) {
        if (key->fallback != NULL || key->type == KEY_TEXT)
            EDDY__ASSERT(parse(key, eddy_slice_of(key->fallback), arena, record));
        else if (key->type == KEY_SECONDS)
            FIELD(eddy_duration, key, record) = INHERITED;
        else
            FIELD(int, key, record) = INHERITED;
    }
}

/* The bytes that make up a value. */
static eddy_slice value_bytes(const struct key *key, const void *record)
{
    static const size_t sizes[] = {
        [KEY_NUMBER] = sizeof(int),
        [KEY_SWITCH] = sizeof(bool),
        [KEY_SECONDS] = sizeof(eddy_duration),
        [KEY_CHOICE] = sizeof(int),
    };
    if (key->type == KEY_TEXT)
        return eddy_slice_of(FIELD(const char *, key, record));
    return (eddy_slice){&FIELD(char, key, record), sizes[key->type]};
}

void value_copy(const struct key *key, const void *from, eddy_arena *arena, void *to)
{
    eddy_slice bytes = value_bytes(key, from);
    if (key->type == KEY_TEXT)
        store_text(key, bytes, arena, to);
    else
        memcpy(&FIELD(char, key, to), bytes.data, bytes.len);
}

bool value_equal(const struct key *key, const void *record, const void *other)
{
    return eddy_slice_equal(value_bytes(key, record), value_bytes(key, other));
}

bool value_print(const struct key *key, const void *record, eddy_buffer *out)
{
    switch (key->type) {
    case KEY_TEXT:
        eddy_buffer_append(out, value_bytes(key, record));
        return key->fallback != NULL || FIELD(const char *, key, record) != NULL;
    case KEY_NUMBER:
        eddy_buffer_append_i64(out, FIELD(int, key, record));
        return FIELD(int, key, record) != INHERITED;
    case KEY_SWITCH:
        eddy_buffer_append_i64(out, FIELD(bool, key, record));
        return true;
    case KEY_SECONDS:
        eddy_buffer_printf(out, "%g", (double)FIELD(eddy_duration, key, record) / 1e9);
        return FIELD(eddy_duration, key, record) != INHERITED;
    case KEY_CHOICE:
        eddy_buffer_append_text(out, choice_name(key->choices, FIELD(int, key, record)));
        return FIELD(int, key, record) != INHERITED;
    }
    return false;
}
