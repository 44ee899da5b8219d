#include "trace/span.h"

#include "base/ascii.h"
#include "task/task.h"
#include "trace/spool.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TEXT_LIMIT = 2048,
    ATTRIBUTE_LIMIT = 32,
    STATE_LIMIT = 512,
    PARENT_LENGTH = 55,
    STATUS_ERROR = 2, /* OTLP's */
};

/* Its JSON is written as it goes, and is open at the list of attributes. */
struct eddy_span {
    eddy__owned owned;
    eddy__trace_context *context;
    eddy__trace_context before;
    uint64_t id;
    eddy__span_kind kind;
    int64_t wall_start;
    eddy_instant start;
    unsigned attributes;
    eddy_buffer encoded;
    eddy_json json;
};

static uint64_t new_id(void)
{
    static _Thread_local uint64_t ids[32];
    static _Thread_local size_t left;
    if (left == 0) {
        eddy__random(ids, sizeof(ids));
        left = EDDY__COUNT(ids);
    }
    uint64_t id = ids[--left];
    return id ? id : 1;
}

static eddy__trace_context *running_context(void)
{
    eddy__task_context *context = eddy__task_context_of(eddy_task_current());
    return context ? &context->trace : NULL;
}

static bool is_in_trace(const eddy__trace_context *context)
{
    return context != NULL && (context->high | context->low) != 0;
}

eddy_trace_text eddy_trace_id(void)
{
    const eddy__trace_context *context = running_context();
    eddy_trace_text id = {""};
    if (is_in_trace(context))
        snprintf(id.text, sizeof(id.text), "%016" PRIx64 "%016" PRIx64, context->high,
                 context->low);
    return id;
}

eddy_trace_text eddy_trace_parent(void)
{
    const eddy__trace_context *context = running_context();
    eddy_trace_text header = {""};
    if (is_in_trace(context))
        snprintf(header.text, sizeof(header.text), "00-%.32s-%016" PRIx64 "-0%d",
                 eddy_trace_id().text, context->span, context->sampled);
    return header;
}

const char *eddy__trace_state(void)
{
    const eddy__trace_context *context = running_context();
    return context ? context->state : NULL;
}

static void write_span_id(eddy_json *json, const char *key, uint64_t id)
{
    char digits[17];
    snprintf(digits, sizeof(digits), "%016" PRIx64, id);
    eddy_json_text(json, key, digits);
}

/* OTLP's JSON has 64-bit numbers as strings. */
static void write_wide(eddy_json *json, const char *key, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, value);
    eddy_json_text(json, key, digits);
}

static void open_attribute(eddy_json *json, eddy_slice key)
{
    eddy_json_object(json, NULL);
    eddy_json_slice(json, "key", eddy_slice_first(key, TEXT_LIMIT));
    eddy_json_object(json, "value");
}

static void close_attribute(eddy_json *json)
{
    eddy_json_end_object(json);
    eddy_json_end_object(json);
}

void eddy__otlp_attribute(eddy_json *json, eddy_slice key, eddy_slice text)
{
    open_attribute(json, key);
    eddy_json_slice(json, "stringValue", eddy_slice_first(text, TEXT_LIMIT));
    close_attribute(json);
}

void eddy_span_text(eddy_span *span, const char *key, const char *text)
{
    if (span && text && span->attributes++ < ATTRIBUTE_LIMIT)
        eddy__otlp_attribute(&span->json, eddy_slice_of(key), eddy_slice_of(text));
}

void eddy_span_int(eddy_span *span, const char *key, int64_t value)
{
    if (span == NULL || span->attributes++ >= ATTRIBUTE_LIMIT)
        return;
    open_attribute(&span->json, eddy_slice_of(key));
    write_wide(&span->json, "intValue", value);
    close_attribute(&span->json);
}

/* `failure` is NULL for a success. */
static void finish(eddy_span *span, const char *failure)
{
    eddy_json *json = &span->json;
    eddy_json_end_array(json);
    if (span->attributes > ATTRIBUTE_LIMIT)
        eddy_json_int(json, "droppedAttributesCount", span->attributes - ATTRIBUTE_LIMIT);
    write_wide(json, "startTimeUnixNano", span->wall_start);
    write_wide(json, "endTimeUnixNano", span->wall_start + eddy_clock_now() - span->start);
    if (failure) {
        eddy_json_object(json, "status");
        eddy_json_int(json, "code", STATUS_ERROR);
        eddy_json_text(json, "message", failure);
        eddy_json_end_object(json);
    }
    eddy_json_end_object(json);
    eddy__spool_add(eddy_buffer_slice(&span->encoded));

    /* A request keeps its trace to the end, for its last log line. */
    if (span->context->span == span->id && span->kind != EDDY__SPAN_SERVER)
        *span->context = span->before;
    eddy__task_disown(&span->owned);
    eddy_buffer_free(&span->encoded);
    free(span);
}

/* The message of the failure stays out, since it may quote users' data. */
eddy_status eddy_span_end(eddy_span *span, eddy_status outcome)
{
    if (span)
        finish(span, outcome == EDDY_OK ? NULL : eddy_status_text(outcome));
    return outcome;
}

void eddy__span_end_http(eddy_span *span, int status, eddy_status outcome)
{
    if (span == NULL)
        return;
    if (status != 0)
        eddy_span_int(span, "http.response.status_code", status);
    if (outcome == EDDY_OK && status >= (span->kind == EDDY__SPAN_SERVER ? 500 : 400))
        finish(span, "");
    else
        eddy_span_end(span, outcome);
}

static void end_with_task(eddy__owned *owned)
{
    finish(EDDY__OWNER(owned, eddy_span, owned), NULL);
}

static const eddy__span_maker maker = {eddy_span_start, eddy_span_end};

static eddy_span *span_new(eddy__trace_context *context, const char *name, eddy__span_kind kind)
{
    eddy_span *span = eddy__alloc(sizeof(*span));
    *span = (eddy_span){.context = context,
                        .before = *context,
                        .id = new_id(),
                        .kind = kind,
                        .wall_start = eddy_clock_wall(),
                        .start = eddy_clock_now(),
                        .json.out = &span->encoded};
    eddy_json *json = &span->json;
    eddy_buffer_reserve(json->out, 1000);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "traceId", eddy_trace_id().text);
    write_span_id(json, "spanId", span->id);
    if (context->span != 0)
        write_span_id(json, "parentSpanId", context->span);
    if (context->state)
        eddy_json_text(json, "traceState", context->state);
    eddy_json_slice(json, "name", eddy_slice_first(eddy_slice_of(name), TEXT_LIMIT));
    eddy_json_int(json, "kind", kind);
    eddy_json_array(json, "attributes");
    context->span = span->id;
    context->maker = &maker;
    eddy__task_own(&span->owned, end_with_task);
    return span;
}

bool eddy__trace_is_recorded(void)
{
    const eddy__trace_context *context = running_context();
    return context != NULL && context->sampled && eddy__spool_is_open();
}

eddy_span *eddy__span_child(const char *name, eddy__span_kind kind)
{
    return eddy__trace_is_recorded() ? span_new(running_context(), name, kind) : NULL;
}

void eddy__span_prelude(const eddy_span *parent, const char *name, eddy_instant end)
{
    eddy_span *span =
        parent && end > parent->start ? eddy__span_child(name, EDDY__SPAN_INTERNAL) : NULL;
    if (span == NULL)
        return;
    span->wall_start = parent->wall_start;
    span->start = eddy_clock_now() - (end - parent->start);
    finish(span, NULL);
}

static eddy__trace_context new_trace(void)
{
    eddy__trace_context context = {.high = new_id(), .low = new_id()};
    context.sampled = eddy__spool_samples(context.low, NULL);
    return context;
}

eddy_span *eddy_span_start(const char *name)
{
    eddy__trace_context *context = running_context();
    if (context == NULL || is_in_trace(context) || !eddy__spool_is_open())
        return eddy__span_child(name, EDDY__SPAN_INTERNAL);
    eddy__trace_context fresh = new_trace();
    if (!fresh.sampled)
        return NULL;
    *context = fresh;
    eddy_span *span = span_new(context, name, EDDY__SPAN_INTERNAL);
    span->before = (eddy__trace_context){0};
    return span;
}

static uint64_t read_hex(const char *digits, size_t count)
{
    uint64_t value = 0;
    while (count-- > 0)
        value = value << 4 | (unsigned)eddy__ascii_hex_value(*digits++);
    return value;
}

static bool read_parent(const char *header, eddy__trace_context *context)
{
    static const char shape[] = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
    for (size_t i = 0; i < PARENT_LENGTH; i++) {
        char c = header[i];
        if (shape[i] == '-' ? c != '-' : eddy__ascii_hex_value(c) < 0 || c != eddy__ascii_lower(c))
            return false;
    }
    uint64_t version = read_hex(header, 2);
    char next = header[PARENT_LENGTH]; /* later versions may add fields */
    eddy__trace_context read = {.high = read_hex(header + 3, 16),
                                .low = read_hex(header + 19, 16),
                                .span = read_hex(header + 36, 16),
                                .sampled = read_hex(header + 53, 2) & 1};
    if (version == 0xff || (next != '\0' && (version == 0 || next != '-')) || read.span == 0 ||
        !is_in_trace(&read))
        return false;
    *context = read;
    return true;
}

eddy_span *eddy__span_for_request(const char *method, const char *route, const char *parent,
                                  const char *state)
{
    eddy__trace_context *context = running_context();
    bool joined = parent != NULL && read_parent(parent, context);
    if (joined && state != NULL && strlen(state) <= STATE_LIMIT)
        context->state = state;
    if (!eddy__spool_is_open())
        return NULL; /* the caller's trace passes through unchanged */
    if (joined)
        context->sampled = eddy__spool_samples(context->low, &context->sampled);
    else
        *context = new_trace();
    if (!context->sampled) {
        context->span = new_id();
        return NULL;
    }
    char name[256];
    snprintf(name, sizeof(name), "%s %s", method, route);
    eddy_span *span = span_new(context, name, EDDY__SPAN_SERVER);
    eddy_span_text(span, "http.request.method", method);
    eddy_span_text(span, "http.route", route);
    return span;
}
