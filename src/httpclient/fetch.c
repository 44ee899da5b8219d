#include <eddy/metrics.h>

#include "httpclient/host.h"
#include "httpclient/transfer.h"
#include "net/dns.h"
#include "task/task.h"
#include "trace/trace.h"

#include <stdio.h>

#define OR_DEFAULT(field, fallback) ((field) = (field) ? (field) : (fallback))

static eddy_metric calls = {EDDY_COUNTER, "http_client_requests_total",
                            "Outbound HTTP calls, by status or cause of failure.",
                            .labels = {"host", "outcome"}};
static eddy_metric durations = {EDDY_HISTOGRAM, "http_client_request_duration_seconds",
                                "How long outbound HTTP calls took.", .labels = {"host"}};

struct lookup {
    eddy__transfer *transfer;
    eddy_task *task;
    bool done;
    eddy_status status;
};

static void on_addresses(void *arg, eddy_status status, const eddy__address *addresses,
                         size_t count)
{
    struct lookup *lookup = arg;
    eddy__transfer *transfer = lookup->transfer;
    if (status == EDDY_OK)
        eddy__transfer_set_addresses(transfer, addresses, count);
    else /* the task has a message of its own, so this one has to be carried over */
        snprintf(transfer->error, sizeof(transfer->error), "%s", eddy_last_error());
    lookup->done = true;
    lookup->status = status;
    eddy__task_wake(lookup->task);
}

static eddy_status look_up(eddy__transfer *transfer)
{
    if (!eddy__transfer_needs_addresses(transfer))
        return EDDY_OK;
    struct lookup lookup = {.transfer = transfer, .task = eddy_task_current()};
    eddy__dns_waiter *waiter = eddy__dns_lookup(eddy_loop_current(), transfer->host, transfer->port,
                                                EDDY_NEVER, on_addresses, &lookup);
    while (!lookup.done) {
        eddy_status status = eddy__task_park("a name look-up");
        if (status != EDDY_OK && !lookup.done) {
            eddy__dns_cancel(waiter);
            return status;
        }
    }
    return lookup.status == EDDY_OK ? EDDY_OK : eddy_fail(lookup.status, "%s", transfer->error);
}

/* A connection is given up before the host would close it, so that the two seldom cross. */
static eddy_duration safe_idle_time(const eddy_client_reply *reply, eddy_duration ours)
{
    const char *header = eddy_client_reply_header(reply, "Keep-Alive");
    const char *field = header ? strcasestr(header, "timeout=") : NULL;
    long seconds = field ? strtol(field + strlen("timeout="), NULL, 10) : 0;
    if (seconds < 1 || seconds > INT32_MAX)
        return ours;
    eddy_duration theirs = seconds == 1 ? EDDY_MILLISECONDS(500) : EDDY_SECONDS(seconds - 1);
    return theirs < ours ? theirs : ours;
}

static eddy_status exchange(eddy__host *host, eddy__transfer *transfer, eddy_arena *arena,
                            eddy_client_reply *reply, bool *reached_out)
{
    /* While other calls keep the host busy, this ages its spare connections. libcurl rounds their
     * age down to whole seconds, and takes 0 as no limit. */
    long age = (long)(host->idle_timeout / EDDY_SECONDS(1)) - 1;
    curl_easy_setopt(transfer->easy, CURLOPT_MAXAGE_CONN, age > 1 ? age : 1L);

    const eddy_client_options *client = transfer->request->client;
    CURLcode result = CURLE_OK;
    eddy_status status = eddy__host_perform(host, client, transfer->easy, &result, reached_out);
    long http_status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &http_status);
    reply->status = (int)http_status;
    EDDY_TRY(status);
    EDDY_TRY(eddy__transfer_finish(transfer, result, arena, reply));
    eddy__host_set_idle_timeout(host, safe_idle_time(reply, client->idle_timeout));
    return EDDY_OK;
}

static eddy_status call_host(eddy__host *host, eddy__transfer *transfer, eddy_arena *arena,
                             eddy_client_reply *reply)
{
    /* A call that is late before it begins says nothing about the host. */
    EDDY_TRY(eddy_task_check());
    bool guarded = !transfer->request->client->no_breaker;
    eddy_breaker_ticket ticket = {0};
    if (guarded)
        EDDY_TRY(eddy_breaker_admit(host->breaker, &ticket));

    eddy_status status = look_up(transfer);
    bool reached_out = status != EDDY_OK;
    if (status == EDDY_OK)
        status = exchange(host, transfer, arena, reply, &reached_out);
    if (guarded)
        eddy_breaker_report(host->breaker, ticket,
                            reached_out ? eddy_breaker_outcome_of(status) : EDDY_BREAKER_IGNORED);
    return status;
}

static void record(const char *origin, eddy_status status, int http_status, eddy_duration took)
{
    char code[12];
    snprintf(code, sizeof(code), "%d", http_status);
    const char *outcome = status == EDDY_OK ? code : eddy_status_text(status);
    eddy_series_add(eddy_metric_series(&calls, EDDY_LABELS(origin, outcome)), 1);
    eddy_series_observe_duration(eddy_metric_series(&durations, EDDY_LABELS(origin)), took);
}

/* The URL's path and query stay out of the span, since they may hold secrets. */
static eddy_span *start_span(eddy__transfer *transfer)
{
    const eddy_client_request *request = transfer->request;
    eddy_span *span = eddy__span_child(request->method, EDDY__SPAN_CLIENT);
    eddy_span_text(span, "http.request.method", request->method);
    eddy_span_text(span, "server.address", transfer->host);
    eddy_span_int(span, "server.port", transfer->port);

    eddy_trace_text parent = eddy_trace_parent();
    const eddy_client_reply given = {.headers = request->headers};
    if (parent.text[0] == '\0' ||
        (given.headers && eddy_client_reply_header(&given, "traceparent")))
        return span;
    eddy__transfer_add_header(transfer, "traceparent", parent.text);
    if (eddy__trace_state() != NULL)
        eddy__transfer_add_header(transfer, "tracestate", eddy__trace_state());
    return span;
}

static eddy_status perform(eddy__transfer *transfer, eddy_arena *arena, eddy_client_reply *reply)
{
    eddy__curl_prepare();
    EDDY_TRY(eddy__transfer_prepare(transfer));
    const eddy_client_request *request = transfer->request;
    const char *origin = eddy_buffer_text(&transfer->origin);
    eddy_instant began = eddy_clock_now();
    eddy_span *span = start_span(transfer);

    eddy_instant deadline = eddy_task_tighten_deadline(request->timeout);
    eddy__host *host = eddy__host_enter(origin, request->client);
    eddy_status status = call_host(host, transfer, arena, reply);
    eddy__host_leave(host);
    eddy_task_restore_deadline(deadline);

    eddy__span_end_http(span, reply->status, status);
    record(origin, status, reply->status, eddy_clock_now() - began);
    if (status != EDDY_OK)
        return eddy_fail(status, "%s %s: %s", request->method, origin, eddy_last_error());
    return EDDY_OK;
}

static eddy_client_reply empty_reply(eddy_status outcome)
{
    static const eddy_client_header no_headers[1];
    return (eddy_client_reply){.outcome = outcome,
                               .error = outcome == EDDY_OK ? NULL : eddy_status_text(outcome),
                               .headers = no_headers,
                               .body = EDDY_LITERAL("")};
}

static eddy_status fetch(eddy_client_request request, eddy_arena *arena, eddy_client_reply *reply)
{
    eddy_client_options client = request.client ? *request.client : (eddy_client_options){0};
    OR_DEFAULT(client.connections, 64);
    OR_DEFAULT(client.queue_limit, 1024);
    OR_DEFAULT(client.connect_timeout, EDDY_SECONDS(5));
    OR_DEFAULT(client.idle_timeout, EDDY_SECONDS(4));
    OR_DEFAULT(request.url, "");
    OR_DEFAULT(request.method, request.body.data ? "POST" : "GET");
    OR_DEFAULT(request.timeout, EDDY_SECONDS(30));
    OR_DEFAULT(request.reply_limit, (size_t)8 * 1024 * 1024);
    request.client = &client;

    *reply = empty_reply(EDDY_OK);
    eddy__transfer transfer = {.request = &request};
    reply->outcome = perform(&transfer, arena, reply);
    if (reply->outcome != EDDY_OK)
        reply->error = eddy_arena_copy(arena, eddy_slice_of(eddy_last_error()));
    eddy__transfer_clear(&transfer);
    return reply->outcome;
}

eddy_status eddy_fetch(const eddy_client_request *request, eddy_client_reply *reply)
{
    return fetch(*request, eddy_task_arena(), reply);
}

struct branch {
    const eddy_client_request *request;
    eddy_client_reply *reply;
    eddy_arena *arena; /* the parent's, so that the reply outlives the branch */
};

static eddy_status run_branch(void *arg)
{
    const struct branch *branch = arg;
    (void)fetch(*branch->request, branch->arena, branch->reply);
    return EDDY_OK; /* a failure would cancel the others */
}

void eddy_fetch_all(const eddy_client_request *requests, size_t count, eddy_client_reply *replies)
{
    eddy_arena *arena = eddy_task_arena();
    struct branch *branches = eddy_arena_zalloc(arena, count, sizeof(*branches));
    eddy_group *group = eddy_group_new();
    for (size_t i = 0; i < count; i++) {
        replies[i] = empty_reply(EDDY_ECANCELED);
        branches[i] = (struct branch){&requests[i], &replies[i], arena};
        eddy_group_start(group, &(eddy_task_options){.name = "fetch"}, run_branch, &branches[i]);
    }
    eddy_status status = eddy_group_wait(group);
    for (size_t i = 0; i < count; i++) {
        if (status != EDDY_OK && replies[i].outcome == EDDY_ECANCELED)
            replies[i] = empty_reply(status);
    }
}

bool eddy_client_reply_ok(const eddy_client_reply *reply)
{
    return reply->outcome == EDDY_OK && reply->status / 100 == 2;
}

const char *eddy_client_reply_header(const eddy_client_reply *reply, const char *name)
{
    for (const eddy_client_header *header = reply->headers; header->name != NULL; header++) {
        if (eddy_slice_is_nocase(eddy_slice_of(header->name), name))
            return header->value;
    }
    return NULL;
}
