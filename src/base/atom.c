#include "base/atom.h"

#include "base/table.h"

#include <pthread.h>
#include <stdatomic.h>

struct eddy__atom {
    eddy__entry entry;
    atomic_size_t references;
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static eddy__table atoms;

eddy__atom *eddy__atom_of(eddy_slice bytes)
{
    if (bytes.len == 0)
        return NULL;
    pthread_mutex_lock(&lock);
    eddy__atom *atom = eddy__atom_hold(EDDY__TABLE_FIND(&atoms, bytes, eddy__atom, entry));
    if (atom == NULL) {
        atom = eddy__alloc(sizeof(*atom) + bytes.len);
        atomic_init(&atom->references, 1);
        memcpy(atom->bytes, bytes.data, bytes.len);
        eddy__table_add(&atoms, &atom->entry, (eddy_slice){atom->bytes, bytes.len});
    }
    pthread_mutex_unlock(&lock);
    return atom;
}

eddy__atom *eddy__atom_hold(eddy__atom *atom)
{
    if (atom != NULL)
        atomic_fetch_add_explicit(&atom->references, 1, memory_order_relaxed);
    return atom;
}

void eddy__atom_release(eddy__atom *atom)
{
    if (atom == NULL)
        return;
    size_t references = atomic_load_explicit(&atom->references, memory_order_relaxed);
    while (references > 1)
        if (atomic_compare_exchange_weak(&atom->references, &references, references - 1))
            return;

    /* The last reference goes under the lock, so that a look-up never finds a dying atom. */
    pthread_mutex_lock(&lock);
    if (atomic_fetch_sub(&atom->references, 1) == 1) {
        eddy__table_remove(&atoms, &atom->entry);
        free(atom);
    }
    pthread_mutex_unlock(&lock);
}

eddy_slice eddy__atom_bytes(const eddy__atom *atom)
{
    return atom ? atom->entry.key : (eddy_slice){0};
}
