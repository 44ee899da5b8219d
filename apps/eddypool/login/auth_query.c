#include "login/auth_query.h"

#include "login/userlist.h"
#include "loop/loop.h"
#include "pgwire/decode.h"

enum {
    REPLY_MESSAGE_LIMIT = 2 * SECRET_LIMIT,
};

struct auth_query {
    eddy__session *session;
    eddy_buffer request, reply;
    eddy__deferred next_step; /* a session's callbacks may not call it */

    bool finished;
    enum auth_query_outcome outcome;
    char *text;
    void (*done)(void *arg, enum auth_query_outcome outcome, const char *text);
    void *arg;
};

static void step(eddy__deferred *deferred)
{
    struct auth_query *query = EDDY__OWNER(deferred, struct auth_query, next_step);
    if (query->finished) {
        query->done(query->arg, query->outcome, query->text);
        return;
    }
    bool blocked;
    eddy_slice request = eddy_buffer_slice(&query->request);
    if (request.len != 0)
        eddy_buffer_consume(&query->request, eddy__session_feed(query->session, request, &blocked));
}

static void schedule(void *owner)
{
    struct auth_query *query = owner;
    eddy__defer(eddy_loop_current(), &query->next_step, step);
}

static void set_outcome(struct auth_query *query, enum auth_query_outcome outcome, eddy_slice text)
{
    if (query->finished || query->outcome == AUTH_QUERY_FAULT)
        return;
    eddy__secret_free(query->text);
    query->outcome = outcome;
    query->text = text.data ? eddy__copy(text) : NULL;
}

static void finish(struct auth_query *query)
{
    query->finished = true;
    schedule(query);
}

static void take_message(struct auth_query *query, const eddy__pg_message *message)
{
    eddy_slice columns[2];
    eddy__pg_error error;
    if (message->type == 'Z') {
        finish(query);
    } else if (message->type == 'E') {
        eddy__pg_decode_error(message->body, &error);
        eddy_fail(EDDY_ESQL, "error response from auth_query: %.*s",
                  EDDY_SLICE_ARGS(error.message));
        set_outcome(query, AUTH_QUERY_FAULT, eddy_slice_of(eddy_last_error()));
    } else if (message->type == 'D') {
        if (!eddy__pg_decode_row(message->body, columns, EDDY__COUNT(columns)))
            set_outcome(query, AUTH_QUERY_FAULT,
                        EDDY_LITERAL("expected 2 columns from auth_query"));
        else if (columns[0].data != NULL) /* a function that finds nobody gives a row of NULLs */
            set_outcome(query, AUTH_QUERY_FOUND, columns[1]);
    }
}

static bool on_reply(void *owner, eddy_slice bytes)
{
    struct auth_query *query = owner;
    if (query->finished)
        return false;
    eddy_buffer_append(&query->reply, bytes);
    for (;;) {
        eddy__pg_message message;
        eddy__pg_framing framing =
            eddy__pg_peek(eddy_buffer_slice(&query->reply), REPLY_MESSAGE_LIMIT, &message);
        if (framing == EDDY__PG_BAD_SIZE) {
            set_outcome(query, AUTH_QUERY_FAULT, EDDY_LITERAL("auth_query's answer is too long"));
            finish(query);
        }
        if (framing != EDDY__PG_WHOLE)
            return true;
        take_message(query, &message);
        explicit_bzero(query->reply.data, message.size);
        eddy_buffer_consume(&query->reply, message.size);
    }
}

static void on_end(void *owner, const eddy__session_end *end)
{
    set_outcome(owner, AUTH_QUERY_NO_SERVER, eddy_slice_of(end->message));
    finish(owner);
}

struct auth_query *auth_query_start(eddy__pool *pool, const char *sql, const char *user,
                                    void (*done)(void *arg, enum auth_query_outcome outcome,
                                                 const char *text),
                                    void *arg)
{
    static const eddy__session_options options = {.mode = EDDY__MODE_TRANSACTION,
                                                  .skip_greeting = true};
    static const eddy__session_handler handler = {
        .on_reply = on_reply, .on_hungry = schedule, .on_end = on_end};

    struct auth_query *query = EDDY__NEW(struct auth_query);
    *query = (struct auth_query){.outcome = AUTH_QUERY_NO_USER, .done = done, .arg = arg};
    query->session = eddy__session_new(&(eddy__session_config){
        .pool = pool, .options = &options, .handler = &handler, .owner = query});

    eddy_slice unnamed = EDDY_LITERAL(""), name = eddy_slice_of(user);
    eddy__pg_put_parse(&query->request, unnamed, eddy_slice_of(sql), NULL, 0);
    eddy__pg_put_bind(&query->request, unnamed, &name, 1);
    eddy__pg_put_execute(&query->request, unnamed, 0);
    eddy__pg_put_sync(&query->request);
    schedule(query);
    return query;
}

void auth_query_free(struct auth_query *query)
{
    eddy__session_free(query->session);
    eddy__deferred_cancel(&query->next_step);
    eddy_buffer_free(&query->request);
    eddy_buffer_free(&query->reply);
    eddy__secret_free(query->text);
    free(query);
}
