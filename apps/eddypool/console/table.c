#include "console/table.h"

#include "base/memory.h"
#include "pgwire/encode.h"

#include <inttypes.h>
#include <time.h>

enum {
    COLUMN_LIMIT = 32
};

static uint32_t type_of(const char *mark)
{
    if (mark == NULL)
        return EDDY__PG_TYPE_TEXT;
    if (*mark == 'n')
        return EDDY__PG_TYPE_NUMERIC;
    return *mark == 'q' ? EDDY__PG_TYPE_INT8 : EDDY__PG_TYPE_INT4;
}

void table_describe(struct table *table, const char *columns)
{
    eddy__pg_column described[COLUMN_LIMIT];
    char *copy = eddy__copy_text(columns);
    for (char *rest = copy; rest != NULL;) {
        EDDY__ASSERT(table->columns < COLUMN_LIMIT);
        char *mark = strsep(&rest, " ");
        const char *name = strsep(&mark, ":");
        described[table->columns++] = (eddy__pg_column){name, type_of(mark)};
    }
    eddy__pg_put_row_description(&table->out, described, table->columns);
    free(copy);
}

void table_text(struct table *table, const char *text)
{
    if (table->filled == 0) {
        table->row_start = eddy__pg_begin(&table->out, 'D');
        eddy__pg_put_u16(&table->out, (uint16_t)table->columns);
    }
    eddy__pg_put_value(&table->out, eddy_slice_of(text));
    if (++table->filled == table->columns) {
        eddy__pg_end(&table->out, table->row_start);
        table->filled = 0;
    }
}

void table_printf(struct table *table, const char *format, ...)
{
    eddy_buffer cell = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&cell, format, args);
    va_end(args);
    table_text(table, eddy_buffer_text(&cell));
    eddy_buffer_free(&cell);
}

void table_number(struct table *table, int64_t number)
{
    table_printf(table, "%" PRId64, number);
}

void table_time(struct table *table, eddy_instant time)
{
    time_t seconds = (eddy_clock_wall() - (eddy_clock_now() - time)) / EDDY_SECONDS(1);
    struct tm local;
    char text[64];
    size_t len = strftime(text, sizeof text, "%F %T %Z", localtime_r(&seconds, &local));
    table_printf(table, "%.*s", (int)len, text);
}

void table_wait(struct table *table, eddy_duration wait)
{
    table_number(table, wait / EDDY_SECONDS(1));
    table_number(table, wait % EDDY_SECONDS(1) / EDDY_MICROSECONDS(1));
}
