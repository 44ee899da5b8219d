/* LISTEN pins a session to its server, outside the pool's size. A lost one is replaced. */
#include "pg/call.h"

#include <eddy/log.h>

#define FIRST_PAUSE EDDY_MILLISECONDS(50)
#define LONGEST_PAUSE EDDY_SECONDS(1)

struct eddy_pg_listener {
    eddy__owned owned;
    eddy_pg *db;
    eddy_buffer statement;
    eddy__pg_call call; /* open for as long as the connection lasts */
    eddy_buffer payload;
};

static eddy_status connect_listener(eddy_pg_listener *listener)
{
    eddy__pg_call *call = &listener->call;
    const eddy_sql sql = EDDY_SQL(eddy_buffer_text(&listener->statement));
    EDDY_TRY(eddy__pg_call_script(listener->db, &sql, EDDY__PG_FOR_QUERIES, call));
    eddy_status status = eddy__pg_call_skip_reply(call);
    call->outstanding = true; /* so that the session is never used for anything else */
    return status == EDDY_OK ? status : eddy__pg_call_end(call, status);
}

void eddy_pg_listener_close(eddy_pg_listener *listener)
{
    if (listener == NULL)
        return;
    eddy__task_disown(&listener->owned);
    eddy__pg_call_end(&listener->call, EDDY_OK);
    eddy_buffer_free(&listener->statement);
    eddy_buffer_free(&listener->payload);
    free(listener);
}

static void release(eddy__owned *owned)
{
    eddy_pg_listener_close(EDDY__OWNER(owned, eddy_pg_listener, owned));
}

eddy_status eddy_pg_listen(eddy_pg *db, const char *channel, eddy_pg_listener **opened)
{
    enum {
        MAX_NAME = 63
    }; /* PostgreSQL would cut a longer one short */
    *opened = NULL;
    if (db != &db->pool->handle || db->pool->pgbouncer)
        return eddy_fail(EDDY_EINVAL,
                         "a listener needs a pool, and one that is not behind PgBouncer");
    if (channel[0] == '\0' || strlen(channel) > MAX_NAME)
        return eddy_fail(EDDY_EINVAL, "a channel's name must have from 1 to %d bytes", MAX_NAME);

    eddy_pg_listener *listener = EDDY__NEW(eddy_pg_listener);
    listener->db = db;
    eddy_buffer_append_text(&listener->statement, "LISTEN \"");
    for (const char *c = channel; *c != '\0'; c++)
        eddy_buffer_append(&listener->statement,
                           *c == '"' ? EDDY_LITERAL("\"\"") : (eddy_slice){c, 1});
    eddy_buffer_append_byte(&listener->statement, '"');
    eddy_status status = connect_listener(listener);
    if (status != EDDY_OK) {
        eddy_pg_listener_close(listener);
        return status;
    }
    eddy__task_own(&listener->owned, release);
    *opened = listener;
    return EDDY_OK;
}

static eddy_status reconnect(eddy_pg_listener *listener)
{
    for (eddy_duration pause = FIRST_PAUSE;;
         pause = pause < LONGEST_PAUSE / 2 ? pause * 2 : LONGEST_PAUSE) {
        if (listener->db->pool->draining)
            return eddy_fail(EDDY_ECLOSED, "the pool is draining");
        EDDY_TRY(eddy_task_sleep(pause));
        if (connect_listener(listener) == EDDY_OK)
            return EDDY_OK;
    }
}

static eddy_status receive(eddy_pg_listener *listener, eddy_pg_notification *notification)
{
    eddy__pg_message message;
    do {
        EDDY_TRY(eddy__pg_client_receive(listener->call.client, &message));
    } while (message.type != 'A');
    eddy__pg_cursor cursor = {.rest = message.body};
    notification->sender_pid = eddy__pg_read_u32(&cursor);
    eddy__pg_read_string(&cursor);
    listener->payload.len = 0;
    eddy_buffer_append(&listener->payload, eddy__pg_read_string(&cursor));
    notification->payload = eddy_buffer_text(&listener->payload);
    return EDDY_OK;
}

eddy_status eddy_pg_listener_next(eddy_pg_listener *listener, eddy_pg_notification *notification)
{
    *notification = (eddy_pg_notification){.payload = ""};
    if (listener->call.client != NULL) {
        eddy_status status = receive(listener, notification);
        if (status == EDDY_OK || listener->call.client->failure == EDDY_OK)
            return status;
        if (!listener->db->pool->draining)
            eddy_log(EDDY_LOG_WARNING, "%s was cut off: %s", eddy_buffer_text(&listener->statement),
                     eddy_last_error());
        eddy__pg_call_end(&listener->call, status);
    }
    EDDY_TRY(reconnect(listener));
    notification->missed = true;
    return EDDY_OK;
}
