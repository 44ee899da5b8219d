/* The context switch for AArch64; see fiber.c. A suspended stack holds, from its saved pointer up:
 * x29, x30, x19 to x28 and d8 to d15. */
#ifdef __aarch64__
    .text
    .p2align 2

/* void *eddy__context_make(void *top, void (*entry)(void *), void *arg) */
    .globl eddy__context_make
    .type eddy__context_make, %function
eddy__context_make:
    sub x0, x0, #160
    adr x3, begin
    stp xzr, x3, [x0] /* a zero x29 ends the chain of frame pointers */
    stp x1, x2, [x0, #16]
    ret
    .size eddy__context_make, .-eddy__context_make

    .type begin, %function
begin:
    .cfi_startproc
    .cfi_undefined x30
    mov x0, x20
    blr x19
    brk #0
    .cfi_endproc
    .size begin, .-begin

/* void eddy__context_switch(void **save, void *resume) */
    .globl eddy__context_switch
    .type eddy__context_switch, %function
eddy__context_switch:
    stp x29, x30, [sp, #-160]!
    stp x19, x20, [sp, #16]
    stp x21, x22, [sp, #32]
    stp x23, x24, [sp, #48]
    stp x25, x26, [sp, #64]
    stp x27, x28, [sp, #80]
    stp d8, d9, [sp, #96]
    stp d10, d11, [sp, #112]
    stp d12, d13, [sp, #128]
    stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #16]
    ldp x21, x22, [sp, #32]
    ldp x23, x24, [sp, #48]
    ldp x25, x26, [sp, #64]
    ldp x27, x28, [sp, #80]
    ldp d8, d9, [sp, #96]
    ldp d10, d11, [sp, #112]
    ldp d12, d13, [sp, #128]
    ldp d14, d15, [sp, #144]
    ldp x29, x30, [sp], #160
    ret
    .size eddy__context_switch, .-eddy__context_switch

/* void *eddy__context_frame(void *saved) */
    .globl eddy__context_frame
    .type eddy__context_frame, %function
eddy__context_frame:
    ret
    .size eddy__context_frame, .-eddy__context_frame
#endif

    .section .note.GNU-stack, "", %progbits
