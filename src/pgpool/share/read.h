/* Shared reads, as a session sees them. A read that is taken here is copied, so that it can be
 * queued, sent along with others or sent again. It ends up answered, or back with its session. */
#ifndef EDDY_PGPOOL_SHARE_READ_H
#define EDDY_PGPOOL_SHARE_READ_H

#include "pgpool/supply/lend.h"

typedef struct eddy__session eddy__session;
typedef struct eddy__read eddy__read;
struct eddy__sharing;

/* For a session that holds no server. If `bytes` are exactly one request that may be a plain read,
 * takes them as `session->read` and returns true. */
bool eddy__read_offer(eddy__session *session, eddy_slice bytes);

/* The session has been granted a server. True if that now carries this read and others; false if
 * the session is to use it alone. */
bool eddy__read_granted(eddy__session *session, eddy__server *server);

/* The key of the servers that suit it best. */
uint64_t eddy__read_preference(const eddy__read *read);

/* What is yet to be sent of a read that runs alone. */
eddy_slice *eddy__read_unsent(eddy__read *read);

/* Whether the read is known to change nothing, and whether a replica is to serve it for that. */
bool eddy__read_is_harmless(const eddy__read *read);
bool eddy__read_is_split(const eddy__read *read);

/* The server that it shares, or NULL. */
const eddy__server *eddy__read_server(const eddy__read *read);

/* Whether part of its reply has gone to the client from a shared server, and part of a message. */
bool eddy__read_has_begun(const eddy__read *read);
bool eddy__read_is_mid_message(const eddy__read *read);

/* Tell how a read that ran alone went. */
void eddy__read_saw_reply(eddy__read *read, size_t size, bool failed);

/* Its client has room again, or asks to cancel a reply that has begun. */
void eddy__read_resume(eddy__read *read);
void eddy__read_cancel_running(eddy__read *read);

/* Frees `session->read`, wherever it is. `answered` is for one that ran alone to its end. */
void eddy__read_end(eddy__session *session, bool answered);

/* From any thread: DDL has been committed, so every verdict is void. */
void eddy__reads_distrust_catalog(void);

void eddy__sharing_free(struct eddy__sharing *sharing);

#endif
