/* What a piece of SQL may do to its session, as far as its text shows. It errs towards "may": the
 * server is asked afterwards what really changed. */
#ifndef EDDY_PGPOOL_SQL_EFFECTS_H
#define EDDY_PGPOOL_SQL_EFFECTS_H

#include "pgwire/lexer.h"

/* State that cannot move to another server. */
enum {
    EDDY__PIN_TEMPORARY = 1 << 0,
    EDDY__PIN_ADVISORY = 1 << 1,
    EDDY__PIN_LISTEN = 1 << 2,
    EDDY__PIN_PREPARE = 1 << 3,
    EDDY__PIN_CURSOR = 1 << 4,
    EDDY__PIN_CHECKABLE = (1 << 5) - 1, /* those above, which a server can be asked about */
    EDDY__PIN_UNKNOWN = 1 << 5,         /* a setting whose name we cannot tell, or a library */
};

enum {
    /* What follows must wait for its outcome, which decides how that is to be read or sent. */
    EDDY__SQL_BARRIER = 1 << 0,
    EDDY__SQL_CHANGES_SCHEMA = 1 << 1,
    EDDY__SQL_RUNS_CODE = 1 << 2, /* may set anything that the server lists */
    EDDY__SQL_MAY_UNPIN = 1 << 3,
    EDDY__SQL_COMMITS = 1 << 4,          /* may commit even if it is sent inside a block */
    EDDY__SQL_PLANNED = 1 << 5,          /* is analysed at Parse, unlike a utility statement */
    EDDY__SQL_ROLLS_BACK = 1 << 6,       /* ends the block, so what follows commits by itself */
    EDDY__SQL_READS_CLOCK = 1 << 7,      /* has a literal such as 'now', fixed at Parse */
    EDDY__SQL_NAME_IN_BIND = 1 << 8,     /* a parameter names a setting */
    EDDY__SQL_DROPS_STATEMENTS = 1 << 9, /* perhaps, from inside a block of code */
};

typedef enum {
    EDDY__ACTION_SET,
    EDDY__ACTION_RESET,
    EDDY__ACTION_RESET_ALL,
    EDDY__ACTION_CALL_SET,   /* set_config(), or SET in a code block: it may not run */
    EDDY__ACTION_CALL_RESET, /* RESET in a code block; of all if there is no name */
    EDDY__ACTION_DEALLOCATE,
    EDDY__ACTION_DEALLOCATE_ALL,
    EDDY__ACTION_DISCARD_ALL,
    EDDY__ACTION_PREPARE,
    EDDY__ACTION_EXECUTE,
} eddy__action_kind;

typedef struct {
    eddy__action_kind kind;
    bool local;         /* ends with the transaction */
    uint16_t parameter; /* if not 0, the Bind parameter that holds the name */
    uint32_t statement; /* counted from 0, without empty ones */
    uint32_t end;       /* offset behind the statement's last token */
    char *name;         /* a setting, in lower case, or a prepared statement; may be NULL */
} eddy__action;

typedef struct {
    uint16_t flags;
    uint8_t pins;     /* that it is meant to leave behind */
    uint8_t suspects; /* that it may leave behind, including those */
    uint32_t action_count;
    eddy__action *actions; /* in order */
} eddy__effects;

/* Takes time linear in the text, and allocates only if there are actions. */
eddy__effects eddy__effects_of(eddy_slice sql, eddy__sql_dialect dialect);
void eddy__effects_free(eddy__effects *effects);

/* Folds `name` to lower case in place. False if it cannot be followed as a setting's name. */
bool eddy__setting_name_fold(eddy_buffer *name);

#endif
