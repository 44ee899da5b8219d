/* Part of context.h. */
#ifndef EDDY_TASK_CONTEXT_X86_64_H
#define EDDY_TASK_CONTEXT_X86_64_H

/* `top` is aligned to 16 bytes. The word below it is zero, and stands for the return address. */
static inline eddy__context eddy__context_make(char *top, eddy__context_entry entry)
{
    return (eddy__context){.stack = top - sizeof(void *), .next_instruction = (void *)entry};
}

#ifdef __AVX512F__
#define EDDY__AVX512_REGISTERS                                                                     \
    "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",      \
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",  \
        "k6", "k7",
#else
#define EDDY__AVX512_REGISTERS
#endif

EDDY__INLINE void eddy__context_switch(eddy__context *from, eddy__context *to)
{
    __asm__ volatile(EDDY__STOP_UNWINDING("rip") //
                     "leaq 1f(%%rip), %%rax\n\t"
                     "movq %%rsp, 0(%0)\n\t"
                     "movq %%rbp, 8(%0)\n\t"
                     "movq %%rax, 16(%0)\n\t"
                     "movq 0(%1), %%rsp\n\t"
                     "movq 8(%1), %%rbp\n\t"
                     "jmp *16(%1)\n"
                     "1: " EDDY__RESUME_UNWINDING
                     : "+D"(from), "+S"(to)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
                       "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "st",
                       "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)",
                       EDDY__AVX512_REGISTERS "cc", "memory");
}

#endif
