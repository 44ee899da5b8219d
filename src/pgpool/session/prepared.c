/* Prepared statements follow their client.
 *
 * A client's Parse always reaches a server, so errors come when they would. The server has it under
 * a name of ours, and any other server is given it when it is first needed there. Whatever must
 * fail, such as a duplicate or a missing name, is put to the server in a form that fails in its
 * own words, so that the transaction is aborted too.
 *
 * A Parse or Close may yet fail or be skipped. Messages before the next Sync share its fate and go
 * out at once; later ones that depend on it wait for its answer. */
#include "pgpool/session/memo.h"
#include "pgpool/session/state.h"

enum {
    STATEMENT_LIMIT = 100000,
    STATEMENT_BYTES_LIMIT = 256 * 1024 * 1024,
};

bool eddy__prepared_has_room(const eddy__session *session)
{
    return session->statements.count < STATEMENT_LIMIT &&
           session->statement_bytes < STATEMENT_BYTES_LIMIT;
}

static eddy__statement *find_named(const eddy__session *session, eddy_slice name)
{
    return EDDY__TABLE_FIND(&session->statements, eddy__statement_name(name), eddy__statement,
                            entry);
}

eddy__statement *eddy__prepared_find(const eddy__session *session, eddy_slice name)
{
    if (name.len > 0)
        return find_named(session, name);
    return session->loan != NULL && session->loan->unnamed_sent != NULL
               ? session->loan->unnamed_sent
               : session->unnamed;
}

void eddy__prepared_set_unnamed(eddy__session *session, eddy__statement *statement)
{
    eddy__statement_hold(statement);
    eddy__statement_release(session->unnamed);
    session->unnamed = statement;
}

static void list(eddy__session *session, eddy__statement *statement)
{
    statement->listed = true;
    session->statement_bytes += (uint32_t)statement->sql.len;
    eddy__table_add(&session->statements, &eddy__statement_hold(statement)->entry,
                    statement->entry.key);
}

void eddy__prepared_remove(eddy__session *session, eddy__statement *statement)
{
    if (statement == NULL || !statement->listed)
        return;
    statement->listed = false;
    session->statement_bytes -= (uint32_t)statement->sql.len;
    eddy__table_remove(&session->statements, &statement->entry);
    eddy__statement_release(statement);
}

void eddy__prepared_remove_all(eddy__session *session)
{
    EDDY__TABLE_EACH(&session->statements, eddy__statement, entry, statement)
        eddy__prepared_remove(session, statement);
    eddy__table_free(&session->statements);
}

static eddy__statement *new_statement(eddy__session *session, const eddy__pg_parse *parse)
{
    const eddy__loan *loan = session->loan;
    eddy__settings *context = eddy__literals_context(session);
    eddy__effects effects =
        eddy__memo_effects(parse->sql, loan ? loan->backend->dialect : session->dialect);
    eddy__statement *statement =
        eddy__statement_new(parse, effects, context, loan != NULL && loan->literals_moved);
    eddy__atom_release(context);
    return statement;
}

void eddy__prepared_add_unchecked(eddy__session *session, const eddy__pg_parse *parse)
{
    eddy__statement *statement = new_statement(session, parse);
    list(session, statement);
    eddy__statement_release(statement);
    session->has_moved = true;
    eddy__session_count(session, EDDY__COUNT_CLIENT_PARSES, 1);
}

static eddy__progress refuse(eddy__session *session, eddy__refusal_kind kind)
{
    eddy__loan_refuse(session->loan, kind, NULL);
    return EDDY__REFUSED;
}

static eddy__progress forward(eddy__session *session, const eddy__pg_message *message)
{
    eddy__loan_forward(session, message, (eddy__pg_request){0});
    return EDDY__SENT;
}

static void begin_flight(eddy__loan *loan, eddy__statement *statement, uint32_t number)
{
    statement->in_flight++;
    statement->number = number;
    statement->group = loan->group;
}

/* Makes room on the server for one more statement, and gives its number. */
static uint32_t next_number(eddy__session *session)
{
    eddy__loan *loan = session->loan;
    uint32_t number =
        eddy__cache_make_room(&loan->backend->cache, session->options->max_prepared_statements);
    if (eddy__pg_tracker_count(&loan->tracker) == 0)
        eddy__loan_pay_closes(loan);
    return number;
}

static void ask_shape(eddy__loan *loan, eddy__statement *statement, uint32_t number)
{
    eddy__server_name name;
    eddy__pg_put_describe(eddy__loan_output(loan), 'S', eddy__server_name_of(number, &name));
    eddy__loan_track(loan, (eddy__pg_request){'D', EDDY__FOR_SHAPE, true, number, statement});
    begin_flight(loan, statement, number);
}

/* An empty statement parses even in a failed transaction, and whatever the schema has become. */
static void put_alias(eddy__session *session, eddy__statement *statement, eddy__alias kind)
{
    eddy__loan *loan = session->loan;
    eddy__pg_request request = {'P', EDDY__FOR_ALIAS, true, kind, statement};
    if (statement->alias != EDDY__ALIAS_NONE) {
        eddy__pg_put_close(eddy__loan_output(loan), 'S', statement->entry.key);
        eddy__loan_track(
            loan, (eddy__pg_request){'C', EDDY__FOR_ALIAS, true, EDDY__ALIAS_NONE, statement});
        statement->in_flight++;
    }
    if (kind == EDDY__ALIAS_WHOLE) {
        eddy__literals_reparse(session, statement, statement->entry.key, request);
    } else {
        eddy__pg_put_parse(eddy__loan_output(loan), statement->entry.key, EDDY_LITERAL(""), NULL,
                           0);
        eddy__loan_track(loan, request);
    }
    begin_flight(loan, statement, 0);
    loan->has_aliases = loan->aliasing = true;
}

static eddy__progress ensure_alias(eddy__session *session, eddy__statement *statement,
                                   eddy__alias kind)
{
    if (statement->in_flight == 0 && statement->alias >= kind)
        return EDDY__SENT;
    /* Alone, so that a failure can only be this one's. */
    if (eddy__pg_tracker_count(&session->loan->tracker) == 0)
        put_alias(session, statement, kind);
    return EDDY__WAIT;
}

eddy__progress eddy__prepared_alias(eddy__session *session, const eddy__effects *effects)
{
    for (uint32_t i = 0; i < effects->action_count && session->has_moved; i++) {
        const eddy__action *action = &effects->actions[i];
        bool runs = action->kind == EDDY__ACTION_EXECUTE;
        if (!runs && action->kind != EDDY__ACTION_PREPARE &&
            action->kind != EDDY__ACTION_DEALLOCATE)
            continue;
        if (eddy__is_server_name(eddy_slice_of(action->name)))
            return refuse(session, EDDY__REFUSE_RESERVED_NAME);
        eddy__statement *statement = find_named(session, eddy_slice_of(action->name));
        if (statement != NULL &&
            ensure_alias(session, statement, runs ? EDDY__ALIAS_WHOLE : EDDY__ALIAS_EMPTY) ==
                EDDY__WAIT)
            return EDDY__WAIT;
    }
    return EDDY__SENT;
}

void eddy__prepared_drop_aliases(eddy__session *session)
{
    if (!session->loan->has_aliases)
        return;
    session->loan->has_aliases = false;
    EDDY__TABLE_EACH(&session->statements, eddy__statement, entry, statement) {
        if (statement->alias != EDDY__ALIAS_NONE)
            eddy__cache_owe_close(&session->loan->backend->cache, statement->entry.key);
        statement->alias = EDDY__ALIAS_NONE;
    }
}

/* A session that keeps its server keeps its own names. Only barriers have to be recognised. */
static eddy__progress parse_in_place(eddy__session *session, const eddy__pg_message *message,
                                     const eddy__pg_parse *parse)
{
    eddy__statement *statement = new_statement(session, parse);
    bool matters = statement->effects.flags &
                   (EDDY__SQL_BARRIER | EDDY__SQL_COMMITS | EDDY__SQL_CHANGES_SCHEMA);
    if (parse->statement.len == 0) {
        eddy__prepared_set_unnamed(session, matters ? statement : NULL);
    } else {
        eddy__prepared_remove(session, find_named(session, parse->statement));
        if (matters)
            list(session, statement);
    }
    eddy__statement_release(statement);
    session->loan->backend->unnamed = EDDY__UNNAMED_OTHER;
    return forward(session, message);
}

static void parse_unnamed(eddy__session *session, const eddy__pg_message *message,
                          eddy__statement *statement)
{
    eddy__loan *loan = session->loan;
    eddy__loan_forward(session, message,
                       (eddy__pg_request){.purpose = EDDY__FOR_PARSE, .subject = statement});
    loan->unnamed_changes++;
    loan->unnamed_sent = statement;
    statement->group = loan->group;
}

static void parse_named(eddy__session *session, eddy__statement *statement)
{
    eddy__loan *loan = session->loan;
    if ((loan->pins | loan->backend->inquiry.suspects) & EDDY__PIN_PREPARE) {
        /* SQL may have taken the name. If so, this fails as the Parse should. */
        eddy__pg_put_parse(eddy__loan_output(loan), statement->entry.key, EDDY_LITERAL(""), NULL,
                           0);
        eddy__pg_put_close(eddy__loan_output(loan), 'S', statement->entry.key);
        eddy__loan_track(loan, (eddy__pg_request){.type = 'P', .hidden = true});
        eddy__loan_track(loan, (eddy__pg_request){.type = 'C', .hidden = true});
    }
    eddy__server_name name;
    uint32_t number = next_number(session);
    eddy__statement_put_parse(statement, eddy__loan_output(loan),
                              eddy__server_name_of(number, &name));
    eddy__loan_track(loan, (eddy__pg_request){'P', EDDY__FOR_PARSE, false, number, statement});
    ask_shape(loan, statement, number);
    list(session, statement);
    eddy__session_count(session, EDDY__COUNT_CLIENT_PARSES, 1);
    eddy__session_count(session, EDDY__COUNT_SERVER_PARSES, 1);
}

eddy__progress eddy__prepared_parse(eddy__session *session, const eddy__pg_message *message,
                                    const eddy__pg_parse *parse)
{
    if (parse->statement.len > 0 && !eddy__prepared_has_room(session) &&
        find_named(session, parse->statement) == NULL)
        return refuse(session, EDDY__REFUSE_TOO_MANY);
    if (!session->has_moved)
        return parse_in_place(session, message, parse);
    if (parse->statement.len > 0) {
        if (eddy__is_server_name(parse->statement))
            return refuse(session, EDDY__REFUSE_RESERVED_NAME);
        eddy__statement *taken = find_named(session, parse->statement);
        if (taken != NULL)
            return ensure_alias(session, taken, EDDY__ALIAS_EMPTY) == EDDY__WAIT
                       ? EDDY__WAIT
                       : forward(session, message);
    }

    eddy__statement *statement = new_statement(session, parse);
    eddy__progress progress = eddy__prepared_alias(session, &statement->effects);
    if (progress == EDDY__SENT && parse->statement.len == 0)
        parse_unnamed(session, message, statement);
    else if (progress == EDDY__SENT)
        parse_named(session, statement);
    eddy__statement_release(statement);
    return progress;
}

/* A statement that may now have other columns must not run until that is known. */
static eddy__progress after_reparse(const eddy__statement *statement)
{
    return eddy__statement_can_reshape(statement) ? EDDY__WAIT : EDDY__SENT;
}

static eddy__progress provide_unnamed(eddy__session *session, eddy__statement *statement)
{
    eddy__loan *loan = session->loan;
    if (loan->unnamed_changes > 0)
        return loan->unnamed_sent != NULL && statement->group == loan->group ? EDDY__SENT
                                                                             : EDDY__WAIT;
    if (loan->backend->unnamed == (statement ? statement->id : EDDY__UNNAMED_NONE))
        return EDDY__SENT;
    if (statement == NULL) {
        eddy__pg_put_close(eddy__loan_output(loan), 'S', EDDY_LITERAL(""));
        eddy__loan_track(loan, (eddy__pg_request){.type = 'C', .hidden = true});
        loan->backend->unnamed = EDDY__UNNAMED_OTHER; /* the Close may be skipped */
        return EDDY__SENT;
    }

    eddy__literals_reparse(session, statement, EDDY_LITERAL(""),
                           (eddy__pg_request){.purpose = EDDY__FOR_REPARSE});
    ask_shape(loan, statement, 0);
    loan->unnamed_changes++;
    loan->unnamed_sent = statement;
    return after_reparse(statement);
}

static eddy__progress provide_named(eddy__session *session, eddy__statement *statement,
                                    uint32_t *number)
{
    eddy__loan *loan = session->loan;
    if (statement->in_flight > 0) {
        *number = statement->number;
        return *number != 0 && statement->group == loan->group ? EDDY__SENT : EDDY__WAIT;
    }
    /* The server may analyse it again at any time, and others must not inherit these settings. */
    if (eddy__literals_differ(session, statement))
        eddy__statement_make_unique(statement);
    *number = eddy__cache_find(&loan->backend->cache, statement);
    if (*number != 0)
        return EDDY__SENT;

    eddy__server_name name;
    *number = next_number(session);
    eddy__literals_reparse(session, statement, eddy__server_name_of(*number, &name),
                           (eddy__pg_request){0});
    ask_shape(loan, statement, *number);
    return after_reparse(statement);
}

/* Sees to it that the server has what the client calls `name`. `*number` stays 0 if the name can be
 * sent as it is. */
static eddy__progress provide(eddy__session *session, eddy_slice name, eddy__statement *statement,
                              bool describes, uint32_t *number)
{
    *number = 0;
    if (!session->has_moved)
        return EDDY__SENT;
    if (statement != NULL && statement->reshaped &&
        (name.len > 0 || session->loan->unnamed_changes == 0)) {
        statement->reshaped = false;
        eddy__loan_refuse(session->loan, EDDY__REFUSE_RESHAPED, describes ? statement : NULL);
        return EDDY__REFUSED;
    }
    eddy__progress progress =
        statement ? eddy__prepared_alias(session, &statement->effects) : EDDY__SENT;
    if (progress != EDDY__SENT)
        return progress;
    if (name.len == 0)
        return provide_unnamed(session, statement);
    if (statement != NULL)
        return provide_named(session, statement, number);
    return eddy__is_server_name(name) ? refuse(session, EDDY__REFUSE_RESERVED_NAME) : EDDY__SENT;
}

eddy__progress eddy__prepared_bind(eddy__session *session, const eddy__pg_message *message,
                                   const eddy__pg_bind *bind)
{
    static const eddy__effects unknown = {0};
    eddy__loan *loan = session->loan;
    eddy__statement *statement = eddy__prepared_find(session, bind->statement);
    uint32_t number;
    eddy__progress progress = provide(session, bind->statement, statement, false, &number);
    if (progress == EDDY__SENT)
        progress = eddy__follow_start(session, statement ? statement->sql : EDDY_LITERAL(""),
                                      statement ? &statement->effects : &unknown, bind);
    if (progress != EDDY__SENT)
        return progress;

    eddy__follow_portal_bound(session, bind->portal, statement);
    if (number == 0)
        return forward(session, message);
    eddy__server_name name;
    eddy__put_renamed_bind(eddy__loan_output(loan), bind, eddy__server_name_of(number, &name),
                           message->size - EDDY__PG_HEADER_SIZE - message->body.len);
    eddy__loan_track(loan, (eddy__pg_request){.type = 'B', .number = number, .subject = statement});
    eddy__session_count(session, EDDY__COUNT_BINDS, 1);
    return EDDY__SENT;
}

eddy__progress eddy__prepared_describe(eddy__session *session, const eddy__pg_message *message,
                                       eddy_slice name)
{
    eddy__statement *statement = eddy__prepared_find(session, name);
    uint32_t number;
    eddy__progress progress = provide(session, name, statement, true, &number);
    if (progress != EDDY__SENT)
        return progress;
    if (number != 0) {
        eddy__server_name renamed;
        eddy__pg_put_describe(eddy__loan_output(session->loan), 'S',
                              eddy__server_name_of(number, &renamed));
        eddy__loan_track(session->loan,
                         (eddy__pg_request){.type = 'D', .number = number, .subject = statement});
        return EDDY__SENT;
    }
    if (statement == NULL || !session->has_moved)
        return forward(session, message);
    /* The client learns the unnamed statement's shape, which must hold after a move. */
    eddy__loan_forward(session, message,
                       (eddy__pg_request){.purpose = EDDY__FOR_SHAPE, .subject = statement});
    statement->in_flight++;
    return EDDY__SENT;
}

eddy__progress eddy__prepared_close(eddy__session *session, const eddy__pg_message *message,
                                    eddy_slice name)
{
    eddy__loan *loan = session->loan;
    eddy__statement *statement = name.len ? find_named(session, name) : NULL;
    if (!session->has_moved) {
        eddy__prepared_remove(session, statement);
        return forward(session, message);
    }
    if (eddy__is_server_name(name))
        return refuse(session, EDDY__REFUSE_RESERVED_NAME);

    /* The server has nothing under this name but an alias, and the pool's copy stays for others. */
    if (name.len == 0) {
        loan->unnamed_changes++;
        loan->unnamed_sent = NULL;
    } else if (statement != NULL) {
        begin_flight(loan, statement, 0);
    } else {
        loan->backend->inquiry.suspects |= loan->pins & EDDY__PIN_PREPARE;
        return forward(session, message);
    }
    eddy__loan_forward(session, message,
                       (eddy__pg_request){.purpose = EDDY__FOR_CLOSE, .subject = statement});
    return EDDY__SENT;
}

/* A message that replaces the unnamed statement, with `statement` or with none, has ended. */
static void unnamed_changed(eddy__session *session, eddy__statement *statement,
                            eddy__pg_outcome outcome, bool by_client)
{
    eddy__loan *loan = session->loan;
    loan->unnamed_changes--;
    if (loan->unnamed_sent == statement)
        loan->unnamed_sent = NULL;
    if (outcome == EDDY__PG_SKIPPED || !session->has_moved)
        return;
    if (outcome == EDDY__PG_FAILED)
        statement = NULL;
    loan->backend->unnamed = statement ? statement->id : EDDY__UNNAMED_NONE;
    if (by_client)
        eddy__prepared_set_unnamed(session, statement);
}

static void described(eddy__session *session, eddy__statement *statement, uint32_t number,
                      eddy__pg_outcome outcome)
{
    eddy__backend *backend = session->loan->backend;
    statement->in_flight--;
    if (outcome != EDDY__PG_ANSWERED) {
        eddy__server_name name;
        if (number != 0) /* its Parse may have succeeded */
            eddy__cache_owe_close(&backend->cache, eddy__server_name_of(number, &name));
        return;
    }
    eddy__atom *shape = eddy__atom_of(eddy_buffer_slice(&backend->shape));
    statement->reshaped = !eddy__statement_accept_shape(statement, shape);
    if (number != 0)
        eddy__cache_add(&backend->cache, statement->key, shape, number);
    else if (statement->reshaped)
        backend->unnamed = EDDY__UNNAMED_OTHER;
    eddy__atom_release(shape);
}

void eddy__prepared_request_ended(eddy__session *session, eddy__pg_request request,
                                  eddy__pg_outcome outcome)
{
    eddy__statement *statement = request.subject;
    if (request.type == 'Q' || (request.purpose == EDDY__FOR_CLOSE && statement == NULL)) {
        unnamed_changed(session, NULL, outcome, true);
        return;
    }
    switch (request.purpose) {
    case EDDY__FOR_PARSE:
    case EDDY__FOR_REPARSE:
        if (request.number == 0)
            unnamed_changed(session, statement, outcome, request.purpose == EDDY__FOR_PARSE);
        else if (outcome != EDDY__PG_ANSWERED)
            eddy__prepared_remove(session, statement);
        break;
    case EDDY__FOR_SHAPE:
        described(session, statement, request.number, outcome);
        break;
    case EDDY__FOR_CLOSE:
        statement->in_flight--;
        if (outcome == EDDY__PG_ANSWERED)
            eddy__prepared_remove(session, statement);
        break;
    case EDDY__FOR_ALIAS:
        statement->in_flight--;
        if (outcome == EDDY__PG_ANSWERED)
            statement->alias = (uint8_t)request.number;
        break;
    default:
        break;
    }
}
