/* Part of context.h. */
#ifndef EDDY_TASK_CONTEXT_AARCH64_H
#define EDDY_TASK_CONTEXT_AARCH64_H

/* `top` is aligned to 16 bytes. */
static inline eddy__context eddy__context_make(char *top, eddy__context_entry entry)
{
    return (eddy__context){.stack = top, .next_instruction = (void *)entry};
}

EDDY__INLINE void eddy__context_switch(eddy__context *from, eddy__context *to)
{
    register eddy__context *x0 __asm__("x0") = from;
    register eddy__context *x1 __asm__("x1") = to;
    __asm__ volatile(EDDY__STOP_UNWINDING("x30") //
                     "mov x2, sp\n\t"
                     "adr x3, 1f\n\t"
                     "stp x2, x29, [x0]\n\t"
                     "str x3, [x0, #16]\n\t"
                     "ldp x2, x29, [x1]\n\t"
                     "ldr x16, [x1, #16]\n\t"
                     "mov sp, x2\n\t"
                     "mov x30, xzr\n\t" /* ends a new context's chain of calls */
                     "br x16\n"
                     "1: hint #36\n\t" /* bti j, for builds with branch protection */
                     EDDY__RESUME_UNWINDING
                     : "+r"(x0), "+r"(x1)
                     :
                     : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
                       "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24",
                       "x25", "x26", "x27", "x28", "x30", "v0", "v1", "v2", "v3", "v4", "v5", "v6",
                       "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17",
                       "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28",
                       "v29", "v30", "v31", "cc", "memory");
}

#endif
