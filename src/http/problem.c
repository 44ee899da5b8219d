/* The one place where a failure becomes a reply (RFC 9457). */
#include <eddy/log.h>

#include "http/request.h"
#include "http/syntax.h"

enum {
    RETRY_SECONDS = 2
};

/* An outage fails every request for the same cause, and once in a while is enough to say so. */
static const eddy_duration warning_gap = EDDY_MILLISECONDS(100);

static bool is_temporary(eddy_status failure)
{
    switch (failure) {
    case EDDY_EBUSY:
    case EDDY_EBREAKER:
    case EDDY_EPOOLWAIT:
    case EDDY_ETIMEDOUT:
    case EDDY_ESTOPPED:
    case EDDY_ECANCELED:
    case EDDY_ECLOSED:
    case EDDY_ECONNECT:
    case EDDY_EDNS:
    case EDDY_ETLS:
    case EDDY_EUNKNOWN:
        return true;
    default:
        return false;
    }
}

static void write_faults(eddy_json *json, const eddy_json_faults *faults)
{
    eddy_json_array(json, "errors");
    for (size_t i = 0; i < faults->count; i++) {
        eddy_json_object(json, NULL);
        eddy_json_text(json, "field", faults->items[i].field);
        eddy_json_text(json, "message", faults->items[i].message);
        eddy_json_end_object(json);
    }
    eddy_json_end_array(json);
}

static eddy_status stage(eddy_request *request, int status, const char *detail,
                         const eddy_json_faults *faults)
{
    if (!eddy__reply_has_begun(request)) {
        eddy__reply_stage(request, status, "application/problem+json");
        request->output.state = EDDY__REPLY_PROBLEM;
        eddy_json *json = &request->output.json;
        eddy_json_object(json, NULL);
        eddy_json_text(json, "type", "about:blank");
        eddy_json_text(json, "title", eddy__http_reason(status));
        eddy_json_int(json, "status", status);
        eddy_json_text(json, "detail", detail);
        if (faults != NULL)
            write_faults(json, faults);
        eddy_json_end_object(json);
    }
    return eddy_fail(EDDY_EREFUSED, "%s", detail);
}

eddy_status eddy_reply_error(eddy_request *request, int status, const char *format, ...)
{
    eddy_buffer detail = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&detail, format, args);
    va_end(args);
    eddy_status refused = stage(request, status, eddy_buffer_text(&detail), NULL);
    eddy_buffer_free(&detail);
    return refused;
}

eddy_status eddy__problem_stage_faults(eddy_request *request, const eddy_json_faults *faults)
{
    return stage(request, 422, faults->items[0].message, faults);
}

eddy_status eddy_reply_invalid(eddy_request *request, const char *field, const char *message)
{
    return eddy__problem_stage_faults(request, &(eddy_json_faults){1, {{field, message}}});
}

int eddy_reply_status(const eddy_request *request, eddy_status result)
{
    const eddy__request_output *output = &request->output;
    if (eddy__reply_has_begun(request) ||
        (result == EDDY_OK && output->state != EDDY__REPLY_NONE) ||
        (result == EDDY_EREFUSED && output->state == EDDY__REPLY_PROBLEM))
        return output->status;
    return is_temporary(result) ? 503 : 500;
}

void eddy__problem_stage_failure(eddy_request *request, eddy_status failure)
{
    if (is_temporary(failure))
        stage(request, 503, eddy_status_text(failure), NULL);
    else
        stage(request, 500, "the request failed unexpectedly", NULL);
}

void eddy__problem_add_headers(eddy_request *request)
{
    int status = request->output.status;
    if (status == 401 && !eddy__reply_has_header(request, "WWW-Authenticate"))
        eddy__reply_add(request, "WWW-Authenticate", "Bearer");
    if (status == 503 && !eddy__reply_has_header(request, "Retry-After"))
        eddy__reply_add_int(request, "Retry-After", RETRY_SECONDS);
}

void eddy__problem_log(eddy_request *request, eddy_status failure)
{
    eddy__http_worker *worker = request->worker;
    eddy_instant now = eddy_loop_now(worker->loop);
    bool refused_too_late = failure == EDDY_EREFUSED && eddy__reply_has_begun(request);
    eddy_log_level level =
        is_temporary(failure) || refused_too_late ? EDDY_LOG_WARNING : EDDY_LOG_ERROR;
    if (failure == EDDY_ECANCELED || (level == EDDY_LOG_WARNING && now < worker->next_warning))
        level = EDDY_LOG_DEBUG;
    if (level == EDDY_LOG_WARNING)
        worker->next_warning = now + warning_gap;
    eddy_log(level, "%s %s failed (%s): %s", eddy_request_method(request), request->route->pattern,
             eddy_status_text(failure), eddy_last_error());
}
