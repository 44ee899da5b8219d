/* The ways in which a connection leaves its loop: closing, aborting and moving to another. */
#include "net/conn_state.h"

#include <unistd.h>

/* The last output may stall for STALL_LIMIT and take WRITE_LIMIT in all. */
#define STALL_LIMIT EDDY_SECONDS(10)
#define WRITE_LIMIT EDDY_SECONDS(120)

/* Closing a socket while the peer still sends makes the kernel reset it, which can destroy a last
 * error message before the peer has read it. So input is read and dropped for this long. */
#define LINGER EDDY_SECONDS(2)

typedef struct eddy__farewell {
    eddy__conn *conn;
    eddy__alarm alarm;
    eddy__deferred at_loop_end;
    eddy_instant give_up_at;
    uint64_t sent_before;
    bool writing; /* and so keeping the loop alive */

    void (*detached)(void *arg);
    void *arg;
} farewell;

static void stop_writing(farewell *self)
{
    if (self->writing)
        eddy_loop_unref(self->conn->io.loop);
    self->writing = false;
}

static void forget_farewell(eddy__conn *conn)
{
    farewell *self = conn->farewell;
    if (self == NULL)
        return;
    stop_writing(self);
    eddy__alarm_stop(&self->alarm);
    eddy__deferred_cancel(&self->at_loop_end);
    free(self);
    conn->farewell = NULL;
}

static void destroy(eddy__conn *conn)
{
    close(conn->io.fd);
    eddy_buffer_free(&conn->input);
    eddy_buffer_free(&conn->output);
    eddy_buffer_free(&conn->sending);
    eddy__tls_free(conn->tls);
    free(conn);
}

static void release(eddy__conn *conn, eddy__conn_phase phase)
{
    conn->phase = phase;
    conn->handler = NULL;
    conn->attention_due = false;
    eddy__deferred_cancel(&conn->turn);
    if (!conn->io.releasing)
        eddy__io_release(&conn->io);
}

void eddy__conn_released(eddy__io *io)
{
    eddy__conn *conn = EDDY__OWNER(io, eddy__conn, io);
    if (conn->phase == EDDY__CONN_RELEASING) {
        destroy(conn);
        return;
    }
    farewell last = *conn->farewell;
    forget_farewell(conn);
    conn->phase = EDDY__CONN_DETACHED;
    io->loop = NULL;
    last.detached(last.arg);
}

void eddy__conn_abort(eddy__conn *conn)
{
    forget_farewell(conn);
    if (conn->phase == EDDY__CONN_DETACHED)
        destroy(conn);
    else
        release(conn, EDDY__CONN_RELEASING);
}

static void on_time_up(eddy__alarm *alarm)
{
    farewell *self = EDDY__OWNER(alarm, farewell, alarm);
    eddy_loop *loop = self->conn->io.loop;
    eddy_instant now = eddy_loop_now(loop);
    if (self->writing && self->conn->sent > self->sent_before && now < self->give_up_at) {
        self->sent_before = self->conn->sent;
        eddy__alarm_set(loop, alarm, now + STALL_LIMIT, on_time_up);
    } else {
        eddy__conn_abort(self->conn);
    }
}

static void on_loop_end(eddy__deferred *deferred)
{
    eddy__conn_abort(EDDY__OWNER(deferred, farewell, at_loop_end)->conn);
}

static void begin_farewell(eddy__conn *conn)
{
    eddy_loop *loop = conn->io.loop;
    eddy_instant now = eddy_loop_now(loop);
    farewell *self = conn->farewell = eddy__alloc(sizeof(*self));
    *self = (farewell){
        .conn = conn, .give_up_at = now + WRITE_LIMIT, .sent_before = conn->sent, .writing = true};
    eddy_loop_ref(loop);
    eddy__alarm_set(loop, &self->alarm, now + STALL_LIMIT, on_time_up);
    eddy__defer_to_end(loop, &self->at_loop_end, on_loop_end);
}

void eddy__conn_advance_close(eddy__conn *conn)
{
    bool written = !eddy__conn_has_output(conn);
    if (written &&
        (conn->wire_ended || conn->no_linger || conn->write_failed || !conn->io.is_socket)) {
        eddy__conn_abort(conn);
        return;
    }
    if (conn->farewell == NULL)
        begin_farewell(conn);
    if (written && conn->farewell->writing) {
        eddy_loop *loop = conn->io.loop;
        stop_writing(conn->farewell);
        eddy__alarm_set(loop, &conn->farewell->alarm, eddy_loop_now(loop) + LINGER, on_time_up);
    }
    if (!conn->io.receiving && !conn->wire_ended)
        eddy__io_receive(&conn->io);
}

void eddy__conn_expect_no_input(eddy__conn *conn)
{
    conn->no_linger = conn->tls == NULL; /* else a close_notify is still to come */
}

void eddy__conn_close(eddy__conn *conn)
{
    if (conn->phase >= EDDY__CONN_DETACHING) {
        eddy__conn_abort(conn);
    } else if (conn->phase == EDDY__CONN_OPEN) {
        conn->phase = EDDY__CONN_CLOSING;
        conn->ending = true;
        eddy__conn_attend_soon(conn);
    }
}

void eddy__conn_detach(eddy__conn *conn, void (*detached)(void *arg), void *arg)
{
    EDDY__ASSERT(conn->phase == EDDY__CONN_OPEN);
    conn->farewell = eddy__alloc(sizeof(farewell));
    *conn->farewell = (farewell){.conn = conn, .detached = detached, .arg = arg};
    release(conn, EDDY__CONN_DETACHING);
}

void eddy__conn_attach(eddy__conn *conn, eddy_loop *loop)
{
    EDDY__ASSERT(conn->phase == EDDY__CONN_DETACHED);
    conn->phase = EDDY__CONN_OPEN;
    conn->io.loop = loop;
    eddy__conn_attend_soon(conn);
}
