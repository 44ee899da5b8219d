/* Finding the word that somebody meant. */
#ifndef EDDYPOOL_CONFIG_SPELLING_H
#define EDDYPOOL_CONFIG_SPELLING_H

#include <eddy/slice.h>

/* Set `typed`, and zero the rest. */
struct spelling {
    eddy_slice typed;
    const char *best; /* NULL until a word comes close */
    size_t distance;
};

void spelling_consider(struct spelling *spelling, const char *word);

#endif
