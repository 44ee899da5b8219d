/* A session: one client's conversation with PostgreSQL, carried by the pool's servers.
 *
 * The owner feeds it the client's protocol bytes and gets back what a connection of the client's
 * own would have answered. Meanwhile the session moves between servers with its settings and
 * statements, pins one when it must, and lets its reads share one. It belongs to one loop. */
#ifndef EDDY_PGPOOL_SESSION_SESSION_H
#define EDDY_PGPOOL_SESSION_SESSION_H

#include <eddy/loop.h>
#include <eddy/slice.h>

typedef struct eddy__pool eddy__pool;
typedef struct eddy__session eddy__session;

typedef enum {
    EDDY__MODE_SESSION,
    EDDY__MODE_TRANSACTION,
    EDDY__MODE_STATEMENT,
} eddy__session_mode;

/* Zero turns a limit or a timeout off. */
typedef struct {
    eddy__session_mode mode;
    uint32_t max_prepared_statements; /* kept on each server; with 0 none outlives its use */
    uint32_t max_packet_size;
    bool share_reads;
    bool read_split;          /* statements that are known only to read go to a replica */
    bool use_replica;         /* all do; so do those of a client that is read-only by default */
    bool refuse_simple_query; /* disable_pqexec */
    bool always_reset;        /* server_reset_query_always */
    bool fast_close;          /* server_fast_close */
    bool skip_greeting;       /* ready at once, with no ParameterStatus and no on_ready */
    eddy_duration query_timeout;
    eddy_duration transaction_timeout;
    eddy_duration idle_transaction_timeout;
    eddy_duration idle_timeout; /* client_idle_timeout */
    eddy_duration wait_notice;  /* query_wait_notify */
} eddy__session_options;

/* Why a session ended. The strings are borrowed for the call. */
typedef struct {
    /* EDDY_EEOF       the client sent Terminate
     * EDDY_EPROTOCOL  it sent something malformed or refused
     * EDDY_ETIMEDOUT  one of the session's timeouts passed
     * EDDY_ECLOSED    the server was lost or taken away, and nothing can have been committed
     * EDDY_EUNKNOWN   the same, but a request that may have committed was unanswered
     * otherwise       the pool had no server to give, and nothing was sent */
    eddy_status status;
    const char *sqlstate;
    const char *message;
    /* False if the client must not be sent an ErrorResponse: it has had the server's own, or has
     * had only part of a message. */
    bool tell_client;
} eddy__session_end;

/* These may run inside any call on the session. They must not call the session, except to read its
 * status, and except that on_end may free it. */
typedef struct {
    /* The greeting's ParameterStatus messages have gone to on_reply. The owner adds BackendKeyData
     * and ReadyForQuery. */
    void (*on_ready)(void *owner);

    /* The next reply bytes, borrowed for the call. They may end in mid-message. Returning false
     * asks for no more until eddy__session_resume(), though a few kilobytes may still come. */
    bool (*on_reply)(void *owner, eddy_slice bytes);

    /* The session takes bytes again, after eddy__session_feed() was blocked. */
    void (*on_hungry)(void *owner);

    /* Everything is answered and no transaction is open. May be NULL. */
    void (*on_idle)(void *owner);

    /* The last callback, and never from inside a call on the session. */
    void (*on_end)(void *owner, const eddy__session_end *end);

    /* Writes who the client is, for log lines: an address, or a file and line. May be NULL. */
    void (*describe)(void *owner, char *text, size_t size);
} eddy__session_handler;

typedef struct {
    eddy_slice name, value;
} eddy__session_setting;

typedef struct {
    eddy__pool *pool;                     /* must outlive the session */
    const eddy__session_options *options; /* borrowed until replaced */
    const eddy__session_handler *handler; /* borrowed */
    void *owner;
    /* The start-up parameters, with `options` taken apart and without user and database. Copied. */
    const eddy__session_setting *settings;
    size_t setting_count;
    /* The value of `replication`, or NULL. Such a session has a connection to itself. */
    const char *replication;
} eddy__session_config;

/* Starts a session on the calling thread's loop. No callback runs before this returns. */
eddy__session *eddy__session_new(const eddy__session_config *config);

/* Ends the callbacks. The pool cancels what is still running, rolls back and keeps the server where
 * that is safe. It is the way to abandon a request at a deadline. */
void eddy__session_free(eddy__session *session);

/* Takes bytes from the client and returns how many. The owner keeps the rest and offers it again,
 * with whatever follows: when more has come, or, if `*blocked` was set, after on_hungry. Large
 * values are streamed; only SQL text has to be seen whole. */
size_t eddy__session_feed(eddy__session *session, eddy_slice bytes, bool *blocked);

/* The owner has room again, after on_reply returned false. */
void eddy__session_resume(eddy__session *session);

/* A CancelRequest: the running or queued request gets 57014, and nobody else's does. */
void eddy__session_cancel(eddy__session *session);

/* A change of mode takes effect when the session next holds no server. */
void eddy__session_set_options(eddy__session *session, const eddy__session_options *options);

/* Until its next on_idle, the session behaves as with `use_replica`, and as if its last write had
 * been answered at `written_at`, which may be 0. Call it while idle. */
void eddy__session_ask_replica(eddy__session *session, eddy_instant written_at);

/* What is borrowed here lasts until control returns to the loop. */
typedef struct {
    bool idle;             /* as at on_idle */
    bool mid_message;      /* the client has had only part of a message */
    bool has_own_settings; /* they are no longer those of its start-up */
    bool waiting;          /* queued for a server */
    eddy_instant waiting_since;
    eddy_instant granted_at; /* when it last got a server that it had queued for */
    eddy_instant last_request_at;
    const struct eddy__server *server; /* held or shared, else NULL */
    const char *pin_reason;            /* NULL unless pinned */
    const char *application_name;
    uint32_t prepared_statements;
} eddy__session_status;

eddy__session_status eddy__session_status_of(const eddy__session *session);

#endif
