#include "diagnose/heap.h"

#include "base/table.h"
#include "diagnose/symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SITES_SHOWN = 20
};

/* jemalloc reads this, and then MALLOC_CONF. Both are weak, for programs that choose otherwise. */
__attribute__((weak)) const char *malloc_conf =
    "prof:true,background_thread:true,max_background_threads:1";
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *new_value,
                                  size_t new_size);

typedef struct {
    eddy__stack stack;
    double bytes;
} allocation;

typedef struct {
    int64_t number;
    eddy_instant taken;
    eddy_buffer allocations;
} snapshot;

typedef struct {
    eddy__entry entry;
    double before, after;
    const allocation *largest;
} site;

typedef struct {
    int64_t from, to;
    eddy_buffer *out;
    eddy_arena *arena;
    eddy__symbols *symbols;
    eddy__table sites;
    double before, after;
} comparison;

/* These belong to the one thread of the lane. */
static snapshot snapshots[EDDY__SNAPSHOTS_KEPT];
static int64_t last_number;

size_t eddy__heap_size(void)
{
    size_t bytes = 0;
    if (mallctl && mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t)) == 0)
        mallctl("stats.allocated", &bytes, &(size_t){sizeof(bytes)}, NULL, 0);
    return bytes;
}

void eddy__heap_trim(void)
{
    if (mallctl)
        mallctl("arena.4096.purge", NULL, NULL, NULL, 0); /* the number stands for all arenas */
    else
        malloc_trim(0);
}

static void read_stack(char *addresses, eddy__stack *stack)
{
    stack->depth = 0;
    for (uintptr_t address;
         stack->depth < EDDY__STACK_DEPTH && (address = strtoull(addresses, &addresses, 16)) != 0;)
        stack->frames[stack->depth++] = address - 1;
}

/* The dump has a line "heap_v2/INTERVAL", then pairs "@ ADDRESS..." and "  t*: COUNT: BYTES". */
static void read_dump(FILE *dump, eddy_buffer *allocations)
{
    allocation next = {0};
    double interval = 1;
    char *line = NULL, *rest;
    for (size_t size = 0; getline(&line, &size, dump) > 0;) {
        if (strncmp(line, "heap_v2/", 8) == 0) {
            interval = strtod(line + 8, NULL);
        } else if (line[0] == '@') {
            read_stack(line + 1, &next.stack);
        } else if (next.stack.depth > 0 && (rest = strstr(line, "t*:")) != NULL) {
            double count = strtod(rest + 3, &rest), bytes = strtod(rest + 1, NULL);
            if (count <= 0 || bytes <= 0)
                continue;
            /* Each stands for as many as its chance of being sampled implies. */
            next.bytes = bytes / -expm1(-bytes / count / interval);
            eddy_buffer_append(allocations, (eddy_slice){(const char *)&next, sizeof(next)});
        }
    }
    free(line);
}

static eddy_status take_snapshot(void *number)
{
    int fd = memfd_create("heap", MFD_CLOEXEC);
    FILE *dump = fd < 0 ? NULL : fdopen(fd, "r");
    if (dump == NULL)
        return eddy_fail_errno(errno, "cannot take a snapshot");
    char path[32], *name = path;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    bool dumped = mallctl && mallctl("prof.dump", NULL, NULL, (void *)&name, sizeof(name)) == 0;
    if (dumped) {
        snapshot *kept = &snapshots[++last_number % EDDY__SNAPSHOTS_KEPT];
        eddy_buffer_free(&kept->allocations);
        *kept = (snapshot){.number = last_number, .taken = eddy_clock_now()};
        read_dump(dump, &kept->allocations);
        *(int64_t *)number = last_number;
    }
    fclose(dump);
    return dumped ? EDDY_OK
                  : eddy_fail(EDDY_ENOTFOUND, "heap snapshots need jemalloc with prof:true, which "
                                              "builds with a sanitizer do not have");
}

eddy_status eddy__heap_snapshot(int64_t *number)
{
    return eddy__symbols_offload(take_snapshot, number);
}

static site *site_of(comparison *self, const eddy__stack *stack)
{
    eddy_buffer name = {0};
    eddy__frame_write(eddy__stack_culprit(stack, self->symbols), &name);
    site *found = EDDY__TABLE_FIND(&self->sites, eddy_buffer_slice(&name), site, entry);
    if (found == NULL) {
        found = eddy_arena_zalloc(self->arena, 1, sizeof(*found));
        const char *key = eddy_arena_copy(self->arena, eddy_buffer_slice(&name));
        eddy__table_add(&self->sites, &found->entry, eddy_slice_of(key));
    }
    eddy_buffer_free(&name);
    return found;
}

static void add_snapshot(comparison *self, const snapshot *taken, bool is_later)
{
    const allocation *all = (const void *)taken->allocations.data;
    for (size_t i = 0; i < taken->allocations.len / sizeof(*all); i++) {
        site *where = site_of(self, &all[i].stack);
        *(is_later ? &where->after : &where->before) += all[i].bytes;
        *(is_later ? &self->after : &self->before) += all[i].bytes;
        if (is_later && (where->largest == NULL || all[i].bytes > where->largest->bytes))
            where->largest = &all[i];
    }
}

static double mebibytes(double bytes)
{
    return bytes / (1024 * 1024);
}

static void write_site(comparison *self, int rank, const site *where)
{
    eddy_buffer_printf(self->out, "\n%d. %s: ", rank, where->entry.key.data);
    if (self->from != 0)
        eddy_buffer_printf(self->out, "+%.1f MiB, to ", mebibytes(where->after - where->before));
    eddy_buffer_printf(self->out, "%.1f MiB", mebibytes(where->after));
    eddy__stack stack = where->largest->stack;
    while (stack.depth > 1 &&
           strstr(eddy__symbols_find(self->symbols, stack.frames[0])->file, "libjemalloc"))
        memmove(stack.frames, stack.frames + 1, --stack.depth * sizeof(stack.frames[0]));
    eddy__stack_write(&stack, self->symbols, "\n      ", self->out);
    eddy_buffer_append_byte(self->out, '\n');
}

static void write_ranking(comparison *self)
{
    for (int rank = 1; rank <= SITES_SHOWN; rank++) {
        site *top = NULL;
        EDDY__TABLE_EACH(&self->sites, site, entry, each) {
            if (each->after - each->before > (top ? top->after - top->before : 0))
                top = each;
        }
        if (top == NULL)
            return;
        write_site(self, rank, top);
        eddy__table_remove(&self->sites, &top->entry);
    }
}

static const snapshot *find(int64_t number)
{
    const snapshot *kept = &snapshots[number % EDDY__SNAPSHOTS_KEPT];
    return number > 0 && kept->number == number ? kept : NULL;
}

static eddy_status compare(void *arg)
{
    comparison *self = arg;
    const snapshot *from = find(self->from), *to = find(self->to);
    if (to == NULL || (from == NULL && self->from != 0))
        return eddy_fail(EDDY_ENOTFOUND, "there is no snapshot %" PRId64 "; the last %d are kept",
                         to ? self->from : self->to, EDDY__SNAPSHOTS_KEPT);
    self->arena = eddy_arena_new();
    self->symbols = eddy__symbols_new(self->arena);
    if (from)
        add_snapshot(self, from, false);
    add_snapshot(self, to, true);
    eddy_buffer_printf(self->out, "Snapshot %" PRId64 " holds about %.1f MiB", self->to,
                       mebibytes(self->after));
    if (from)
        eddy_buffer_printf(self->out, ", %+.1f MiB in the %" PRId64 " s since snapshot %" PRId64,
                           mebibytes(self->after - self->before),
                           (to->taken - from->taken) / EDDY_SECONDS(1), self->from);
    eddy_buffer_append_text(self->out, ".\n");
    write_ranking(self);
    eddy__table_free(&self->sites);
    eddy_arena_free(self->arena);
    return EDDY_OK;
}

eddy_status eddy__heap_compare(int64_t from, int64_t to, eddy_buffer *out)
{
    return eddy__symbols_offload(compare, &(comparison){.from = from, .to = to, .out = out});
}
