/* A request and its reply. It lives in the arena of its task, and may outlive its connection. */
#ifndef EDDY_HTTP_REQUEST_H
#define EDDY_HTTP_REQUEST_H

#include <eddy/reply.h>

#include "http/connection.h"
#include "http/router.h"
#include "trace/repeats.h"

enum {
    EDDY__BODY_READ_AHEAD = 64 * 1024
};

/* The body, between the connection and the handler. */
typedef struct {
    eddy_buffer arrived;
    eddy_buffer lent; /* to the reader's caller */
    uint64_t size;    /* so far */
    eddy__http_fault fault;
    eddy_task *waiting;
    bool opened;
    eddy_slice whole;
} eddy__request_input;

typedef enum {
    EDDY__REPLY_NONE,
    EDDY__REPLY_STAGED,
    EDDY__REPLY_PROBLEM,   /* staged by eddy_reply_error() */
    EDDY__REPLY_PROMISED,  /* a stream that has sent nothing */
    EDDY__REPLY_STREAMING, /* from here on the head has gone out */
    EDDY__REPLY_SENT,
} eddy__reply_state;

enum {
    EDDY__LENGTH_UNKNOWN = -1
};

typedef struct {
    eddy__reply_state state;
    int status;
    const char *content_type; /* may be NULL */
    eddy_buffer headers;      /* whole lines */
    eddy_buffer body;
    eddy_json json;
    int64_t length;     /* as the head states it */
    uint64_t sent;      /* bytes of the body */
    eddy__list waiting; /* tasks, for room on the connection */
    bool type_is_valid;
    bool gzipped;
    bool has_events;
    eddy__alarm heartbeat;
} eddy__request_output;

struct eddy_request {
    eddy__http_worker *worker;
    eddy__connection *connection; /* NULL once the client is gone */
    eddy_status lost;             /* why it is */
    eddy_task *task;
    eddy_arena *arena;
    eddy_instant started, deadline;
    bool counted; /* among the server's requests in flight */

    eddy__http_head head;
    eddy__http_fault refusal; /* decided before any middleware runs */
    const char *id;
    struct in6_addr client;
    bool secure;
    bool is_head;

    const eddy__route *route;
    const char **params;
    size_t next_step;
    struct eddy__request_value *values;
    const char *subject;
    eddy_slice token;

    eddy__repeats repeats;
    eddy__request_input input;
    eddy__request_output output;
};

/* Its life, in dispatch.c. The connection calls the first three in order, with the head filled in
 * after the first, and is told of the end by eddy__connection_finish(). */
eddy_request *eddy__request_new(eddy__connection *connection);
void eddy__request_route(eddy_request *request, eddy__http_fault fault);
void eddy__request_run(eddy_request *request);
void eddy__request_abandon(eddy_request *request, eddy_status why);

/* The failure to return once `connection` is NULL. */
eddy_status eddy__request_fail_lost(const eddy_request *request);

/* Its body, in body.c. */
void eddy__body_add(eddy_request *request, eddy_slice data);
void eddy__body_fail(eddy_request *request, eddy__http_fault fault);
eddy_status eddy__body_refuse_size(eddy_request *request);

static inline bool eddy__body_has_room(const eddy_request *request)
{
    return request->input.arrived.len < EDDY__BODY_READ_AHEAD;
}

/* Its reply, in reply.c. */

static inline bool eddy__reply_has_begun(const eddy_request *request)
{
    return request->output.state >= EDDY__REPLY_STREAMING;
}

/* Replaces the staged reply by an empty one. `content_type` is borrowed. */
eddy_buffer *eddy__reply_stage(eddy_request *request, int status, const char *content_type);

/* Adds a header that is known to be well-formed. */
void eddy__reply_add(eddy_request *request, const char *name, const char *value);
void eddy__reply_add_int(eddy_request *request, const char *name, int64_t value);
bool eddy__reply_has_header(const eddy_request *request, const char *name);

/* EDDY_EINVAL: the staged status or content type cannot be sent. */
EDDY_MUST_CHECK eddy_status eddy__reply_check(const eddy_request *request);

/* Whether to gzip a body, given the route and the client. */
bool eddy__reply_choose_gzip(eddy_request *request);

/* Writes the head to the connection, which must still be there. False if no body may follow. */
bool eddy__reply_write_head(eddy_request *request);

/* Sends the staged reply. */
void eddy__reply_send(eddy_request *request);

/* In problem.c: stages the reply to a failure that is not the client's, and logs its cause. */
void eddy__problem_stage_failure(eddy_request *request, eddy_status failure);
void eddy__problem_add_headers(eddy_request *request);
void eddy__problem_log(eddy_request *request, eddy_status failure);
eddy_status eddy__problem_stage_faults(eddy_request *request, const eddy_json_faults *faults);

/* In stream.c. A promise is for exactly `length` bytes, or for EDDY__LENGTH_UNKNOWN. Ending and
 * breaking do nothing to a stream that has ended. */
void eddy__stream_promise(eddy_request *request, int status, const char *content_type,
                          int64_t length);
eddy_writer *eddy__stream_writer(eddy_request *request);
EDDY_MUST_CHECK eddy_status eddy__stream_write(eddy_request *request, eddy_slice bytes);
void eddy__stream_append(eddy_request *request, eddy_slice bytes); /* never waits */
void eddy__stream_end(eddy_request *request);
void eddy__stream_break(eddy_request *request);

/* In cors.c: the method that a preflight asks about, or NULL for any other request. */
const char *eddy__cors_preflight_method(const eddy_request *request);

/* In events.c: finds out soon whether a client that sends no more is still there. */
void eddy__events_probe(eddy_request *request);

#endif
