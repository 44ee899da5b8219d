/* Tokens, as the bearer middleware needs them. */
#ifndef EDDY_HTTP_JWT_H
#define EDDY_HTTP_JWT_H

#include <eddy/jwt.h>

/* The claims of a token, without any check of them or of its signature. NULL if it is malformed. */
const eddy_json_value *eddy__jwt_claims(eddy_arena *arena, eddy_slice token);

/* The wall time, in nanoseconds, from which a token with these verified claims is refused. */
int64_t eddy__jwt_expiry(const eddy_jwt *jwt, const eddy_json_value *claims);

#endif
