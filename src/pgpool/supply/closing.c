/* Cancelling a server's query, and closing a server. It keeps its places until PostgreSQL closes
 * its end, which a backend does last of all, so that the caps hold as the server sees them too. */
#include "pgpool/supply/caps.h"
#include "pgpool/supply/host.h"
#include "pgpool/supply/member.h"
#include "pgpool/supply/parameters.h"

#include <poll.h>

static const eddy_duration CLOSING_LIMIT = EDDY_SECONDS(2);
static const eddy_duration CANCEL_INTERVAL = EDDY_MILLISECONDS(250);

typedef struct eddy__cancel {
    eddy__uplink uplink;
    eddy__member *member;
    bool repeat; /* it was asked for again, perhaps for a later query */
} eddy__cancel;

static void send_cancel(eddy__member *member);

static void drop_cancel(eddy__member *member)
{
    if (member->cancel == NULL)
        return;
    eddy__uplink_clear(&member->cancel->uplink, false);
    free(member->cancel);
    member->cancel = NULL;
    eddy__tally(&member->shelf->cancels, -1);
}

static void destroy(eddy__member *member)
{
    eddy__pool *pool = member->source->pool;
    drop_cancel(member);
    eddy__tally(&member->shelf->in_state[member->state], -1);
    eddy__link_remove(&member->shelf_link);
    member->uplink.host->servers--;

    eddy__supply_lock();
    eddy__caps_leave_locked(member);
    if (pool->freed && pool->members == 0)
        eddy__pool_announce_locked(pool);
    eddy__supply_unlock();

    eddy_loop_unref(member->uplink.loop);
    eddy__uplink_clear(&member->uplink, false);
    eddy__parameters_free(&member->greeting);
    free(member);
    eddy__pool_unref(pool);
}

static void on_cancel_done(eddy__uplink *uplink, const eddy__failure *failure)
{
    eddy__cancel *cancel = EDDY__OWNER(uplink, eddy__cancel, uplink);
    eddy__member *member = cancel->member;
    eddy__server *server = &member->uplink.server;
    bool repeat = cancel->repeat && failure == NULL;
    if (failure) {
        eddy__member_log(member, EDDY_LOG_WARNING, "failed to send cancel request: %s",
                         failure->message);
        eddy__server_retire(server, "failed to send cancel request");
    }
    drop_cancel(member);

    if (member->state == EDDY__MEMBER_AWAITING_CANCEL) {
        eddy__member_recycle(member);
    } else if (member->state == EDDY__MEMBER_CLOSING) {
        if (server->conn == NULL || member->closing_unheard)
            destroy(member);
    } else if (repeat) {
        send_cancel(member);
    } else if (member->on_canceled) {
        member->on_canceled(server->holder, server);
    }
}

static void send_cancel(eddy__member *member)
{
    if (member->cancel) {
        member->cancel->repeat = true;
        return;
    }
    const eddy__uplink *target = &member->uplink;
    member->cancel = EDDY__NEW(eddy__cancel);
    member->cancel->member = member;
    eddy__tally(&member->shelf->cancels, 1);
    eddy__uplink_init(&member->cancel->uplink, target->loop, target->route, target->host);
    eddy__uplink_send_cancel(&member->cancel->uplink, target, on_cancel_done);
}

void eddy__server_cancel(eddy__server *server, void (*done)(void *holder, eddy__server *server))
{
    eddy__member *member = eddy__member_of(server);
    member->on_canceled = done;
    send_cancel(member);
}

bool eddy__server_is_being_canceled(const eddy__server *server)
{
    return eddy__member_of(server)->cancel != NULL;
}

static size_t ignore_data(void *owner, eddy_slice bytes)
{
    (void)owner;
    return bytes.len;
}

/* If only the link broke, the query runs on until the cancel reaches it. */
static void on_backend_gone(void *owner, eddy_status why)
{
    (void)why;
    eddy__member *member = owner;
    eddy__conn_abort(member->uplink.server.conn);
    member->uplink.server.conn = NULL;
    if (member->cancel == NULL)
        destroy(member);
}

/* The borrower may have been told of the end already, and that is told only once. */
static bool peer_has_closed(const eddy__conn *conn)
{
    struct pollfd probe = {.fd = eddy__conn_fd(conn), .events = POLLRDHUP};
    return poll(&probe, 1, 0) > 0;
}

static void await_backend(eddy__alarm *alarm)
{
    eddy__member *member = EDDY__OWNER(alarm, eddy__member, uplink.alarm);
    eddy__conn *conn = member->uplink.server.conn;
    eddy_instant now = eddy_loop_now(member->uplink.loop);
    if (now >= member->closing_deadline || (conn == NULL && member->cancel == NULL)) {
        destroy(member);
        return;
    }
    eddy__alarm_set(member->uplink.loop, alarm, now + CANCEL_INTERVAL, await_backend);
    /* A cancel that comes between two statements does nothing, so it is repeated. */
    if (conn && member->closing_busy)
        send_cancel(member);
    if (conn && peer_has_closed(conn))
        on_backend_gone(member, EDDY_EEOF);
}

static void say_goodbye(eddy__member *member)
{
    static const eddy__conn_handler handler = {.on_data = ignore_data, .on_end = on_backend_gone};
    eddy__conn *conn = member->uplink.server.conn;
    if (conn == NULL)
        return;
    eddy__conn_set_handler(conn, &handler, member);
    eddy__conn_resume(conn);
    if (!member->closing_busy)
        eddy__pg_put_empty(eddy__conn_output(conn), 'X');
    eddy__conn_shutdown(conn);
}

static void forget_borrower(eddy__member *member)
{
    eddy__server *server = &member->uplink.server;
    eddy__slot slot = server->borrower;
    server->borrower = (eddy__slot){0};
    server->holder_handler = NULL;
    server->holder = NULL;
    if (slot.state)
        slot.destroy(slot.state);
    if (member->dedicated_to)
        member->dedicated_to->opening = NULL;
    member->dedicated_to = NULL;
}

void eddy__member_close(eddy__member *member, const char *reason, unsigned flags)
{
    if (member->state == EDDY__MEMBER_CLOSING)
        return;
    eddy__uplink *uplink = &member->uplink;
    eddy__branch *branch = member->shelf->branch;
    eddy_instant now = eddy_loop_now(uplink->loop);
    eddy__branch_refresh(branch);
    if (branch->route->options.log_disconnections)
        eddy__member_log(member, EDDY_LOG_INFO, "closing because: %s (age=%llds)", reason,
                         (long long)((now - member->opened_at) / EDDY_SECONDS(1)));
    if (member->ready_at != 0) {
        eddy__pool_count(&branch->local, EDDY__COUNT_CLOSES, 1);
        eddy__member_emit(member, EDDY__POOL_REMOVE, reason);
    }
    eddy__member_report_answers(member);
    if (flags & EDDY__DISCARD_HOST_FAULT)
        eddy__host_note_fault(uplink->host, branch, reason);

    member->closing_busy = (flags & EDDY__DISCARD_BUSY) || uplink->querying;
    member->closing_unheard = flags & EDDY__DISCARD_HOST_FAULT;
    eddy__uplink_interrupt(uplink);
    forget_borrower(member);
    eddy__server_unpin(&uplink->server);
    eddy__member_enter(member, EDDY__MEMBER_CLOSING);
    eddy__supply_lock();
    member->retired = "closing";
    member->source->was_evicted = member->evicted_for != NULL;
    eddy__caps_count_locked(member, true, false, false);
    eddy__supply_unlock();

    say_goodbye(member);
    bool hurry = (flags & EDDY__CLOSE_QUICKLY) ||
                 (branch->drain_deadline != 0 && now >= branch->drain_deadline);
    member->closing_deadline = now + (hurry ? CANCEL_INTERVAL : CLOSING_LIMIT);
    eddy_loop_ref(uplink->loop);
    eddy__alarm_set(uplink->loop, &uplink->alarm, now, await_backend);
}

void eddy__server_discard(eddy__server *server, const char *reason, unsigned flags)
{
    eddy__member_close(eddy__member_of(server), reason, flags);
}

void eddy__member_revoke(eddy__member *member, const char *reason)
{
    eddy__server *server = &member->uplink.server;
    bool lent = member->state == EDDY__MEMBER_LENT;
    if (lent && server->holder_handler)
        server->holder_handler->revoke(server->holder, server, reason);
    eddy__member_close(member, reason, lent ? EDDY__DISCARD_BUSY : 0);
}

void eddy__member_abandon(eddy__member *member)
{
    eddy__member_revoke(member, "pooler is shutting down");
    if (member->uplink.server.conn && !member->closing_busy) {
        eddy__conn_close(member->uplink.server.conn);
        member->uplink.server.conn = NULL;
    }
    destroy(member);
}
