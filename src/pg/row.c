#include "pg/row.h"

#include "base/table.h"
#include "loop/loop.h"

enum {
    SHAPE_MEMORY = 1024 * 1024
};

/* A program has few shapes and meets them often, so each loop keeps those that fit. */
struct known_shapes {
    eddy_arena *arena;
    eddy__table by_description;
};

struct known_shape {
    eddy__entry by_description;
    eddy__pg_shape *shape;
};

static eddy_status shape_new(eddy_arena *arena, eddy_slice body, eddy__pg_shape **shape)
{
    eddy__pg_cursor cursor = {.rest = {eddy_arena_copy(arena, body), body.len}};
    size_t count = eddy__pg_read_u16(&cursor);
    *shape = eddy_arena_alloc(arena, sizeof(**shape) + count * sizeof(eddy__pg_column));
    **shape = (eddy__pg_shape){.arena = arena, .count = count};
    for (size_t i = 0; i < count; i++)
        (*shape)->columns[i] = eddy__pg_read_column(&cursor);
    if (!eddy__pg_read_all(&cursor))
        return eddy_fail(EDDY_EPROTOCOL, "the server sent a malformed RowDescription");
    return EDDY_OK;
}

static void forget_shapes(void *state)
{
    struct known_shapes *known = state;
    eddy__table_free(&known->by_description);
    eddy_arena_free(known->arena);
}

eddy_status eddy__pg_shape_of(eddy_arena *arena, eddy_slice body, eddy__pg_shape **shape)
{
    static eddy__local_key key = {.size = sizeof(struct known_shapes), .destroy = forget_shapes};
    struct known_shapes *known = eddy__loop_local(eddy_loop_current(), &key);
    struct known_shape *found =
        EDDY__TABLE_FIND(&known->by_description, body, struct known_shape, by_description);
    if (found == NULL) {
        if (known->arena == NULL)
            known->arena = eddy_arena_new();
        if (eddy_arena_size(known->arena) > SHAPE_MEMORY)
            return shape_new(arena, body, shape);
        found = eddy_arena_zalloc(known->arena, 1, sizeof(*found));
        EDDY_TRY(shape_new(known->arena, body, &found->shape));
        body.data = eddy_arena_copy(known->arena, body);
        eddy__table_add(&known->by_description, &found->by_description, body);
    }
    *shape = found->shape;
    return EDDY_OK;
}

eddy_status eddy__pg_row_new(eddy_arena *arena, eddy__pg_shape *shape, eddy_slice body,
                             const eddy_pg_row **row)
{
    if (shape == NULL)
        return eddy_fail(EDDY_EPROTOCOL, "the server sent a row without its description");
    size_t size = sizeof(eddy_pg_row) + shape->count * sizeof(eddy_slice);
    eddy_pg_row *made = eddy_arena_alloc(arena, size + body.len + 1);
    char *copy = memcpy((char *)made + size, body.data, body.len);
    made->shape = shape;
    made->arena = arena;
    if (!eddy__pg_decode_row((eddy_slice){copy, body.len}, made->values, shape->count))
        return eddy_fail(EDDY_EPROTOCOL, "the server sent a malformed DataRow");
    /* What follows a value is the next one's length, which has served its purpose. */
    for (size_t i = 0; i < shape->count; i++)
        if (made->values[i].data != NULL)
            copy[made->values[i].data - copy + (ptrdiff_t)made->values[i].len] = '\0';
    *row = made;
    return EDDY_OK;
}

void eddy__pg_row_list_add(eddy__pg_row_list *list, const eddy_pg_row *row)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? list->capacity * 2 : 16;
        void *items = eddy_arena_alloc(row->arena, list->capacity * sizeof(void *));
        list->items =
            list->count ? memcpy(items, list->items, list->count * sizeof(void *)) : items;
    }
    list->items[list->count++] = row;
}

size_t eddy_pg_column_count(const eddy_pg_row *row)
{
    return row->shape->count;
}

const char *eddy_pg_column_name(const eddy_pg_row *row, size_t column)
{
    return column < row->shape->count ? row->shape->columns[column].name : NULL;
}
