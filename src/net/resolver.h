/* The thread that runs c-ares for the cache in dns.c. The caller serialises these calls. */
#ifndef EDDY_NET_RESOLVER_H
#define EDDY_NET_RESOLVER_H

#include "net/dns.h"

typedef struct {
    const char *failure; /* static; NULL on success */
    bool no_such_name;
    const eddy__address *addresses;
    size_t count;
    uint32_t serial;
} eddy__answer;

/* Runs on the resolver's thread, once for each query. `answer` is borrowed for the call. */
typedef void (*eddy__answer_callback)(void *arg, const eddy__answer *answer);

/* Later queries go to these servers. Either may be NULL. */
EDDY_MUST_CHECK eddy_status eddy__resolver_configure(const char *resolv_conf, const char *servers,
                                                     bool *changed);

/* Asks for the addresses of `name`, or for its zone's serial number. It fails, without a callback,
 * only if the thread cannot start. */
EDDY_MUST_CHECK eddy_status eddy__resolver_ask(const char *name, bool wants_serial,
                                               eddy_duration timeout,
                                               eddy__answer_callback answered, void *arg);

#endif
