/* An HTTP request, as its handler sees it. All that these calls give lasts until the handler's task
 * ends, and strings hold no NUL.
 *
 * EDDY_EREFUSED means that the request is at fault, and that a problem with the HTTP status named
 * below is staged. Pass it on with EDDY_TRY(). */
#ifndef EDDY_REQUEST_H
#define EDDY_REQUEST_H

#include <eddy/json.h>
#include <eddy/router.h>
#include <eddy/stream.h>

/* The arena of the handler's task. */
eddy_arena *eddy_request_arena(const eddy_request *request);

const char *eddy_request_method(const eddy_request *request);
const char *eddy_request_path(const eddy_request *request);  /* as sent, without the query */
const char *eddy_request_route(const eddy_request *request); /* the pattern, or "unmatched" */

/* The client's X-Request-Id, if that is 1 to 64 letters, digits and "-_.:=/+", or else a new one.
 * The reply and every log line of the request carry it. */
const char *eddy_request_id(const eddy_request *request);

/* The client's IP address, and whether it used TLS. See eddy_router_trust_proxies(). */
const char *eddy_request_client(eddy_request *request);
bool eddy_request_is_secure(const eddy_request *request);

/* The value of a header, whatever the case of `name`, or NULL. Repeats are joined by commas. */
const char *eddy_request_header(const eddy_request *request, const char *name);

/* Whether Content-Type is `media_type`, such as "image/png", with any parameters. */
bool eddy_request_has_type(const eddy_request *request, const char *media_type);

/* The segment that ":name" or "*name" matched, percent-decoded and valid UTF-8. NULL if the pattern
 * has no such name. It may hold "/" or be "..", so use it as a file's name only through
 * eddy_reply_file() or eddy_file_open_beneath(). */
const char *eddy_request_param(const eddy_request *request, const char *name);

/* Integers in a URL have no plus sign and no leading zero. 400 unless from `min` to `max`. */
EDDY_MUST_CHECK eddy_status eddy_request_param_int(eddy_request *request, const char *name,
                                                   int64_t min, int64_t max, int64_t *value);

/* These read one parameter of the query, and leave `*value` as it is if there is none. 400 if it is
 * repeated, badly encoded, out of range or not among `choices`, which NULL ends. */
EDDY_MUST_CHECK eddy_status eddy_request_query(eddy_request *request, const char *name,
                                               const char **value);
EDDY_MUST_CHECK eddy_status eddy_request_query_int(eddy_request *request, const char *name,
                                                   int64_t min, int64_t max, int64_t *value);
EDDY_MUST_CHECK eddy_status eddy_request_query_choice(eddy_request *request, const char *name,
                                                      const char *const *choices,
                                                      const char **value);

/* Every value of a parameter that may be repeated, ended by NULL. 400 if one is badly encoded. */
EDDY_MUST_CHECK eddy_status eddy_request_query_all(eddy_request *request, const char *name,
                                                   const char *const **values);

/* The body is read on demand, at the handler's pace, and reading waits. It gives 413 past the
 * route's limit, 400 if the body is cut short or badly framed, and 408 if it comes too slowly. */

/* The body as a stream. There is only one for each request. */
eddy_reader *eddy_request_reader(eddy_request *request);

/* The whole body, with a NUL behind it. A second call gives the same bytes. */
EDDY_MUST_CHECK eddy_status eddy_request_body(eddy_request *request, eddy_slice *body);

/* The body as JSON: an object with these `fields`, or with NULL any value. 415 unless its type is
 * application/json, 400 if it is malformed, and 422 with a list "errors" if it breaks a rule. */
EDDY_MUST_CHECK eddy_status eddy_request_json(eddy_request *request, const eddy_json_field *fields,
                                              const eddy_json_value **value);

/* Lets middleware pass a value on. `key` is borrowed. Getting gives the newest value, or NULL. */
void eddy_request_set(eddy_request *request, const char *key, void *value);
void *eddy_request_get(const eddy_request *request, const char *key);

#endif
