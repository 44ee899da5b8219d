#include "unit.h"

#include <eddy/arena.h>
#include <eddy/buffer.h>

#include "base/atom.h"
#include "base/table.h"

#include <pthread.h>

static void a_buffer_used_as_a_queue_keeps_order_and_stays_small(void **state)
{
    (void)state;
    eddy_buffer queue = {0};
    unsigned seed = 1;
    uint8_t next_in = 0, next_out = 0;
    for (int round = 0; round < 5000; round++) {
        for (int count = rand_r(&seed) % 300; count > 0 && queue.len < 1000; count--)
            eddy_buffer_append_byte(&queue, (char)next_in++);
        size_t taken = (size_t)rand_r(&seed) % (queue.len + 1);
        for (size_t i = 0; i < taken; i++)
            assert_int_equal((uint8_t)queue.data[i], next_out++);
        eddy_buffer_consume(&queue, taken);
        assert_in_range(queue.consumed + queue.capacity, 0, 4096);
    }
    eddy_buffer_free(&queue);
}

static void integers_survive_the_trip_through_text(void **state)
{
    (void)state;
    const int64_t values[] = {0, -1, 10, INT64_MAX, INT64_MIN};
    int64_t read;
    for (size_t i = 0; i < EDDY__COUNT(values); i++) {
        eddy_buffer text = {0};
        eddy_buffer_append_i64(&text, values[i]);
        assert_true(eddy_slice_to_i64(eddy_buffer_slice(&text), &read) && read == values[i]);
        eddy_buffer_free(&text);
    }
    const char *const bad[] = {"", "-", "+1", "1 ", "9223372036854775808", "-9223372036854775809"};
    for (size_t i = 0; i < EDDY__COUNT(bad); i++)
        assert_false(eddy_slice_to_i64(eddy_slice_of(bad[i]), &read));
}

static eddy_buffer cleaned;

static void note_cleanup(void *name)
{
    eddy_buffer_append_text(&cleaned, name);
}

static void an_arena_cleans_up_newest_first(void **state)
{
    (void)state;
    eddy_arena *arena = eddy_arena_new();
    eddy_arena_defer(arena, note_cleanup, eddy_arena_printf(arena, "%d", 1));
    eddy_cleanup_dismiss(eddy_arena_defer(arena, note_cleanup, "2"));
    memset(eddy_arena_alloc(arena, 100000), 1, 100000);
    eddy_arena_defer(arena, note_cleanup, "3");
    eddy_arena_reset(arena);
    assert_in_range(eddy_arena_size(arena), 1, 4096);
    eddy_arena_free(arena);
    assert_string_equal(eddy_buffer_text(&cleaned), "31");
    eddy_buffer_free(&cleaned);
}

static void a_table_can_be_thinned_while_it_is_walked(void **state)
{
    (void)state;
    static struct item {
        eddy__entry entry;
        int key;
    } items[1000];
    eddy__table table = {0};
    for (int i = 0; i < 1000; i++) {
        items[i].key = i;
        eddy__table_add(&table, &items[i].entry,
                        (eddy_slice){(const char *)&items[i].key, sizeof(int)});
    }
    EDDY__TABLE_EACH(&table, struct item, entry, item)
        if (item->key % 2 == 1)
            eddy__table_remove(&table, &item->entry);
    for (int i = 0; i < 1000; i++) {
        eddy_slice key = {(const char *)&i, sizeof(i)};
        assert_ptr_equal(EDDY__TABLE_FIND(&table, key, struct item, entry),
                         i % 2 ? NULL : &items[i]);
    }
    eddy__table_free(&table);
}

static void *make_and_drop_atoms(void *mismatches)
{
    for (int i = 0; i < 20000; i++) {
        eddy__atom *first = eddy__atom_of(EDDY_LITERAL("same"));
        eddy__atom *second = eddy__atom_of(EDDY_LITERAL("same"));
        *(int *)mismatches += first != second || !eddy_slice_is(eddy__atom_bytes(first), "same");
        eddy__atom_release(first);
        eddy__atom_release(second);
    }
    return NULL;
}

static void equal_atoms_are_one_on_any_thread(void **state)
{
    (void)state;
    int mismatches[2] = {0};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, make_and_drop_atoms, &mismatches[0]), 0);
    make_and_drop_atoms(&mismatches[1]);
    pthread_join(other, NULL);
    assert_int_equal(mismatches[0] + mismatches[1], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_used_as_a_queue_keeps_order_and_stays_small),
        cmocka_unit_test(integers_survive_the_trip_through_text),
        cmocka_unit_test(an_arena_cleans_up_newest_first),
        cmocka_unit_test(a_table_can_be_thinned_while_it_is_walked),
        cmocka_unit_test(equal_atoms_are_one_on_any_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
