/* Requests in HTTP/1.1 (RFC 9112): bytes in, a head and pieces of body out. It is strict, because
 * whatever two parsers can read differently lets a request be smuggled past the first. */
#ifndef EDDY_HTTP_PARSER_H
#define EDDY_HTTP_PARSER_H

#include <eddy/arena.h>

/* Why a request is refused. A zero status means that it is not. */
typedef struct {
    int status;
    const char *detail; /* static */
} eddy__http_fault;

/* How much of a head has been seen, so that no byte is scanned twice. Start with it zeroed. */
typedef struct {
    uint32_t len;
    uint32_t lines;
    bool complete;
} eddy__head_scan;

/* Looks for the end of the head at the start of `bytes`, which may have grown since the last call.
 */
eddy__http_fault eddy__head_find(eddy__head_scan *scan, eddy_slice bytes, size_t limit);

typedef struct {
    eddy_slice name, value;
} eddy__http_field;

/* Every slice has a NUL behind it. */
typedef struct {
    eddy_slice method, path, query;
    eddy__http_field *fields;
    size_t field_count;
    eddy_slice request_id; /* the value of X-Request-Id, which every request looks for */
    uint64_t content_length;
    bool is_http10;
    bool keep_alive;
    bool chunked;
    bool expects_continue;
} eddy__http_head;

/* Reads the head that `scan` found in `bytes`, from a copy in `arena`. `*head` starts zeroed. */
eddy__http_fault eddy__head_parse(eddy_arena *arena, eddy_slice bytes, const eddy__head_scan *scan,
                                  eddy__http_head *head);

/* Where a body ends. Zeroed, it has ended. */
typedef struct {
    uint64_t remaining; /* of the body, or of the present chunk */
    uint16_t overhead;  /* bytes of framing that data has not made up for */
    uint8_t state;
    bool chunked;
} eddy__framing;

eddy__framing eddy__framing_of(const eddy__http_head *head);

static inline bool eddy__framing_is_done(const eddy__framing *framing)
{
    return framing->state == 0;
}

/* Takes framing and at most one run of the body's bytes, `*data`, off the front of `*input`. It
 * holds nothing back, and takes nothing past the end of the body. Trailers are dropped. */
eddy__http_fault eddy__framing_take(eddy__framing *framing, eddy_slice *input, eddy_slice *data);

#endif
