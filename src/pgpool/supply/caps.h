/* Counting servers against the pool's size and the caps that pools share.
 *
 * A source that finds a cap full starves on it. A place that comes free goes straight to the
 * poorest starved source, and richer or idle sources close a server to free one. */
#ifndef EDDY_PGPOOL_SUPPLY_CAPS_H
#define EDDY_PGPOOL_SUPPLY_CAPS_H

#include "pgpool/supply/state.h"

void eddy__quota_set_limit_locked(eddy__quota *quota, uint32_t limit);

/* True if the source's next server has a place under every cap. Otherwise the source's waiting
 * shelves are poked when it has. */
bool eddy__caps_claim_locked(eddy__source *source);
bool eddy__caps_have_room_locked(const eddy__source *source);

/* Gives up the claim, if nobody waits on the source any more or it is paused. */
void eddy__caps_review_claim(eddy__source *source);

/* A new member takes the claimed places, and gives them back when its backend has gone. */
void eddy__caps_enter_locked(eddy__member *member);
void eddy__caps_leave_locked(eddy__member *member);

/* Moves the member in or out of its source's counts. */
void eddy__caps_count_locked(eddy__member *member, bool sized, bool opening, bool live);

static inline bool eddy__caps_are_contended(const eddy__pool *pool)
{
    return EDDY__PEEK(pool->caps[EDDY__CAP_USER]->poorest) != UINT32_MAX ||
           EDDY__PEEK(pool->caps[EDDY__CAP_DATABASE]->poorest) != UINT32_MAX;
}

/* From when a starved source has the better claim to this member's place, or EDDY_NEVER. */
eddy_instant eddy__caps_owed_at(const eddy__member *member);

/* True if it is owed now; then the caller must close it. */
bool eddy__caps_evict(eddy__member *member);

#endif
