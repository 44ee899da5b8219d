/* Alarms, in a binary heap, and the public timers on top of them. */
#include "loop/state.h"

struct eddy_timer {
    eddy__alarm alarm;
    eddy_loop *loop;
    eddy_callback fire;
    void *arg;
    eddy_duration repeat;
    bool referenced;
    bool keeps_alive;
};

static bool earlier(const eddy__heap_entry *a, const eddy__heap_entry *b)
{
    return a->due != b->due ? a->due < b->due : a->order < b->order;
}

static void put(eddy__alarm_heap *heap, uint32_t at, eddy__heap_entry entry)
{
    heap->entries[at] = entry;
    entry.alarm->heap_index = at;
}

/* Moves the hole at `at` up or down to where `entry` belongs, and fills it. */
static void place(eddy__alarm_heap *heap, uint32_t at, eddy__heap_entry entry)
{
    while (at > 0 && earlier(&entry, &heap->entries[(at - 1) / 2])) {
        put(heap, at, heap->entries[(at - 1) / 2]);
        at = (at - 1) / 2;
    }
    for (uint32_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count && earlier(&heap->entries[child + 1], &heap->entries[child]))
            child++;
        if (!earlier(&heap->entries[child], &entry))
            break;
        put(heap, at, heap->entries[child]);
    }
    put(heap, at, entry);
}

void eddy__alarm_set(eddy_loop *loop, eddy__alarm *alarm, eddy_instant due,
                     void (*ring)(eddy__alarm *alarm))
{
    eddy__alarm_heap *heap = &loop->alarms;
    if (!eddy__alarm_is_set(alarm)) {
        if (heap->count == heap->capacity) {
            heap->capacity = heap->capacity ? heap->capacity * 2 : 64;
            heap->entries = eddy__realloc(heap->entries, heap->capacity, sizeof(*heap->entries));
        }
        alarm->loop = loop;
        alarm->heap_index = heap->count++;
    }
    EDDY__ASSERT(alarm->loop == loop);
    alarm->due = due;
    alarm->ring = ring;
    /* An alarm that keeps setting itself in the past must not hold the loop in this phase. */
    if (heap->ringing && due <= loop->now)
        due = loop->now + 1;
    place(heap, alarm->heap_index, (eddy__heap_entry){due, heap->next_order++, alarm});
}

void eddy__alarm_stop(eddy__alarm *alarm)
{
    if (!eddy__alarm_is_set(alarm))
        return;
    eddy__alarm_heap *heap = &alarm->loop->alarms;
    alarm->loop = NULL;
    if (alarm->heap_index < --heap->count)
        place(heap, alarm->heap_index, heap->entries[heap->count]);
}

eddy_instant eddy__alarms_next(const eddy_loop *loop)
{
    return loop->alarms.count > 0 ? loop->alarms.entries[0].due : EDDY_NEVER;
}

void eddy__alarms_ring(eddy_loop *loop)
{
    loop->alarms.ringing = true;
    while (eddy__alarms_next(loop) <= loop->now) {
        eddy__alarm *alarm = loop->alarms.entries[0].alarm;
        eddy__alarm_stop(alarm);
        alarm->ring(alarm);
        eddy__after_callback(loop);
    }
    loop->alarms.ringing = false;
}

static void update_reference(eddy_timer *timer)
{
    bool keeps_alive = timer->referenced && eddy__alarm_is_set(&timer->alarm);
    if (keeps_alive != timer->keeps_alive)
        (keeps_alive ? eddy_loop_ref : eddy_loop_unref)(timer->loop);
    timer->keeps_alive = keeps_alive;
}

static eddy_instant later_by(eddy_instant instant, eddy_duration duration)
{
    return duration < EDDY_NEVER - instant ? instant + duration : EDDY_NEVER;
}

static void timer_ring(eddy__alarm *alarm)
{
    eddy_timer *timer = EDDY__OWNER(alarm, eddy_timer, alarm);
    if (timer->repeat > 0) {
        eddy_instant last_beat = timer->loop->now - (timer->loop->now - alarm->due) % timer->repeat;
        eddy__alarm_set(timer->loop, alarm, later_by(last_beat, timer->repeat), timer_ring);
    }
    update_reference(timer);
    timer->fire(timer->arg);
}

eddy_timer *eddy_timer_new(eddy_loop *loop, eddy_callback fire, void *arg)
{
    eddy_timer *timer = eddy__alloc(sizeof(*timer));
    *timer = (eddy_timer){.loop = loop, .fire = fire, .arg = arg, .referenced = true};
    return timer;
}

void eddy_timer_start(eddy_timer *timer, eddy_duration after, eddy_duration repeat)
{
    timer->repeat = repeat;
    eddy_instant due = later_by(eddy_clock_now(), after > 0 ? after : 0);
    eddy__alarm_set(timer->loop, &timer->alarm, due, timer_ring);
    update_reference(timer);
}

void eddy_timer_stop(eddy_timer *timer)
{
    eddy__alarm_stop(&timer->alarm);
    update_reference(timer);
}

void eddy_timer_ref(eddy_timer *timer)
{
    timer->referenced = true;
    update_reference(timer);
}

void eddy_timer_unref(eddy_timer *timer)
{
    timer->referenced = false;
    update_reference(timer);
}

void eddy_timer_free(eddy_timer *timer)
{
    if (timer == NULL)
        return;
    eddy_timer_stop(timer);
    free(timer);
}
