/* The body of a request: the connection adds to it, and the handler reads it. */
#include "http/request.h"

static const eddy__http_fault too_large = {413, "the body is too large"};

void eddy__body_fail(eddy_request *request, eddy__http_fault fault)
{
    request->input.fault = fault;
    eddy__task_wake(request->input.waiting);
}

void eddy__body_add(eddy_request *request, eddy_slice data)
{
    eddy__request_input *input = &request->input;
    request->head.expects_continue = false;
    input->size += data.len;
    if (input->size > request->route->options.body_limit)
        input->fault = too_large;
    else
        eddy_buffer_append(&input->arrived, data);
    eddy__task_wake(input->waiting);
}

eddy_status eddy__body_refuse_size(eddy_request *request)
{
    return eddy_reply_error(request, too_large.status, "the body is over %zu bytes",
                            request->route->options.body_limit);
}

static eddy_status refuse(eddy_request *request, eddy__http_fault fault)
{
    if (fault.status == too_large.status)
        return eddy__body_refuse_size(request);
    return eddy_reply_error(request, fault.status, "%s", fault.detail);
}

static eddy_status await_bytes(eddy_request *request)
{
    eddy__request_input *input = &request->input;
    for (;;) {
        if (request->connection == NULL)
            return eddy__request_fail_lost(request);
        if (request->head.content_length > request->route->options.body_limit)
            return eddy__body_refuse_size(request);
        if (input->fault.status != 0)
            return refuse(request, input->fault);
        if (input->arrived.len > 0)
            return EDDY_OK;
        if (eddy__framing_is_done(&request->connection->framing))
            return EDDY_EEOF;
        if (request->head.expects_continue && !eddy__reply_has_begun(request))
            eddy__conn_write(request->connection->conn,
                             EDDY_LITERAL("HTTP/1.1 100 Continue\r\n\r\n"));
        request->head.expects_continue = false;
        input->waiting = eddy_task_current();
        eddy_status status = eddy__task_park("the body of the request");
        input->waiting = NULL;
        EDDY_TRY(status);
    }
}

static eddy_status next_chunk(void *state, eddy_slice *chunk)
{
    eddy_request *request = state;
    eddy__request_input *input = &request->input;
    EDDY_TRY(await_bytes(request));
    eddy_buffer used = input->lent;
    used.len = 0;
    input->lent = input->arrived;
    input->arrived = used;
    *chunk = eddy_buffer_slice(&input->lent);
    eddy__connection_want_body(request->connection);
    return EDDY_OK;
}

static eddy_status refuse_second_reader(void *state, eddy_slice *chunk)
{
    (void)state;
    (void)chunk;
    return eddy_fail(EDDY_EINVAL, "the body of the request has a reader already");
}

eddy_reader *eddy_request_reader(eddy_request *request)
{
    static const eddy_reader_ops first = {.next = next_chunk};
    static const eddy_reader_ops second = {.next = refuse_second_reader};
    bool opened = request->input.opened;
    request->input.opened = true;
    return eddy_reader_new(opened ? &second : &first, request);
}

eddy_status eddy_request_body(eddy_request *request, eddy_slice *body)
{
    if (request->input.whole.data == NULL) {
        eddy_reader *reader = eddy_request_reader(request);
        eddy_status status =
            eddy_reader_all(reader, request->arena, request->route->options.body_limit, body);
        eddy_reader_close(reader);
        EDDY_TRY(status);
        request->input.whole = *body;
    }
    *body = request->input.whole;
    return EDDY_OK;
}

eddy_status eddy_request_json(eddy_request *request, const eddy_json_field *fields,
                              const eddy_json_value **value)
{
    if (!eddy_request_has_type(request, "application/json"))
        return eddy_reply_error(request, 415, "Content-Type must be application/json");
    const char *encoding = eddy_request_header(request, "Content-Encoding");
    if (encoding != NULL && !eddy_slice_is_nocase(eddy_slice_of(encoding), "identity"))
        return eddy_reply_error(request, 415, "the body must have no Content-Encoding");
    eddy_slice body;
    EDDY_TRY(eddy_request_body(request, &body));
    eddy_status status = eddy_json_parse(request->arena, body, value);
    if (status == EDDY_ELIMIT)
        return eddy_reply_invalid(request, "", eddy_last_error());
    if (status != EDDY_OK)
        return eddy_reply_error(request, 400, "%s", eddy_last_error());
    eddy_json_faults faults;
    if (fields != NULL && eddy_json_check(request->arena, *value, fields, &faults) != EDDY_OK)
        return eddy__problem_stage_faults(request, &faults);
    return EDDY_OK;
}
