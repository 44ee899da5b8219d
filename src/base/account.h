/* Who the process runs as, and how many files it may open. For start-up only. */
#ifndef EDDY_BASE_ACCOUNT_H
#define EDDY_BASE_ACCOUNT_H

#include <eddy/status.h>

/* Becomes that user for good, with its groups. EDDY_ENOTFOUND: there is none. */
EDDY_MUST_CHECK eddy_status eddy__change_user(const char *name);

/* Raises the limit on open files as far as it goes, and returns it. */
long eddy__raise_file_limit(void);

#endif
