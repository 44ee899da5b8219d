/* The event loop: one for each thread. */
#ifndef EDDY_LOOP_H
#define EDDY_LOOP_H

#include <eddy/clock.h>
#include <eddy/status.h>

typedef struct eddy_loop eddy_loop;

/* Makes the calling thread's loop. The caller frees it, on the same thread.
 *
 * EDDY_EINVAL   EDDY_IO names no back end
 * EDDY_ESYSTEM  the kernel refused the back end */
EDDY_MUST_CHECK eddy_status eddy_loop_new(eddy_loop **loop);
void eddy_loop_free(eddy_loop *loop);

/* Runs until nothing keeps the loop alive, or until eddy_loop_stop(). */
void eddy_loop_run(eddy_loop *loop);
void eddy_loop_stop(eddy_loop *loop);

/* Each eddy_loop_ref() keeps the loop alive until its eddy_loop_unref(). */
void eddy_loop_ref(eddy_loop *loop);
void eddy_loop_unref(eddy_loop *loop);

/* The calling thread's loop, or NULL. */
eddy_loop *eddy_loop_current(void);

/* The time at which the loop last woke. */
eddy_instant eddy_loop_now(const eddy_loop *loop);

#endif
