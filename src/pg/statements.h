/* The statements that one session has prepared. Zeroed, it has none. */
#ifndef EDDY_PG_STATEMENTS_H
#define EDDY_PG_STATEMENTS_H

#include <eddy/pg_value.h>

#include "base/list.h"
#include "base/table.h"

typedef struct {
    eddy__table by_key;
    eddy__list prepared;    /* least recently used first */
    eddy__list unconfirmed; /* in the order of their Parse */
    uint32_t last_number;
    bool stale;
    eddy_buffer key;
} eddy__pg_statements;

/* Starts a request with a Close for each statement that is stale or one too many. These come first
 * because the server skips whatever follows an error. */
void eddy__pg_statements_begin(eddy__pg_statements *statements, eddy_buffer *out);

/* Appends all that runs `sql` but the Sync. Without `named` nothing is kept. A failure means that
 * the session must not be used again. */
EDDY_MUST_CHECK eddy_status eddy__pg_statements_put(eddy__pg_statements *statements,
                                                    eddy_buffer *out, const eddy_sql *sql,
                                                    bool named);

/* A ParseComplete has come. */
void eddy__pg_statements_confirm(eddy__pg_statements *statements);

/* ReadyForQuery has come, so what is not confirmed was not prepared. */
void eddy__pg_statements_settle(eddy__pg_statements *statements);

void eddy__pg_statements_free(eddy__pg_statements *statements);

/* Whether `text` may be sent as one statement. EDDY_EINVAL names the call to use instead. */
EDDY_MUST_CHECK eddy_status eddy__pg_vet_statement(const char *text, bool in_transaction);

#endif
