/* auth_file: users and their secrets. */
#ifndef EDDYPOOL_LOGIN_USERLIST_H
#define EDDYPOOL_LOGIN_USERLIST_H

#include <eddy/arena.h>

#include "base/table.h"
#include "pgwire/secret.h"

enum {
    USER_NAME_LIMIT = 127,
    SECRET_LIMIT = 65530,
};

struct listed_user {
    eddy__entry by_name;
    const char *name;
    char *secret;
    /* Derived from a plain secret at the first SCRAM login, and unchanged from then on. */
    _Atomic(eddy__scram_keys *) keys;
};

/* Zeroed, it is empty. */
struct userlist {
    eddy__table by_name;
    struct listed_user **in_order;
    size_t count, capacity;
};

/* Clear the list before `arena` ends, whether or not this succeeds. */
EDDY_MUST_CHECK eddy_status userlist_load(struct userlist *list, eddy_arena *arena,
                                          const char *path);
void userlist_clear(struct userlist *list);

struct listed_user *userlist_find(const struct userlist *list, const char *name);

/* Whether most of the secrets are SCRAM secrets. */
bool userlist_prefers_scram(const struct userlist *list);

/* Both from any thread. Recalling gives false if no keys have been remembered yet. */
void listed_user_remember_keys(struct listed_user *user, const eddy__scram_keys *keys);
bool listed_user_recall_keys(struct listed_user *user, eddy__scram_keys *keys);

#endif
