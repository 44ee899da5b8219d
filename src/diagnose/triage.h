/* From the vital signs to what is wrong, in plain words. */
#ifndef EDDY_DIAGNOSE_TRIAGE_H
#define EDDY_DIAGNOSE_TRIAGE_H

#include "diagnose/vitals.h"

typedef struct eddy__finding {
    const char *kind; /* a fixed word, for programs; "healthy" if all is well */
    const char *summary, *evidence, *next_step;
    struct eddy__finding *next;
} eddy__finding;

/* At least one finding, the likeliest cause first. They belong to `arena`. */
const eddy__finding *eddy__triage(eddy_arena *arena, const eddy__history *history);

#endif
