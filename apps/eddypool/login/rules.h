/* What the files behind the login settings hold: users, HBA rules, name maps and the certificate
 * for clients. Once loaded it may be used from any thread. */
#ifndef EDDYPOOL_LOGIN_RULES_H
#define EDDYPOOL_LOGIN_RULES_H

#include "config/settings.h"
#include "login/hba.h"
#include "login/userlist.h"
#include "net/tls.h"

#include <stdatomic.h>

#define POSTGRESQL_ALPN "postgresql"

struct login_rules {
    struct userlist users;
    struct ident ident;
    struct hba hba;
    struct method method;   /* unless auth_type is hba */
    eddy__tls_context *tls; /* NULL if client_tls_sslmode is disable */

    /* Under md5, a user with a SCRAM secret is asked for SCRAM. An unknown user must be asked for
     * whatever real ones are, or the question would give them away. */
    atomic_bool scram_is_usual;

    eddy_arena *arena;
    atomic_int references;
};

/* Reads the files and checks that the settings fit together. It changes nothing else, and keeps no
 * pointer into `settings`. A fault in a file reads "FILE:LINE: cause". The caller holds one
 * reference. */
EDDY_MUST_CHECK eddy_status login_rules_load(const struct settings *settings,
                                             struct login_rules **rules);
struct login_rules *login_rules_retain(struct login_rules *rules);
void login_rules_release(struct login_rules *rules); /* NULL is allowed */

/* The user's secret in auth_file, or NULL. It lasts as long as the rules. */
const char *login_rules_secret(const struct login_rules *rules, const char *user);

/* The names in auth_file, in its order. NULL past the last. */
const char *login_rules_user(const struct login_rules *rules, size_t index);

#endif
