/* An auth_file that loads can be written out and read back the same. */
#include "fuzz.h"

#include "login/userlist.h"

static void put_quoted(eddy_buffer *out, const char *text, char end)
{
    eddy_buffer_append_byte(out, '"');
    for (; *text != '\0'; text++)
        eddy_buffer_append(out, *text == '"' ? EDDY_LITERAL("\"\"") : (eddy_slice){text, 1});
    eddy_buffer_printf(out, "\"%c", end);
}

static void round_trip(eddy_arena *arena, const struct userlist *list)
{
    eddy_buffer *text = fuzz_buffer(arena);
    for (size_t i = 0; i < list->count; i++) {
        put_quoted(text, list->in_order[i]->name, ' ');
        put_quoted(text, list->in_order[i]->secret, '\n');
    }
    struct userlist again = {0};
    fuzz_set_files(eddy_buffer_slice(text));
    REQUIRE(userlist_load(&again, arena, "0") == EDDY_OK && again.count == list->count);
    for (size_t i = 0; i < list->count; i++) {
        const struct listed_user *user = list->in_order[i];
        REQUIRE(strcmp(userlist_find(&again, user->name)->secret, user->secret) == 0);
    }
    REQUIRE(userlist_prefers_scram(&again) == userlist_prefers_scram(list));
    userlist_clear(&again);
}

void fuzz(eddy_arena *arena, eddy_slice input)
{
    struct userlist list = {0};
    fuzz_set_files(input);
    if (userlist_load(&list, arena, "0") == EDDY_OK)
        round_trip(arena, &list);
    userlist_clear(&list);
}
