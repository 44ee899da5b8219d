/* The context switch for x86-64; see fiber.c. A suspended stack holds, from its saved pointer up:
 * r15, r14, r13, r12, rbx, rbp and the address to go on at. */
#ifdef __x86_64__
    .text

/* void *eddy__context_make(void *top, void (*entry)(void *), void *arg) */
    .globl eddy__context_make
    .type eddy__context_make, @function
eddy__context_make:
    leaq -56(%rdi), %rax
    movq %rsi, 24(%rax)
    movq %rdx, 32(%rax)
    movq $0, 40(%rax) /* ends the chain of frame pointers */
    leaq begin(%rip), %rcx
    movq %rcx, 48(%rax)
    ret
    .size eddy__context_make, .-eddy__context_make

    .type begin, @function
begin:
    .cfi_startproc
    .cfi_undefined rip
    movq %rbx, %rdi
    call *%r12
    ud2
    .cfi_endproc
    .size begin, .-begin

/* void eddy__context_switch(void **save, void *resume) */
    .globl eddy__context_switch
    .type eddy__context_switch, @function
    .p2align 4
eddy__context_switch:
    pushq %rbp
    pushq %rbx
    pushq %r12
    pushq %r13
    pushq %r14
    pushq %r15
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    popq %r15
    popq %r14
    popq %r13
    popq %r12
    popq %rbx
    popq %rbp
    ret
    .size eddy__context_switch, .-eddy__context_switch

/* void *eddy__context_frame(void *saved) */
    .globl eddy__context_frame
    .type eddy__context_frame, @function
eddy__context_frame:
    leaq 40(%rdi), %rax
    ret
    .size eddy__context_frame, .-eddy__context_frame
#endif

    .section .note.GNU-stack, "", %progbits
