/* Alarms, and the public timers on top of them.
 *
 * Most alarms are set for one of a few timeouts, so each is due after the last of its kind. Those
 * are linked into sorted chains, and only the first of each chain is in the binary heap. Setting,
 * stopping and ringing then take constant time, however many alarms there are. */
#include "loop/state.h"

/* Waking costs as much as ringing a hundred alarms. So each alarm that rings lets the next ones
 * wait a little: a lone alarm is punctual, and a dense run of them is rung in batches. */
#define SLACK_PER_ALARM EDDY_MICROSECONDS(5)
#define SLACK_LIMIT EDDY_MICROSECONDS(500)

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
    return a->due != b->due ? a->due < b->due : (int32_t)(a->alarm->order - b->alarm->order) < 0;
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

static void start_chain(eddy__alarm_heap *heap, eddy__alarm *alarm, eddy_instant due)
{
    if (heap->count == heap->capacity) {
        heap->capacity = heap->capacity ? heap->capacity * 2 : 64;
        heap->entries = eddy__realloc(heap->entries, heap->capacity, sizeof(*heap->entries));
    }
    place(heap, heap->count++, (eddy__heap_entry){due, alarm});
}

/* Joins the chain that ends closest before the alarm, which leaves the others for earlier ones. */
static void join_chain(eddy__alarm_heap *heap, eddy__alarm *alarm)
{
    eddy__alarm **slot = &heap->tails[alarm->order % EDDY__COUNT(heap->tails)], *best = NULL;
    for (size_t i = 0; i < EDDY__COUNT(heap->tails); i++) {
        eddy__alarm *tail = heap->tails[i];
        if (tail == NULL ? best == NULL
                         : tail->due <= alarm->due && (best == NULL || tail->due > best->due)) {
            slot = &heap->tails[i];
            best = tail;
        }
    }
    *slot = alarm;
    alarm->previous = best;
    if (best != NULL)
        best->next = alarm;
    else
        start_chain(heap, alarm, alarm->due);
}

void eddy__alarm_set(eddy_loop *loop, eddy__alarm *alarm, eddy_instant due,
                     void (*ring)(eddy__alarm *alarm))
{
    eddy__alarm_heap *heap = &loop->alarms;
    EDDY__ASSERT(alarm->loop == NULL || alarm->loop == loop);
    eddy__alarm_stop(alarm);
    *alarm = (eddy__alarm){.due = due, .ring = ring, .loop = loop, .order = heap->next_order++};
    /* An alarm that keeps setting itself in the past must not hold the loop in this phase. */
    if (heap->ringing && due <= loop->now)
        start_chain(heap, alarm, loop->now + 1);
    else
        join_chain(heap, alarm);
}

void eddy__alarm_stop(eddy__alarm *alarm)
{
    if (!eddy__alarm_is_set(alarm))
        return;
    eddy__alarm_heap *heap = &alarm->loop->alarms;
    eddy__alarm *previous = alarm->previous, *next = alarm->next;
    alarm->loop = NULL;
    if (next != NULL)
        next->previous = previous;
    for (size_t i = 0; next == NULL && i < EDDY__COUNT(heap->tails); i++) {
        if (heap->tails[i] == alarm)
            heap->tails[i] = previous;
    }
    if (previous != NULL)
        previous->next = next;
    else if (next != NULL)
        place(heap, alarm->heap_index, (eddy__heap_entry){next->due, next});
    else if (alarm->heap_index < --heap->count)
        place(heap, alarm->heap_index, heap->entries[heap->count]);
}

static eddy_instant first_due(const eddy_loop *loop)
{
    return loop->alarms.count > 0 ? loop->alarms.entries[0].due : EDDY_NEVER;
}

eddy_instant eddy__alarms_next(const eddy_loop *loop)
{
    eddy_instant due = first_due(loop);
    bool for_next_pass = due <= loop->now + 1;
    return for_next_pass || due > loop->alarms.rests_until ? due : loop->alarms.rests_until;
}

void eddy__alarms_ring(eddy_loop *loop)
{
    loop->alarms.ringing = true;
    for (eddy_duration slack = 0; first_due(loop) <= loop->now;) {
        slack += slack < SLACK_LIMIT ? SLACK_PER_ALARM : 0;
        loop->alarms.rests_until = loop->now + slack;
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
