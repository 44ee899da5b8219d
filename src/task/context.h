/* The switch from one stack to another.
 *
 * It is inline and made of jumps. A switch that is called and returns leaves the processor's stack
 * of return addresses out of step, and the returns that it then mispredicts cost several times the
 * switch itself. The compiler is told that every register changes, so it saves only the live ones.
 */
#ifndef EDDY_TASK_CONTEXT_H
#define EDDY_TASK_CONTEXT_H

typedef struct eddy__context {
    void *stack, *frame, *next_instruction;
} eddy__context;

/* Where a new context begins. It must never return. */
typedef void (*eddy__context_entry)(eddy__context *from, eddy__context *self);

#define EDDY__INLINE static inline __attribute__((always_inline))

/* A profiler's signal may come while only some registers are switched. It must unwind no further.
 */
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define EDDY__STOP_UNWINDING(link_register)                                                        \
    ".cfi_remember_state\n\t.cfi_undefined " link_register "\n\t"
#define EDDY__RESUME_UNWINDING ".cfi_restore_state\n"
#else
#define EDDY__STOP_UNWINDING(link_register) ""
#define EDDY__RESUME_UNWINDING ""
#endif

#if defined(__x86_64__)
#include "task/context_x86_64.h"
#elif defined(__aarch64__)
#include "task/context_aarch64.h"
#else
#error "Eddy runs on x86-64 and AArch64"
#endif

#endif
