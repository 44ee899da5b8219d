/* How busy a loop is. Its own thread writes, and any thread reads. */
#ifndef EDDY_LOOP_METER_H
#define EDDY_LOOP_METER_H

#include <eddy/clock.h>

#include <stdbool.h>

enum {
    EDDY__METER_BUCKETS = 96
};

/* About a second of passes. */
typedef struct {
    _Atomic int64_t start, end;
    _Atomic int64_t busy, longest;
    _Atomic int64_t time_in[EDDY__METER_BUCKETS]; /* passes of each length */
} eddy__meter_window;

typedef struct {
    eddy_instant born;
    _Atomic int64_t busy_since; /* 0 while asleep */
    _Atomic int64_t rested_at;
    _Atomic int64_t passes, busy, delay;
    eddy_duration last_passes[2]; /* for its own thread */
    unsigned current;
    eddy__meter_window windows[2];
} eddy__meter;

/* A pass begins at `now`. If the loop did not sleep, the time since it rested belongs to it. */
void eddy__meter_wake(eddy__meter *meter, eddy_instant now, bool slept);
void eddy__meter_rest(eddy__meter *meter, eddy_instant now);

#endif
