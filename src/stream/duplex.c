#include "stream/duplex.h"

#include "stream/stream.h"
#include "task/task.h"

#include <inttypes.h>

enum {
    WRITE_PIECE = 128 * 1024
};

struct eddy__duplex {
    eddy__conn *conn; /* NULL once a pipe's writer has closed it */
    eddy__duplex_options options;
    unsigned references;
    eddy_buffer arrived, lent;
    uint64_t received;
    bool paused, input_ended, discarding, secured, all_sent;
    bool unflushed; /* written to since the last flush */
    bool has_reader, has_writer;
    eddy_task *reading, *writing;
    eddy__failure failure;
};

static void wake_both(eddy__duplex *duplex)
{
    eddy__task_wake(duplex->reading);
    eddy__task_wake(duplex->writing);
}

static void resume(eddy__duplex *duplex)
{
    if (duplex->paused && duplex->conn != NULL)
        eddy__conn_resume(duplex->conn);
    duplex->paused = false;
}

static void discard_input(eddy__duplex *duplex)
{
    duplex->discarding = true;
    resume(duplex);
}

void eddy__duplex_fail(eddy__duplex *duplex, eddy_status why)
{
    if (duplex == NULL)
        return;
    eddy__failure_keep(&duplex->failure, why);
    discard_input(duplex);
    wake_both(duplex);
}

static void fault(eddy__duplex *duplex, eddy_status why)
{
    eddy__duplex_fail(duplex, why);
    if (duplex->options.on_fault != NULL)
        duplex->options.on_fault(duplex->options.arg, why);
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__duplex *duplex = owner;
    const eddy__duplex_options *options = &duplex->options;
    if (duplex->discarding)
        return bytes.len;
    duplex->received += bytes.len;
    if (options->limit > 0 && duplex->received > options->limit) {
        fault(duplex, eddy_fail(EDDY_ELIMIT, "%s is over %" PRIu64 " bytes", options->name,
                                options->limit));
        return bytes.len;
    }
    eddy_buffer_append(&duplex->arrived, bytes);
    if (duplex->arrived.len > options->read_ahead) {
        eddy__conn_pause(duplex->conn);
        duplex->paused = true;
    }
    eddy__task_wake(duplex->reading);
    return bytes.len;
}

static void on_drain(void *owner)
{
    eddy__duplex *duplex = owner;
    duplex->all_sent = eddy__conn_unsent(duplex->conn) == 0;
    eddy__task_wake(duplex->writing);
}

static void on_end(void *owner, eddy_status why)
{
    eddy__duplex *duplex = owner;
    if (why == EDDY_EEOF)
        duplex->input_ended = true;
    else
        eddy__failure_keep(&duplex->failure, why);
    wake_both(duplex);
}

eddy__duplex *eddy__duplex_new(eddy__conn *conn, const eddy__duplex_options *options)
{
    static const eddy__conn_handler handler = {on_data, on_drain, on_end};
    eddy__duplex *duplex = EDDY__NEW(eddy__duplex);
    *duplex = (eddy__duplex){.conn = conn, .options = *options, .references = 1};
    eddy__conn_set_handler(conn, &handler, duplex);
    return duplex;
}

static void let_go(eddy__duplex *duplex)
{
    if (--duplex->references > 0)
        return;
    if (duplex->conn != NULL)
        eddy__conn_close(duplex->conn);
    eddy_buffer_free(&duplex->arrived);
    eddy_buffer_free(&duplex->lent);
    free(duplex->failure.message);
    free(duplex);
}

void eddy__duplex_release(eddy__duplex *duplex)
{
    if (duplex == NULL)
        return;
    duplex->options.on_fault = NULL;
    let_go(duplex);
}

static eddy_status park_as(eddy_task **role, const char *awaited)
{
    *role = eddy_task_current();
    eddy_status status = eddy__task_park(awaited);
    *role = NULL;
    return status;
}

static void on_secured(void *owner)
{
    eddy__duplex *duplex = owner;
    duplex->secured = true;
    wake_both(duplex);
}

eddy_status eddy__duplex_secure(eddy__duplex *duplex, eddy__tls_context *context, const char *host)
{
    eddy__conn_start_tls(duplex->conn, context, host, on_secured);
    while (!duplex->secured) {
        EDDY_TRY(eddy__failure_repeat(&duplex->failure));
        if (duplex->input_ended)
            return eddy_fail(EDDY_ETLS, "the peer hung up during the TLS handshake");
        EDDY_TRY(park_as(&duplex->reading, "a TLS handshake"));
    }
    return EDDY_OK;
}

static eddy_status duplex_next(void *state, eddy_slice *chunk)
{
    eddy__duplex *duplex = state;
    EDDY_TRY(eddy__task_may_wait(duplex->options.name));
    while (duplex->arrived.len == 0) {
        /* What came before a hang-up is still worth reading. */
        if (duplex->discarding || eddy__conn_unread(duplex->conn).len == 0) {
            EDDY_TRY(eddy__failure_repeat(&duplex->failure));
            if (duplex->input_ended)
                return EDDY_EEOF;
        }
        EDDY_TRY(park_as(&duplex->reading, duplex->options.name));
    }
    /* Input goes on arriving while the caller works on the chunk, so it needs the other buffer. */
    eddy_buffer full = duplex->arrived;
    duplex->arrived = duplex->lent;
    duplex->arrived.len = 0;
    duplex->lent = full;
    *chunk = eddy_buffer_slice(&full);
    resume(duplex);
    return EDDY_OK;
}

static void reader_close(void *state, eddy_status why)
{
    (void)why;
    discard_input(state);
    let_go(state);
}

eddy_reader *eddy__duplex_reader(eddy__duplex *duplex)
{
    static const eddy_reader_ops ops = {duplex_next, reader_close};
    EDDY__ASSERT(!duplex->has_reader);
    duplex->has_reader = true;
    duplex->references++;
    return eddy_reader_new(&ops, duplex);
}

static eddy_status duplex_write(void *state, eddy_slice bytes)
{
    eddy__duplex *duplex = state;
    EDDY_TRY(eddy__task_may_wait(duplex->options.name));
    duplex->unflushed = true;
    while (bytes.len > 0) {
        EDDY_TRY(eddy__failure_repeat(&duplex->failure));
        if (eddy__conn_is_congested(duplex->conn)) {
            EDDY_TRY(park_as(&duplex->writing, duplex->options.name));
            continue;
        }
        eddy_slice piece = eddy_slice_first(bytes, WRITE_PIECE);
        eddy__conn_write(duplex->conn, piece);
        bytes = eddy_slice_skip(bytes, piece.len);
    }
    return EDDY_OK;
}

static eddy_status duplex_flush(void *state)
{
    eddy__duplex *duplex = state;
    /* Only a drain tells sent output from output that a broken connection has dropped. */
    for (duplex->all_sent = !duplex->unflushed; !duplex->all_sent;) {
        EDDY_TRY(eddy__failure_repeat(&duplex->failure));
        eddy__conn_await_flush(duplex->conn);
        EDDY_TRY(park_as(&duplex->writing, duplex->options.name));
    }
    duplex->unflushed = false;
    return EDDY_OK;
}

static void abandon_output(eddy__duplex *duplex, eddy_status why)
{
    if (duplex->failure.status == EDDY_OK)
        fault(duplex, eddy_fail(why, "writing to %s was abandoned", duplex->options.name));
    /* A reset tells the peer that what it has is incomplete. */
    if (!duplex->options.is_pipe && (duplex->unflushed || why != EDDY_ECANCELED))
        setsockopt(eddy__conn_fd(duplex->conn), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    discard_input(duplex);
    eddy__conn_abort(duplex->conn);
    duplex->conn = NULL;
}

static void writer_close(void *state, eddy_status why)
{
    eddy__duplex *duplex = state;
    if (why != EDDY_OK) {
        abandon_output(duplex, why);
    } else if (duplex->options.is_pipe) {
        eddy__conn_close(duplex->conn);
        duplex->conn = NULL;
    } else {
        eddy__conn_shutdown(duplex->conn);
    }
    let_go(duplex);
}

eddy_writer *eddy__duplex_writer(eddy__duplex *duplex)
{
    static const eddy_writer_ops ops = {duplex_write, duplex_flush, duplex_flush, writer_close};
    EDDY__ASSERT(!duplex->has_writer);
    duplex->has_writer = true;
    duplex->references++;
    return eddy_writer_new(&ops, duplex);
}

bool eddy__duplex_has_writer(const eddy__duplex *duplex)
{
    return duplex != NULL && duplex->has_writer;
}

bool eddy__duplex_has_peer(const eddy__duplex *duplex)
{
    return !duplex->input_ended && !duplex->paused;
}
