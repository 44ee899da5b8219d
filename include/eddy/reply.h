/* The answer to an HTTP request.
 *
 * A reply is staged, and sent when the handler and its middleware have returned EDDY_OK. Until then
 * another reply replaces it, and so does a failure. Only a stream is sent as it is written.
 * `status` is from 200 to 599. The server adds Date, X-Request-Id and the framing, and leaves out
 * the body for HEAD. */
#ifndef EDDY_REPLY_H
#define EDDY_REPLY_H

#include <eddy/request.h>

/* Adds a header. If the handler fails other than by eddy_reply_error(), those it added are dropped.
 *
 * EDDY_EINVAL  the name is no token, the value holds a line break or another control character, the
 *              header is the server's to write (Content-Type, Content-Length, Transfer-Encoding,
 *              Connection, Date), or a stream has begun */
EDDY_MUST_CHECK eddy_status eddy_reply_header(eddy_request *request, const char *name,
                                              const char *value);
EDDY_MUST_CHECK eddy_status eddy_reply_headerf(eddy_request *request, const char *name,
                                               const char *format, ...) EDDY_PRINTF(3, 4);

/* These two return EDDY_OK, so that a handler can end with them. Their arguments are copied. */
eddy_status eddy_reply(eddy_request *request, int status, const char *content_type,
                       eddy_slice body);
eddy_status eddy_reply_empty(eddy_request *request, int status);

/* These two give an empty body to write into. It belongs to the request. */
eddy_json *eddy_reply_json(eddy_request *request, int status);
eddy_buffer *eddy_reply_buffer(eddy_request *request, int status, const char *content_type);

/* Stages a problem (RFC 9457) whose detail the client sees, and returns EDDY_EREFUSED. Unless the
 * handler set them, a 401 gets "WWW-Authenticate: Bearer" and a 503 "Retry-After: 2". */
eddy_status eddy_reply_error(eddy_request *request, int status, const char *format, ...)
    EDDY_PRINTF(3, 4);

/* A 422 with one entry in "errors", for a rule that a declaration of fields cannot state. */
eddy_status eddy_reply_invalid(eddy_request *request, const char *field, const char *message);

/* The status that the client gets if the handler's chain returns `result`. For middleware. */
int eddy_reply_status(const eddy_request *request, eddy_status result);

/* A body of unknown length, which the handler must finish. The reply begins with the first bytes or
 * flush that reach the connection; a failure before that is still sent as a problem. After it, a
 * failure closes the connection without the last chunk. Writing waits for a slow client.
 *
 * EDDY_ETIMEDOUT  the client took nothing for 30 to 60 s
 * EDDY_ECANCELED  it has gone, or it asked with HEAD and has its answer */
eddy_writer *eddy_reply_stream(eddy_request *request, int status, const char *content_type);

/* Sends the file `path` under `directory`, with ETag, Last-Modified, conditional requests and one
 * byte range. `path` may come from the client: what is missing, hidden (begins with a dot), not a
 * regular file or outside `directory` gives 404. A NULL `content_type` goes by the extension. It
 * waits, and fails as a stream does. */
EDDY_MUST_CHECK eddy_status eddy_reply_file(eddy_request *request, const char *directory,
                                            const char *path, const char *content_type);

typedef struct {
    const char *name; /* may be NULL, as may `id` */
    const char *id;
    eddy_slice data; /* may have several lines */
    eddy_duration retry;
} eddy_event;

/* Sends a server-sent event, and at first the head of the reply; NULL sends only that. The server
 * adds a comment every 15 s to keep the stream open, ends it when the handler returns, and cancels
 * the handler when the client or the service stops. It waits, and fails as a stream does.
 *
 * EDDY_EINVAL  `name` or `id` holds a line break */
EDDY_MUST_CHECK eddy_status eddy_reply_event(eddy_request *request, const eddy_event *event);

#endif
