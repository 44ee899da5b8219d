/* --check --connect: compares the most connections that a file allows with what its servers do. */
#ifndef EDDYPOOL_PROCESS_SIZING_H
#define EDDYPOOL_PROCESS_SIZING_H

#include "config/config.h"
#include "process/flags.h"

/* Prints a report on each server. Fails if one cannot be asked, or could run out. */
EDDY_MUST_CHECK eddy_status sizing_report(const struct config *config, const struct flags *flags);

#endif
