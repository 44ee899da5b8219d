#include "task/spares.h"

#define TRIM_INTERVAL EDDY_SECONDS(2)

/* Each stack freed is a system call, so a large surplus goes in steps that do not stall the loop.
 */
#define STEP_INTERVAL EDDY_MILLISECONDS(10)
enum {
    STEP = 128
};

static void destroy_coldest(eddy__spares *spares)
{
    eddy__link *link = eddy__list_last(&spares->list);
    eddy__link_remove(link);
    spares->count--;
    spares->destroy(link);
}

static void trim(eddy__alarm *alarm)
{
    eddy__spares *spares = EDDY__OWNER(alarm, eddy__spares, alarm);
    for (int i = 0; i < STEP && spares->fewest > EDDY__SPARES_KEPT; i++, spares->fewest--)
        destroy_coldest(spares);

    eddy_loop *loop = eddy_loop_current();
    if (spares->fewest > EDDY__SPARES_KEPT)
        eddy__alarm_set(loop, alarm, eddy_loop_now(loop) + STEP_INTERVAL, trim);
    else if (spares->count > EDDY__SPARES_KEPT)
        eddy__spares_watch(spares);
}

void eddy__spares_watch(eddy__spares *spares)
{
    eddy_loop *loop = eddy_loop_current();
    spares->fewest = spares->count;
    eddy__alarm_set(loop, &spares->alarm, eddy_loop_now(loop) + TRIM_INTERVAL, trim);
}

void eddy__spares_free(eddy__spares *spares)
{
    eddy__alarm_stop(&spares->alarm);
    while (spares->count > 0)
        destroy_coldest(spares);
}
