/* The rows of a console answer. Cells are added left to right, and a row ends with its last. */
#ifndef EDDYPOOL_CONSOLE_TABLE_H
#define EDDYPOOL_CONSOLE_TABLE_H

#include <eddy/buffer.h>
#include <eddy/clock.h>

struct table {
    eddy_buffer out;
    size_t columns, filled, row_start;
};

/* `columns` reads "name size:i": text, unless marked i for int4, q for int8 or n for numeric. */
void table_describe(struct table *table, const char *columns);

void table_text(struct table *table, const char *text); /* NULL is SQL's NULL */
void table_number(struct table *table, int64_t number);
void table_printf(struct table *table, const char *format, ...) EDDY_PRINTF(2, 3);

/* In local time, to the second. */
void table_time(struct table *table, eddy_instant time);

/* Two cells: whole seconds, and the rest in microseconds. */
void table_wait(struct table *table, eddy_duration wait);

#endif
