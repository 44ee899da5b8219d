/* PgBouncer's dialect of ini files. */
#ifndef EDDYPOOL_CONFIG_INI_H
#define EDDYPOOL_CONFIG_INI_H

#include "config/config.h"

/* Reads `path` and its includes into `config`, which holds the defaults. */
EDDY_MUST_CHECK eddy_status ini_read(const char *path, struct config *config);

#endif
