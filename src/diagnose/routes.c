/* The admin port's routes for diagnosis. */
#include <eddy/reply.h>

#include "base/memory.h"
#include "diagnose/guard.h"
#include "diagnose/heap.h"
#include "diagnose/profile.h"
#include "diagnose/triage.h"
#include "http/request.h"

#include <unistd.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum {
    POINTS_PLOTTED = 300,
    DEFAULT_PROFILE_SECONDS = 10,
    PROFILE_SECONDS_LIMIT = 60,
};

extern const char eddy__status_page[];

static eddy_status show_page(eddy_request *request, void *arg)
{
    (void)arg;
    EDDY_TRY(eddy_reply_header(request, "Content-Security-Policy",
                               "default-src 'none'; script-src 'unsafe-inline'; style-src "
                               "'unsafe-inline'; connect-src 'self'; img-src data:; "
                               "frame-ancestors 'none'"));
    return eddy_reply(request, 200, "text/html; charset=utf-8", eddy_slice_of(eddy__status_page));
}

static void write_point(eddy_json *json, const eddy__vitals *point)
{
    eddy_json_object(json, NULL);
    eddy_json_int(json, "time", point->wall / EDDY_MILLISECONDS(1));
    eddy_json_double(json, "rate", point->request_rate);
    eddy_json_double(json, "p50", point->latency_p50);
    eddy_json_double(json, "p99", point->latency_p99);
    eddy_json_double(json, "delay", point->delay_p99);
    eddy_json_double(json, "utilisation", point->utilisation);
    eddy_json_double(json, "resident", point->resident);
    eddy_json_double(json, "heap", point->heap);
    eddy_json_double(json, "connections", point->connections);
    eddy_json_double(json, "waiting", point->waiting);
    eddy_json_end_object(json);
}

static void write_findings(eddy_json *json, const eddy__finding *finding)
{
    eddy_json_array(json, "findings");
    for (; finding != NULL; finding = finding->next) {
        eddy_json_object(json, NULL);
        eddy_json_text(json, "kind", finding->kind);
        eddy_json_text(json, "summary", finding->summary);
        eddy_json_text(json, "evidence", finding->evidence);
        eddy_json_text(json, "next_step", finding->next_step);
        eddy_json_end_object(json);
    }
    eddy_json_end_array(json);
}

static eddy_status show_status(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t after = 0;
    EDDY_TRY(eddy_request_query_int(request, "after", 0, INT64_MAX, &after));
    eddy_arena *arena = eddy_request_arena(request);
    eddy__history history = eddy__vitals_history(arena);
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "program", history.condition.program);
    eddy_json_int(json, "pid", getpid());
    eddy_json_text(json, "backend", eddy_loop_backend(eddy_loop_current()));
    eddy_json_int(json, "uptime",
                  (eddy_clock_wall() - history.condition.started_wall) / EDDY_SECONDS(1));
    write_findings(json, eddy__triage(arena, &history));
    eddy_json_array(json, "points");
    for (size_t i = 0; i < history.count; i++) {
        if (history.count - i <= POINTS_PLOTTED &&
            history.points[i].wall / EDDY_MILLISECONDS(1) > after)
            write_point(json, &history.points[i]);
    }
    eddy_json_end_array(json);
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_status show_diagnosis(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_arena *arena = eddy_request_arena(request);
    eddy__history history = eddy__vitals_history(arena);
    eddy_buffer *out = eddy_reply_buffer(request, 200, PLAIN_TEXT);
    for (const eddy__finding *each = eddy__triage(arena, &history); each; each = each->next)
        eddy_buffer_printf(out, "%s\n  Evidence: %s\n  Next: %s\n", each->summary, each->evidence,
                           each->next_step);
    return EDDY_OK;
}

static eddy_status show_tasks(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy__tasks_dump(eddy_reply_buffer(request, 200, PLAIN_TEXT));
}

/* The operator needs the cause, which a plain failure would leave in the log. */
static eddy_status explain(eddy_request *request, eddy_status status)
{
    if (status != EDDY_EBUSY && status != EDDY_ENOTFOUND)
        return status;
    return eddy_reply_error(request, status == EDDY_EBUSY ? 409 : 404, "%s", eddy_last_error());
}

typedef struct {
    eddy__profile *profile;
    void (*write)(const eddy__profile *profile, eddy_buffer *out);
    eddy_buffer *out;
} rendering;

static eddy_status render(void *arg)
{
    const rendering *job = arg;
    job->write(job->profile, job->out);
    return EDDY_OK;
}

static eddy_status take_profile(eddy_request *request, void *arg)
{
    (void)arg;
    static const char *const formats[] = {"svg", "cpuprofile", NULL};
    int64_t seconds = DEFAULT_PROFILE_SECONDS;
    const char *format = formats[0];
    EDDY_TRY(eddy_request_query_int(request, "seconds", 1, PROFILE_SECONDS_LIMIT, &seconds));
    EDDY_TRY(eddy_request_query_choice(request, "format", formats, &format));
    const atomic_bool *closing = &request->worker->server->closing;
    rendering job;
    EDDY_TRY(explain(request, eddy__profile_take(EDDY_SECONDS(seconds), closing, &job.profile)));
    bool picture = strcmp(format, "svg") == 0;
    job.write = picture ? eddy__profile_write_flame_graph : eddy__profile_write_cpuprofile;
    job.out = eddy_reply_buffer(request, 200, picture ? "image/svg+xml" : "application/json");
    return eddy__symbols_offload(render, &job);
}

static eddy_status report_heap(eddy_request *request, int64_t from, int64_t to)
{
    return explain(request,
                   eddy__heap_compare(from, to, eddy_reply_buffer(request, 200, PLAIN_TEXT)));
}

static eddy_status take_snapshot(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t number;
    EDDY_TRY(explain(request, eddy__heap_snapshot(&number)));
    EDDY_TRY(eddy_reply_headerf(request, "Location", "/debug/heap/%lld", (long long)number));
    return report_heap(request, 0, number);
}

static eddy_status show_snapshot(eddy_request *request, void *arg)
{
    (void)arg;
    int64_t since = 0, number;
    EDDY_TRY(eddy_request_param_int(request, "number", 1, INT64_MAX, &number));
    EDDY_TRY(eddy_request_query_int(request, "since", 1, INT64_MAX, &since));
    return report_heap(request, since, number);
}

void eddy__diagnose_mount(eddy_router *router, const eddy__admin_access *access)
{
    static const struct {
        const char *route;
        eddy_handler handler;
    } routes[] = {
        {"GET /", show_page},
        {"GET /debug/status", show_status},
        {"GET /debug/diagnosis", show_diagnosis},
        {"GET /debug/tasks", show_tasks},
        {"POST /debug/profile", take_profile},
        {"POST /debug/heap", take_snapshot},
        {"GET /debug/heap/:number", show_snapshot},
    };
    const eddy_route_options options = {.timeout = EDDY_SECONDS(5 * PROFILE_SECONDS_LIMIT),
                                        .never_shed = true};
    eddy_router_use(router, eddy__admin_guard, (void *)access);
    for (size_t i = 0; i < EDDY__COUNT(routes); i++)
        eddy_route_with(router, routes[i].route, routes[i].handler, NULL, &options);
}
