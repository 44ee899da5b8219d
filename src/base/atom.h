/* Immutable bytes that exist once in the process, so that equal values are the same pointer and
 * share their memory. Any thread may use one. NULL is the atom of no bytes. */
#ifndef EDDY_BASE_ATOM_H
#define EDDY_BASE_ATOM_H

#include <eddy/slice.h>

typedef struct eddy__atom eddy__atom;

/* Both give a reference that the caller releases. The first takes a lock. */
eddy__atom *eddy__atom_of(eddy_slice bytes);
eddy__atom *eddy__atom_hold(eddy__atom *atom);
void eddy__atom_release(eddy__atom *atom);

eddy_slice eddy__atom_bytes(const eddy__atom *atom);

/* Makes `*place` a reference of its own to `atom`, and releases the one that was there. */
static inline void eddy__atom_assign(eddy__atom **place, eddy__atom *atom)
{
    eddy__atom *old = *place;
    if (old == atom)
        return;
    *place = eddy__atom_hold(atom);
    eddy__atom_release(old);
}

/* The same, but takes over the caller's reference. */
static inline void eddy__atom_move(eddy__atom **place, eddy__atom *atom)
{
    eddy__atom_release(*place);
    *place = atom;
}

#endif
