#include "login/userlist.h"

#include "config/lines.h"
#include "login/words.h"

#include <stdatomic.h>

struct listed_user *userlist_find(const struct userlist *list, const char *name)
{
    return EDDY__TABLE_FIND(&list->by_name, eddy_slice_of(name), struct listed_user, by_name);
}

/* Loading has checked the rest of any secret that begins so. */
static bool is_scram(const char *secret)
{
    return eddy_slice_starts(eddy_slice_of(secret), "SCRAM-SHA-256$");
}

/* Of two lines for one user, the later counts. */
static void put_user(struct userlist *list, eddy_arena *arena, const char *name, char *secret)
{
    struct listed_user *user = userlist_find(list, name);
    if (user != NULL) {
        explicit_bzero(user->secret, strlen(user->secret));
        user->secret = secret;
        return;
    }
    user = eddy_arena_zalloc(arena, 1, sizeof(*user));
    user->name = name;
    user->secret = secret;
    eddy__table_add(&list->by_name, &user->by_name, eddy_slice_of(name));
    if (list->count == list->capacity) {
        list->capacity = list->capacity * 2 + 16;
        list->in_order = eddy__realloc(list->in_order, list->capacity, sizeof(void *));
    }
    list->in_order[list->count++] = user;
}

/* No message quotes the line, because it holds a secret. */
static eddy_status read_user(struct userlist *list, eddy_arena *arena, const struct lines *lines,
                             eddy_slice line)
{
    struct words words = {.rest = line, .arena = arena};
    struct word name, secret;
    if (!words_next_quoted(&words, &name) || !words_next_quoted(&words, &secret))
        return lines_fail(lines, "broken auth file: expected \"name\" \"secret\", each in double "
                                 "quotes");
    if (name.text[0] == '\0' || strlen(name.text) > USER_NAME_LIMIT)
        return lines_fail(lines, "a user name must have 1 to %d bytes", USER_NAME_LIMIT);
    if (strlen(secret.text) > SECRET_LIMIT)
        return lines_fail(lines, "the secret of \"%s\" is over %d bytes", name.text, SECRET_LIMIT);
    if (is_scram(secret.text) && eddy__secret_kind_of(secret.text) != EDDY__SECRET_SCRAM)
        return lines_fail(lines, "the SCRAM secret of \"%s\" is damaged or cut short", name.text);
    put_user(list, arena, name.text, secret.text);
    return EDDY_OK;
}

eddy_status userlist_load(struct userlist *list, eddy_arena *arena, const char *path)
{
    struct lines lines;
    EDDY_TRY(lines_open(&lines, path));
    eddy_status status = EDDY_OK;
    for (eddy_slice line; status == EDDY_OK && lines_next(&lines, &line);) {
        if (line.len != 0 && line.data[0] != ';' && line.data[0] != '#')
            status = read_user(list, arena, &lines, line);
    }
    lines_close(&lines);
    return status;
}

static void free_keys(eddy__scram_keys *keys)
{
    if (keys != NULL)
        explicit_bzero(keys, sizeof(*keys));
    free(keys);
}

void userlist_clear(struct userlist *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct listed_user *user = list->in_order[i];
        explicit_bzero(user->secret, strlen(user->secret));
        free_keys(user->keys);
    }
    free(list->in_order);
    eddy__table_free(&list->by_name);
    *list = (struct userlist){0};
}

bool userlist_prefers_scram(const struct userlist *list)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += is_scram(list->in_order[i]->secret);
    return count > list->count / 2;
}

void listed_user_remember_keys(struct listed_user *user, const eddy__scram_keys *keys)
{
    eddy__scram_keys *copy = EDDY__NEW(eddy__scram_keys);
    eddy__scram_keys *none = NULL;
    *copy = *keys;
    if (!atomic_compare_exchange_strong(&user->keys, &none, copy))
        free_keys(copy);
}

bool listed_user_recall_keys(struct listed_user *user, eddy__scram_keys *keys)
{
    const eddy__scram_keys *known = atomic_load(&user->keys);
    if (known != NULL)
        *keys = *known;
    return known != NULL;
}
