/* Finds N+1 queries: one request that sends the same statement again and again. */
#ifndef EDDY_TRACE_REPEATS_H
#define EDDY_TRACE_REPEATS_H

#include <eddy/clock.h>

enum {
    EDDY__REPEAT_THRESHOLD = 10
};

/* A request's most frequent statements. Zero it, and point the task's context at it. */
typedef struct eddy__repeats {
    struct {
        uint32_t hash, count;
    } statements[8];
} eddy__repeats;

typedef struct {
    char route[128];
    char statement[256]; /* without its literals */
    uint32_t times;      /* at least, in the worst request */
    uint64_t requests;
    eddy_instant last_seen, last_logged;
} eddy__repeat_finding;

/* Counts a statement that the running task sends. */
void eddy__repeats_count(const char *sql);

/* From any thread: visits the 32 latest findings. */
void eddy__repeats_each(void (*visit)(void *arg, const eddy__repeat_finding *finding), void *arg);

#endif
