/* Starting a thread. */
#ifndef EDDY_LOOP_THREAD_H
#define EDDY_LOOP_THREAD_H

#include <eddy/status.h>

#include <pthread.h>

/* Runs `run(arg)` on a new thread, which the caller joins or detaches. ps shows the first 15 bytes
 * of `name`. */
EDDY_MUST_CHECK eddy_status eddy__thread_start(const char *name, void *(*run)(void *arg), void *arg,
                                               pthread_t *thread);

#endif
