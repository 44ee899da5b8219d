/* Matching one loop's waiters with servers. All calls are for the shelf's own loop. */
#ifndef EDDY_PGPOOL_SUPPLY_SHELF_H
#define EDDY_PGPOOL_SUPPLY_SHELF_H

#include "pgpool/supply/state.h"

/* Has the shelf served later in this pass. */
void eddy__shelf_defer(eddy__shelf *shelf);

/* Has it served at `when` at the latest. */
void eddy__shelf_wake_at(eddy__shelf *shelf, eddy_instant when);

void eddy__shelf_note_idle(eddy__shelf *shelf);

/* A member has logged in, passed a check or arrived. It was fetched for this shelf, so the first
 * waiter gets it with no more questions. */
void eddy__shelf_receive(eddy__member *member);

/* Waiters for whom no server is being checked or handed over. */
uint32_t eddy__shelf_shortfall(const eddy__shelf *shelf);

static inline eddy__waiter *eddy__shelf_first_waiter(const eddy__shelf *shelf)
{
    return EDDY__LIST_FIRST(&shelf->waiters, eddy__waiter, link);
}

/* queue.c */

void eddy__waiter_enqueue(eddy__waiter *waiter, eddy__shelf *shelf);
void eddy__waiter_grant(eddy__waiter *waiter, eddy__member *member);
void eddy__waiter_fail(eddy__waiter *waiter, eddy_status status, const char *message);

/* Fails it for a login that failed: with that very error, or as one that is `remembered`. */
void eddy__waiter_refuse(eddy__waiter *waiter, const eddy__failure *failure, bool remembered);

/* Fails those who were queued no later than `until`. */
void eddy__shelf_fail_waiters(eddy__shelf *shelf, eddy_instant until, eddy_status status,
                              const char *message);

/* Fails those who have waited too long, or for whom the queue has no room. */
void eddy__shelf_trim_queue(eddy__shelf *shelf);

/* Sends a waiter for a replica to the primary. It keeps its seniority. */
void eddy__waiter_fall_back(eddy__waiter *waiter);

/* growth.c */

/* For waiters that no idle server here can serve: asks other loops, opens servers, or refuses. */
void eddy__shelf_seek(eddy__shelf *shelf);

/* Opens a server if the source has fewer than the minimum. */
void eddy__shelf_keep_minimum(eddy__shelf *shelf);

#endif
