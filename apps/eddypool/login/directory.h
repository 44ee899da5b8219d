/* Checking a password against an LDAP directory, with PostgreSQL's options. */
#ifndef EDDYPOOL_LOGIN_DIRECTORY_H
#define EDDYPOOL_LOGIN_DIRECTORY_H

#include "login/words.h"

struct directory;

/* Reads the rest of `words` as options. The result lives in their arena. Fails also if this build
 * has no LDAP. */
EDDY_MUST_CHECK eddy_status directory_parse(struct words *words,
                                            const struct directory **directory);

/* Blocks, so it is for a lane. `password` must not be empty: that would be an anonymous bind. */
EDDY_MUST_CHECK eddy_status directory_check(const struct directory *directory, const char *user,
                                            const char *password);

#endif
