/* The HTTP server. A service (service.h) runs it. */
#ifndef EDDY_HTTP_H
#define EDDY_HTTP_H

#include <eddy/jwt.h>
#include <eddy/middleware.h>
#include <eddy/reply.h>
#include <eddy/request.h>
#include <eddy/router.h>

#endif
