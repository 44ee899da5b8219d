/* Forwards cancel requests to the other processes of [peers]. For the main thread. */
#ifndef EDDYPOOL_CLIENT_PEERS_H
#define EDDYPOOL_CLIENT_PEERS_H

#include "config/config.h"
#include "pgwire/encode.h"

/* `failure` is static, and NULL if the peer has taken the request. */
typedef void (*forward_callback)(void *arg, const char *failure);

/* `done` runs once, later. */
void peers_forward(int id, eddy__pg_cancel_key key, forward_callback done, void *arg);

struct peer_load {
    int waiting, connecting, sent;
};

struct peer_load peers_load(int id);
int peers_pool_size(const struct config *config, const struct peer_entry *peer);

/* Fails the requests that are under way. */
void peers_close(void);

#endif
