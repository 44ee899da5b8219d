/* Files that travel inside the program, so that it is all there is to deploy. */
#include "taskflow.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ": .incbin \"" path "\"\n"            \
            ".byte 0\n.popsection")

EMBED(openapi_document, "openapi.json");
EMBED(migration_001, "migrations/001-schema.sql");
