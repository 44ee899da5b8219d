/* JSON Web Tokens, signed with HS256. A key may be used by all threads at once. Nothing waits. */
#ifndef EDDY_JWT_H
#define EDDY_JWT_H

#include <eddy/request.h>

#define EDDY_JWT_MIN_SECRET 32

typedef struct eddy_jwt eddy_jwt;

typedef struct {
    const char *issuer;   /* if set, signed as "iss" and required */
    const char *audience; /* if set, signed as "aud" and required */
    eddy_duration leeway; /* for clocks that differ; none by default */
} eddy_jwt_options;

/* Copies `secret` and `options`, which may be NULL. The caller frees the key, which wipes it.
 *
 * EDDY_EINVAL  the secret is shorter than EDDY_JWT_MIN_SECRET bytes */
EDDY_MUST_CHECK eddy_status eddy_jwt_new(eddy_slice secret, const eddy_jwt_options *options,
                                         eddy_jwt **jwt);
void eddy_jwt_free(eddy_jwt *jwt);

/* A token in `arena` with "sub", "iat" and "exp". `more` is NULL or further members of the claims
 * as JSON, such as "\"admin\":true". That is pasted in as it is, so write any user's text in it
 * with json.h. */
const char *eddy_jwt_sign(const eddy_jwt *jwt, eddy_arena *arena, const char *subject,
                          eddy_duration lifetime, const char *more);

/* Checks `token` and gives its claims, in `arena`.
 *
 * EDDY_EDENIED  it is malformed, badly signed, not HS256, without "exp", expired, not yet valid, or
 *               of another issuer or audience */
EDDY_MUST_CHECK eddy_status eddy_jwt_verify(const eddy_jwt *jwt, eddy_arena *arena,
                                            eddy_slice token, const eddy_json_value **claims);

/* Middleware that answers 401 unless "Authorization: Bearer" has a valid token. Each loop remembers
 * the tokens it has verified until they expire. `jwt` is borrowed while the service runs. */
void eddy_router_require_jwt(eddy_router *router, const eddy_jwt *jwt);

/* Behind that middleware: the token's "sub" if it is a string, and all its claims. Else NULL. */
const char *eddy_request_subject(const eddy_request *request);
const eddy_json_value *eddy_request_claims(eddy_request *request);

/* The subject as a number. EDDY_EREFUSED with 401 unless it is plain digits from `min` to `max`. */
EDDY_MUST_CHECK eddy_status eddy_request_subject_int(eddy_request *request, int64_t min,
                                                     int64_t max, int64_t *value);

#endif
