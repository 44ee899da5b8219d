/* Time, in nanoseconds. */
#ifndef EDDY_CLOCK_H
#define EDDY_CLOCK_H

#include <stdint.h>

typedef int64_t eddy_duration;
typedef int64_t eddy_instant; /* on the monotonic clock */

#define EDDY_MICROSECONDS(count) ((eddy_duration)((count)*INT64_C(1000)))
#define EDDY_MILLISECONDS(count) ((eddy_duration)((count)*INT64_C(1000000)))
#define EDDY_SECONDS(count) ((eddy_duration)((count)*INT64_C(1000000000)))
#define EDDY_NEVER INT64_MAX

/* Reads the monotonic clock. On a loop, eddy_loop_now() is cheaper. */
eddy_instant eddy_clock_now(void);

/* Nanoseconds since 1970 UTC. It may jump, so use it only for display and for protocols. */
int64_t eddy_clock_wall(void);

#endif
