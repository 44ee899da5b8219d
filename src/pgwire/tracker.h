/* The state of a PostgreSQL connection, followed from the messages that pass: which request each
 * reply answers, and when the server is idle. */
#ifndef EDDY_PGWIRE_TRACKER_H
#define EDDY_PGWIRE_TRACKER_H

#include <eddy/buffer.h>

/* A message that the server has yet to answer. All but `type` is the sender's to use. */
typedef struct {
    char type;
    uint8_t purpose;
    bool hidden;
    uint32_t number;
    void *subject;
} eddy__pg_request;

typedef enum {
    EDDY__PG_ANSWERED,
    EDDY__PG_FAILED,  /* never a Sync, Query or FunctionCall, which end with ReadyForQuery */
    EDDY__PG_SKIPPED, /* ignored by the server, behind a failure and before a Sync */
} eddy__pg_outcome;

/* Start from EDDY__PG_TRACKER_IDLE. */
typedef struct {
    eddy_buffer requests;
    char transaction; /* of the last ReadyForQuery */
    bool unsynced;    /* messages were sent that no Sync or Query has closed */
    bool unflushed;   /* the server may be holding replies back */
    bool skipping;    /* the server ignores all until a Sync that has not been sent */
    bool copying_in;  /* the server ignores Sync and Flush: do not send them */
} eddy__pg_tracker;

#define EDDY__PG_TRACKER_IDLE ((eddy__pg_tracker){.transaction = 'I'})

static inline size_t eddy__pg_tracker_count(const eddy__pg_tracker *tracker)
{
    return tracker->requests.len / sizeof(eddy__pg_request);
}

/* The request that is being answered, or NULL. Valid until the tracker changes. */
static inline eddy__pg_request *eddy__pg_tracker_oldest(const eddy__pg_tracker *tracker)
{
    return tracker->requests.len ? (eddy__pg_request *)(void *)tracker->requests.data : NULL;
}

/* Nothing is unanswered or half sent. A transaction block may be open. */
static inline bool eddy__pg_tracker_is_quiet(const eddy__pg_tracker *tracker)
{
    return tracker->requests.len == 0 && !tracker->unsynced;
}

/* Records a message that gets an answer. While `skipping`, only a Sync may be sent. */
void eddy__pg_tracker_sent(eddy__pg_tracker *tracker, eddy__pg_request request);

/* Records a CopyDone or CopyFail. */
void eddy__pg_tracker_sent_copy_end(eddy__pg_tracker *tracker);

/* Whether a reply of this type can come now. */
bool eddy__pg_tracker_allows(const eddy__pg_tracker *tracker, char reply);

typedef void (*eddy__pg_request_end)(void *arg, eddy__pg_request request, eddy__pg_outcome outcome);

/* Follows an allowed reply, and calls `ended` for each request that it ends, oldest first. `body`
 * is read only for ReadyForQuery. */
void eddy__pg_tracker_received(eddy__pg_tracker *tracker, char reply, eddy_slice body,
                               eddy__pg_request_end ended, void *arg);

/* Ends the requests that are left as skipped, and frees the memory. */
void eddy__pg_tracker_free(eddy__pg_tracker *tracker, eddy__pg_request_end ended, void *arg);

#endif
