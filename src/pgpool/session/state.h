/* The inside of a session, for the files that each do one part of its work.
 *
 *   greeting.c     the parameters that a new client is told
 *   requests.c     the client's messages, on their way to a server
 *   prepared.c     those among them that name a statement
 *   literals.c     parsing one again under the settings of its first Parse
 *   replies.c      the server's messages, on their way to the client
 *   follow.c       what SQL does to the session
 *   loan.c         getting a server, and leaving it fit for the next client
 *   orphan.c       the same when the client has gone
 *   timeouts.c     the one alarm
 *   replication.c  connections that are only relayed
 *
 * Whatever enters from the loop ends with eddy__session_advance(), which takes the next step. */
#ifndef EDDY_PGPOOL_SESSION_STATE_H
#define EDDY_PGPOOL_SESSION_STATE_H

#include "pgpool/session/backend.h"
#include "pgpool/session/session.h"
#include "pgpool/share/read.h"
#include "pgwire/tracker.h"

/* What the sessions of one pool on one loop have in common. */
typedef struct eddy__desk {
    eddy__pool_local *local;
    struct eddy__loan *spare_loans;
    eddy__table greetings;
    eddy_instant starved_until;
    struct eddy__sharing *sharing; /* NULL until a read is offered */
} eddy__desk;

typedef enum {
    EDDY__PHASE_IDLE,
    EDDY__PHASE_QUEUED,
    EDDY__PHASE_ERRAND, /* the held server runs a query of the pool's */
    EDDY__PHASE_RELAYING,
    EDDY__PHASE_SHARING, /* its read is with src/pgpool/share */
    EDDY__PHASE_REPLICATING,
} eddy__phase;

/* What the client's next messages must wait for. It is lifted when nothing is outstanding. */
typedef enum {
    EDDY__BARRIER_NONE,
    EDDY__BARRIER_BUT_SYNC,
    EDDY__BARRIER_ALL,
} eddy__barrier;

/* The `purpose` of a tracked request. Its `subject`, if any, is a reference to a statement. */
typedef enum {
    EDDY__FOR_CLIENT,
    EDDY__FOR_PARSE,   /* the client's own */
    EDDY__FOR_REPARSE, /* of the unnamed statement, after a move */
    EDDY__FOR_SHAPE,   /* a Describe, which also ends the preparing of `number` */
    EDDY__FOR_CLOSE,
    EDDY__FOR_ALIAS,   /* `number` is an eddy__alias */
    EDDY__FOR_EFFECTS, /* an Execute or Query whose actions are followed */
    EDDY__FOR_REFUSAL, /* `number` is an eddy__refusal_kind */
} eddy__purpose;

typedef enum {
    EDDY__REFUSE_RESHAPED,
    EDDY__REFUSE_PIN,
    EDDY__REFUSE_RESERVED_NAME,
    EDDY__REFUSE_TOO_MANY,
    EDDY__REFUSE_RESETS,
    EDDY__REFUSE_ORPHAN,
} eddy__refusal_kind;

/* A session's hold on a server of its own. */
typedef struct eddy__loan {
    eddy__server *server;
    eddy__backend *backend;
    eddy__pg_tracker tracker;
    struct eddy__loan *next_spare;

    eddy__table portals;           /* those whose statements are barriers */
    eddy__statement *unnamed_sent; /* the last unnamed Parse, while it is unanswered */
    uint32_t unnamed_changes;      /* unanswered messages that replace the unnamed statement */
    uint32_t group;                /* counts Syncs and Queries */

    uint32_t completed, to_hide; /* statements of the Query being answered */
    uint32_t next_action;
    size_t reply_left;  /* of a message that is being streamed */
    char last_sql[128]; /* for leak reports */
    uint8_t last_sql_len;

    uint8_t barrier;
    uint8_t pins, logged_pins;
    bool for_life;       /* session mode */
    bool resets;         /* the reset query runs at its end */
    bool unused;         /* the request that asked for it has yet to be sent */
    bool hiding_reply;   /* that message is not the client's */
    bool owes_ready;     /* the last ReadyForQuery is held back until the server is settled */
    bool owes_sync;      /* a failure ahead of a Query must be answered as the Query's */
    bool literals_moved; /* settings that shape literals may differ from the session's */
    bool discarded;      /* DISCARD ALL has run since the last ReadyForQuery */
    bool changed_schema;
    bool may_commit, commits, rolls_back; /* of what is unanswered */
    bool refused_write;                   /* error 25006 */
    bool said_goodbye;                    /* a FATAL error */
    bool has_aliases, aliasing;
    bool opened_pipeline; /* with the aliases for a Query that is still to be sent */
    bool executed;        /* an Execute has been sent since the last Sync */
    bool canceling;
    bool settled; /* nothing has been sent since it was last at rest */
} eddy__loan;

struct eddy__session {
    eddy__desk *desk;
    const eddy__session_options *options;
    const eddy__session_handler *handler;
    void *owner;

    eddy__settings *startup, *settings;
    eddy__settings *context; /* `settings` without application_name */
    eddy__settings *view;    /* the parameters that the client has been told */
    eddy__table statements;
    eddy__statement *unnamed;

    eddy__loan *loan;
    eddy__waiter waiter;
    eddy_instant granted_at;
    eddy__read *read;          /* the request, if it is a read that we keep a copy of */
    eddy__server *replicating; /* the server of a replication session */

    eddy__alarm alarm;
    eddy__deferred deferred;
    struct eddy__ending *ending;
    eddy_instant active_at, busy_since, transaction_since, written_at;
    uint32_t statement_bytes; /* of the text in `statements` */
    uint32_t request_left;    /* of a message that is being streamed */

    eddy__sql_dialect dialect;
    uint8_t phase;
    uint8_t lost_servers; /* in a row, before the request could be sent */
    char queued_type;     /* of the message that waits for a server */
    char discard_through; /* after a cancel in the queue, the type that ends the request */
    bool greeted;
    bool replication;
    bool dropping;  /* the streamed message goes nowhere */
    bool blocked;   /* the owner waits for on_hungry */
    bool congested; /* we wait for eddy__session_resume() */
    bool gone;      /* ended or freed: nothing more goes to the owner but on_end */
    bool freed;
    bool has_moved; /* it has been pooled by transaction, so its statements have our names */
    bool lone_parse;
    bool noticed;
    bool read_only; /* by default_transaction_read_only */
    bool deferrable;
    bool asked_replica;
    bool uncounted; /* it is the pool's own */
};

/* What became of an attempt to send a message. */
typedef enum {
    EDDY__SENT,
    EDDY__WAIT, /* try again when nothing is outstanding */
    EDDY__REFUSED,
} eddy__progress;

static inline eddy_instant eddy__session_now(const eddy__session *session)
{
    return eddy_loop_now(session->desk->local->loop);
}

static inline void eddy__session_count(eddy__session *session, eddy__pool_counter counter,
                                       uint64_t amount)
{
    if (!session->uncounted)
        eddy__pool_count(session->desk->local, counter, amount);
}

static inline eddy_buffer *eddy__loan_output(eddy__loan *loan)
{
    return eddy__conn_output(loan->server->conn);
}

/* session.c */

/* May free the session, if its owner has. */
void eddy__session_advance(eddy__session *session);
void eddy__session_reply(eddy__session *session, eddy_slice bytes);
void eddy__session_reply_built(eddy__session *session, eddy_buffer *bytes); /* frees them */
void eddy__session_fail(eddy__session *session, eddy_status status, const char *sqlstate,
                        const char *message);
/* Books a ReadyForQuery that goes to the client. */
void eddy__session_answered(eddy__session *session, char transaction, bool more_outstanding);
void eddy__session_became_idle(eddy__session *session);
void eddy__session_settings_changed(eddy__session *session);
void eddy__session_describe(const eddy__session *session, eddy_buffer *who);
eddy__want eddy__session_want(const eddy__session *session);

/* greeting.c */

void eddy__greeting_start(eddy__session *session);
void eddy__greeting_granted(eddy__session *session, eddy__server *server);
void eddy__greeting_checked(eddy__session *session); /* the held server has its settings */
void eddy__greeting_guess(eddy__session *session);
void eddy__greetings_free(eddy__table *greetings);
/* Sends a ParameterStatus for each of `reported` that the client has not been told. */
void eddy__session_show(eddy__session *session, eddy__settings *reported);

/* requests.c */

bool eddy__session_can_take(const eddy__session *session);
/* Has the server send the answers that the client's next message waits for. */
void eddy__session_flush_if_barred(eddy__session *session);
/* Sends what it can of `session->read` to the held server. */
void eddy__session_replay(eddy__session *session);
/* Sends the client's message as it is. */
void eddy__loan_forward(eddy__session *session, const eddy__pg_message *message,
                        eddy__pg_request request);
/* Tracks a message that the caller has put out. It takes a reference to the subject. */
void eddy__loan_track(eddy__loan *loan, eddy__pg_request request);
void eddy__loan_sync(eddy__loan *loan);
void eddy__loan_flush(eddy__loan *loan);
void eddy__loan_pay_closes(eddy__loan *loan);
/* Makes the server fail here, as it would have, and the client get our error in place of its. If
 * the client asked to describe a statement, the parameters of `described` come before that. */
void eddy__loan_refuse(eddy__loan *loan, eddy__refusal_kind kind, eddy__statement *described);
/* Runs one statement unseen, between the client's messages. */
void eddy__loan_run_hidden(eddy__loan *loan, eddy_slice sql);

/* prepared.c */

eddy__progress eddy__prepared_parse(eddy__session *session, const eddy__pg_message *message,
                                    const eddy__pg_parse *parse);
eddy__progress eddy__prepared_bind(eddy__session *session, const eddy__pg_message *message,
                                   const eddy__pg_bind *bind);
eddy__progress eddy__prepared_describe(eddy__session *session, const eddy__pg_message *message,
                                       eddy_slice name);
eddy__progress eddy__prepared_close(eddy__session *session, const eddy__pg_message *message,
                                    eddy_slice name);
bool eddy__prepared_has_room(const eddy__session *session);
/* Takes a Parse that no server has seen. */
void eddy__prepared_add_unchecked(eddy__session *session, const eddy__pg_parse *parse);
eddy__statement *eddy__prepared_find(const eddy__session *session, eddy_slice name);
void eddy__prepared_set_unnamed(eddy__session *session, eddy__statement *statement);
void eddy__prepared_remove(eddy__session *session, eddy__statement *statement);
void eddy__prepared_remove_all(eddy__session *session);
/* Gives the server the statements that `effects` name, under the client's names. */
eddy__progress eddy__prepared_alias(eddy__session *session, const eddy__effects *effects);
void eddy__prepared_drop_aliases(eddy__session *session);
void eddy__prepared_request_ended(eddy__session *session, eddy__pg_request request,
                                  eddy__pg_outcome outcome);

/* literals.c */

bool eddy__setting_shapes_literals(const char *name);
/* The settings under which a Parse runs now, as a reference that the caller releases. */
eddy__settings *eddy__literals_context(eddy__session *session);
/* Whether a Parse now might read the statement's literals otherwise than its own did. */
bool eddy__literals_differ(const eddy__session *session, const eddy__statement *statement);
/* Puts out a hidden Parse of the statement, under the settings of its first. */
void eddy__literals_reparse(eddy__session *session, eddy__statement *statement, eddy_slice name,
                            eddy__pg_request request);

/* replies.c */

void eddy__loan_listen(eddy__session *session);
void eddy__loan_request_ended(void *arg, eddy__pg_request request, eddy__pg_outcome outcome);

/* follow.c */

/* Before SQL with these effects runs. `bind` is NULL for a Query. */
eddy__progress eddy__follow_start(eddy__session *session, eddy_slice sql,
                                  const eddy__effects *effects, const eddy__pg_bind *bind);
/* Puts out a Query, with statements added that make each RESET return to the client's values. */
void eddy__follow_put_query(eddy__session *session, const eddy__effects *effects, eddy_slice sql);
/* After the next statement of a Query, or the one of an Execute, has succeeded. */
void eddy__follow_completed(eddy__session *session, const eddy__effects *effects, bool in_query);
void eddy__follow_function_call(eddy__session *session, eddy_slice body);
void eddy__follow_parameter(eddy__session *session, const char *reported);
bool eddy__effects_need_restore(const eddy__effects *effects);
void eddy__follow_portal_bound(eddy__session *session, eddy_slice name, eddy__statement *statement);
eddy__statement *eddy__follow_portal(const eddy__loan *loan, eddy_slice name);
void eddy__follow_forget_portals(eddy__loan *loan);

/* loan.c */

/* Leaves the session queued, relaying or in an errand. */
void eddy__session_borrow(eddy__session *session);
void eddy__session_refused(eddy__waiter *waiter, const eddy__refusal *refusal);
void eddy__session_take_server(eddy__session *session, eddy__server *server);
/* Between transactions, with nothing outstanding or half sent. */
bool eddy__loan_is_at_rest(const eddy__session *session);
bool eddy__loan_needs_settling(const eddy__session *session);
void eddy__loan_settle(eddy__session *session);
void eddy__loan_errand_begins(eddy__session *session);
void eddy__loan_release(eddy__session *session);
/* Closes the server. If the client's request or state was on it, the session ends. */
void eddy__loan_lose(eddy__session *session, const char *reason, bool host_fault);
void eddy__loan_cancel(eddy__session *session);
void eddy__loans_free(eddy__loan *spares);
const char *eddy__pin_reason(unsigned pins);

/* orphan.c */

void eddy__orphan_advance(eddy__session *session);

/* timeouts.c */

void eddy__session_watch(eddy__session *session);

/* replication.c */

void eddy__replication_start(eddy__session *session, const char *kind);
size_t eddy__replication_feed(eddy__session *session, eddy_slice bytes, bool *blocked);
void eddy__replication_stop(eddy__session *session);

#endif
