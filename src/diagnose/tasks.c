#include "diagnose/tasks.h"

#include "diagnose/symbols.h"
#include "loop/loop.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define PATIENCE EDDY_SECONDS(1)

enum {
    TASKS_PER_LOOP = 1000
};

typedef struct {
    eddy__stack stack;
    char description[320];
} task_record;

/* It lasts until both the asker and the loop, which may be blocked, have let go of it. */
typedef struct {
    eddy__link link;
    eddy__message question;
    atomic_int holders;
    atomic_bool answered;
    unsigned loop;
    size_t total, count;
    task_record *tasks;
} loop_record;

typedef struct {
    eddy__list loops;
    eddy_buffer *out;
} dump;

static double seconds_since(eddy_instant instant)
{
    return (double)(eddy_clock_now() - instant) / 1e9;
}

static void describe(const eddy__task_info *task, task_record *record)
{
    const eddy__task_context *context = task->context;
    eddy__stack_of_task(&record->stack, task);
    eddy_buffer text = {0};
    eddy_buffer_printf(&text, "task %" PRIu64 " %s", task->id, record->stack.owner);
    if (task->parent_id != 0)
        eddy_buffer_printf(&text, ", child of %" PRIu64, task->parent_id);
    if (context->request_id)
        eddy_buffer_printf(&text, ", request %s", context->request_id);
    eddy_buffer_printf(&text, ", %.3f s old", seconds_since(task->started));
    if (context->holding_since != 0)
        eddy_buffer_printf(&text, ", holding a database connection for %.3f s",
                           seconds_since(context->holding_since));
    if (task->awaited)
        eddy_buffer_printf(&text, ", waiting %.3f s for %s", seconds_since(task->parked),
                           task->awaited);
    snprintf(record->description, sizeof(record->description), "%s", eddy_buffer_text(&text));
    eddy_buffer_free(&text);
}

static void let_go(loop_record *record)
{
    if (--record->holders > 0)
        return;
    free(record->tasks);
    free(record);
}

static void answer_dump(eddy__message *question)
{
    loop_record *record = EDDY__OWNER(question, loop_record, question);
    record->total = eddy__task_count();
    size_t limit = record->total < TASKS_PER_LOOP ? record->total : TASKS_PER_LOOP;
    record->tasks = eddy__zalloc(limit, sizeof(task_record));
    for (const eddy_task *task = NULL; record->count < limit && (task = eddy__task_next(task));) {
        eddy__task_info info = eddy__task_describe(task);
        describe(&info, &record->tasks[record->count++]);
    }
    record->answered = true;
    let_go(record);
}

static void ask_for_dump(eddy_loop *loop, void *arg)
{
    loop_record *record = EDDY__NEW(loop_record);
    record->holders = 2;
    record->loop = eddy_loop_index(loop);
    eddy__list_append(&((dump *)arg)->loops, &record->link);
    eddy__loop_send(loop, &record->question, answer_dump);
}

static eddy_status write_dump(void *arg)
{
    dump *self = arg;
    eddy_arena *arena = eddy_arena_new();
    eddy__symbols *symbols = eddy__symbols_new(arena);
    EDDY__LIST_EACH(&self->loops, loop_record, link, record) {
        if (!record->answered) {
            eddy_buffer_printf(self->out, "loop %u: no answer, so it is blocked\n\n", record->loop);
            continue;
        }
        if (record->total > 0)
            eddy_buffer_printf(self->out, "loop %u: %zu tasks, the oldest %zu shown\n\n",
                               record->loop, record->total, record->count);
        for (size_t i = 0; i < record->count; i++) {
            eddy_buffer_append_text(self->out, record->tasks[i].description);
            eddy__stack_write(&record->tasks[i].stack, symbols, "\n    ", self->out);
            eddy_buffer_append_text(self->out, "\n\n");
        }
    }
    eddy_arena_free(arena);
    return EDDY_OK;
}

eddy_status eddy__tasks_dump(eddy_buffer *out)
{
    dump self = {.out = out};
    eddy__loops_each(ask_for_dump, &self);
    eddy_instant limit = eddy_clock_now() + PATIENCE;
    eddy_status status = EDDY_OK;
    EDDY__LIST_EACH(&self.loops, loop_record, link, record) {
        while (status == EDDY_OK && !record->answered && eddy_clock_now() < limit)
            status = eddy_task_sleep(EDDY_MILLISECONDS(2));
    }
    if (status == EDDY_OK)
        status = eddy__symbols_offload(write_dump, &self);
    EDDY__LIST_EACH(&self.loops, loop_record, link, record)
        let_go(record);
    return status;
}

typedef struct {
    eddy__message question;
    bool asked;
    eddy__census answer;
} census_slot;

static pthread_mutex_t census_lock = PTHREAD_MUTEX_INITIALIZER;
static census_slot census_slots[EDDY_LOOP_LIMIT];

static bool has_held_longer(eddy_instant since, const eddy__census *census)
{
    return since != 0 && (census->holding_since == 0 || since < census->holding_since);
}

static void answer_census(eddy__message *question)
{
    eddy__census census = {0};
    for (eddy_task *task = NULL; (task = eddy__task_next(task));) {
        eddy__task_info info = eddy__task_describe(task);
        census.tasks++;
        census.arena_bytes += eddy_arena_size(eddy__task_arena(task));
        census.stack_bytes += (size_t)(info.stack_high - info.stack_low);
        if (!has_held_longer(info.context->holding_since, &census))
            continue;
        census.holding_since = info.context->holding_since;
        const char *route = info.context->route;
        snprintf(census.holder, sizeof(census.holder), "%s", route ? route : info.name);
        snprintf(census.holder_awaits, sizeof(census.holder_awaits), "%s",
                 info.awaited ? info.awaited : "its turn");
    }
    census_slot *slot = EDDY__OWNER(question, census_slot, question);
    pthread_mutex_lock(&census_lock);
    slot->answer = census;
    slot->asked = false;
    pthread_mutex_unlock(&census_lock);
}

static void add_and_ask(eddy_loop *loop, void *arg)
{
    eddy__census *sum = arg;
    census_slot *slot = &census_slots[eddy_loop_index(loop)];
    pthread_mutex_lock(&census_lock);
    eddy__census own = slot->answer;
    if (!slot->asked)
        eddy__loop_send(loop, &slot->question, answer_census);
    slot->asked = true;
    pthread_mutex_unlock(&census_lock);

    eddy__census before = *sum;
    if (has_held_longer(own.holding_since, sum))
        *sum = own;
    sum->tasks = before.tasks + own.tasks;
    sum->arena_bytes = before.arena_bytes + own.arena_bytes;
    sum->stack_bytes = before.stack_bytes + own.stack_bytes;
}

eddy__census eddy__tasks_census(void)
{
    eddy__census sum = {0};
    eddy__loops_each(add_and_ask, &sum);
    return sum;
}
