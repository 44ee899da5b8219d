/* Staging a reply, and writing its head. */
#include <eddy/stages.h>

#include "http/request.h"
#include "http/syntax.h"

enum {
    GZIP_THRESHOLD = 1024,
    SPARE_LIMIT = 64 * 1024,
};

static void borrow_spare(eddy_buffer *buffer, eddy_buffer *spare)
{
    if (buffer->data == NULL) {
        *buffer = *spare;
        *spare = (eddy_buffer){0};
    }
}

static void return_spare(eddy_buffer *buffer, eddy_buffer *spare)
{
    buffer->len = 0;
    if (buffer->capacity <= SPARE_LIMIT)
        borrow_spare(spare, buffer);
}

static eddy_buffer *begin_header(eddy_request *request, const char *name)
{
    eddy_buffer *headers = &request->output.headers;
    borrow_spare(headers, &request->worker->spare_headers);
    eddy_buffer_append_text(headers, name);
    eddy_buffer_append_text(headers, ": ");
    return headers;
}

void eddy__reply_add(eddy_request *request, const char *name, const char *value)
{
    eddy_buffer *headers = begin_header(request, name);
    eddy_buffer_append_text(headers, value);
    eddy_buffer_append_text(headers, "\r\n");
}

void eddy__reply_add_int(eddy_request *request, const char *name, int64_t value)
{
    eddy_buffer *headers = begin_header(request, name);
    eddy_buffer_append_i64(headers, value);
    eddy_buffer_append_text(headers, "\r\n");
}

bool eddy__reply_has_header(const eddy_request *request, const char *name)
{
    eddy_slice lines = eddy_buffer_slice(&request->output.headers);
    for (eddy_slice line, each; eddy_slice_split(&lines, '\n', &line);) {
        if (eddy_slice_split(&line, ':', &each) && eddy_slice_is_nocase(each, name))
            return true;
    }
    return false;
}

eddy_status eddy_reply_header(eddy_request *request, const char *name, const char *value)
{
    static const char *const reserved[] = {"Content-Type", "Content-Length", "Transfer-Encoding",
                                           "Connection", "Date"};
    eddy_slice token = eddy_slice_of(name);
    if (!eddy__http_is_token(token))
        return eddy_fail(EDDY_EINVAL, "the name of a header must be a token");
    if (value == NULL || !eddy__http_is_value(eddy_slice_of(value)))
        return eddy_fail(EDDY_EINVAL, "header %s must have a value without line breaks", name);
    for (size_t i = 0; i < EDDY__COUNT(reserved); i++) {
        if (eddy_slice_is_nocase(token, reserved[i]))
            return eddy_fail(EDDY_EINVAL, "header %s is written by the server", name);
    }
    if (eddy__reply_has_begun(request))
        return eddy_fail(EDDY_EINVAL, "header %s comes after the reply has begun", name);
    eddy__reply_add(request, name, value);
    return EDDY_OK;
}

eddy_status eddy_reply_headerf(eddy_request *request, const char *name, const char *format, ...)
{
    eddy_buffer value = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&value, format, args);
    va_end(args);
    eddy_status status = eddy_reply_header(request, name, eddy_buffer_text(&value));
    eddy_buffer_free(&value);
    return status;
}

eddy_buffer *eddy__reply_stage(eddy_request *request, int status, const char *content_type)
{
    eddy__request_output *output = &request->output;
    borrow_spare(&output->body, &request->worker->spare_body);
    output->body.len = 0;
    output->json = (eddy_json){.out = &output->body};
    if (!eddy__reply_has_begun(request)) {
        output->state = EDDY__REPLY_STAGED;
        output->status = status;
        output->content_type = content_type;
        output->gzipped = false;
        output->type_is_valid = true;
    }
    return &output->body;
}

eddy_buffer *eddy_reply_buffer(eddy_request *request, int status, const char *content_type)
{
    eddy_slice type = eddy_slice_of(content_type);
    eddy_buffer *body =
        eddy__reply_stage(request, status, type.len ? eddy_arena_copy(request->arena, type) : NULL);
    request->output.type_is_valid = eddy__http_is_value(type);
    return body;
}

eddy_json *eddy_reply_json(eddy_request *request, int status)
{
    eddy__reply_stage(request, status, "application/json");
    return &request->output.json;
}

eddy_status eddy_reply(eddy_request *request, int status, const char *content_type, eddy_slice body)
{
    eddy_buffer_append(eddy_reply_buffer(request, status, content_type), body);
    return EDDY_OK;
}

eddy_status eddy_reply_empty(eddy_request *request, int status)
{
    eddy__reply_stage(request, status, NULL);
    return EDDY_OK;
}

eddy_status eddy__reply_check(const eddy_request *request)
{
    const eddy__request_output *output = &request->output;
    if (output->status < 200 || output->status > 599)
        return eddy_fail(EDDY_EINVAL, "%d is not the status of a reply", output->status);
    if (!output->type_is_valid)
        return eddy_fail(EDDY_EINVAL, "the content type holds a control character");
    return EDDY_OK;
}

static bool status_has_body(int status)
{
    return status != 204 && status != 304;
}

bool eddy__reply_choose_gzip(eddy_request *request)
{
    request->output.gzipped =
        request->route->options.compress && status_has_body(request->output.status) &&
        !eddy__reply_has_header(request, "Content-Encoding") &&
        eddy__http_accepts_gzip(eddy_slice_of(eddy_request_header(request, "Accept-Encoding")));
    return request->output.gzipped;
}

static void write_line(eddy_buffer *out, eddy_slice start, const char *value)
{
    eddy_buffer_append(out, start);
    eddy_buffer_append_text(out, value);
    eddy_buffer_append(out, EDDY_LITERAL("\r\n"));
}

static void write_status(eddy_buffer *out, int status)
{
    char start[] = "HTTP/1.1 000 ";
    start[9] = (char)('0' + status / 100);
    start[10] = (char)('0' + status / 10 % 10);
    start[11] = (char)('0' + status % 10);
    write_line(out, (eddy_slice){start, sizeof(start) - 1}, eddy__http_reason(status));
}

static void write_body_headers(eddy_buffer *out, const eddy_request *request)
{
    const eddy__request_output *output = &request->output;
    if (output->content_type != NULL)
        write_line(out, EDDY_LITERAL("Content-Type: "), output->content_type);
    if (output->gzipped)
        eddy_buffer_append_text(out, "Content-Encoding: gzip\r\n");
    if (output->length != EDDY__LENGTH_UNKNOWN) {
        eddy_buffer_append_text(out, "Content-Length: ");
        eddy_buffer_append_i64(out, output->length);
        eddy_buffer_append_text(out, "\r\n");
    } else if (!request->head.is_http10) {
        eddy_buffer_append_text(out, "Transfer-Encoding: chunked\r\n");
    }
}

bool eddy__reply_write_head(eddy_request *request)
{
    eddy__request_output *output = &request->output;
    const eddy__http_head *head = &request->head;
    bool ends_by_closing = head->is_http10 && output->length == EDDY__LENGTH_UNKNOWN;
    bool keep_alive =
        eddy__connection_settle(request->connection, head->keep_alive && !ends_by_closing);
    eddy_buffer *out = eddy__conn_output(request->connection->conn);
    write_status(out, output->status);
    if (status_has_body(output->status))
        write_body_headers(out, request);
    if (request->route->options.compress)
        eddy_buffer_append_text(out, "Vary: Accept-Encoding\r\n");
    eddy_buffer_append(out, eddy__worker_common_lines(request->worker, keep_alive));
    if (!keep_alive)
        eddy_buffer_append_text(out, "Connection: close\r\n");
    else if (head->is_http10)
        eddy_buffer_append_text(out, "Connection: keep-alive\r\n");
    write_line(out, EDDY_LITERAL("X-Request-Id: "), request->id);
    eddy_buffer_append(out, eddy_buffer_slice(&output->headers));
    eddy_buffer_append_text(out, "\r\n");
    return_spare(&output->headers, &request->worker->spare_headers);
    output->state = EDDY__REPLY_STREAMING;
    return status_has_body(output->status) && !request->is_head;
}

/* If that fails, as it may at the task's deadline, the body goes out as it is. */
static void gzip_body(eddy__request_output *output)
{
    eddy_buffer packed = {0};
    output->gzipped = eddy_gzip(eddy_buffer_slice(&output->body), 0, &packed) == EDDY_OK;
    eddy_buffer_free(output->gzipped ? &output->body : &packed);
    if (output->gzipped)
        output->body = packed;
}

void eddy__reply_send(eddy_request *request)
{
    eddy__request_output *output = &request->output;
    if (output->body.len >= GZIP_THRESHOLD && eddy__reply_choose_gzip(request))
        gzip_body(output);
    if (request->connection == NULL)
        return;
    if (output->state == EDDY__REPLY_PROBLEM)
        eddy__problem_add_headers(request);
    output->length = (int64_t)output->body.len;
    if (eddy__reply_write_head(request)) {
        output->sent = output->body.len;
        eddy__conn_write_buffer(request->connection->conn, &output->body);
    }
    return_spare(&output->body, &request->worker->spare_body);
}
