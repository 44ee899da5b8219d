#include "pgpool/share/sharing.h"

#include <eddy/arena.h>

/* One pool's sharing on all loops. */
struct roll {
    eddy__link link;
    char *database, *user; /* copies, since a scrape may meet the pool's end */
    eddy__list sharings;
    uint64_t departed[EDDY__SHARE_COUNTERS];
};

struct summary {
    eddy__entry entry;
    eddy__sharing_statement statement;
    uint64_t most_requests; /* on the loop that gave the reason */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static eddy__list rolls;

#define COUNTER(counter, name, help)                                                               \
    [counter] = {EDDY_COUNTER, "eddy_sharing_" name "_total", help, .labels = {"database", "user"}}
static eddy_metric metrics[EDDY__SHARE_COUNTERS] = {
    COUNTER(EDDY__SHARE_REQUESTS, "requests", "Single requests outside a transaction."),
    COUNTER(EDDY__SHARE_QUALIFIED, "qualified", "Requests that were safe to share."),
    COUNTER(EDDY__SHARE_SHARED, "shared", "Requests that travelled with another."),
    COUNTER(EDDY__SHARE_BATCHES, "batches", "Writes that carried the shared requests."),
    COUNTER(EDDY__SHARE_STALLS, "stalls", "Times that a shared request held up the others."),
    COUNTER(EDDY__SHARE_COPIES, "copies", "Requests run again to get past a stall."),
    COUNTER(EDDY__SHARE_RETRIES, "retries",
            "Requests run again after an error that was not theirs."),
    COUNTER(EDDY__SHARE_SUSPENSIONS, "suspensions", "Pauses in sharing, after too many copies."),
};

static void *roll_new(void)
{
    return EDDY__NEW(struct roll);
}

static void roll_free(void *state)
{
    struct roll *roll = state;
    pthread_mutex_lock(&lock);
    eddy__link_remove(&roll->link);
    pthread_mutex_unlock(&lock);
    free(roll->database);
    free(roll->user);
    free(roll);
}

static struct roll *lock_roll(eddy__pool *pool)
{
    struct roll *roll = eddy__pool_state(pool, roll_new, roll_free);
    pthread_mutex_lock(&lock);
    return roll;
}

static void add_counters(uint64_t *sums, const eddy__sharing *sharing)
{
    for (size_t i = 0; i < EDDY__SHARE_COUNTERS; i++)
        sums[i] += atomic_load_explicit(&sharing->counters[i], memory_order_relaxed);
}

static void add_up(uint64_t *sums, const struct roll *roll)
{
    memcpy(sums, roll->departed, sizeof(roll->departed));
    EDDY__LIST_EACH(&roll->sharings, eddy__sharing, link, sharing)
        add_counters(sums, sharing);
}

static void collect(eddy_scrape *scrape, void *arg)
{
    (void)arg;
    pthread_mutex_lock(&lock);
    EDDY__LIST_EACH(&rolls, struct roll, link, roll) {
        uint64_t sums[EDDY__SHARE_COUNTERS];
        add_up(sums, roll);
        for (size_t i = 0; i < EDDY__SHARE_COUNTERS; i++)
            eddy_scrape_add(scrape, &metrics[i], EDDY_LABELS(roll->database, roll->user),
                            (double)sums[i]);
    }
    pthread_mutex_unlock(&lock);
}

static void add_collector(void)
{
    eddy_metrics_add_collector(collect, NULL);
}

void eddy__sharing_enlist(eddy__sharing *sharing)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_collector);
    eddy__pool *pool = sharing->desk->local->pool;
    struct roll *roll = lock_roll(pool);
    if (!eddy__link_is_listed(&roll->link)) {
        roll->database = eddy__copy_text(eddy__pool_database_name(pool));
        roll->user = eddy__copy_text(eddy__pool_user(pool));
        eddy__list_append(&rolls, &roll->link);
    }
    eddy__list_append(&roll->sharings, &sharing->link);
    pthread_mutex_unlock(&lock);
}

void eddy__sharing_delist(eddy__sharing *sharing)
{
    struct roll *roll = lock_roll(sharing->desk->local->pool);
    add_counters(roll->departed, sharing);
    eddy__link_remove(&sharing->link);
    pthread_mutex_unlock(&lock);
}

eddy__sharing_totals eddy__sharing_totals_of(eddy__pool *pool)
{
    uint64_t sums[EDDY__SHARE_COUNTERS];
    add_up(sums, lock_roll(pool));
    pthread_mutex_unlock(&lock);
    return (eddy__sharing_totals){
        .requests = sums[EDDY__SHARE_REQUESTS],
        .qualified = sums[EDDY__SHARE_QUALIFIED],
        .shared = sums[EDDY__SHARE_SHARED],
        .batches = sums[EDDY__SHARE_BATCHES],
        .stalls = sums[EDDY__SHARE_STALLS],
        .copies = sums[EDDY__SHARE_COPIES],
        .retries = sums[EDDY__SHARE_RETRIES],
        .suspensions = sums[EDDY__SHARE_SUSPENSIONS],
    };
}

static const char *reason_of(const eddy__fingerprint *fingerprint)
{
    if (fingerprint->objection != NULL)
        return fingerprint->objection;
    if (fingerprint->verdict.objection != NULL)
        return fingerprint->verdict.objection;
    if (!eddy__fingerprint_is_quick(fingerprint))
        return "it has not lately been quick with a small result";
    return fingerprint->judged_at == 0 ? "it is not checked until it meets another read" : NULL;
}

static void summarise(eddy__table *summaries, eddy_arena *arena,
                      const eddy__fingerprint *fingerprint)
{
    eddy_slice text = fingerprint->entry.key;
    struct summary *summary = EDDY__TABLE_FIND(summaries, text, struct summary, entry);
    if (summary == NULL) {
        summary = eddy_arena_zalloc(arena, 1, sizeof(*summary));
        summary->statement.fingerprint = text.data = eddy_arena_copy(arena, text);
        eddy__table_add(summaries, &summary->entry, text);
    }
    uint64_t requests = fingerprint->requests;
    summary->statement.requests += requests;
    summary->statement.shared += fingerprint->shared;
    if (requests >= summary->most_requests) {
        const char *reason = reason_of(fingerprint);
        summary->statement.reason = reason ? eddy_arena_copy(arena, eddy_slice_of(reason)) : NULL;
        summary->most_requests = requests;
    }
}

static int busiest_first(const void *a, const void *b)
{
    const eddy__sharing_statement *first = a, *second = b;
    return (first->requests < second->requests) - (first->requests > second->requests);
}

void eddy__sharing_visit(eddy__pool *pool, size_t most,
                         void (*visit)(void *arg, const eddy__sharing_statement *statement),
                         void *arg)
{
    eddy_arena *arena = eddy_arena_new();
    eddy__table summaries = {0};
    struct roll *roll = lock_roll(pool);
    EDDY__LIST_EACH(&roll->sharings, eddy__sharing, link, sharing) {
        pthread_mutex_lock(&sharing->lock);
        EDDY__TABLE_EACH(&sharing->fingerprints, eddy__fingerprint, entry, fingerprint)
            summarise(&summaries, arena, fingerprint);
        pthread_mutex_unlock(&sharing->lock);
    }
    pthread_mutex_unlock(&lock);

    eddy__sharing_statement *statements =
        eddy_arena_zalloc(arena, summaries.count, sizeof(*statements));
    size_t count = 0;
    EDDY__TABLE_EACH(&summaries, struct summary, entry, summary)
        statements[count++] = summary->statement;
    qsort(statements, count, sizeof(*statements), busiest_first);
    for (size_t i = 0; i < count && i < most; i++)
        visit(arg, &statements[i]);
    eddy__table_free(&summaries);
    eddy_arena_free(arena);
}
