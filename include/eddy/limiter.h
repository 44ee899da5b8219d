/* Rate limiting by key, in fixed windows: a key's window opens at its first hit. */
#ifndef EDDY_LIMITER_H
#define EDDY_LIMITER_H

#include <eddy/clock.h>
#include <eddy/slice.h>
#include <eddy/status.h>

typedef struct eddy_limiter eddy_limiter;

typedef struct {
    uint32_t limit;       /* hits allowed in a window; 0: 100 */
    eddy_duration window; /* 0: one minute */
    size_t max_keys;      /* 0: 100,000. Past it, the window nearest its end is forgotten. */
} eddy_limiter_options;

typedef struct {
    bool allowed;
    uint32_t limit;
    uint32_t remaining;
    eddy_duration reset; /* until the window ends */
} eddy_limiter_verdict;

/* A limiter that is exact across all threads of this process. `options` may be NULL. The caller
 * frees it when no thread uses it any more. */
eddy_limiter *eddy_limiter_new(const eddy_limiter_options *options);
void eddy_limiter_free(eddy_limiter *limiter);

/* Counts one hit on `key`, unless it is refused. It never fails. The in-process limiter never
 * waits; one that is shared through Redis waits, and counts in this process alone while Redis
 * cannot be reached. */
eddy_limiter_verdict eddy_limiter_hit(eddy_limiter *limiter, eddy_slice key);

/* Takes one hit back, so that, say, only failed logins count. */
void eddy_limiter_refund(eddy_limiter *limiter, eddy_slice key);

#endif
