/* Replies that are sent as they are written. */
#include <eddy/stages.h>

#include "http/request.h"

enum {
    PIECE_LIMIT = 64 * 1024 /* of one write, so that a large one also goes at the client's pace */
};

static bool is_chunked(const eddy_request *request)
{
    return request->output.length == EDDY__LENGTH_UNKNOWN && !request->head.is_http10;
}

static eddy_status begin(eddy_request *request)
{
    eddy__request_output *output = &request->output;
    if (request->connection == NULL)
        return eddy__request_fail_lost(request);
    if (output->state == EDDY__REPLY_PROMISED) {
        EDDY_TRY(eddy__reply_check(request));
        if (!eddy__reply_write_head(request))
            output->state = EDDY__REPLY_SENT;
    }
    if (output->state != EDDY__REPLY_STREAMING)
        return eddy_fail(EDDY_ECANCELED, "the reply takes no more of this body");
    return EDDY_OK;
}

void eddy__stream_append(eddy_request *request, eddy_slice bytes)
{
    eddy_buffer *out = eddy__conn_output(request->connection->conn);
    if (is_chunked(request))
        eddy_buffer_printf(out, "%zx\r\n", bytes.len);
    eddy_buffer_append(out, bytes);
    if (is_chunked(request))
        eddy_buffer_append_text(out, "\r\n");
    request->output.sent += bytes.len;
}

static eddy_status await_room(eddy_request *request)
{
    EDDY_TRY(begin(request));
    while (eddy__connection_must_wait(request->connection)) {
        eddy_status status = eddy__task_park_in(&request->output.waiting, "the client", NULL);
        EDDY_TRY(begin(request));
        EDDY_TRY(status);
    }
    return eddy_task_check();
}

eddy_status eddy__stream_write(eddy_request *request, eddy_slice bytes)
{
    do {
        EDDY_TRY(await_room(request));
        eddy_slice piece = eddy_slice_first(bytes, PIECE_LIMIT);
        if (piece.len > 0)
            eddy__stream_append(request, piece);
        bytes = eddy_slice_skip(bytes, piece.len);
    } while (bytes.len > 0);
    return EDDY_OK;
}

void eddy__stream_end(eddy_request *request)
{
    if (request->connection != NULL && request->output.state == EDDY__REPLY_STREAMING &&
        is_chunked(request))
        eddy__conn_write(request->connection->conn, EDDY_LITERAL("0\r\n\r\n"));
    request->output.state = EDDY__REPLY_SENT;
}

void eddy__stream_break(eddy_request *request)
{
    eddy__connection *connection = request->connection;
    if (connection == NULL || request->output.state != EDDY__REPLY_STREAMING)
        return;
    if (is_chunked(request) || request->output.length != EDDY__LENGTH_UNKNOWN) {
        eddy__connection_settle(connection, false);
        return;
    }
    /* A close would mark this body as whole, so only a reset can tell the client that it is not. */
    setsockopt(eddy__conn_fd(connection->conn), SOL_SOCKET, SO_LINGER,
               &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    eddy__connection_drop(connection);
}

static eddy_status write_bytes(void *request, eddy_slice bytes)
{
    return eddy__stream_write(request, bytes);
}

/* Output leaves at the end of the loop's pass anyway, so only the head can be held back. */
static eddy_status flush(void *request)
{
    return begin(request);
}

static eddy_status finish(void *state)
{
    eddy_request *request = state;
    const eddy__request_output *output = &request->output;
    eddy_status status = begin(request);
    if (output->state == EDDY__REPLY_SENT)
        return EDDY_OK;
    EDDY_TRY(status);
    if (output->length != EDDY__LENGTH_UNKNOWN && output->sent != (uint64_t)output->length)
        return eddy_fail(EDDY_EPROTOCOL, "the body is not of the length that was announced");
    eddy__stream_end(request);
    return EDDY_OK;
}

void eddy__stream_promise(eddy_request *request, int status, const char *content_type,
                          int64_t length)
{
    if (eddy__reply_has_begun(request))
        return;
    eddy_reply_buffer(request, status, content_type);
    request->output.state = EDDY__REPLY_PROMISED;
    request->output.length = length;
    /* From here the client sets the pace, and the write timeout bounds a stall. */
    if (request->route->options.timeout == 0 && eddy_task_deadline() == request->deadline)
        eddy__task_set_deadline(request->task, EDDY_NEVER);
}

eddy_writer *eddy__stream_writer(eddy_request *request)
{
    static const eddy_writer_ops ops = {.write = write_bytes, .flush = flush, .finish = finish};
    return eddy_writer_new(&ops, request);
}

eddy_writer *eddy_reply_stream(eddy_request *request, int status, const char *content_type)
{
    eddy__stream_promise(request, status, content_type, EDDY__LENGTH_UNKNOWN);
    eddy_writer *writer = eddy__stream_writer(request);
    return eddy__reply_choose_gzip(request) ? eddy_gzip_writer(writer, 0) : writer;
}
