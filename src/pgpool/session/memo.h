/* What lexing found in the texts of recent Parse messages. Drivers parse the same text anew for
 * each execution, and an ORM's is kilobytes long. Each loop has its own memo. */
#ifndef EDDY_PGPOOL_SESSION_MEMO_H
#define EDDY_PGPOOL_SESSION_MEMO_H

#include "pgpool/sql/effects.h"

/* As eddy__effects_of(). */
eddy__effects eddy__memo_effects(eddy_slice sql, eddy__sql_dialect dialect);

/* As eddy__sql_put_fingerprint(), in the usual dialect. */
void eddy__memo_put_fingerprint(eddy_buffer *fingerprint, eddy_slice sql);

#endif
