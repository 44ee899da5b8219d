/* Who may use the admin port. */
#ifndef EDDY_DIAGNOSE_GUARD_H
#define EDDY_DIAGNOSE_GUARD_H

#include <eddy/router.h>

/* Middleware. `arg` is an eddy__admin_access. */
eddy_status eddy__admin_guard(eddy_request *request, void *arg);

#endif
