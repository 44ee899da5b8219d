/* The life of a request: from its route, through middleware and handler, to its record. */
#include "http/request.h"
#include "http/syntax.h"
#include "trace/trace.h"

enum {
    ID_LIMIT = 64,
    SERIES_LIMIT = 20000, /* labels come from the routes, never from clients */
};

/* By default a handler has this long on top of the time that its request may take to arrive. */
static const eddy_duration working_time = EDDY_SECONDS(30);

static eddy_metric requests_total = {EDDY_COUNTER, "http_requests_total", "Requests answered.",
                                     .labels = {"method", "route", "status"},
                                     .max_series = SERIES_LIMIT};
static eddy_metric request_duration = {EDDY_HISTOGRAM, "http_request_duration_seconds",
                                       "Time from the head of a request to the end of its reply.",
                                       .labels = {"method", "route"}, .max_series = SERIES_LIMIT};

/* Runs last of all in the task, so a pipelined request sees every effect of this one. */
static void release(void *arg)
{
    eddy_request *request = arg;
    eddy__http_worker *worker = request->worker;
    eddy_buffer *buffers[] = {&request->input.arrived, &request->input.lent,
                              &request->output.headers, &request->output.body};
    for (size_t i = 0; i < EDDY__COUNT(buffers); i++) {
        if (buffers[i]->data != NULL)
            eddy_buffer_free(buffers[i]);
    }
    if (request->counted)
        worker->server->in_flight--;
    worker->request_count--;
    eddy__worker_note_end(worker);
    if (request->connection != NULL)
        eddy__connection_finish(request->connection);
}

eddy_request *eddy__request_new(eddy__connection *connection)
{
    eddy__http_worker *worker = connection->worker;
    eddy_task *task = eddy__task_new("request", EDDY_NEVER);
    eddy_arena *arena = eddy__task_arena(task);
    eddy_request *request = eddy_arena_zalloc(arena, 1, sizeof(*request));
    request->worker = worker;
    request->connection = connection;
    request->task = task;
    request->arena = arena;
    request->started = eddy_loop_now(worker->loop);
    request->client = connection->peer;
    request->secure = worker->server->tls != NULL;
    worker->request_count++;
    eddy_arena_defer(arena, release, request);
    return request;
}

static const char *choose_id(eddy_request *request)
{
    eddy_slice given = request->head.request_id;
    if (given.len > 0 && given.len <= ID_LIMIT && eddy__http_is_word(given, "-_.:=/+"))
        return given.data;
    /* An odd step visits every value before any repeats, from this loop's random start. */
    uint64_t number = request->worker->last_id += UINT64_C(0x9e3779b97f4a7c15);
    const size_t len = 2 * sizeof(number);
    char *id = eddy_arena_alloc(request->arena, len + 1);
    for (size_t i = 0; i < len; i++, number >>= 4)
        id[i] = "0123456789abcdef"[number & 15];
    id[len] = '\0';
    return id;
}

static bool is_well_encoded(eddy_request *request)
{
    eddy_slice path = request->head.path;
    for (size_t i = 0; i < path.len; i++) {
        if (path.data[i] == '%' || (uint8_t)path.data[i] >= 0x80)
            return eddy__url_decode(request->arena, path, false) != NULL;
    }
    return true;
}

/* A preflight goes to the route that it asks about, whose CORS middleware answers it. */
static const eddy__route *find_route(eddy_request *request, eddy_slice *params)
{
    const eddy_router *router = request->worker->server->router;
    eddy_slice method = request->head.method;
    const char *asked = eddy__cors_preflight_method(request);
    if (asked != NULL) {
        const eddy__route *route = eddy__router_find(router, request->arena, eddy_slice_of(asked),
                                                     request->head.path, params);
        if (route != NULL && route->has_cors)
            return route;
    }
    return eddy__router_find(router, request->arena, method, request->head.path, params);
}

static void match_route(eddy_request *request)
{
    eddy_slice params[EDDY__ROUTE_PARAM_LIMIT];
    const eddy__route *route = find_route(request, params);
    if (route == NULL)
        return;
    request->route = route;
    if (route->param_count > 0)
        request->params = eddy_arena_alloc(request->arena, route->param_count * sizeof(char *));
    for (size_t i = 0; i < route->param_count; i++)
        request->params[i] = eddy__url_decode(request->arena, params[i], false);
    if (route->options.body_timeout > 0)
        eddy__connection_allow_time(request->connection, route->options.body_timeout);
}

static const char *reason_to_shed(const eddy_request *request)
{
    const eddy__connection *connection = request->connection;
    const eddy__http_server *server = request->worker->server;
    if (connection->surplus)
        return "the service has too many connections";
    if (server->shed == NULL)
        return NULL;
    return server->shed(server->shed_arg, connection->backlog ? NULL : connection->conn);
}

void eddy__request_route(eddy_request *request, eddy__http_fault fault)
{
    eddy__http_head *head = &request->head;
    request->route = eddy__router_fallback(request->worker->server->router);
    request->id = choose_id(request);
    request->is_head = eddy_slice_is(head->method, "HEAD");
    request->refusal = fault;
    if (fault.status != 0) {
        head->method = head->method.data ? head->method : EDDY_LITERAL("");
        head->path = head->path.data ? head->path : EDDY_LITERAL("");
        return;
    }
    if (!is_well_encoded(request)) {
        request->refusal = (eddy__http_fault){400, "the path is not percent-encoded UTF-8"};
        return;
    }
    match_route(request);
    const char *reason = request->route->options.never_shed ? NULL : reason_to_shed(request);
    if (reason != NULL)
        request->refusal = (eddy__http_fault){503, reason};
}

static eddy_status answer_unmatched(eddy_request *request)
{
    eddy_buffer methods = {0};
    eddy__router_allowed(request->worker->server->router, request->arena, request->head.path,
                         &methods);
    if (methods.len == 0)
        return eddy_reply_error(request, 404, "no route has this path");
    eddy__reply_add(request, "Allow", eddy_buffer_text(&methods));
    eddy_buffer_free(&methods);
    return eddy_reply_error(request, 405, "this path does not take that method");
}

static eddy_status run_handler(eddy_request *request)
{
    const eddy__route *route = request->route;
    eddy__route_load *load = &request->worker->routes[route->index];
    if (route->handler.run == NULL)
        return answer_unmatched(request);
    if (request->head.content_length > route->options.body_limit)
        return eddy__body_refuse_size(request);
    if (route->options.max_in_flight > 0 && load->in_flight >= route->options.max_in_flight)
        return eddy_reply_error(request, 503, "too many such requests are running");
    size_t earlier_headers = request->output.headers.len;
    load->in_flight++;
    eddy_status status = route->handler.run(request, route->handler.arg);
    load->in_flight--;
    if (status != EDDY_OK && status != EDDY_EREFUSED && !eddy__reply_has_begun(request))
        request->output.headers.len = earlier_headers;
    return status;
}

eddy_status eddy_request_next(eddy_request *request)
{
    const eddy__route *route = request->route;
    size_t index = request->next_step++;
    if (index < route->middleware_count)
        return route->middleware[index].run(request, route->middleware[index].arg);
    if (index > route->middleware_count)
        return eddy_fail(EDDY_EINVAL, "middleware passed the request on twice");
    return run_handler(request);
}

/* A handler that claims success must have left something to send. */
static eddy_status check_result(eddy_request *request, eddy_status result)
{
    const eddy__request_output *output = &request->output;
    if (result == EDDY_EREFUSED && output->state == EDDY__REPLY_PROBLEM)
        return eddy__reply_check(request);
    if (result != EDDY_OK || output->state == EDDY__REPLY_SENT || output->has_events)
        return result;
    if (output->state == EDDY__REPLY_NONE)
        return eddy_fail(EDDY_EINVAL, "the handler gave no reply");
    if (output->state >= EDDY__REPLY_PROMISED)
        return eddy_fail(EDDY_EINVAL, "the handler did not finish its stream");
    return eddy__reply_check(request);
}

static void conclude(eddy_request *request, eddy_status result)
{
    eddy__request_output *output = &request->output;
    eddy_status failure = check_result(request, result);
    if (failure != EDDY_OK)
        eddy__problem_log(request, failure);
    if (eddy__reply_has_begun(request)) {
        eddy__alarm_stop(&output->heartbeat);
        if (output->has_events && (failure == EDDY_OK || failure == EDDY_ECANCELED))
            eddy__stream_end(request);
        else
            eddy__stream_break(request);
    } else if (request->connection == NULL) {
        output->status = EDDY__HTTP_CLIENT_GONE;
    } else {
        if (failure != EDDY_OK)
            eddy__problem_stage_failure(request, failure);
        eddy__reply_send(request);
    }
    output->state = EDDY__REPLY_SENT;
}

/* Never the client's own text, which could be anything. */
static const char *method_label(const eddy_request *request)
{
    static const char *const known[] = {"GET",   "HEAD",    "POST",  "PUT",    "DELETE",
                                        "PATCH", "OPTIONS", "TRACE", "CONNECT"};
    eddy_slice method = request->head.method;
    if (method.len > 0 && eddy_slice_equal(method, request->route->method))
        return request->route->method.data;
    for (size_t i = 0; i < EDDY__COUNT(known); i++) {
        if (eddy_slice_is(method, known[i]))
            return known[i];
    }
    return "OTHER";
}

static void record_metrics(eddy_request *request, const eddy__http_outcome *outcome)
{
    eddy__route_load *load = &request->worker->routes[request->route->index];
    const char *method = method_label(request);
    if (load->status != outcome->status || load->method != method) {
        const char *route = request->route->pattern;
        const char *status = eddy_arena_printf(request->arena, "%d", outcome->status);
        load->status = outcome->status;
        load->method = method;
        load->count = eddy_metric_series(&requests_total, EDDY_LABELS(method, route, status));
        load->duration = eddy_metric_series(&request_duration, EDDY_LABELS(method, route));
    }
    eddy_series_add(load->count, 1);
    eddy_series_observe_duration(load->duration, outcome->duration);
}

static eddy_span *start_span(eddy_request *request)
{
    const char *parent = eddy_request_header(request, "traceparent");
    return eddy__span_for_request(method_label(request), request->route->pattern, parent,
                                  parent ? eddy_request_header(request, "tracestate") : NULL);
}

static eddy_status serve(void *arg)
{
    eddy_request *request = arg;
    const eddy__http_server *server = request->worker->server;
    eddy__http_fault refusal = request->refusal;
    eddy_span *span = server->records_metrics ? start_span(request) : NULL;
    conclude(request, refusal.status
                          ? eddy_reply_error(request, refusal.status, "%s", refusal.detail)
                          : eddy_request_next(request));
    eddy__http_outcome outcome = {request->output.status, request->output.sent,
                                  eddy_clock_now() - request->started};
    eddy__span_end_http(span, outcome.status, EDDY_OK);
    if (server->records_metrics)
        record_metrics(request, &outcome);
    if (server->answered != NULL)
        server->answered(request, &outcome);
    return EDDY_OK;
}

static eddy_instant deadline_of(const eddy_request *request)
{
    const eddy_route_options *options = &request->route->options;
    if (options->timeout == EDDY_NEVER ||
        (options->timeout == 0 && options->body_timeout == EDDY_NEVER))
        return EDDY_NEVER;
    eddy_duration arrival =
        options->body_timeout ?: request->worker->server->limits.request_timeout;
    return request->started + (options->timeout ?: arrival + working_time);
}

void eddy__request_run(eddy_request *request)
{
    eddy__connection *connection = request->connection;
    eddy__task_context *context = eddy__task_context_of(request->task);
    context->route = request->route->pattern;
    context->request_id = request->id;
    context->request = request;
    context->repeats = &request->repeats;
    request->deadline = deadline_of(request);
    eddy__task_set_deadline(request->task, request->deadline);
    eddy__task_run(request->task, serve, request);
    /* Only a request that waits pays for the counter that all loops share. */
    if (connection->request != NULL) {
        connection->request->counted = true;
        connection->worker->server->in_flight++;
    }
}

void eddy__request_abandon(eddy_request *request, eddy_status why)
{
    request->connection = NULL;
    request->lost = why;
    eddy__alarm_stop(&request->output.heartbeat);
    eddy_task_cancel(request->task);
}

eddy_status eddy__request_fail_lost(const eddy_request *request)
{
    return eddy_fail(request->lost, request->lost == EDDY_ETIMEDOUT ? "the client stopped reading"
                                                                    : "the client has gone");
}
