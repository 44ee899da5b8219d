/* The life of a pooled server, from its login to its close. All calls are for its own loop. */
#ifndef EDDY_PGPOOL_SUPPLY_MEMBER_H
#define EDDY_PGPOOL_SUPPLY_MEMBER_H

#include <eddy/log.h>

#include "pgpool/supply/state.h"

/* Start-up parameters of a waiter for a dedicated connection. */
typedef struct eddy__dedication {
    eddy_arena *arena;
    const eddy__pg_parameter *parameters;
    size_t count;
} eddy__dedication;

/* The source must have claimed its places. Start it once the lock is released; `dedicated_to` may
 * be NULL. */
eddy__member *eddy__member_new_locked(eddy__shelf *shelf, eddy__host *host);
void eddy__member_start(eddy__member *member, eddy__waiter *dedicated_to);

/* The one place where the state changes. */
void eddy__member_enter(eddy__member *member, eddy__member_state state);

void eddy__member_lend(eddy__member *member);

/* Puts a member that works and has nothing outstanding among the idle ones. */
void eddy__member_shelve(eddy__member *member);

/* Runs the check query, or an empty one, on an idle member. */
void eddy__member_check(eddy__member *member);

/* Has an idle member show at once that it works, after another of its host has failed. Otherwise
 * each dead connection would cost one request its whole timeout. */
void eddy__member_call_roll(eddy__member *member);

/* Why it must close rather than serve again, or NULL. */
const char *eddy__member_close_reason(const eddy__member *member);

/* Goes on with a release, once no cancel is in flight. */
void eddy__member_recycle(eddy__member *member);

/* Tells the host's breaker of the answers since the last time. */
void eddy__member_report_answers(eddy__member *member);

/* Logs in PgBouncer's form for a server. */
void eddy__member_log(const eddy__member *member, eddy_log_level level, const char *format, ...)
    EDDY_PRINTF(3, 4);
void eddy__member_emit(const eddy__member *member, eddy__pool_event_kind kind, const char *detail);

/* closing.c */

enum {
    /* It has fallen silent with nothing running, so little is gained by waiting for its end. */
    EDDY__CLOSE_QUICKLY = 1 << 8,
};

/* In any state. `flags` are as for eddy__server_discard(). */
void eddy__member_close(eddy__member *member, const char *reason, unsigned flags);

/* Takes it from its holder, if it has one, and closes it. */
void eddy__member_revoke(eddy__member *member, const char *reason);

/* The same, and frees it without waiting for its backend, because the loop is ending. */
void eddy__member_abandon(eddy__member *member);

#endif
