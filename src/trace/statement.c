/* Statements in spans, and those that a request repeats. */
#include <eddy/log.h>
#include <eddy/metrics.h>

#include "base/table.h"
#include "pgwire/lexer.h"
#include "task/task.h"
#include "trace/repeats.h"
#include "trace/span.h"

#include <pthread.h>
#include <stdio.h>

#define LOG_INTERVAL EDDY_SECONDS(300)

enum {
    MASKED_LIMIT = 2048
};

static eddy_metric repeats_total = {EDDY_COUNTER, "db_n_plus_one_total",
                                    "Times that one request sent a statement ten times or more.",
                                    .labels = {"route"}};

static pthread_mutex_t findings_lock = PTHREAD_MUTEX_INITIALIZER;
static eddy__repeat_finding findings[32];

/* The statement on one line, without comments, and with ? for each literal. */
static const char *mask(const char *sql, eddy_buffer *out)
{
    eddy__lexer lexer = eddy__lexer_of(eddy_slice_of(sql), (eddy__sql_dialect){0});
    const char *last_end = NULL;
    for (eddy__token token;
         out->len < MASKED_LIMIT && (token = eddy__lexer_next(&lexer)).kind != EDDY__TOKEN_END;) {
        bool hidden = token.kind == EDDY__TOKEN_STRING || token.kind == EDDY__TOKEN_NUMBER ||
                      token.kind == EDDY__TOKEN_UNCLOSED;
        if (last_end != NULL && token.text.data != last_end)
            eddy_buffer_append_byte(out, ' ');
        eddy_buffer_append(out, hidden ? EDDY_LITERAL("?") : token.text);
        last_end = token.text.data + token.text.len;
    }
    return eddy_buffer_text(out);
}

/* The rarest statement gives way, so one that keeps coming holds its place. */
static uint32_t tally(eddy__repeats *repeats, const char *sql)
{
    uint32_t hash = (uint32_t)eddy__hash(eddy_slice_of(sql));
    size_t rarest = 0;
    for (size_t i = 0; i < EDDY__COUNT(repeats->statements); i++) {
        if (repeats->statements[i].hash == hash)
            return ++repeats->statements[i].count;
        if (repeats->statements[i].count < repeats->statements[rarest].count)
            rarest = i;
    }
    repeats->statements[rarest].hash = hash;
    return repeats->statements[rarest].count = 1;
}

/* True if it is time to log the finding. */
static bool remember(const eddy__repeat_finding *seen)
{
    pthread_mutex_lock(&findings_lock);
    eddy__repeat_finding *oldest = findings, *same = NULL;
    for (eddy__repeat_finding *each = findings; each < findings + EDDY__COUNT(findings); each++) {
        if (strcmp(each->route, seen->route) == 0 && strcmp(each->statement, seen->statement) == 0)
            same = each;
        if (each->last_seen < oldest->last_seen)
            oldest = each;
    }
    if (same == NULL)
        *(same = oldest) = *seen;
    same->times = seen->times > same->times ? seen->times : same->times;
    same->requests += seen->times == EDDY__REPEAT_THRESHOLD;
    same->last_seen = seen->last_seen;
    bool due = same->last_logged == 0 || seen->last_seen - same->last_logged > LOG_INTERVAL;
    if (due)
        same->last_logged = seen->last_seen;
    pthread_mutex_unlock(&findings_lock);
    return due;
}

static void flag(const char *route, const char *sql, uint32_t times)
{
    eddy__repeat_finding seen = {.times = times, .last_seen = eddy_clock_now()};
    eddy_buffer masked = {0};
    snprintf(seen.route, sizeof(seen.route), "%s", route);
    snprintf(seen.statement, sizeof(seen.statement), "%s", mask(sql, &masked));
    eddy_buffer_free(&masked);
    if (times == EDDY__REPEAT_THRESHOLD)
        eddy_series_add(eddy_metric_series(&repeats_total, EDDY_LABELS(route)), 1);
    if (remember(&seen))
        eddy_log(EDDY_LOG_WARNING, "N+1: one request to %s sent this at least %u times: %s", route,
                 times, seen.statement);
}

void eddy__repeats_count(const char *sql)
{
    const eddy__task_context *context = eddy__task_context_of(eddy_task_current());
    uint32_t times = sql && context && context->repeats ? tally(context->repeats, sql) : 0;
    if (times > 0 && times % EDDY__REPEAT_THRESHOLD == 0)
        flag(context->route, sql, times);
}

eddy_span *eddy__span_for_query(const char *sql)
{
    if (sql == NULL || !eddy__trace_is_recorded())
        return NULL;

    eddy_buffer masked = {0};
    const char *text = mask(sql, &masked);
    char verb[16];
    snprintf(verb, sizeof(verb), "%.*s", (int)strcspn(text, " ;"), text);
    eddy_span *span = eddy__span_child(verb, EDDY__SPAN_CLIENT);
    eddy_span_text(span, "db.system.name", "postgresql");
    eddy_span_text(span, "db.query.text", text);
    eddy_buffer_free(&masked);
    return span;
}

void eddy__repeats_each(void (*visit)(void *arg, const eddy__repeat_finding *finding), void *arg)
{
    pthread_mutex_lock(&findings_lock);
    for (size_t i = 0; i < EDDY__COUNT(findings); i++) {
        if (findings[i].times > 0)
            visit(arg, &findings[i]);
    }
    pthread_mutex_unlock(&findings_lock);
}
