/* Work in rounds, for driver.py: each line of input is a round's length in seconds, and each line
 * of output says what was done in it. */
#ifndef BENCH_ROUNDS_H
#define BENCH_ROUNDS_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct round {
    int number;
    long count;
    double began, due, longest;
};

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Reports the last round, if any, and waits for the next. False at the end of the input. */
static inline bool round_next(struct round *round)
{
    if (round->number > 0)
        printf("round %d: %ld in %f s, longest %f s\n", round->number, round->count,
               seconds_now() - round->began, round->longest);
    fflush(stdout);
    char line[32];
    if (fgets(line, sizeof(line), stdin) == NULL)
        return false;
    double now = seconds_now();
    *round = (struct round){round->number + 1, .began = now, .due = now + strtod(line, NULL)};
    return true;
}

/* Counts one unit of work that began at `*since`, which becomes now. True if there is time left. */
static inline bool round_count(struct round *round, double *since)
{
    double now = seconds_now();
    if (now - *since > round->longest)
        round->longest = now - *since;
    *since = now;
    round->count++;
    return now < round->due;
}

#endif
