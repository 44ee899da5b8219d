/* A new client is told the server's parameters as its own start-up values make them. Only a server
 * knows how it spells or refuses those, so the first client with each set borrows one to ask. */
#include "pgpool/session/state.h"

#include "base/ascii.h"

enum {
    REMEMBERED_LIMIT = 1024
};

struct greeting {
    eddy__entry entry; /* keyed by the bytes of `context` */
    eddy__settings *context;
    eddy__settings *overlay; /* the parameters that it changes */
};

void eddy__greetings_free(eddy__table *greetings)
{
    EDDY__TABLE_EACH(greetings, struct greeting, entry, greeting) {
        eddy__atom_release(greeting->context);
        eddy__atom_release(greeting->overlay);
        free(greeting);
    }
    eddy__table_free(greetings);
}

void eddy__session_show(eddy__session *session, eddy__settings *reported)
{
    if (session->gone)
        return;
    eddy_buffer messages = {0};
    eddy_slice rest = eddy__atom_bytes(reported);
    for (const char *name, *value; eddy__settings_next(&rest, &name, &value);) {
        const char *told = eddy__settings_get(session->view, name);
        if (told == NULL ? !session->options->skip_greeting : strcmp(told, value) != 0)
            eddy__pg_put_parameter_status(&messages, eddy_slice_of(name), eddy_slice_of(value));
    }
    eddy__atom_assign(&session->view, reported);
    session->dialect = eddy__dialect_of_settings(reported);
    eddy__session_reply_built(session, &messages);
}

/* Many clients differ only in this, so it is spelled here, as PostgreSQL 15 would. */
static eddy__settings *with_application_name(eddy__settings *view, const eddy__settings *startup)
{
    const char *given = eddy__settings_get(startup, "application_name");
    if (given == NULL)
        return eddy__atom_hold(view);
    char name[64] = {0};
    for (size_t i = 0; i < sizeof(name) - 1 && given[i] != '\0'; i++)
        name[i] = (char)((uint8_t)given[i] >= ' ' && (uint8_t)given[i] <= '~' ? given[i] : '?');
    return eddy__settings_with(view, "application_name", name);
}

/* Until the greeting is sent, the session's view holds the server's defaults. */
static void greet(eddy__session *session, eddy__settings *overlay)
{
    eddy__settings *overlaid = eddy__settings_overlay(session->view, overlay);
    eddy__settings *view = with_application_name(overlaid, session->startup);
    eddy__atom_move(&session->view, NULL);
    eddy__session_show(session, view);
    eddy__atom_release(view);
    eddy__atom_release(overlaid);
    session->greeted = true;
    session->active_at = eddy__session_now(session);
    session->handler->on_ready(session->owner);
}

static struct greeting *recall(const eddy__session *session)
{
    return EDDY__TABLE_FIND(&session->desk->greetings, eddy__atom_bytes(session->context),
                            struct greeting, entry);
}

static bool greet_from_memory(eddy__session *session)
{
    const struct greeting *greeting = recall(session);
    if (greeting == NULL && session->context != NULL)
        return false;
    greet(session, greeting ? greeting->overlay : NULL);
    return true;
}

void eddy__greeting_start(eddy__session *session)
{
    eddy__want want = eddy__session_want(session);
    const eddy__parameters *defaults = eddy__pool_greeting(session->desk->local, &want);
    if (defaults != NULL) {
        eddy__atom_move(&session->view, eddy__settings_of_parameters(defaults));
        if (greet_from_memory(session))
            return;
    }
    eddy__session_borrow(session);
}

void eddy__greeting_granted(eddy__session *session, eddy__server *server)
{
    eddy__atom_move(&session->view, eddy__settings_of_parameters(eddy__server_greeting(server)));
    if (greet_from_memory(session))
        eddy__server_release(server, false);
    else
        eddy__session_take_server(session, server);
}

void eddy__greeting_checked(eddy__session *session)
{
    eddy_buffer pairs = {0};
    eddy_slice rest = eddy__atom_bytes(eddy__backend_reported(session->loan->backend));
    for (const char *name, *value; eddy__settings_next(&rest, &name, &value);) {
        bool follows_identity =
            strcmp(name, "is_superuser") == 0 &&
            (eddy__settings_get(session->context, "role") != NULL ||
             eddy__settings_get(session->context, "session_authorization") != NULL);
        if (follows_identity || eddy__settings_get(session->context, name) != NULL)
            eddy__settings_put(&pairs, name, value);
    }
    eddy__settings *overlay = eddy__settings_finish(&pairs);

    eddy__table *greetings = &session->desk->greetings;
    if (greetings->count == REMEMBERED_LIMIT)
        eddy__greetings_free(greetings);
    if (recall(session) == NULL) {
        struct greeting *greeting = EDDY__NEW(struct greeting);
        greeting->context = eddy__atom_hold(session->context);
        greeting->overlay = eddy__atom_hold(overlay);
        eddy__table_add(greetings, &greeting->entry, eddy__atom_bytes(greeting->context));
    }
    greet(session, overlay);
    eddy__atom_release(overlay);
}

/* Drivers insist on the server's spelling of an encoding: 'utf-8' must read UTF8. */
static void put_encoding(eddy_buffer *pairs, const char *given)
{
    char name[32] = {0};
    for (size_t len = 0; *given != '\0' && len < sizeof(name) - 1; given++) {
        if (eddy__ascii_is_letter(*given))
            name[len++] = (char)(*given & ~0x20);
        else if (eddy__ascii_is_digit(*given) || *given == '_')
            name[len++] = *given;
    }
    eddy__settings_put(pairs, "client_encoding", name);
}

/* A login does not wait long for a busy pool. The first reply corrects what this gets wrong. */
void eddy__greeting_guess(eddy__session *session)
{
    eddy_buffer pairs = {0};
    eddy_slice rest = eddy__atom_bytes(session->view);
    for (const char *name, *value; eddy__settings_next(&rest, &name, &value);) {
        value = eddy__settings_get(session->context, name);
        if (value != NULL && strcmp(name, "client_encoding") == 0)
            put_encoding(&pairs, value);
        else if (value != NULL)
            eddy__settings_put(&pairs, name, value);
    }
    eddy__settings *overlay = eddy__settings_finish(&pairs);
    greet(session, overlay);
    eddy__atom_release(overlay);
}
