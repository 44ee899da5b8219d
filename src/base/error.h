/* Where eddy_fail() keeps its message. */
#ifndef EDDY_BASE_ERROR_H
#define EDDY_BASE_ERROR_H

typedef struct {
    char text[512];
} eddy__error_slot;

/* Makes `slot` this thread's, or with NULL the thread's own again, and returns the one before.
 * Each task has a slot, so that its message survives a switch to another. */
eddy__error_slot *eddy__error_use(eddy__error_slot *slot);

#endif
