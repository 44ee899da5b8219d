/* Catches loops that go too long without looking for events, and logs what they are doing. */
#ifndef EDDY_DIAGNOSE_WATCHDOG_H
#define EDDY_DIAGNOSE_WATCHDOG_H

#include <eddy/clock.h>

#include <stdbool.h>

typedef struct {
    eddy_instant when; /* 0 if there has been none */
    bool starved;      /* by ticks or microtasks, and not blocked in one callback */
    char owner[96];
    char culprit[160]; /* function and line */
} eddy__stall;

/* Looks at every loop, from the one thread that watches. Returns when to call it again. */
eddy_instant eddy__watchdog_check(eddy_duration threshold);

/* From any thread. */
eddy__stall eddy__watchdog_last_stall(void);

#endif
