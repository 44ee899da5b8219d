/* All of libeddy. */
#ifndef EDDY_EDDY_H
#define EDDY_EDDY_H

#include <eddy/arena.h>
#include <eddy/breaker.h>
#include <eddy/buffer.h>
#include <eddy/cache.h>
#include <eddy/client.h>
#include <eddy/clock.h>
#include <eddy/env.h>
#include <eddy/file.h>
#include <eddy/http.h>
#include <eddy/json.h>
#include <eddy/lane.h>
#include <eddy/limiter.h>
#include <eddy/log.h>
#include <eddy/loop.h>
#include <eddy/metrics.h>
#include <eddy/password.h>
#include <eddy/pg.h>
#include <eddy/pg_value.h>
#include <eddy/process.h>
#include <eddy/redis.h>
#include <eddy/service.h>
#include <eddy/slice.h>
#include <eddy/socket.h>
#include <eddy/stages.h>
#include <eddy/status.h>
#include <eddy/stream.h>
#include <eddy/task.h>
#include <eddy/threads.h>
#include <eddy/timestamp.h>
#include <eddy/trace.h>
#include <eddy/utf8.h>
#include <eddy/workers.h>

#endif
