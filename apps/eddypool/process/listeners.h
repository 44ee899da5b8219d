/* The sockets that clients connect to. */
#ifndef EDDYPOOL_PROCESS_LISTENERS_H
#define EDDYPOOL_PROCESS_LISTENERS_H

#include "client/worker.h"
#include "net/listener.h"

struct listener_set {
    eddy__listener **items;
    size_t count;
};

/* Adds each address of `name`, which may be `*`. One that cannot be bound is only logged. */
EDDY_MUST_CHECK eddy_status listener_set_open(struct listener_set *set, eddy_slice name, int port,
                                              const eddy__listener_options *options);
void listener_set_close(struct listener_set *set);

/* Takes systemd's sockets if there are any, else opens those of the settings. For the main
 * thread. It leaves nothing open if it fails. */
EDDY_MUST_CHECK eddy_status listeners_open(const struct settings *settings);

/* The rest are for workers_run(). The first worker accepts for all, so that with one thread no
 * connection is handed over. */
void listeners_start(struct worker *worker, void *unused);
void listeners_configure(struct worker *worker, void *unused);

/* Clients who wait in the backlog are accepted first. */
void listeners_close_tcp(struct worker *worker, void *unused);
void listeners_close(struct worker *worker, void *unused);

#endif
