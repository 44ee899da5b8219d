/* A client's settings, which every loop reads, and its connection on one loop. */
#ifndef EDDY_REDIS_CLIENT_H
#define EDDY_REDIS_CLIENT_H

#include <eddy/redis.h>

#include "net/tls.h"

#include <hiredis/hiredis.h>

/* The strings are in an arena. Those that the URL leaves out are NULL. */
typedef struct {
    const char *host, *user, *password, *database;
    uint16_t port;
    bool tls;
} eddy__redis_url;

/* Its message never quotes the URL, which may hold a password. */
EDDY_MUST_CHECK eddy_status eddy__redis_url_parse(const char *text, eddy_arena *arena,
                                                  eddy__redis_url *url);

struct eddy_redis {
    _Atomic unsigned references; /* the user's, and one for each loop's link */
    _Atomic bool freed;
    eddy_arena *arena;
    eddy__redis_url url;
    eddy__tls_context *tls;
    eddy_duration timeout;
    unsigned max_pending;
    size_t max_bytes;
    eddy_breaker *breaker;
};

void eddy__redis_release(eddy_redis *redis);

/* Sends a command on this loop's connection and waits. The caller frees `*reply`. */
EDDY_MUST_CHECK eddy_status eddy__redis_exchange(eddy_redis *redis, eddy_redis_words words,
                                                 redisReply **reply);

/* Makes every loop close the connections of clients that have been freed. */
void eddy__redis_sweep(void);

#endif
