/* Objects kept for reuse. Those that go unused for a while are freed, so that the memory of a burst
 * is given back, while steady load of any size allocates nothing. */
#ifndef EDDY_TASK_SPARES_H
#define EDDY_TASK_SPARES_H

#include "loop/loop.h"

typedef struct {
    void (*destroy)(eddy__link *link);
    eddy__list list; /* the warmest first */
    size_t count;
    size_t fewest; /* since the alarm was set */
    eddy__alarm alarm;
} eddy__spares;

enum {
    EDDY__SPARES_KEPT = 32
};

void eddy__spares_watch(eddy__spares *spares);
void eddy__spares_free(eddy__spares *spares);

/* NULL if there is none. */
static inline eddy__link *eddy__spares_take(eddy__spares *spares)
{
    eddy__link *link = eddy__list_first(&spares->list);
    if (link == NULL)
        return NULL;
    eddy__link_remove(link);
    if (--spares->count < spares->fewest)
        spares->fewest = spares->count;
    return link;
}

static inline void eddy__spares_put(eddy__spares *spares, eddy__link *link)
{
    eddy__list_prepend(&spares->list, link);
    if (++spares->count > EDDY__SPARES_KEPT && !eddy__alarm_is_set(&spares->alarm))
        eddy__spares_watch(spares);
}

#endif
