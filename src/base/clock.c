#include <eddy/clock.h>

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return EDDY_SECONDS(now.tv_sec) + now.tv_nsec;
}

eddy_instant eddy_clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t eddy_clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}
