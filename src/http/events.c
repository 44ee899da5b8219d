/* Server-sent events. */
#include "http/request.h"

static const eddy_duration heartbeat_gap = EDDY_SECONDS(15);
static const eddy_duration probe_gap = EDDY_SECONDS(1);

static void beat(eddy__alarm *alarm);

static void schedule_beat(eddy_request *request, eddy_duration gap)
{
    eddy_loop *loop = request->worker->loop;
    eddy__alarm_set(loop, &request->output.heartbeat, eddy_loop_now(loop) + gap, beat);
}

/* A client that has closed looks like one that has half-closed, until a write provokes a reset. */
static eddy_duration gap_of(const eddy_request *request)
{
    return request->connection->peer_done ? probe_gap : heartbeat_gap;
}

static void beat(eddy__alarm *alarm)
{
    eddy_request *request = EDDY__OWNER(alarm, eddy_request, output.heartbeat);
    if (!eddy__conn_is_congested(request->connection->conn))
        eddy__stream_append(request, EDDY_LITERAL(":\n\n"));
    schedule_beat(request, gap_of(request));
}

void eddy__events_probe(eddy_request *request)
{
    if (eddy__alarm_is_set(&request->output.heartbeat))
        schedule_beat(request, 0);
}

static eddy_status open_events(eddy_request *request)
{
    if (eddy__reply_has_begun(request))
        return eddy_fail(EDDY_EINVAL, "another reply has begun");
    eddy__reply_add(request, "Cache-Control", "no-cache");
    eddy__reply_add(request, "X-Accel-Buffering", "no");
    eddy__stream_promise(request, 200, "text/event-stream", EDDY__LENGTH_UNKNOWN);
    EDDY_TRY(eddy__stream_write(request, (eddy_slice){0}));
    request->output.has_events = true;
    schedule_beat(request, gap_of(request));
    if (request->worker->draining)
        eddy_task_cancel(request->task);
    return EDDY_OK;
}

/* CR, LF and CRLF each end a line for the client, so each must begin a new field. */
static void add_data(eddy_buffer *text, eddy_slice data)
{
    eddy_buffer_append_text(text, "data: ");
    for (size_t i = 0; i < data.len; i++) {
        char c = data.data[i];
        if (c != '\r' && c != '\n')
            eddy_buffer_append_byte(text, c);
        else if (c == '\r' || i == 0 || data.data[i - 1] != '\r')
            eddy_buffer_append_text(text, "\ndata: ");
    }
    eddy_buffer_append_text(text, "\n\n");
}

static void encode(eddy_buffer *text, const eddy_event *event)
{
    if (event->name != NULL)
        eddy_buffer_printf(text, "event: %s\n", event->name);
    if (event->id != NULL)
        eddy_buffer_printf(text, "id: %s\n", event->id);
    if (event->retry > 0)
        eddy_buffer_printf(text, "retry: %lld\n", (long long)(event->retry / EDDY_MILLISECONDS(1)));
    add_data(text, event->data);
}

static bool breaks_line(const char *text)
{
    return text != NULL && strpbrk(text, "\r\n") != NULL;
}

eddy_status eddy_reply_event(eddy_request *request, const eddy_event *event)
{
    if (event != NULL && (breaks_line(event->name) || breaks_line(event->id)))
        return eddy_fail(EDDY_EINVAL, "the name or id of an event holds a line break");
    if (!request->output.has_events)
        EDDY_TRY(open_events(request));
    if (event == NULL)
        return EDDY_OK;
    /* An event is appended whole, so neither a comment nor another task's event can split it. */
    EDDY_TRY(eddy__stream_write(request, (eddy_slice){0}));
    eddy_buffer text = {0};
    encode(&text, event);
    eddy__stream_append(request, eddy_buffer_slice(&text));
    eddy_buffer_free(&text);
    return EDDY_OK;
}
