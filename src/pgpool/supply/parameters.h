/* Keeping what a server has reported. */
#ifndef EDDY_PGPOOL_SUPPLY_PARAMETERS_H
#define EDDY_PGPOOL_SUPPLY_PARAMETERS_H

#include "pgpool/supply/lend.h"

/* PostgreSQL reports about fifteen. Names beyond this many are dropped. */
enum {
    EDDY__PARAMETER_LIMIT = 256
};

void eddy__parameters_set(eddy__parameters *parameters, eddy_slice name, eddy_slice value);
bool eddy__parameters_is_on(const eddy__parameters *parameters, const char *name);

/* Replaces all of `to`. */
void eddy__parameters_copy(eddy__parameters *to, const eddy__parameters *from);
void eddy__parameters_free(eddy__parameters *parameters);

#endif
