/* A client's connection: it turns input into requests, one at a time, and keeps the time limits. */
#ifndef EDDY_HTTP_CONNECTION_H
#define EDDY_HTTP_CONNECTION_H

#include "http/parser.h"
#include "http/worker.h"
#include "loop/loop.h"

typedef enum {
    EDDY__PHASE_IDLE,
    EDDY__PHASE_HEAD,     /* part of a head has come */
    EDDY__PHASE_HANDLING, /* a request's task runs */
    EDDY__PHASE_SKIPPING, /* the rest of a body that nobody reads */
    EDDY__PHASE_SENDING,  /* until the client has taken its reply */
    EDDY__PHASE_CLOSED,
} eddy__phase;

typedef struct {
    eddy__link link;
    eddy__http_worker *worker;
    eddy__conn *conn;
    eddy_request *request; /* while handling */
    struct in6_addr peer;

    eddy__phase phase;
    eddy__head_scan scan;
    eddy__framing framing;
    eddy_instant since;    /* the start of this request, or of the idle time */
    eddy_instant deadline; /* of this phase */
    eddy__alarm alarm;     /* never later than it has to be, but often earlier */
    uint8_t reprieves;     /* times that the deadline was put off */
    uint8_t blank_lines;

    /* While congested: the bytes that the client had taken, and when that last grew. */
    uint64_t taken;
    eddy_instant taken_at;

    bool congested;
    bool busy;      /* a caller further up the stack will advance it */
    bool paused;    /* and so holds input */
    bool backlog;   /* that input has not been offered again yet */
    bool peer_done; /* the client sends no more */
    bool closing;   /* no request follows the present one */
    bool said_last; /* and the client said so itself, and has sent nothing since */
    bool surplus;   /* over the limit, and kept only for a refusal or a health check */
} eddy__connection;

/* The host in 16 bytes: IPv4 is mapped, and a Unix socket is all zero. */
struct in6_addr eddy__mapped_address(const eddy__address *address);

void eddy__connection_open(eddy__http_worker *worker, eddy__conn *conn, const eddy__address *peer);

/* Tells it that its worker has begun to drain. */
void eddy__connection_drain(eddy__connection *connection);

/* Closes it at once and cancels its request. */
void eddy__connection_drop(eddy__connection *connection);

/* The rest are for its request. */

/* The request has taken body bytes, and has room for more. */
void eddy__connection_want_body(eddy__connection *connection);

/* The body has `timeout` to arrive, from the start of the request. */
void eddy__connection_allow_time(eddy__connection *connection, eddy_duration timeout);

/* Decides, as the head of the reply is written, whether another request may follow. */
bool eddy__connection_settle(eddy__connection *connection, bool keep_alive);

/* True if the output is congested. The request is then told of room, or dropped for a stall. */
bool eddy__connection_must_wait(eddy__connection *connection);

/* The request's task has ended. This may free the connection. */
void eddy__connection_finish(eddy__connection *connection);

#endif
