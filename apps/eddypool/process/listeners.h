/* The sockets that clients connect to. For the main thread. */
#ifndef EDDYPOOL_PROCESS_LISTENERS_H
#define EDDYPOOL_PROCESS_LISTENERS_H

#include "config/settings.h"
#include "net/listener.h"

struct listener_set {
    eddy__listener **items;
    size_t count;
};

/* Adds each address of `name`, which may be `*`. One that cannot be bound is only logged. */
EDDY_MUST_CHECK eddy_status listener_set_open(struct listener_set *set, eddy_slice name, int port,
                                              const eddy__listener_options *options);
void listener_set_close(struct listener_set *set);

/* Takes systemd's sockets if there are any, else opens those of the settings, and accepts for the
 * workers. After a failure, close them. */
EDDY_MUST_CHECK eddy_status listeners_open(const struct settings *settings);

void listeners_configure(const struct settings *settings);

/* Clients who wait in the backlog are accepted first. */
void listeners_close_tcp(void);
void listeners_close(void);

#endif
