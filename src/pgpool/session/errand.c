/* The queries that the pool runs on a server for itself, unseen by any client. */
#include "pgpool/session/backend.h"

#define ERRAND_TIMEOUT EDDY_SECONDS(15)

enum {
    /* A client's statement_timeout or a late cancel can fail a query that is otherwise fine. */
    ATTEMPT_LIMIT = 4,
    MESSAGE_LIMIT = 64 * 1024 * 1024,
};

typedef void (*step_fn)(eddy__backend *backend, const eddy__errand_result *result);

void eddy__backend_abandon_errand(eddy__backend *backend)
{
    eddy__alarm_stop(&backend->errand_alarm);
}

static void report(eddy__backend *backend, const eddy__errand_result *result)
{
    backend->errand_handler->done(backend->server->holder, result);
}

static void lose(eddy__backend *backend, const char *why, bool host_fault)
{
    eddy__alarm_stop(&backend->errand_alarm);
    report(backend, &(eddy__errand_result){true, host_fault, "08P01", why});
}

static void finish(eddy__backend *backend)
{
    eddy__alarm_stop(&backend->errand_alarm);
    /* The step may start another errand, or give the server away. */
    eddy_buffer error = backend->errand_error;
    backend->errand_error = (eddy_buffer){0};
    eddy__errand_result result = {0};
    if (error.len > 0) {
        result.sqlstate = error.data;
        result.message = error.data + strlen(error.data) + 1;
    }
    backend->errand_step(backend, &result);
    eddy_buffer_free(&error);
}

static void keep_error(eddy__backend *backend, eddy_slice body)
{
    eddy__pg_error error = {0};
    eddy__pg_decode_error(body, &error);
    backend->errand_error.len = 0;
    /* This cannot be changed once any client has used a temporary table here. */
    backend->spoiled = eddy_slice_is(error.routine, "call_int_check_hook") &&
                       error.message.len > 0 && strstr(error.message.data, "temp_buffers") != NULL;
    eddy__pg_put_string(&backend->errand_error,
                        error.sqlstate.len ? error.sqlstate : EDDY_LITERAL("XX000"));
    eddy__pg_put_string(&backend->errand_error, error.message);
}

static size_t on_data(void *owner, eddy_slice bytes)
{
    eddy__backend *backend = owner;
    eddy_slice rest = bytes;
    eddy__pg_message message;
    eddy__pg_framing framing;
    while ((framing = eddy__pg_peek(rest, MESSAGE_LIMIT, &message)) == EDDY__PG_WHOLE) {
        eddy_slice whole = eddy_slice_first(rest, message.size);
        rest = eddy_slice_skip(rest, message.size);
        if (message.type == 'D') {
            eddy__inquiry_take_row(&backend->inquiry, message.body);
        } else if (message.type == 'S') {
            eddy__backend_take_parameter(backend, message.body);
        } else if (message.type == 'E') {
            keep_error(backend, message.body);
        } else if (message.type == 'A' && backend->errand_handler->notified != NULL) {
            backend->errand_handler->notified(backend->server->holder, whole);
        } else if (message.type == 'Z') {
            if (eddy_slice_is(message.body, "I"))
                finish(backend);
            else
                lose(backend, "server stayed in a transaction", false);
            return bytes.len - rest.len;
        }
    }
    if (framing == EDDY__PG_BAD_SIZE)
        lose(backend, "bad packet from server", true);
    return bytes.len - rest.len;
}

static void on_end(void *owner, eddy_status why)
{
    (void)why;
    eddy__backend *backend = owner;
    lose(backend, "server conn crashed?", backend->errand_error.len == 0);
}

static void on_timeout(eddy__alarm *alarm)
{
    lose(EDDY__OWNER(alarm, eddy__backend, errand_alarm), "server does not answer", true);
}

/* Opens a Query, whose text the caller appends to the returned buffer. */
static eddy_buffer *begin(eddy__backend *backend, size_t *mark)
{
    eddy_buffer *out = eddy__conn_output(backend->server->conn);
    eddy__cache_take_closes(&backend->cache, out);
    *mark = eddy__pg_begin(out, 'Q');
    return out;
}

static void run(eddy__backend *backend, size_t mark, step_fn step)
{
    static const eddy__conn_handler handler = {.on_data = on_data, .on_end = on_end};
    eddy__conn *conn = backend->server->conn;
    eddy_buffer *out = eddy__conn_output(conn);
    eddy_buffer_append_byte(out, '\0');
    eddy__pg_end(out, mark);

    backend->unnamed = EDDY__UNNAMED_NONE;
    backend->errand_step = step;
    backend->attempts++;
    eddy__conn_set_handler(conn, &handler, backend);
    eddy__conn_resume(conn);
    eddy_loop *loop = eddy__conn_loop(conn);
    eddy__alarm_set(loop, &backend->errand_alarm, eddy_loop_now(loop) + ERRAND_TIMEOUT, on_timeout);
}

static bool was_interrupted(const eddy__errand_result *result)
{
    return strcmp(result->sqlstate, "57014") == 0;
}

static void ask(eddy__backend *backend, bool find_defaults, step_fn step)
{
    size_t mark;
    eddy__inquiry_put_query(&backend->inquiry, begin(backend, &mark), find_defaults);
    run(backend, mark, step);
}

static void inquired(eddy__backend *backend, const eddy__errand_result *result)
{
    if (result->sqlstate != NULL &&
        backend->attempts < (was_interrupted(result) ? ATTEMPT_LIMIT : 2))
        ask(backend, false, inquired);
    else
        report(backend, result);
}

void eddy__backend_inquire(eddy__backend *backend, const eddy__errand_handler *handler)
{
    backend->errand_handler = handler;
    backend->attempts = 0;
    ask(backend, true, inquired);
}

static void change_settings(eddy__backend *backend, eddy__transition way);

static void changed_settings(eddy__backend *backend, const eddy__errand_result *result)
{
    bool has_identity = eddy__settings_get(backend->dressed_for, "role") != NULL ||
                        eddy__settings_get(backend->dressed_for, "session_authorization") != NULL;
    if (result->sqlstate == NULL) {
        eddy__backend_assume(backend, backend->dressed_for);
        report(backend, result);
    } else if (was_interrupted(result) && backend->attempts < ATTEMPT_LIMIT) {
        change_settings(backend, backend->way);
    } else if (backend->way == EDDY__BY_DIFFERENCE && backend->settings != NULL) {
        change_settings(backend, EDDY__BY_RESET);
    } else if (backend->way != EDDY__BY_RESET_AND_IDENTITY_FIRST && has_identity) {
        change_settings(backend, EDDY__BY_RESET_AND_IDENTITY_FIRST);
    } else {
        report(backend, result);
    }
}

static void change_settings(eddy__backend *backend, eddy__transition way)
{
    size_t mark;
    backend->way = way;
    eddy__settings *wanted = eddy__settings_overlay(backend->baseline, backend->dressed_for);
    eddy__sql_put_transition(begin(backend, &mark), backend->settings, wanted, way);
    eddy__atom_release(wanted);
    run(backend, mark, changed_settings);
}

static void learned_baseline(eddy__backend *backend, const eddy__errand_result *result)
{
    if (result->sqlstate == NULL) {
        eddy__atom_move(&backend->baseline,
                        eddy__atom_of(eddy_buffer_slice(&backend->inquiry.values)));
        eddy__atom_assign(&backend->settings, backend->baseline);
        backend->baseline_known = true;
    }
    eddy__inquiry_clear(&backend->inquiry);
    backend->attempts = 0;
    if (result->sqlstate == NULL)
        change_settings(backend, EDDY__BY_DIFFERENCE);
    else
        report(backend, result);
}

/* Reads back what connect_query has set, since a RESET must return to it. */
static void learn_baseline(eddy__backend *backend)
{
    eddy__backend_reported(backend);
    eddy__effects effects =
        eddy__effects_of(eddy_slice_of(backend->server->connect_query), backend->dialect);
    for (const eddy__action *action = effects.actions;
         action != NULL && action < effects.actions + effects.action_count; action++)
        if (action->name != NULL && !action->local &&
            (action->kind == EDDY__ACTION_SET || action->kind == EDDY__ACTION_CALL_SET))
            eddy__inquiry_touch(&backend->inquiry, action->name, EDDY__TOUCH_SET);
    eddy__effects_free(&effects);
    backend->inquiry.all_listed = true;
    ask(backend, false, learned_baseline);
}

void eddy__backend_dress(eddy__backend *backend, eddy__settings *client,
                         const eddy__errand_handler *handler)
{
    backend->errand_handler = handler;
    backend->attempts = 0;
    backend->dressed = false;
    eddy__atom_assign(&backend->dressed_for, client);
    if (backend->baseline_known)
        change_settings(backend, EDDY__BY_DIFFERENCE);
    else
        learn_baseline(backend);
}

void eddy__backend_roll_back(eddy__backend *backend, const eddy__errand_handler *handler)
{
    size_t mark;
    backend->errand_handler = handler;
    eddy_buffer_append_text(begin(backend, &mark), "ROLLBACK");
    run(backend, mark, report);
}
