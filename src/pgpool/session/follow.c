/* Follows what a client's SQL does to its session. The text only says where to look: when the
 * transaction is over, the server is asked what is really there. */
#include "pgpool/session/state.h"

struct portal {
    eddy__entry entry;
    eddy__statement *statement;
    char name[];
};

static void forget_portal(eddy__loan *loan, struct portal *portal)
{
    eddy__table_remove(&loan->portals, &portal->entry);
    eddy__statement_release(portal->statement);
    free(portal);
}

static struct portal *find_portal(const eddy__loan *loan, eddy_slice name)
{
    if (loan->portals.count == 0)
        return NULL;
    return EDDY__TABLE_FIND(&loan->portals, eddy__statement_name(name), struct portal, entry);
}

eddy__statement *eddy__follow_portal(const eddy__loan *loan, eddy_slice name)
{
    const struct portal *portal = find_portal(loan, name);
    return portal ? portal->statement : NULL;
}

void eddy__follow_forget_portals(eddy__loan *loan)
{
    if (loan->portals.buckets == NULL)
        return;
    EDDY__TABLE_EACH(&loan->portals, struct portal, entry, portal)
        forget_portal(loan, portal);
    eddy__table_free(&loan->portals);
}

static void touch(eddy__loan *loan, const char *name, const char *how)
{
    if (loan->for_life)
        return;
    loan->literals_moved |= eddy__setting_shapes_literals(name);
    if (!eddy__inquiry_touch(&loan->backend->inquiry, name, how))
        loan->pins |= EDDY__PIN_UNKNOWN;
}

static bool is_touched(const eddy__loan *loan, const char *name)
{
    return eddy__pairs_get(eddy_buffer_slice(&loan->backend->inquiry.touched), name) != NULL;
}

/* A reset changes nothing where the client has only its start-up value. */
static void touch_reset(eddy__session *session, const char *name)
{
    if (!eddy__settings_agree(session->settings, session->startup, name) ||
        is_touched(session->loan, name) || eddy__setting_is_identity(name))
        touch(session->loan, name, EDDY__TOUCH_MAYBE);
}

/* Touches every setting that the server may have. NULL `how` is for a RESET ALL that we restore. */
static void touch_all(eddy__session *session, const char *how)
{
    eddy__loan *loan = session->loan;
    eddy__settings *touched = eddy__atom_of(eddy_buffer_slice(&loan->backend->inquiry.touched));
    eddy__settings *all = eddy__settings_overlay(loan->backend->settings, touched);
    eddy_slice rest = eddy__atom_bytes(all);
    for (const char *name, *value; eddy__settings_next(&rest, &name, &value);) {
        if (how == NULL && !eddy__setting_is_identity(name))
            touch_reset(session, name);
        else if (how != NULL && (*how != *EDDY__TOUCH_SET || !is_touched(loan, name)))
            touch(loan, name, how);
    }
    eddy__atom_release(all);
    eddy__atom_release(touched);
}

static void note_call(eddy__session *session, const eddy__action *action, const char *name)
{
    eddy__loan *loan = session->loan;
    if (action->local)
        loan->literals_moved |= name == NULL || eddy__setting_shapes_literals(name);
    else if (name != NULL)
        touch(loan, name,
              action->kind == EDDY__ACTION_CALL_RESET ? EDDY__TOUCH_RESET : EDDY__TOUCH_MAYBE);
    else if (action->kind == EDDY__ACTION_CALL_RESET)
        touch_all(session, EDDY__TOUCH_RESET);
    else
        loan->pins |= EDDY__PIN_UNKNOWN;
}

static void note_bound_call(eddy__session *session, const eddy__action *action,
                            const eddy__pg_bind *bind)
{
    eddy_slice value;
    if (!eddy__pg_bind_value(bind, action->parameter - 1U, &value, NULL) || value.data == NULL)
        return; /* the statement will fail */
    eddy_buffer name = {0};
    eddy_buffer_append(&name, value);
    note_call(session, action, eddy__setting_name_fold(&name) ? eddy_buffer_text(&name) : NULL);
    eddy_buffer_free(&name);
}

/* Notes all that may happen even if the statement then fails or is left half read. */
static void note(eddy__session *session, const eddy__effects *effects, const eddy__pg_bind *bind)
{
    eddy__loan *loan = session->loan;
    eddy__inquiry *inquiry = &loan->backend->inquiry;
    loan->pins |= effects->pins & EDDY__PIN_UNKNOWN;
    inquiry->suspects |= effects->suspects & EDDY__PIN_CHECKABLE;
    if ((effects->flags & EDDY__SQL_MAY_UNPIN) && loan->pins != 0)
        inquiry->suspects = EDDY__PIN_CHECKABLE;
    if (effects->flags & EDDY__SQL_DROPS_STATEMENTS)
        eddy__cache_trim(&loan->backend->cache, 0);
    if (effects->flags & EDDY__SQL_RUNS_CODE) {
        inquiry->all_listed = true;
        touch(loan, "session_authorization", EDDY__TOUCH_MAYBE);
        touch_all(session, EDDY__TOUCH_SET);
    }
    for (uint32_t i = 0; i < effects->action_count; i++) {
        const eddy__action *action = &effects->actions[i];
        if (action->parameter != 0 && bind != NULL)
            note_bound_call(session, action, bind);
        else if (action->parameter == 0 &&
                 (action->local || action->kind == EDDY__ACTION_CALL_SET ||
                  action->kind == EDDY__ACTION_CALL_RESET))
            note_call(session, action, action->name);
    }
}

/* The statements that an EXECUTE runs have effects of their own. */
static void note_executed(eddy__session *session, const eddy__effects *effects)
{
    for (uint32_t i = 0; i < effects->action_count; i++) {
        if (effects->actions[i].kind != EDDY__ACTION_EXECUTE)
            continue;
        const eddy__statement *statement =
            eddy__prepared_find(session, eddy_slice_of(effects->actions[i].name));
        if (statement == NULL)
            continue;
        note(session, &statement->effects, NULL);
        if (statement->effects.action_count > 0)
            session->loan->pins |= EDDY__PIN_UNKNOWN;
    }
}

/* DISCARD ALL must stand alone, so the server is dressed again after its Query. */
static bool is_spliced(const eddy__action *action)
{
    return action->kind == EDDY__ACTION_RESET || action->kind == EDDY__ACTION_RESET_ALL;
}

/* Each RESET is followed by the client's start-up values, so a short Query could become huge. */
static bool restores_too_much(const eddy__session *session, const eddy__effects *effects)
{
    enum {
        RESTORED_LIMIT = 16 * 1024 * 1024
    };
    size_t resets = 0;
    for (uint32_t i = 0; i < effects->action_count; i++)
        resets += is_spliced(&effects->actions[i]);
    return resets * (eddy__atom_bytes(session->startup).len +
                     eddy__atom_bytes(session->loan->backend->baseline).len) >
           RESTORED_LIMIT;
}

eddy__progress eddy__follow_start(eddy__session *session, eddy_slice sql,
                                  const eddy__effects *effects, const eddy__pg_bind *bind)
{
    eddy__loan *loan = session->loan;
    if (effects->action_count > 0) {
        if (restores_too_much(session, effects)) {
            eddy__loan_refuse(loan, EDDY__REFUSE_RESETS, NULL);
            return EDDY__REFUSED;
        }
        eddy__progress progress = eddy__prepared_alias(session, effects);
        if (progress != EDDY__SENT)
            return progress;
    }
    /* The pin is claimed first. Afterwards would be too late to refuse: it may have committed. */
    if (effects->pins != 0 && !loan->for_life && loan->pins == 0 && !loan->server->is_pinned &&
        !eddy__server_pin(loan->server)) {
        if (eddy__pg_tracker_count(&loan->tracker) > 0)
            return EDDY__WAIT;
        eddy__loan_refuse(loan, EDDY__REFUSE_PIN, NULL);
        return EDDY__REFUSED;
    }

    sql = eddy_slice_first(sql, sizeof(loan->last_sql));
    memcpy(loan->last_sql, sql.data, sql.len);
    loan->last_sql_len = (uint8_t)sql.len;
    loan->commits |= (effects->flags & EDDY__SQL_COMMITS) || loan->rolls_back;
    loan->rolls_back |= (effects->flags & EDDY__SQL_ROLLS_BACK) != 0;
    loan->may_commit |= loan->tracker.transaction == 'I' &&
                        !(session->read && eddy__read_is_harmless(session->read));
    loan->changed_schema |= (effects->flags & EDDY__SQL_CHANGES_SCHEMA) != 0;
    if (!loan->for_life) {
        note(session, effects, bind);
        note_executed(session, effects);
    }
    return EDDY__SENT;
}

static bool restores(const eddy__action *action)
{
    return action->kind == EDDY__ACTION_RESET || action->kind == EDDY__ACTION_RESET_ALL ||
           action->kind == EDDY__ACTION_DISCARD_ALL;
}

bool eddy__effects_need_restore(const eddy__effects *effects)
{
    for (uint32_t i = 0; i < effects->action_count; i++)
        if (restores(&effects->actions[i]))
            return true;
    return false;
}

/* A server resets to its own defaults. This makes the statements that then bring back the client's
 * start-up values and connect_query's, appends them to `sql` or with NULL runs them, and counts. */
static uint32_t restore(eddy__session *session, const eddy__action *action, eddy_buffer *sql)
{
    eddy__settings *first =
        eddy__settings_overlay(session->loan->backend->baseline, session->startup);
    eddy_buffer one = {0};
    uint32_t count = 0;
    eddy_slice rest = eddy__atom_bytes(first);
    for (const char *name, *value; eddy__settings_next(&rest, &name, &value);) {
        if (action->kind == EDDY__ACTION_RESET
                ? strcmp(name, action->name) != 0
                : action->kind == EDDY__ACTION_RESET_ALL && eddy__setting_is_identity(name))
            continue;
        one.len = 0;
        eddy__sql_put_assignment(sql ? sql : &one, name, value, action->local);
        if (sql == NULL)
            eddy__loan_run_hidden(session->loan, eddy_buffer_slice(&one));
        count++;
    }
    eddy_buffer_free(&one);
    eddy__atom_release(first);
    return count;
}

void eddy__follow_put_query(eddy__session *session, const eddy__effects *effects, eddy_slice sql)
{
    eddy_buffer *out = eddy__loan_output(session->loan);
    size_t mark = eddy__pg_begin(out, 'Q'), copied = 0;
    for (uint32_t i = 0; i < effects->action_count; i++) {
        const eddy__action *action = &effects->actions[i];
        if (!is_spliced(action))
            continue;
        eddy_buffer_append(out, (eddy_slice){sql.data + copied, action->end - copied});
        copied = action->end;
        eddy_buffer_append_byte(out, ';');
        restore(session, action, out);
        out->len--; /* the client's own semicolon, if any, comes next */
    }
    eddy__pg_put_string(out, eddy_slice_skip(sql, copied));
    eddy__pg_end(out, mark);
}

static void deallocate_all(eddy__session *session)
{
    eddy__prepared_remove_all(session);
    eddy__cache_clear(&session->loan->backend->cache);
}

static void discard_all(eddy__session *session, const eddy__action *action, bool in_query)
{
    eddy__loan *loan = session->loan;
    deallocate_all(session);
    eddy__inquiry_clear(&loan->backend->inquiry);
    loan->pins = 0;
    loan->discarded = true;
    eddy__atom_assign(&session->settings, session->startup);
    eddy__session_settings_changed(session);
    if (in_query) {
        eddy__atom_move(&loan->backend->settings, NULL);
        loan->backend->dressed = false;
    } else if (!session->gone) {
        restore(session, action, NULL);
        eddy__backend_assume(loan->backend, session->settings);
        touch_all(session, EDDY__TOUCH_RESET); /* an error before the Sync would undo them */
    } else {
        touch(loan, "role", EDDY__TOUCH_MAYBE); /* so that the server is wiped */
    }
}

static void complete(eddy__session *session, const eddy__action *action, bool in_query)
{
    eddy__loan *loan = session->loan;
    if (is_spliced(action) && in_query) {
        eddy_buffer unused = {0};
        loan->to_hide += restore(session, action, &unused);
        eddy_buffer_free(&unused);
    } else if (is_spliced(action)) {
        restore(session, action, NULL);
    }

    if (action->local)
        return;
    switch (action->kind) {
    case EDDY__ACTION_SET:
        touch(loan, action->name,
              strcmp(action->name, "role") == 0 ? EDDY__TOUCH_MAYBE : EDDY__TOUCH_SET);
        break;
    case EDDY__ACTION_RESET:
        touch_reset(session, action->name);
        break;
    case EDDY__ACTION_RESET_ALL:
        touch_all(session, NULL);
        break;
    case EDDY__ACTION_DEALLOCATE:
        eddy__prepared_remove(session, eddy__prepared_find(session, eddy_slice_of(action->name)));
        break;
    case EDDY__ACTION_DEALLOCATE_ALL:
        deallocate_all(session);
        break;
    case EDDY__ACTION_DISCARD_ALL:
        discard_all(session, action, in_query);
        break;
    default:
        break;
    }
}

void eddy__follow_completed(eddy__session *session, const eddy__effects *effects, bool in_query)
{
    eddy__loan *loan = session->loan;
    if (!in_query)
        loan->next_action = loan->completed = 0;
    for (; loan->next_action < effects->action_count &&
           effects->actions[loan->next_action].statement == loan->completed;
         loan->next_action++)
        complete(session, &effects->actions[loan->next_action], in_query);
    loan->completed++;
    if (!in_query)
        loan->next_action = loan->completed = 0;
}

static void note_change(eddy__loan *loan, const char *name)
{
    if (loan->for_life) /* the reset query may be empty */
        eddy__backend_doubt(loan->backend, name);
    else if (!is_touched(loan, name))
        touch(loan, name, EDDY__TOUCH_MAYBE);
}

/* A portal that is bound again lives on if that Bind fails, and can then be run unfollowed. */
static void note_replaced(eddy__session *session, const eddy__effects *effects)
{
    touch_all(session, EDDY__TOUCH_SET);
    for (uint32_t i = 0; i < effects->action_count; i++)
        if (effects->actions[i].kind == EDDY__ACTION_SET && !effects->actions[i].local)
            note_change(session->loan, effects->actions[i].name);
}

void eddy__follow_portal_bound(eddy__session *session, eddy_slice name, eddy__statement *statement)
{
    eddy__loan *loan = session->loan;
    struct portal *portal = find_portal(loan, name);
    if (portal != NULL && name.len > 0)
        note_replaced(session, &portal->statement->effects);
    if (portal != NULL)
        forget_portal(loan, portal);
    if (statement == NULL || !(statement->effects.flags & EDDY__SQL_BARRIER))
        return;
    name = eddy__statement_name(name);
    portal = eddy__alloc(sizeof(*portal) + name.len);
    portal->statement = eddy__statement_hold(statement);
    memcpy(portal->name, name.data, name.len);
    eddy__table_add(&loan->portals, &portal->entry, (eddy_slice){portal->name, name.len});
}

/* Such a call names its function by an id, which for built-ins never changes. */
void eddy__follow_function_call(eddy__session *session, eddy_slice body)
{
    enum {
        SET_CONFIG = 2078,
        FIRST_ADVISORY = 2880,
        LAST_ADVISORY = 2892
    };
    uint32_t function = eddy__pg_read_u32(&(eddy__pg_cursor){.rest = body});
    eddy__effects effects = {
        .pins = function == SET_CONFIG ? EDDY__PIN_UNKNOWN : 0,
        .suspects =
            function >= FIRST_ADVISORY && function <= LAST_ADVISORY ? EDDY__PIN_ADVISORY : 0,
    };
    session->loan->may_commit = true;
    if (!session->loan->for_life)
        note(session, &effects, NULL);
}

/* A stored function may have set it. */
void eddy__follow_parameter(eddy__session *session, const char *reported)
{
    static const char *const settable[] = {
        "application_name",
        "client_encoding",
        "datestyle",
        "default_transaction_read_only",
        "intervalstyle",
        "scram_iterations",
        "search_path",
        "session_authorization",
        "standard_conforming_strings",
        "timezone",
    };
    eddy__loan *loan = session->loan;
    if (loan->discarded)
        return;
    eddy_slice name = eddy_slice_of(reported);
    if (eddy_slice_is(name, "is_superuser"))
        note_change(loan, "role");
    for (size_t i = 0; i < EDDY__COUNT(settable); i++)
        if (eddy_slice_is_nocase(name, settable[i]))
            note_change(loan, settable[i]);
}
