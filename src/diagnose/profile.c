/* Sampling, and the tree of calls. The kernel sends SIGPROF to a thread as it uses CPU time. */
#include "diagnose/profile.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

enum {
    /* CPU timers are checked at the kernel's tick, which is seldom shorter. */
    INTERVAL_MICROSECONDS = 4000,
    SAMPLE_LIMIT = 32768, /* 20 MB if all are used */
};

typedef struct {
    eddy__stack *stacks;
    atomic_size_t taken;
    eddy__profile *profile;
    eddy_arena *arena;
    size_t call_count;
} recording;

static atomic_bool in_use;
static _Atomic(recording *) active;
static atomic_int handlers_running;

static void on_sample(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    handlers_running++;
    recording *self = active;
    size_t index = self ? self->taken++ : SAMPLE_LIMIT;
    if (index < SAMPLE_LIMIT)
        eddy__stack_of_signal(&self->stacks[index], context);
    handlers_running--;
}

static void set_interval(long microseconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static eddy_duration cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return EDDY_SECONDS(used.tv_sec) + used.tv_nsec;
}

static eddy_status record(recording *self, eddy_duration length, const atomic_bool *cut_short)
{
    eddy__profile *profile = self->profile;
    /* The handler stays afterwards, since a signal may still be on its way. */
    eddy__stack_handle_signal(SIGPROF, on_sample);
    profile->start = eddy_clock_now();
    eddy_duration cpu_before = cpu_time();
    active = self;
    set_interval(INTERVAL_MICROSECONDS);
    eddy_status status = EDDY_OK;
    while (status == EDDY_OK && self->taken < SAMPLE_LIMIT && profile->length < length &&
           !*cut_short) {
        eddy_duration left = length - profile->length, step = EDDY_MILLISECONDS(250);
        status = eddy_task_sleep(left < step ? left : step);
        profile->length = eddy_clock_now() - profile->start;
    }
    set_interval(0);
    active = NULL;
    while (handlers_running > 0)
        sched_yield();
    profile->cpu_time = cpu_time() - cpu_before;
    return status;
}

static eddy__call *enter(recording *self, eddy__call *caller, const eddy__frame *frame)
{
    if (frame->inlined_into)
        caller = enter(self, caller, frame->inlined_into);
    eddy__call **place = &caller->children;
    while (*place && strcmp((*place)->function, frame->function) < 0)
        place = &(*place)->next;
    if (*place == NULL || strcmp((*place)->function, frame->function) != 0) {
        eddy__call *call = eddy_arena_alloc(self->arena, sizeof(*call));
        *call = (eddy__call){eddy_arena_copy(self->arena, eddy_slice_of(frame->function)),
                             eddy_arena_copy(self->arena, eddy_slice_of(frame->file)),
                             frame->line,
                             .id = ++self->call_count,
                             .in_program = frame->in_program,
                             .next = *place};
        *place = call;
    }
    (*place)->total++;
    return *place;
}

static eddy_status build_tree(void *arg)
{
    recording *self = arg;
    eddy__profile *profile = self->profile;
    size_t count = self->taken < SAMPLE_LIMIT ? self->taken : SAMPLE_LIMIT;
    profile->root = (eddy__call){"(root)", "", .id = ++self->call_count, .total = count};
    profile->samples = eddy_arena_zalloc(self->arena, count, sizeof(*profile->samples));
    eddy_arena *scratch = eddy_arena_new();
    eddy__symbols *symbols = eddy__symbols_new(scratch);
    for (size_t i = 0; i < count; i++) {
        const eddy__stack *stack = &self->stacks[i];
        eddy__call *call = enter(self, &profile->root, &(eddy__frame){stack->owner, .file = ""});
        for (size_t depth = stack->depth; depth-- > 0;)
            call = enter(self, call, eddy__symbols_find(symbols, stack->frames[depth]));
        call->own++;
        profile->samples[i] = call->id;
    }
    eddy_arena_free(scratch);
    return EDDY_OK;
}

eddy_status eddy__profile_take(eddy_duration length, const atomic_bool *cut_short,
                               eddy__profile **profile)
{
    if (atomic_exchange(&in_use, true))
        return eddy_fail(EDDY_EBUSY, "another profile is being taken");
    *profile = eddy_arena_zalloc(eddy_task_arena(), 1, sizeof(**profile));
    /* Not from the heap, whose figures it would distort. */
    const size_t size = SAMPLE_LIMIT * sizeof(eddy__stack);
    void *stacks = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EDDY__ASSERT(stacks != MAP_FAILED);
    recording self = {.stacks = stacks, .profile = *profile, .arena = eddy_task_arena()};
    eddy_status status = record(&self, length, cut_short);
    if (status == EDDY_OK)
        status = eddy__symbols_offload(build_tree, &self);
    munmap(stacks, size);
    in_use = false;
    return status;
}
