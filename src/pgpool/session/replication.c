/* A replication session has a connection to itself, opened with its own start-up parameters, and
 * its bytes are relayed unread. */
#include "pgpool/session/state.h"

#include <stdio.h>

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__session *session = owner;
    eddy__session_reply(session, bytes);
    if (session->congested)
        eddy__conn_pause(session->replicating->conn);
    return bytes.len;
}

static void on_drain(void *owner)
{
    eddy__session_advance(owner);
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    eddy__session *session = owner;
    eddy__session_reply(session, eddy__conn_unread(session->replicating->conn));
    eddy__session_fail(session, EDDY_ECLOSED, "08P01", "server conn crashed?");
}

static void revoke_server(void *holder, eddy__server *server, const char *reason)
{
    (void)server;
    eddy__session *session = holder;
    session->replicating = NULL;
    eddy__session_fail(session, EDDY_ECLOSED, "08P01", reason);
}

static bool describe(void *holder, eddy_buffer *who, eddy_buffer *statement)
{
    (void)statement;
    eddy__session_describe(holder, who);
    return false;
}

static void granted(eddy__waiter *waiter, eddy__server *server)
{
    static const eddy__holder_handler holder_handler = {revoke_server, describe};
    static const eddy__conn_handler conn_handler = {on_data, on_drain, on_end};
    eddy__session *session = EDDY__OWNER(waiter, eddy__session, waiter);
    session->replicating = server;
    session->phase = EDDY__PHASE_REPLICATING;
    server->holder_handler = &holder_handler;
    server->holder = session;
    eddy__conn_set_handler(server->conn, &conn_handler, session);

    eddy__settings *reported = eddy__settings_of_parameters(&server->parameters);
    eddy__session_show(session, reported);
    eddy__atom_release(reported);
    session->greeted = true;
    session->handler->on_ready(session->owner);
    eddy__session_advance(session);
}

/* In a start-up packet these are no settings: they would replace the pool's own role or database.
 */
static bool refuse_login_parameters(eddy__session *session)
{
    static const char *const names[] = {"user", "database", "replication", "options"};
    for (size_t i = 0; i < EDDY__COUNT(names); i++) {
        if (eddy__settings_get(session->startup, names[i]) == NULL)
            continue;
        char text[64];
        (void)snprintf(text, sizeof(text), "unrecognized configuration parameter \"%s\"", names[i]);
        eddy__session_fail(session, EDDY_EPROTOCOL, "42704", text);
        return true;
    }
    return false;
}

void eddy__replication_start(eddy__session *session, const char *kind)
{
    if (refuse_login_parameters(session))
        return;
    eddy_slice rest = eddy__atom_bytes(session->startup);
    /* No pair is shorter than two bytes. */
    eddy__pg_parameter *parameters = eddy__zalloc(rest.len / 2 + 2, sizeof(*parameters));
    size_t count = 0;
    parameters[count++] = (eddy__pg_parameter){"replication", kind};
    while (eddy__settings_next(&rest, &parameters[count].name, &parameters[count].value))
        count++;

    session->replication = true;
    session->phase = EDDY__PHASE_QUEUED;
    session->waiter.granted = granted;
    session->waiter.failed = eddy__session_refused;
    eddy__pool_acquire_dedicated(session->desk->local, &session->waiter, parameters, count);
    free(parameters);
}

size_t eddy__replication_feed(eddy__session *session, eddy_slice bytes, bool *blocked)
{
    *blocked = !eddy__session_can_take(session);
    if (*blocked)
        return 0;
    eddy__conn_write(session->replicating->conn, bytes);
    return bytes.len;
}

void eddy__replication_stop(eddy__session *session)
{
    if (session->replicating != NULL)
        eddy__server_discard(session->replicating, "replication client was closed",
                             EDDY__DISCARD_BUSY);
    session->replicating = NULL;
}
