/* Watching hosts in the background: for their return, their role, their lag and their addresses.
 *
 * A host has a monitor only while there is something to watch. It runs on the loop that saw the
 * need and logs in as that loop's pool does. Its connection is outside the caps. */
#ifndef EDDY_PGPOOL_SUPPLY_MONITOR_H
#define EDDY_PGPOOL_SUPPLY_MONITOR_H

#include "pgpool/supply/state.h"

/* Starts one for each host of the branch's database that needs one and has none. */
void eddy__monitors_start(eddy__branch *branch);

/* The same, after stopping those of the branch that a change has overtaken. */
void eddy__monitors_review(eddy__branch *branch);

#endif
