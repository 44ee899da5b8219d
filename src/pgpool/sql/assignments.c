/* Finds which setting a SET, a RESET or a call of set_config() names. */
#include "pgpool/sql/scanner.h"

#include "base/ascii.h"
#include "base/memory.h"

enum {
    NAME_LIMIT = 255,
    /* Bounds the look-ahead, or nested calls would take quadratic time. */
    ARGUMENT_TOKEN_LIMIT = 256,
};

/* Settings that SQL spells in words of their own. */
static const struct spelling {
    const char *first, *second, *setting;
} spellings[] = {
    {"time", "zone", "timezone"},       {"session", "authorization", "session_authorization"},
    {"xml", "option", "xmloption"},     {"role", NULL, "role"},
    {"names", NULL, "client_encoding"}, {"schema", NULL, "search_path"},
};

bool eddy__setting_name_fold(eddy_buffer *name)
{
    for (size_t i = 0; i < name->len; i++) {
        /* Other bytes depend on the client's encoding, which may change. */
        if ((uint8_t)name->data[i] < ' ' || (uint8_t)name->data[i] > '~')
            return false;
        name->data[i] = eddy__ascii_lower(name->data[i]);
    }
    return name->len <= NAME_LIMIT;
}

static void lose_track(eddy__scanner *scanner, bool local)
{
    if (local) {
        eddy__scanner_add(scanner, EDDY__ACTION_CALL_SET, false)->local = true;
        return;
    }
    scanner->effects.pins |= EDDY__PIN_UNKNOWN;
}

static void add_assignment(eddy__scanner *scanner, eddy__action_kind kind, bool local)
{
    if (!eddy__setting_name_fold(&scanner->name)) {
        lose_track(scanner, local);
        return;
    }
    if (scanner->nesting > 0 && kind != EDDY__ACTION_CALL_RESET)
        kind = kind == EDDY__ACTION_RESET ? EDDY__ACTION_CALL_RESET : EDDY__ACTION_CALL_SET;
    eddy__scanner_add(scanner, kind, true)->local = local;
}

static void use_name(eddy__scanner *scanner, const char *name)
{
    scanner->name.len = 0;
    eddy_buffer_append_text(&scanner->name, name);
}

static bool take_spelling(eddy__scanner *scanner, eddy__lexer *lexer)
{
    for (size_t i = 0; i < EDDY__COUNT(spellings); i++) {
        eddy__lexer ahead = *lexer;
        if (!eddy__lexer_accept(&ahead, spellings[i].first) ||
            (spellings[i].second && !eddy__lexer_accept(&ahead, spellings[i].second)))
            continue;
        eddy__token next = eddy__lexer_peek(ahead);
        if (eddy__token_is_mark(next, '.') || eddy__token_is_mark(next, '=') ||
            eddy__token_is_word(next, "to"))
            return false;
        use_name(scanner, spellings[i].setting);
        *lexer = ahead;
        return true;
    }
    return false;
}

static bool take_dotted_name(eddy__scanner *scanner, eddy__lexer *lexer)
{
    scanner->name.len = 0;
    for (;;) {
        eddy__token part = eddy__lexer_next(lexer);
        size_t start = scanner->name.len;
        if (!eddy__token_is_name(part) || !eddy__token_value(part, lexer->dialect, &scanner->name))
            return false;
        if (scanner->name.len - start > 63) /* as the server cuts an identifier */
            scanner->name.len = start + 63;
        if (!eddy__token_is_mark(eddy__lexer_peek(*lexer), '.'))
            return true;
        eddy__lexer_next(lexer);
        eddy_buffer_append_byte(&scanner->name, '.');
    }
}

/* Steps over LOCAL or SESSION where it is a scope and not the start of a name. */
static bool take_scope(eddy__lexer *lexer, const char *scope)
{
    eddy__lexer ahead = *lexer;
    if (!eddy__lexer_accept(&ahead, scope))
        return false;
    eddy__token next = eddy__lexer_peek(ahead);
    if (eddy__token_is_mark(next, '.') || eddy__token_is_word(next, "authorization") ||
        eddy__token_is_word(next, "characteristics"))
        return false;
    *lexer = ahead;
    return true;
}

static bool ends_statement(eddy__token token)
{
    return token.kind == EDDY__TOKEN_END || eddy__token_is_mark(token, ';');
}

static void scan_characteristics(eddy__scanner *scanner, eddy__lexer lexer, bool local)
{
    static const struct spelling modes[] = {
        {"isolation", NULL, "default_transaction_isolation"},
        {"only", "write", "default_transaction_read_only"},
        {"deferrable", NULL, "default_transaction_deferrable"},
    };
    for (eddy__token token; !ends_statement(token = eddy__lexer_next(&lexer));) {
        if (eddy__token_is_word(token, "set")) /* in a code block, another scan starts here */
            return;
        for (size_t i = 0; i < EDDY__COUNT(modes); i++) {
            if (eddy__token_is_word(token, modes[i].first) ||
                (modes[i].second && eddy__token_is_word(token, modes[i].second))) {
                use_name(scanner, modes[i].setting);
                add_assignment(scanner, EDDY__ACTION_SET, local);
            }
        }
    }
}

void eddy__scan_set(eddy__scanner *scanner, eddy__lexer lexer)
{
    bool local = take_scope(&lexer, "local");
    if (!local)
        take_scope(&lexer, "session");

    if (take_spelling(scanner, &lexer)) {
        eddy__token value = eddy__lexer_next(&lexer);
        bool resets = ends_statement(value) || eddy__token_is_word(value, "default") ||
                      eddy__token_is_word(value, "local");
        add_assignment(scanner, resets ? EDDY__ACTION_RESET : EDDY__ACTION_SET, local);
        return;
    }
    if (!take_dotted_name(scanner, &lexer)) {
        lose_track(scanner, local);
        return;
    }
    eddy__token next = eddy__lexer_next(&lexer);
    if (eddy__token_is_word(next, "characteristics")) {
        scan_characteristics(scanner, lexer, local);
    } else if (eddy__token_is_word(next, "to") || eddy__token_is_word(next, "from") ||
               eddy_slice_starts(next.text, "=")) {
        bool resets = eddy__lexer_accept(&lexer, "default");
        add_assignment(scanner, resets ? EDDY__ACTION_RESET : EDDY__ACTION_SET, local);
    } else if (scanner->nesting > 1 && next.kind != EDDY__TOKEN_WORD) {
        lose_track(scanner, local); /* dynamic SQL that builds the rest of the name */
    }
}

void eddy__scan_reset(eddy__scanner *scanner, eddy__lexer lexer)
{
    if (eddy__lexer_accept(&lexer, "all"))
        eddy__scanner_add(
            scanner, scanner->nesting ? EDDY__ACTION_CALL_RESET : EDDY__ACTION_RESET_ALL, false);
    else if (take_spelling(scanner, &lexer) || take_dotted_name(scanner, &lexer))
        add_assignment(scanner, EDDY__ACTION_RESET, false);
    else /* whichever it is, it is among those that are set */
        eddy__scanner_add(scanner, EDDY__ACTION_CALL_RESET, false);
}

/* Steps over one argument and the mark behind it. Gives its token if it is only that, with or
 * without casts, and otherwise an end token. */
static eddy__token take_argument(eddy__lexer *lexer)
{
    eddy__token first = {0};
    bool plain = true;
    for (int count = 0, depth = 0; count < ARGUMENT_TOKEN_LIMIT; count++) {
        eddy__token token = eddy__lexer_next(lexer);
        bool closes = eddy__token_is_mark(token, ')') || eddy__token_is_mark(token, ']');
        if (depth == 0 && (closes || eddy__token_is_mark(token, ',')))
            return plain ? first : (eddy__token){0};
        depth += (eddy__token_is_mark(token, '(') || eddy__token_is_mark(token, '[')) - closes;
        if (count == 0)
            first = token;
        else if (!eddy__token_is_mark(token, ':') && !eddy__token_is_word(token, "text") &&
                 !eddy__token_is_word(token, "varchar") && !eddy__token_is_word(token, "boolean") &&
                 !eddy__token_is_word(token, "bool"))
            plain = false;
    }
    lexer->next = lexer->end;
    return (eddy__token){0};
}

void eddy__scan_set_config(eddy__scanner *scanner, eddy__lexer lexer)
{
    if (!eddy__token_is_mark(eddy__lexer_next(&lexer), '('))
        return;
    eddy__token name = take_argument(&lexer);
    bool resets = eddy__token_is_word(take_argument(&lexer), "null");
    eddy__token scope = take_argument(&lexer);
    bool local = eddy__token_is_word(scope, "true") || eddy_slice_is(scope.text, "'t'") ||
                 eddy_slice_is_nocase(scope.text, "'true'");

    int64_t parameter;
    scanner->name.len = 0;
    if (name.kind == EDDY__TOKEN_STRING && eddy__token_value(name, lexer.dialect, &scanner->name)) {
        add_assignment(scanner, resets ? EDDY__ACTION_CALL_RESET : EDDY__ACTION_CALL_SET, local);
    } else if (name.kind == EDDY__TOKEN_PARAMETER && scanner->nesting == 0 &&
               eddy_slice_to_i64(eddy_slice_skip(name.text, 1), &parameter) && parameter > 0 &&
               parameter <= UINT16_MAX) {
        eddy__action *action = eddy__scanner_add(scanner, EDDY__ACTION_CALL_SET, false);
        action->parameter = (uint16_t)parameter;
        action->local = local;
        scanner->effects.flags |= EDDY__SQL_NAME_IN_BIND;
    } else {
        lose_track(scanner, local);
    }
}
