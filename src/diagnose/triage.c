#include "diagnose/triage.h"

#include "diagnose/watchdog.h"
#include "trace/repeats.h"

#include <inttypes.h>
#include <math.h>

#define MIB (1024.0 * 1024.0)
#define NEAR_LIMIT 0.8
#define SATURATED 0.9
#define SLOW_QUERY 0.25
#define SLOW_CALL 1.0
#define LEAST_GROWTH (16 * MIB)
#define REPEATS_REMEMBERED EDDY_SECONDS(300)

enum {
    RECENT = 30, /* seconds */
    LASTING = 3,
    GROWTH_STEPS = 4,
};

typedef struct {
    eddy_arena *arena;
    const eddy__history *history;
    const eddy__condition *condition;
    const eddy__vitals *first_recent, *last;
    eddy__finding *findings, **end;
} examination;

#define TEXT(...) eddy_arena_printf(self->arena, __VA_ARGS__)

static void add(examination *self, const char *kind, const char *summary, const char *evidence,
                const char *next_step)
{
    eddy__finding *finding = eddy_arena_alloc(self->arena, sizeof(*finding));
    *finding = (eddy__finding){kind, summary, evidence, next_step, NULL};
    *self->end = finding;
    self->end = &finding->next;
}

static bool is_recent(eddy_instant when)
{
    return when != 0 && eddy_clock_now() - when < EDDY_SECONDS(RECENT);
}

static double worst_delay(const examination *self)
{
    double worst = 0;
    for (const eddy__vitals *point = self->first_recent; point <= self->last; point++)
        worst = fmax(worst, point->delay_p99);
    return worst;
}

static void examine_loops(examination *self)
{
    double delay = worst_delay(self);
    if (delay * 1e9 > (double)self->condition->stall_threshold) {
        eddy__stall stall = eddy__watchdog_last_stall();
        const char *where = is_recent(stall.when)
                                ? TEXT(" It was last caught %s %s, at %s.",
                                       stall.starved ? "running ticks without end in" : "in",
                                       stall.owner, stall.culprit)
                                : "";
        add(self, "loop_blocked", "A loop is blocked.",
            TEXT("Its p99 delay reached %.0f ms in the last %d s.%s", delay * 1e3, RECENT, where),
            "The log has the whole stack. Move that work to a lane with eddy_lane_run(), or yield "
            "within it. If the place keeps changing, take a CPU profile.");
        return;
    }
    int busy = 0;
    while (busy < (int)self->history->count && self->last[-busy].utilisation > SATURATED)
        busy++;
    if (busy >= LASTING)
        add(self, "loop_saturated", "A loop has no time to spare.",
            TEXT("It has been over %.0f%% busy for %d s, though nothing blocks it.",
                 SATURATED * 100, busy),
            "Take a CPU profile. If nothing stands out, add threads or instances.");
}

/* How far the least memory in use has risen over `span` seconds; 0 unless it rose in every quarter.
 * A burst falls back and a cache levels off, but a leak does neither. */
static double steady_growth(const examination *self, size_t span)
{
    if (self->history->count < span)
        return 0;
    const eddy__vitals *point = self->last + 1 - span;
    double floors[GROWTH_STEPS];
    for (int step = 0; step < GROWTH_STEPS; step++) {
        floors[step] = INFINITY;
        for (size_t i = 0; i < span / GROWTH_STEPS; i++, point++)
            floors[step] = fmin(floors[step], point->own);
    }
    double growth = floors[GROWTH_STEPS - 1] - floors[0];
    for (int step = 1; step < GROWTH_STEPS; step++) {
        if (floors[step] - floors[step - 1] < growth / 10)
            return 0;
    }
    return growth >= fmax(LEAST_GROWTH, floors[0] / 20) ? growth : 0;
}

static void examine_memory(examination *self)
{
    static const size_t spans[] = {EDDY__HISTORY_LENGTH, 600, 60, 8};
    static const char advice[] = "Take a heap snapshot, and another a minute later: comparing them "
                                 "ranks the call sites that grew.";
    double resident = self->last->resident, limit = self->condition->memory_limit;
    if (resident > limit * NEAR_LIMIT)
        add(self, "memory_limit", "Memory is near its limit.",
            TEXT("%.0f MiB is resident, which is %.0f%% of %.0f MiB.", resident / MIB,
                 resident * 100 / limit, limit / MIB),
            advice);
    for (size_t i = 0; i < sizeof(spans) / sizeof(spans[0]); i++) {
        double growth = steady_growth(self, spans[i]);
        if (growth == 0)
            continue;
        add(self, "memory_growing", "Memory is growing.",
            TEXT("It has risen steadily, by %.0f MiB in %zu s, to %.0f MiB. Tasks alive: %zu.",
                 growth / MIB, spans[i], resident / MIB, self->condition->census.tasks),
            advice);
        return;
    }
}

static void examine_descriptors(examination *self)
{
    const eddy__condition *now = self->condition;
    if (now->descriptors > now->descriptor_limit * NEAR_LIMIT)
        add(self, "descriptors", "Descriptors are running out.",
            TEXT("%.0f of %.0f are open.", now->descriptors, now->descriptor_limit),
            "See what they are in /proc/PID/fd. If they are all wanted, raise the limit.");
}

static void examine_pools(examination *self)
{
    int lasted = 0;
    while (lasted < (int)self->history->count && self->last[-lasted].waiting > 0)
        lasted++;
    if (lasted < LASTING)
        return;
    const eddy__census *census = &self->condition->census;
    double held =
        census->holding_since ? (double)(eddy_clock_now() - census->holding_since) / 1e9 : 0;
    bool hoarded = held > LASTING;
    add(self, "pool_waiters", "The database pool has lasting waiters.",
        TEXT("There has been a queue for %d s. Waiting now: %.0f. Connections open: %.0f.%s",
             lasted, self->last->waiting, self->last->connections,
             hoarded ? TEXT(" %s has held one for %.0f s, and is waiting for %s.", census->holder,
                            held, census->holder_awaits)
                     : ""),
        hoarded
            ? "The task dump has its stack. End the transaction before any slow step."
            : "Look for slow statements, locks and idle transactions in pg_stat_activity. Enlarge "
              "the pool only if the database has cores to spare.");
}

static void examine_lanes(examination *self)
{
    const eddy__condition *now = self->condition;
    const eddy_lane_stats *lane = &now->full_lane.stats;
    if (is_recent(now->full_lane.when))
        add(self, "lane_full", TEXT("The lane \"%s\" is full.", now->full_lane.name),
            TEXT("Threads busy: %u of %u. Jobs queued: %u of %u, the oldest for %.1f s. Refused so "
                 "far: %" PRIu64 ".",
                 lane->running, lane->thread_limit, lane->queued, lane->queue_limit,
                 (double)lane->oldest_wait / 1e9, lane->refused),
            "The task dump shows who sends the jobs. Give the lane more threads if they mostly "
            "wait, or limit that route if they compute.");
}

static void examine_dependencies(examination *self)
{
    eddy__vitals sum = {0};
    for (const eddy__vitals *point = self->first_recent; point <= self->last; point++) {
        sum.queries += point->queries;
        sum.query_time += point->query_time;
        sum.calls += point->calls;
        sum.call_time += point->call_time;
    }
    if (self->condition->lost_database[0] != '\0')
        add(self, "database_down", "A database cannot be reached.",
            TEXT("The host %s is marked as down.", self->condition->lost_database),
            "The log has the cause. The pool tries again by itself.");
    if (sum.queries > 0 && sum.query_time > sum.queries * SLOW_QUERY)
        add(self, "database_slow", "The database is slow.",
            TEXT("The %.0f queries of the last %d s took %.0f ms on average.", sum.queries, RECENT,
                 sum.query_time / sum.queries * 1e3),
            "Look for locks in pg_stat_activity, then EXPLAIN the top of pg_stat_statements.");
    if (sum.calls > 0 && sum.call_time > sum.calls * SLOW_CALL)
        add(self, "upstream_slow", "An upstream is slow.",
            TEXT("The %.0f outbound calls of the last %d s took %.0f ms on average. The slowest "
                 "host since the start is %s.",
                 sum.calls, RECENT, sum.call_time / sum.calls * 1e3, self->condition->slowest_host),
            "Check that host, and give calls to it a timeout that your own callers can bear.");
}

static void examine_repeats(void *arg, const eddy__repeat_finding *seen)
{
    examination *self = arg;
    if (eddy_clock_now() - seen->last_seen < REPEATS_REMEMBERED)
        add(self, "n_plus_one", TEXT("%s has an N+1 query.", seen->route),
            TEXT("One request sent this at least %u times: %s (requests like it: %" PRIu64 ")",
                 seen->times, seen->statement, seen->requests),
            "Fetch the rows in one statement, with a join or = ANY($1).");
}

const eddy__finding *eddy__triage(eddy_arena *arena, const eddy__history *history)
{
    const eddy__vitals *end = history->points + history->count;
    examination state = {.arena = arena,
                         .history = history,
                         .condition = &history->condition,
                         .first_recent = history->count > RECENT ? end - RECENT : history->points,
                         .last = end - 1,
                         .end = &state.findings};
    examination *self = &state;
    examine_loops(self);
    examine_memory(self);
    examine_descriptors(self);
    examine_pools(self);
    examine_lanes(self);
    examine_dependencies(self);
    eddy__repeats_each(examine_repeats, self);
    if (self->findings == NULL)
        add(self, "healthy", "All is well.",
            TEXT(
                "The loops' p99 delay stayed within %.1f ms, memory is at %.0f of %.0f MiB, and no "
                "pool or lane has a lasting queue.",
                worst_delay(self) * 1e3, self->last->resident / MIB,
                self->condition->memory_limit / MIB),
            "If one route is still slow, look at its traces or take a CPU profile.");
    return self->findings;
}
