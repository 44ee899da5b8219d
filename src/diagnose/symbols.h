/* Turns this process's addresses into functions and lines. It reads files, so keep it off loops. */
#ifndef EDDY_DIAGNOSE_SYMBOLS_H
#define EDDY_DIAGNOSE_SYMBOLS_H

#include "diagnose/stack.h"

#include <eddy/buffer.h>

typedef struct eddy__symbols eddy__symbols;

typedef struct eddy__frame {
    const char *function;
    const char *file; /* the source's, or without debugging information the library's */
    int line;         /* 0 if unknown */
    bool in_program;  /* and not in a shared library */
    const struct eddy__frame *inlined_into;
} eddy__frame;

/* From a task: runs `run` on a lane that diagnosis has to itself, as eddy_lane_run() does. */
EDDY_MUST_CHECK eddy_status eddy__symbols_offload(eddy_task_fn run, void *arg);

/* It is freed with `arena`, as is all that it returns. */
eddy__symbols *eddy__symbols_new(eddy_arena *arena);

/* The innermost function at `address`. Never NULL. */
const eddy__frame *eddy__symbols_find(eddy__symbols *symbols, uintptr_t address);

/* "function (file.c:12)". */
void eddy__frame_write(const eddy__frame *frame, eddy_buffer *out);

/* Writes each frame, innermost first, with `before` in front of it. */
void eddy__stack_write(const eddy__stack *stack, eddy__symbols *symbols, const char *before,
                       eddy_buffer *out);

/* Where to look first: the innermost frame that is in the program and is not Eddy's own, or failing
 * that the innermost in the program. NULL for an empty stack. */
const eddy__frame *eddy__stack_culprit(const eddy__stack *stack, eddy__symbols *symbols);

#endif
