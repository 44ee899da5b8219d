/* auth_ident_file: which system and certificate names may log in as which users. */
#ifndef EDDYPOOL_LOGIN_IDENT_H
#define EDDYPOOL_LOGIN_IDENT_H

#include <eddy/arena.h>

#include "base/list.h"

/* Zeroed, it has no maps. */
struct ident {
    eddy__list mappings;
};

/* All memory comes from `arena`. */
EDDY_MUST_CHECK eddy_status ident_load(struct ident *ident, eddy_arena *arena, const char *path);

bool ident_has_map(const struct ident *ident, const char *map);

/* With no `map`, the two names must be the same. */
bool ident_allows(const struct ident *ident, const char *map, const char *system_name,
                  const char *user);

#endif
