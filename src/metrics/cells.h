/* Numbers that every thread adds to in memory of its own, and that any thread can total. */
#ifndef EDDY_METRICS_CELLS_H
#define EDDY_METRICS_CELLS_H

#include <stdbool.h>
#include <stdint.h>

/* Reserves `count` (at most 64) neighbouring cells, for ever. False once `may_refuse` is set and
 * most of the four million are taken. Callers take turns. */
bool eddy__cells_reserve(uint32_t count, bool may_refuse, uint32_t *first);

void eddy__cell_add(uint32_t cell, double amount);
double eddy__cell_total(uint32_t cell);

#endif
