/* Rows at the reader's pace. The statement runs as a whole, and the server is held back by its
 * socket, so there are no round trips for batches. */
#include "pg/call.h"
#include "pg/row.h"

enum {
    CSV_CHUNK = 32 * 1024
};

struct eddy_pg_cursor {
    eddy__owned owned;
    eddy__pg_call call;
    eddy_arena *arena, *row_arena;
    eddy__pg_shape *shape;
    eddy_status end; /* EDDY_EEOF after the last row, or the failure */
    eddy_buffer csv;
    bool csv_was_given;
};

void eddy_pg_cursor_close(eddy_pg_cursor *cursor)
{
    if (cursor == NULL)
        return;
    eddy__task_disown(&cursor->owned);
    eddy__pg_call_abandon(&cursor->call);
    eddy_arena_free(cursor->row_arena);
    eddy_arena_free(cursor->arena);
    eddy_buffer_free(&cursor->csv);
    free(cursor);
}

static void release(eddy__owned *owned)
{
    eddy_pg_cursor_close(EDDY__OWNER(owned, eddy_pg_cursor, owned));
}

static eddy_status start(eddy_pg_cursor *cursor, const eddy_sql *sql)
{
    eddy__pg_message message;
    EDDY_TRY(eddy__pg_call_put(&cursor->call, sql, 1));
    EDDY_TRY(eddy__pg_call_next(&cursor->call, &message));
    eddy_slice columns = message.type == 'T' ? message.body : EDDY_LITERAL("\0\0");
    return eddy__pg_shape_of(cursor->arena, columns, &cursor->shape);
}

static eddy_status open_cursor(eddy_pg *db, const eddy_sql *sql, eddy_pg_cursor **opened)
{
    *opened = NULL;
    eddy_pg_cursor *cursor = EDDY__NEW(eddy_pg_cursor);
    cursor->arena = eddy_arena_new();
    cursor->row_arena = eddy_arena_new();
    eddy_status status = eddy__pg_call_begin(db, sql, EDDY__PG_FOR_STREAM, &cursor->call);
    if (status == EDDY_OK)
        status = start(cursor, sql);
    if (eddy__pg_call_may_repeat(&cursor->call))
        status = start(cursor, sql);
    if (status != EDDY_OK) {
        eddy__pg_call_end(&cursor->call, status);
        eddy_pg_cursor_close(cursor);
        return status;
    }
    *opened = cursor;
    return EDDY_OK;
}

eddy_status eddy_pg_stream(eddy_pg *db, eddy_sql sql, eddy_pg_cursor **cursor)
{
    EDDY_TRY(open_cursor(db, &sql, cursor));
    eddy__task_own(&(*cursor)->owned, release);
    return EDDY_OK;
}

static eddy_status read_row(eddy_pg_cursor *cursor, const eddy_pg_row **row)
{
    eddy_slice body;
    EDDY_TRY(eddy__pg_call_pull(&cursor->call, 'D', &body));
    eddy_arena_reset(cursor->row_arena);
    eddy_status status = eddy__pg_row_new(cursor->row_arena, cursor->shape, body, row);
    return status == EDDY_OK ? status : eddy__pg_call_end(&cursor->call, status);
}

eddy_status eddy_pg_cursor_next(eddy_pg_cursor *cursor, const eddy_pg_row **row)
{
    *row = NULL;
    if (cursor->end == EDDY_OK)
        cursor->end = read_row(cursor, row);
    return cursor->end == EDDY_EEOF ? EDDY_OK : cursor->end;
}

static eddy_status next_csv(void *state, eddy_slice *chunk)
{
    eddy_pg_cursor *cursor = state;
    if (cursor->csv_was_given)
        cursor->csv.len = 0;
    cursor->csv_was_given = true;
    const eddy_pg_row *row;
    do {
        EDDY_TRY(eddy_pg_cursor_next(cursor, &row));
        if (row != NULL)
            eddy_pg_append_csv(&cursor->csv, row);
    } while (row != NULL && cursor->csv.len < CSV_CHUNK &&
             eddy__pg_client_has_message(cursor->call.client));
    *chunk = eddy_buffer_slice(&cursor->csv);
    return chunk->len > 0 ? EDDY_OK : EDDY_EEOF;
}

static void close_csv(void *state, eddy_status why)
{
    (void)why;
    eddy_pg_cursor_close(state);
}

eddy_status eddy_pg_stream_csv(eddy_pg *db, eddy_sql sql, eddy_reader **csv)
{
    static const eddy_reader_ops operations = {next_csv, close_csv};
    *csv = NULL;
    eddy_pg_cursor *cursor;
    EDDY_TRY(open_cursor(db, &sql, &cursor));
    eddy__pg_append_csv_header(&cursor->csv, cursor->shape);
    *csv = eddy_reader_new(&operations, cursor);
    return EDDY_OK;
}
