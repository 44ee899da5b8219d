#include "diagnose/symbols.h"

#include "base/table.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct eddy__symbols {
    eddy_arena *arena;
    Dwfl *process;
    Dwfl_Module *program;
    eddy__table known;
};

typedef struct {
    eddy__entry entry;
    uintptr_t address;
    eddy__frame frame;
} known_address;

static eddy_lane *lane;

static void make_lane(void)
{
    if (eddy_lane_new(&(eddy_lane_options){"diagnosis", 1, 16, false}, &lane) != EDDY_OK)
        lane = eddy_lane_cpu();
}

eddy_status eddy__symbols_offload(eddy_task_fn run, void *arg)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_lane);
    return eddy_lane_run(lane, run, arg);
}

/* The standard search may ask a server on the network, and inflates the C library's tables. */
static int no_separate_files(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word checksum, char **path)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    *path = NULL;
    return -1;
}

static void symbols_free(void *arg)
{
    eddy__symbols *symbols = arg;
    dwfl_end(symbols->process);
    eddy__table_free(&symbols->known);
}

eddy__symbols *eddy__symbols_new(eddy_arena *arena)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = no_separate_files};
    eddy__symbols *symbols = eddy_arena_zalloc(arena, 1, sizeof(*symbols));
    symbols->arena = arena;
    symbols->process = dwfl_begin(&callbacks);
    if (dwfl_linux_proc_report(symbols->process, getpid()) != 0) {
        /* A process that has changed its user may not read its auxv, which only finds the vDSO. */
        FILE *maps = fopen("/proc/self/maps", "re");
        if (maps) {
            dwfl_linux_proc_maps_report(symbols->process, maps);
            fclose(maps);
        }
    }
    dwfl_report_end(symbols->process, NULL, NULL);
    symbols->program = dwfl_addrmodule(symbols->process, (uintptr_t)eddy__symbols_new);
    eddy_arena_defer(arena, symbols_free, symbols);
    return symbols;
}

static Dwarf_Word number_in(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
    return value;
}

/* Gives each inlined call around `address` a frame, so that names and lines belong together. */
static void expand_inlined(eddy_arena *arena, Dwarf_Die *unit, Dwarf_Addr address,
                           eddy__frame *frame)
{
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files = NULL;
    int count = dwarf_getscopes(unit, address, &innermost);
    count = count > 0 ? dwarf_getscopes_die(innermost, &scopes) : 0;
    dwarf_getsrcfiles(unit, &files, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = dwarf_diename(&scopes[i]);
        if (name != NULL && dwarf_tag(&scopes[i]) == DW_TAG_subprogram) {
            frame->function = name;
            break;
        }
        if (name == NULL || dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        /* The compiler may split a function and put one part back into the other. */
        const char *outer = i + 1 < count ? dwarf_diename(&scopes[i + 1]) : NULL;
        if (outer != NULL && strcmp(name, outer) == 0) {
            frame->function = name;
            break;
        }
        eddy__frame *caller = eddy_arena_alloc(arena, sizeof(*caller));
        const char *file = dwarf_filesrc(files, number_in(&scopes[i], DW_AT_call_file), NULL, NULL);
        *caller = *frame;
        caller->file = file ? file : frame->file;
        caller->line = (int)number_in(&scopes[i], DW_AT_call_line);
        frame->function = name;
        frame->inlined_into = caller;
        frame = caller;
    }
    free(innermost);
    free(scopes);
}

static void look_up(eddy__symbols *symbols, uintptr_t address, eddy__frame *frame)
{
    *frame = (eddy__frame){.function = "(unknown)", .file = ""};
    Dwfl_Module *module = dwfl_addrmodule(symbols->process, address);
    if (module == NULL)
        return;
    frame->in_program = module == symbols->program;
    frame->file = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    const char *name = dwfl_module_addrname(module, address);
    frame->function =
        name ? name : eddy_arena_printf(symbols->arena, "[%s]", basename(frame->file));

    const char *file =
        dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, &frame->line, NULL, NULL, NULL);
    Dwarf_Addr bias;
    Dwarf_Die *unit = file ? dwfl_module_addrdie(module, address, &bias) : NULL;
    frame->file = file ? file : frame->file;
    if (unit)
        expand_inlined(symbols->arena, unit, address - bias, frame);
}

const eddy__frame *eddy__symbols_find(eddy__symbols *symbols, uintptr_t address)
{
    eddy_slice key = {(const char *)&address, sizeof(address)};
    known_address *known = EDDY__TABLE_FIND(&symbols->known, key, known_address, entry);
    if (known == NULL) {
        known = eddy_arena_alloc(symbols->arena, sizeof(*known));
        known->address = address;
        look_up(symbols, address, &known->frame);
        key.data = (const char *)&known->address;
        eddy__table_add(&symbols->known, &known->entry, key);
    }
    return &known->frame;
}

void eddy__frame_write(const eddy__frame *frame, eddy_buffer *out)
{
    eddy_buffer_append_text(out, frame->function);
    if (frame->line > 0)
        eddy_buffer_printf(out, " (%s:%d)", basename(frame->file), frame->line);
}

void eddy__stack_write(const eddy__stack *stack, eddy__symbols *symbols, const char *before,
                       eddy_buffer *out)
{
    for (size_t i = 0; i < stack->depth; i++) {
        for (const eddy__frame *frame = eddy__symbols_find(symbols, stack->frames[i]); frame;
             frame = frame->inlined_into) {
            eddy_buffer_append_text(out, before);
            eddy__frame_write(frame, out);
        }
    }
}

/* Eddy's sources lie where this file's own debugging information says that it does. */
static bool is_library_code(eddy__symbols *symbols, const eddy__frame *frame)
{
    const char *own = eddy__symbols_find(symbols, (uintptr_t)eddy__symbols_new)->file;
    const char *folder = strstr(own, "diagnose/symbols.c");
    return strncmp(frame->function, "eddy_", 5) == 0 || strstr(frame->file, "/usr/include/") ||
           (folder != NULL && strncmp(frame->file, own, (size_t)(folder - own)) == 0);
}

/* How much a frame says about the cause. Allocators and buffers say least within the program. */
static int interest_of(eddy__symbols *symbols, const eddy__frame *frame)
{
    if (!frame->in_program || strcmp(frame->function, "main") == 0 || frame->function[0] == '_')
        return 0;
    if (!is_library_code(symbols, frame))
        return 3;
    return strstr(frame->file, "src/base/") || strstr(frame->file, "include/") ? 1 : 2;
}

const eddy__frame *eddy__stack_culprit(const eddy__stack *stack, eddy__symbols *symbols)
{
    const eddy__frame *best = NULL;
    int most = -1;
    for (size_t i = 0; i < stack->depth; i++) {
        for (const eddy__frame *frame = eddy__symbols_find(symbols, stack->frames[i]); frame;
             frame = frame->inlined_into) {
            int interest = interest_of(symbols, frame);
            best = interest > most ? frame : best;
            most = interest > most ? interest : most;
        }
    }
    return best;
}
