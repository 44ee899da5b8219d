/* auth_hba_file: the method for each kind of connection, database, user and address. */
#ifndef EDDYPOOL_LOGIN_HBA_H
#define EDDYPOOL_LOGIN_HBA_H

#include "login/ident.h"
#include "login/method.h"
#include "net/address.h"

/* Zeroed, it has no rules. */
struct hba {
    eddy__list rules;
};

struct hba_client {
    const eddy__address *address;
    bool tls, physical_replication;
    const char *database, *user;
};

/* Any line that cannot be understood is an error. All memory comes from `arena`. */
EDDY_MUST_CHECK eddy_status hba_load(struct hba *hba, eddy_arena *arena, const char *path,
                                     const struct ident *ident);

/* The method of the first rule that matches, or NULL. */
const struct method *hba_match(const struct hba *hba, const struct hba_client *client);

#endif
