#include "pgpool/sql/scanner.h"

#include "base/ascii.h"
#include "base/memory.h"

enum {
    NESTING_LIMIT = 3,
    IDENTIFIER_LIMIT = 63,
    CLOCK_LITERAL_LIMIT = 256, /* longer strings are not searched: they are no dates */
};

/* What one statement's first word makes of the words that follow. */
typedef enum {
    OTHER,
    QUERY,
    CREATE,
    COPY,
    DECLARE,
    DO,
    PREPARE,
    EXPLAIN,
    ROUTINE, /* CREATE FUNCTION or PROCEDURE, whose body does not run now */
} statement_kind;

struct statement {
    statement_kind kind;
    eddy__token previous;
    int parentheses;
    bool in_body; /* of BEGIN ATOMIC, where a semicolon ends nothing */
    bool temporary;
    bool dropped_on_commit;
};

static void scan_block(eddy__scanner *scanner, eddy__token string, eddy__sql_dialect dialect);

eddy__action *eddy__scanner_add(eddy__scanner *scanner, eddy__action_kind kind, bool named)
{
    eddy__effects *effects = &scanner->effects;
    if (effects->action_count == scanner->action_capacity) {
        scanner->action_capacity = scanner->action_capacity * 2 + 2;
        effects->actions =
            eddy__realloc(effects->actions, scanner->action_capacity, sizeof(eddy__action));
    }
    eddy__action *action = &effects->actions[effects->action_count++];
    *action = (eddy__action){.kind = kind, .statement = scanner->statement};
    action->name = named ? eddy__copy(eddy_buffer_slice(&scanner->name)) : NULL;
    return action;
}

bool eddy__lexer_accept(eddy__lexer *lexer, const char *word)
{
    eddy__lexer ahead = *lexer;
    if (!eddy__token_is_word(eddy__lexer_next(&ahead), word))
        return false;
    *lexer = ahead;
    return true;
}

static void add_statement_name(eddy__scanner *scanner, eddy__lexer lexer, eddy__action_kind kind)
{
    eddy__token name = eddy__lexer_next(&lexer);
    scanner->name.len = 0;
    if (!eddy__token_is_name(name) || !eddy__token_value(name, lexer.dialect, &scanner->name))
        return;
    if (scanner->name.len > IDENTIFIER_LIMIT)
        scanner->name.len = IDENTIFIER_LIMIT;
    eddy__scanner_add(scanner, kind, true);
}

static void scan_deallocate(eddy__scanner *scanner, eddy__lexer lexer)
{
    eddy__lexer ahead = lexer;
    if (eddy__lexer_accept(&ahead, "prepare") && eddy__token_is_name(eddy__lexer_peek(ahead)))
        lexer = ahead;
    if (eddy__lexer_accept(&lexer, "all"))
        eddy__scanner_add(scanner, EDDY__ACTION_DEALLOCATE_ALL, false);
    else
        add_statement_name(scanner, lexer, EDDY__ACTION_DEALLOCATE);
}

static void scan_discard(eddy__scanner *scanner, eddy__lexer lexer)
{
    if (eddy__lexer_accept(&lexer, "all"))
        eddy__scanner_add(scanner, EDDY__ACTION_DISCARD_ALL, false);
}

static void scan_rollback(eddy__scanner *scanner, eddy__lexer lexer)
{
    if (!eddy__lexer_accept(&lexer, "to"))
        scanner->effects.flags |= EDDY__SQL_ROLLS_BACK;
}

static void scan_execute(eddy__scanner *scanner, eddy__lexer lexer)
{
    add_statement_name(scanner, lexer, EDDY__ACTION_EXECUTE);
}

static void scan_prepare(eddy__scanner *scanner, eddy__lexer lexer)
{
    eddy__lexer ahead = lexer;
    if (eddy__lexer_accept(&ahead, "transaction") &&
        eddy__lexer_peek(ahead).kind == EDDY__TOKEN_STRING) {
        scanner->effects.flags |= EDDY__SQL_COMMITS;
        return;
    }
    scanner->effects.pins |= EDDY__PIN_PREPARE;
    add_statement_name(scanner, lexer, EDDY__ACTION_PREPARE);
}

#define WORD(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

/* The commonest come first. */
static const struct opening {
    eddy_slice word;
    statement_kind kind;
    uint16_t flags;
    uint8_t pins;
    void (*scan)(eddy__scanner *scanner, eddy__lexer lexer);
} openings[] = {
    {WORD("select"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("insert"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("update"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("begin"), .kind = OTHER},
    {WORD("commit"), .flags = EDDY__SQL_COMMITS},
    {WORD("end"), .flags = EDDY__SQL_COMMITS},
    {WORD("delete"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("with"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("("), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("merge"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("values"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("table"), .kind = QUERY, .flags = EDDY__SQL_PLANNED},
    {WORD("set"), .scan = eddy__scan_set},
    {WORD("reset"), .scan = eddy__scan_reset},
    {WORD("rollback"), .scan = scan_rollback},
    {WORD("abort"), .scan = scan_rollback},
    {WORD("copy"), .kind = COPY},
    {WORD("explain"), .kind = EXPLAIN, .flags = EDDY__SQL_PLANNED},
    {WORD("declare"), .kind = DECLARE, .flags = EDDY__SQL_PLANNED},
    {WORD("call"), .flags = EDDY__SQL_RUNS_CODE | EDDY__SQL_PLANNED},
    {WORD("do"), .kind = DO, .flags = EDDY__SQL_RUNS_CODE | EDDY__SQL_CHANGES_SCHEMA},
    {WORD("prepare"), .kind = PREPARE, .scan = scan_prepare},
    {WORD("execute"), .scan = scan_execute},
    {WORD("deallocate"), .flags = EDDY__SQL_MAY_UNPIN, .scan = scan_deallocate},
    {WORD("discard"), .flags = EDDY__SQL_MAY_UNPIN, .scan = scan_discard},
    {WORD("listen"), .pins = EDDY__PIN_LISTEN},
    {WORD("load"), .pins = EDDY__PIN_UNKNOWN},
    {WORD("unlisten"), .flags = EDDY__SQL_MAY_UNPIN},
    {WORD("close"), .flags = EDDY__SQL_MAY_UNPIN},
    {WORD("create"), .kind = CREATE},
    {WORD("drop"), .flags = EDDY__SQL_CHANGES_SCHEMA | EDDY__SQL_MAY_UNPIN},
    {WORD("alter"), .flags = EDDY__SQL_CHANGES_SCHEMA},
    {WORD("import"), .flags = EDDY__SQL_CHANGES_SCHEMA},
};

static statement_kind scan_opening(eddy__scanner *scanner, eddy__token first, eddy__lexer lexer)
{
    for (const struct opening *opening = openings; opening < openings + EDDY__COUNT(openings);
         opening++) {
        if (opening->word.len != first.text.len ||
            !eddy_slice_equal_nocase(opening->word, first.text))
            continue;
        scanner->effects.flags |= opening->flags;
        scanner->effects.pins |= opening->pins;
        if (opening->scan != NULL)
            opening->scan(scanner, lexer);
        return opening->kind;
    }
    return OTHER;
}

static bool has_prefix(eddy_slice name, const char *prefix)
{
    return eddy_slice_is_nocase(eddy_slice_first(name, strlen(prefix)), prefix);
}

/* The built-ins that do begin with pg_ or set_. */
static bool may_change_session(const eddy__token *name)
{
    const char *text = name->text.data;
    if (name->kind == EDDY__TOKEN_QUOTED_NAME && *text++ != '"')
        return true;
    return name->text.len >= strlen("pg_temp") && (text[2] == '_' || text[3] == '_');
}

/* Looks at one name, wherever it stands, for the built-ins that change a session. */
static void scan_name(eddy__scanner *scanner, struct statement *statement, eddy__token token,
                      eddy__lexer behind)
{
    eddy_slice name = token.text;
    if (token.kind == EDDY__TOKEN_QUOTED_NAME) {
        if (name.data[0] != '"') { /* U&"...", which can spell any of them */
            if (eddy__token_is_mark(eddy__lexer_peek(behind), '('))
                scanner->effects.pins |= EDDY__PIN_UNKNOWN;
            return;
        }
        name = (eddy_slice){name.data + 1, name.len - 2};
    }
    if (statement->kind == ROUTINE)
        return;

    if (eddy_slice_is_nocase(name, "set_config")) {
        if (statement->kind == PREPARE) /* it runs at some later EXECUTE */
            scanner->effects.pins |= EDDY__PIN_UNKNOWN;
        else
            eddy__scan_set_config(scanner, behind);
    } else if (has_prefix(name, "pg_advisory_lock") || has_prefix(name, "pg_try_advisory_lock")) {
        scanner->effects.pins |= EDDY__PIN_ADVISORY;
    } else if (has_prefix(name, "pg_advisory_unlock")) {
        scanner->effects.flags |= EDDY__SQL_MAY_UNPIN;
    } else if (has_prefix(name, "pg_temp")) {
        statement->temporary |= statement->kind == CREATE;
        scanner->effects.suspects |= EDDY__PIN_TEMPORARY;
    } else if (eddy_slice_is_nocase(name, "pg_settings") &&
               (eddy__token_is_word(statement->previous, "update") ||
                eddy__token_is_word(eddy__lexer_peek(behind), "set"))) {
        scanner->effects.flags |= EDDY__SQL_RUNS_CODE;
    }
}

static bool follows(const struct statement *statement, eddy__token token, const char *first,
                    const char *second)
{
    return eddy__token_is_word(token, second) && eddy__token_is_word(statement->previous, first);
}

static bool says_temporary(const struct statement *statement, eddy__token token)
{
    static const char *const leads[] = {"create", "into", "replace", "local", "global"};
    if (!eddy__token_is_word(token, "temp") && !eddy__token_is_word(token, "temporary"))
        return false;
    for (size_t i = 0; i < EDDY__COUNT(leads); i++)
        if (eddy__token_is_word(statement->previous, leads[i]))
            return true;
    return false;
}

/* In a query, only INTO, TEMP and TEMPORARY matter. */
static bool may_be_keyword(const struct statement *statement, const eddy__token *name)
{
    size_t len = name->text.len;
    return name->kind == EDDY__TOKEN_WORD &&
           (statement->kind != QUERY || len == strlen("into") || len == strlen("temporary"));
}

static void scan_keyword(eddy__scanner *scanner, struct statement *statement, eddy__token token,
                         eddy__lexer behind)
{
    switch (statement->kind) {
    case QUERY:
        if (eddy__token_is_word(token, "into") &&
            !eddy__token_is_word(statement->previous, "insert") &&
            !eddy__token_is_word(statement->previous, "merge"))
            scanner->effects.suspects |= EDDY__PIN_TEMPORARY;
        /* INSERT INTO temp (...) names a table; SELECT ... INTO TEMP t makes one. */
        if (says_temporary(statement, token) && eddy__token_is_name(eddy__lexer_peek(behind)) &&
            !eddy__lexer_accept(&behind, "values") && !eddy__lexer_accept(&behind, "select"))
            statement->temporary = true;
        break;
    case CREATE:
    case EXPLAIN:
        statement->temporary |= says_temporary(statement, token);
        statement->dropped_on_commit |= follows(statement, token, "commit", "drop");
        if (eddy__token_is_word(token, "execute"))
            scan_execute(scanner, behind);
        if (follows(statement, token, "create", "function") ||
            follows(statement, token, "replace", "function") ||
            follows(statement, token, "create", "procedure") ||
            follows(statement, token, "replace", "procedure")) {
            statement->kind = ROUTINE;
            statement->temporary = has_prefix(eddy__lexer_peek(behind).text, "pg_temp");
        }
        break;
    case ROUTINE:
        if (statement->parentheses == 0 && follows(statement, token, "begin", "atomic"))
            statement->in_body = !eddy__lexer_accept(&behind, "end");
        else if (eddy__token_is_word(token, "end") && eddy__token_is_mark(statement->previous, ';'))
            statement->in_body = false;
        break;
    case COPY:
        if (eddy__token_is_word(token, "from") && statement->parentheses == 0)
            scanner->effects.flags |= EDDY__SQL_BARRIER;
        break;
    case DO:
        if (eddy__token_is_word(token, "deallocate"))
            scanner->effects.flags |= EDDY__SQL_DROPS_STATEMENTS | EDDY__SQL_BARRIER;
        break;
    case DECLARE:
        if (follows(statement, token, "with", "hold"))
            scanner->effects.pins |= EDDY__PIN_CURSOR;
        break;
    default:
        break;
    }
}

static bool reads_clock(eddy_slice literal)
{
    if (literal.len > CLOCK_LITERAL_LIMIT)
        return false;
    for (size_t end = 0; end < literal.len; end++) {
        size_t start = end;
        while (end < literal.len && eddy__ascii_is_letter(literal.data[end]))
            end++;
        eddy_slice word = {literal.data + start, end - start};
        if (eddy_slice_is_nocase(word, "now") || eddy_slice_is_nocase(word, "today") ||
            eddy_slice_is_nocase(word, "tomorrow") || eddy_slice_is_nocase(word, "yesterday"))
            return true;
    }
    return false;
}

/* This runs for every token, and a copy of one that has just been written stalls the processor.
 * So most are turned away by their length before any is made. */
static void scan_token(eddy__scanner *scanner, struct statement *statement,
                       const eddy__token *token, const eddy__lexer *behind)
{
    if (eddy__token_is_name(*token)) {
        if (may_change_session(token))
            scan_name(scanner, statement, *token, *behind);
        if (may_be_keyword(statement, token))
            scan_keyword(scanner, statement, *token, *behind);
    } else if (token->kind == EDDY__TOKEN_STRING) {
        if (statement->kind == DO)
            scan_block(scanner, *token, behind->dialect);
        else if (reads_clock(token->text))
            scanner->effects.flags |= EDDY__SQL_READS_CLOCK;
    } else {
        statement->parentheses +=
            eddy__token_is_mark(*token, '(') - eddy__token_is_mark(*token, ')');
    }
    statement->previous.text.data = token->text.data;
    statement->previous.kind = token->kind;
    statement->previous.text.len = token->text.len;
}

static bool precedes_statement(eddy__token token)
{
    return token.kind == EDDY__TOKEN_END || eddy__token_is_mark(token, ';') ||
           eddy__token_is_word(token, "begin") || eddy__token_is_word(token, "then") ||
           eddy__token_is_word(token, "else") || eddy__token_is_word(token, "loop");
}

/* Takes the names of settings from a DO block, and from any string in it, which may be run. */
static void scan_block(eddy__scanner *scanner, eddy__token string, eddy__sql_dialect dialect)
{
    if (scanner->nesting == NESTING_LIMIT)
        return;
    eddy_buffer code = {0};
    if (!eddy__token_value(string, dialect, &code) && scanner->nesting == 0)
        scanner->effects.pins |= EDDY__PIN_UNKNOWN;

    scanner->nesting++;
    struct statement statement = {.kind = DO};
    eddy__lexer lexer = eddy__lexer_of(eddy_buffer_slice(&code), dialect);
    for (eddy__token token; (token = eddy__lexer_next(&lexer)).kind != EDDY__TOKEN_END;) {
        if (precedes_statement(statement.previous) && eddy__token_is_word(token, "set"))
            eddy__scan_set(scanner, lexer);
        else if (precedes_statement(statement.previous) && eddy__token_is_word(token, "reset"))
            eddy__scan_reset(scanner, lexer);
        scan_token(scanner, &statement, &token, &lexer);
    }
    scanner->nesting--;
    eddy_buffer_free(&code);
}

/* Scans the statement that starts with `first`, and returns where its last token ends. */
static const char *scan_statement(eddy__scanner *scanner, eddy__token first, eddy__lexer *lexer)
{
    struct statement statement = {.kind = scan_opening(scanner, first, *lexer)};
    scan_token(scanner, &statement, &first, lexer);
    for (;;) {
        eddy__token token = eddy__lexer_next(lexer);
        if (token.kind == EDDY__TOKEN_END ||
            (eddy__token_is_mark(token, ';') && statement.parentheses <= 0 && !statement.in_body))
            break;
        scan_token(scanner, &statement, &token, lexer);
    }

    if (statement.temporary && !statement.dropped_on_commit)
        scanner->effects.pins |= EDDY__PIN_TEMPORARY;
    if (statement.kind == CREATE || statement.kind == ROUTINE) {
        /* search_path may start with pg_temp, and a view of a temporary table is temporary. */
        scanner->effects.suspects |= EDDY__PIN_TEMPORARY;
        scanner->effects.flags |= statement.temporary ? 0 : EDDY__SQL_CHANGES_SCHEMA;
    }
    return statement.previous.text.data + statement.previous.text.len;
}

eddy__effects eddy__effects_of(eddy_slice sql, eddy__sql_dialect dialect)
{
    eddy__scanner scanner = {0};
    eddy__effects *effects = &scanner.effects;
    eddy__lexer lexer = eddy__lexer_of(sql, dialect);
    for (eddy__token token; (token = eddy__lexer_next(&lexer)).kind != EDDY__TOKEN_END;) {
        if (eddy__token_is_mark(token, ';'))
            continue;
        if (effects->flags & EDDY__SQL_ROLLS_BACK)
            effects->flags |= EDDY__SQL_COMMITS;
        uint32_t i = effects->action_count;
        const char *end = scan_statement(&scanner, token, &lexer);
        for (; i < effects->action_count; i++) {
            eddy__action *action = &effects->actions[i];
            action->end = (uint32_t)(end - sql.data);
            if (!action->local || action->kind == EDDY__ACTION_RESET)
                effects->flags |= EDDY__SQL_BARRIER;
        }
        scanner.statement++;
    }
    effects->suspects |= effects->pins;
    if (effects->flags & EDDY__SQL_RUNS_CODE)
        effects->suspects |= EDDY__PIN_CHECKABLE;
    eddy_buffer_free(&scanner.name);
    return *effects;
}

void eddy__effects_free(eddy__effects *effects)
{
    for (uint32_t i = 0; i < effects->action_count; i++)
        free(effects->actions[i].name);
    free(effects->actions);
    *effects = (eddy__effects){0};
}
