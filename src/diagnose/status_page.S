/* Builds the status page into the program. */
    .section .rodata
    .globl eddy__status_page
    .hidden eddy__status_page
eddy__status_page:
    .incbin STATUS_PAGE
    .byte 0

    .section .note.GNU-stack, "", %progbits
