/* A statement's literals are read when it is parsed, under the settings of that moment. Here it is
 * parsed again under the same, even if its client has changed them since. */
#include "pgpool/session/state.h"

static const char *const shaping[] = {
    "array_nulls",
    "backslash_quote",
    "client_encoding",
    "datestyle",
    "intervalstyle",
    "lc_monetary",
    "standard_conforming_strings",
    "timezone",
    "timezone_abbreviations",
    "transform_null_equals",
    "xmloption",
};

bool eddy__setting_shapes_literals(const char *name)
{
    for (size_t i = 0; i < EDDY__COUNT(shaping); i++)
        if (strcmp(name, shaping[i]) == 0)
            return true;
    return false;
}

eddy__settings *eddy__literals_context(eddy__session *session)
{
    if (session->loan == NULL || !session->loan->literals_moved)
        return eddy__atom_hold(session->context);
    /* Nothing is read back inside a transaction, but servers report the ones that matter most. */
    eddy_buffer pairs = {0};
    eddy_buffer_append(&pairs, eddy__atom_bytes(session->context));
    const eddy__settings *reported = eddy__backend_reported(session->loan->backend);
    for (size_t i = 0; i < EDDY__COUNT(shaping); i++) {
        const char *value = eddy__settings_get(reported, shaping[i]);
        if (value != NULL)
            eddy__settings_put(&pairs, shaping[i], value);
    }
    return eddy__settings_finish(&pairs);
}

static bool differs(const eddy__session *session, const eddy__statement *statement,
                    const char *name)
{
    return (session->loan != NULL && session->loan->literals_moved) ||
           !eddy__settings_agree(statement->context, session->context, name);
}

bool eddy__literals_differ(const eddy__session *session, const eddy__statement *statement)
{
    if (statement->context == session->context &&
        (session->loan == NULL || !session->loan->literals_moved))
        return false;
    for (size_t i = 0; i < EDDY__COUNT(shaping) && (statement->effects.flags & EDDY__SQL_PLANNED);
         i++)
        if (differs(session, statement, shaping[i]))
            return true;
    return false;
}

/* The present values may be known only to the server, so it keeps them under names of ours. */
static void switch_settings(eddy__session *session, const eddy__statement *statement, bool back)
{
    eddy_buffer sql = {0};
    eddy_buffer_append_text(&sql, "SELECT NULL");
    for (size_t i = 0; i < EDDY__COUNT(shaping); i++) {
        const char *name = shaping[i];
        if (!differs(session, statement, name))
            continue;
        if (back) {
            eddy_buffer_printf(
                &sql, ",pg_catalog.set_config('%s',pg_catalog.current_setting('eddy.%s'),true)",
                name, name);
            continue;
        }
        eddy_buffer_printf(&sql,
                           ",pg_catalog.set_config('eddy.%s',pg_catalog.current_setting('%s'),true)"
                           ",pg_catalog.set_config('%s',",
                           name, name, name);
        const char *value = eddy__settings_get(statement->context, name);
        eddy__sql_put_literal(
            &sql, value ? value : eddy__settings_get(session->loan->backend->baseline, name));
        eddy_buffer_append_text(&sql, ",true)");
    }
    eddy__loan_run_hidden(session->loan, eddy_buffer_slice(&sql));
    eddy_buffer_free(&sql);
}

void eddy__literals_reparse(eddy__session *session, eddy__statement *statement, eddy_slice name,
                            eddy__pg_request request)
{
    bool switches = eddy__literals_differ(session, statement);
    if (switches)
        switch_settings(session, statement, false);
    eddy__statement_put_parse(statement, eddy__loan_output(session->loan), name);
    request.type = 'P';
    request.hidden = true;
    request.subject = statement;
    eddy__loan_track(session->loan, request);
    eddy__session_count(session, EDDY__COUNT_SERVER_PARSES, 1);
    if (switches)
        switch_settings(session, statement, true);
}
