/* Checking a password with PAM. */
#ifndef EDDYPOOL_LOGIN_PAM_H
#define EDDYPOOL_LOGIN_PAM_H

#include <eddy/status.h>

/* Fails if this build has no PAM. */
EDDY_MUST_CHECK eddy_status pam_login_available(void);

/* Blocks, so it is for a lane. `host` is where the client is. */
EDDY_MUST_CHECK eddy_status pam_login_check(const char *user, const char *password,
                                            const char *host);

#endif
