/* The words of a line in an HBA, ident or user file. */
#ifndef EDDYPOOL_LOGIN_WORDS_H
#define EDDYPOOL_LOGIN_WORDS_H

#include <eddy/arena.h>

/* White space ends a word and `#` begins a comment, except between double quotes, where `""` is
 * one quote. */
struct words {
    eddy_slice rest;
    eddy_arena *arena; /* for the text of the words */
    bool unclosed;     /* the line ended inside quotes */
};

struct word {
    char *text;
    bool quoted; /* so it is never a keyword */
    bool more;   /* a comma follows it */
};

/* Both give false at the end of the line. A comma ends an item, but not a word. */
bool words_next(struct words *words, struct word *word);
bool words_next_item(struct words *words, struct word *word);

/* Takes a word that is all in quotes, whatever comes right behind it. */
bool words_next_quoted(struct words *words, struct word *word);

/* Nothing is left but a comment. */
bool words_ended(const struct words *words);

bool word_is_keyword(struct word word, const char *keyword);

#endif
