/* COPY as a reader and as a writer. */
#include "pg/call.h"
#include "pgwire/encode.h"

enum {
    CHUNK = 64 * 1024
};

struct copy {
    eddy__pg_call call;
    eddy_buffer chunk; /* the server's messages are one row each, and the writer's may be less */
};

static void close_copy(void *state, eddy_status why)
{
    (void)why;
    struct copy *copy = state;
    eddy__pg_call_abandon(&copy->call);
    eddy_buffer_free(&copy->chunk);
    free(copy);
}

static eddy_status start(eddy_pg *db, const eddy_sql *sql, char response, eddy__pg_call *call)
{
    eddy__pg_message message;
    EDDY_TRY(eddy__pg_call_script(db, sql, EDDY__PG_FOR_STREAM, call));
    EDDY_TRY(eddy__pg_call_next(call, &message));
    if (message.type != response)
        return eddy_fail(EDDY_EINVAL, "the statement is not COPY ... %s",
                         response == 'G' ? "FROM STDIN" : "TO STDOUT");
    return EDDY_OK;
}

static eddy_status open_copy(eddy_pg *db, const eddy_sql *sql, char response, struct copy **copy)
{
    *copy = EDDY__NEW(struct copy);
    eddy_status status = start(db, sql, response, &(*copy)->call);
    if (status != EDDY_OK)
        close_copy(*copy, eddy__pg_call_end(&(*copy)->call, status));
    return status;
}

/* The rows that have come behind the first join it in one chunk. */
static eddy_status read_data(void *state, eddy_slice *chunk)
{
    struct copy *copy = state;
    copy->chunk.len = 0;
    EDDY_TRY(eddy__pg_call_pull(&copy->call, 'd', chunk));
    eddy_buffer_append(&copy->chunk, *chunk);

    eddy_buffer *in = &copy->call.client->in;
    eddy_slice rest = eddy_buffer_slice(in);
    eddy__pg_message row;
    while (copy->chunk.len < CHUNK && eddy__pg_peek(rest, CHUNK, &row) == EDDY__PG_WHOLE &&
           row.type == 'd') {
        eddy_buffer_append(&copy->chunk, row.body);
        rest = eddy_slice_skip(rest, row.size);
    }
    eddy_buffer_consume(in, in->len - rest.len);
    *chunk = eddy_buffer_slice(&copy->chunk);
    return EDDY_OK;
}

eddy_status eddy_pg_copy_out(eddy_pg *db, eddy_sql sql, eddy_reader **reader)
{
    static const eddy_reader_ops operations = {read_data, close_copy};
    *reader = NULL;
    struct copy *copy;
    EDDY_TRY(open_copy(db, &sql, 'H', &copy));
    *reader = eddy_reader_new(&operations, copy);
    return EDDY_OK;
}

/* The server may refuse a row at any time, and its notices must be read or it stops reading. */
static eddy_status send_queued(eddy__pg_call *call)
{
    eddy__pg_client *client = call->client;
    eddy__pg_message message;
    while (client->out.len > 0) {
        EDDY_TRY(eddy__pg_client_flush(client));
        if (!eddy__pg_client_has_message(client))
            continue;
        if (client->in.data[0] == 'E')
            return eddy__pg_call_next(call, &message);
        EDDY_TRY(eddy__pg_client_receive(client, &message));
    }
    return EDDY_OK;
}

static eddy_status send_data(struct copy *copy, eddy_slice data)
{
    EDDY_TRY(eddy__pg_call_check_open(&copy->call));
    if (data.len > 0)
        eddy__pg_put_message(&copy->call.client->out, 'd', data);
    copy->chunk.len = 0;
    eddy_status status = send_queued(&copy->call);
    return status == EDDY_OK ? status : eddy__pg_call_end(&copy->call, status);
}

static eddy_status flush_data(void *state)
{
    struct copy *copy = state;
    return send_data(copy, eddy_buffer_slice(&copy->chunk));
}

/* Small writes are gathered. A large one is a message as it is. */
static eddy_status write_data(void *state, eddy_slice bytes)
{
    struct copy *copy = state;
    while (bytes.len > 0) {
        eddy_slice part = eddy_slice_first(bytes, CHUNK - copy->chunk.len);
        bytes = eddy_slice_skip(bytes, part.len);
        if (copy->chunk.len == 0 && part.len >= CHUNK / 4)
            EDDY_TRY(send_data(copy, part));
        else
            eddy_buffer_append(&copy->chunk, part);
        if (copy->chunk.len == CHUNK)
            EDDY_TRY(flush_data(copy));
    }
    return EDDY_OK;
}

static eddy_status finish_data(void *state)
{
    struct copy *copy = state;
    EDDY_TRY(flush_data(copy));
    eddy__pg_put_empty(&copy->call.client->out, 'c');
    copy->call.copying_in = false;
    return eddy__pg_call_end(&copy->call, eddy__pg_call_skip_reply(&copy->call));
}

eddy_status eddy_pg_copy_in(eddy_pg *db, eddy_sql sql, eddy_writer **writer)
{
    static const eddy_writer_ops operations = {write_data, flush_data, finish_data, close_copy};
    *writer = NULL;
    struct copy *copy;
    EDDY_TRY(open_copy(db, &sql, 'G', &copy));
    *writer = eddy_writer_new(&operations, copy);
    return EDDY_OK;
}
