/* The state that the parts of eddy__effects_of() share. */
#ifndef EDDY_PGPOOL_SQL_SCANNER_H
#define EDDY_PGPOOL_SQL_SCANNER_H

#include "pgpool/sql/effects.h"

typedef struct {
    eddy__effects effects;
    uint32_t action_capacity;
    uint32_t statement;
    unsigned nesting; /* how many strings deep the text is, inside a DO block */
    eddy_buffer name;
} eddy__scanner;

/* Adds an action, with a copy of `scanner->name` if `named`. */
eddy__action *eddy__scanner_add(eddy__scanner *scanner, eddy__action_kind kind, bool named);

/* Steps over the next token if it is `word`. */
bool eddy__lexer_accept(eddy__lexer *lexer, const char *word);

static inline eddy__token eddy__lexer_peek(eddy__lexer lexer)
{
    return eddy__lexer_next(&lexer);
}

/* Each gets the lexer behind its keyword or function name. */
void eddy__scan_set(eddy__scanner *scanner, eddy__lexer lexer);
void eddy__scan_reset(eddy__scanner *scanner, eddy__lexer lexer);
void eddy__scan_set_config(eddy__scanner *scanner, eddy__lexer lexer);

#endif
