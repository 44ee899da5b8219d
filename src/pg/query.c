/* Statements whose whole result is gathered. */
#include "pg/call.h"
#include "pg/row.h"
#include "trace/repeats.h"

/* The last word of a tag such as "INSERT 0 5", if that is a number. */
static int64_t affected_by(eddy_slice complete)
{
    eddy_slice tag = {0};
    eddy_slice word = {0};
    eddy__pg_decode_string(complete, &tag);
    while (eddy_slice_split(&tag, ' ', &word))
        continue;
    int64_t count;
    return eddy_slice_to_i64(word, &count) ? count : 0;
}

struct gathering {
    eddy_pg_rows *results; /* may be NULL */
    size_t count;
    size_t max_rows; /* to keep of each */
};

static eddy_status gather(eddy__pg_call *call, const struct gathering *wanted)
{
    const size_t limit = call->client->pool->max_result_size;
    size_t size = 0;
    size_t completed = 0;
    eddy__pg_shape *shape = NULL;
    eddy__pg_row_list list = {0};
    eddy__pg_message message;
    while (call->outstanding) {
        EDDY_TRY(eddy__pg_call_next(call, &message));
        if (message.type == 'D' && list.count < wanted->max_rows) {
            size += message.size + (shape ? shape->count : 0) * sizeof(eddy_slice);
            if (size > limit)
                return eddy_fail(EDDY_ELIMIT, "the result is over %zu bytes: use eddy_pg_stream()",
                                 limit);
            const eddy_pg_row *row;
            EDDY_TRY(eddy__pg_row_new(eddy_task_arena(), shape, message.body, &row));
            eddy__pg_row_list_add(&list, row);
        } else if (message.type == 'T' && wanted->max_rows > 0) {
            EDDY_TRY(eddy__pg_shape_of(eddy_task_arena(), message.body, &shape));
        } else if (message.type == 'C' || message.type == 'I') {
            if (wanted->results != NULL && completed < wanted->count)
                wanted->results[completed++] =
                    (eddy_pg_rows){list.items, list.count, affected_by(message.body)};
            list = (eddy__pg_row_list){0};
        }
    }
    return EDDY_OK;
}

static eddy_status attempt(eddy__pg_call *call, const eddy_sql *statements,
                           const struct gathering *wanted)
{
    EDDY_TRY(eddy__pg_call_put(call, statements, wanted->count));
    return gather(call, wanted);
}

static void clear(const struct gathering *wanted)
{
    if (wanted->results != NULL)
        memset(wanted->results, 0, wanted->count * sizeof(*wanted->results));
}

static eddy_status run(eddy_pg *db, const eddy_sql *statements, const struct gathering *wanted)
{
    clear(wanted);
    eddy__pg_call call;
    EDDY_TRY(eddy__pg_call_begin(db, statements, EDDY__PG_FOR_QUERIES, &call));
    eddy__repeats_count(statements->text);
    eddy_span *span = eddy__span_for_query(statements->text);
    if (wanted->count > 1)
        eddy_span_int(span, "db.operation.batch.size", (int64_t)wanted->count);
    eddy_status status = attempt(&call, statements, wanted);
    if (eddy__pg_call_may_repeat(&call))
        status = attempt(&call, statements, wanted);
    if (status != EDDY_OK)
        clear(wanted);
    return eddy__pg_call_end_traced(&call, span, status);
}

eddy_status eddy_pg_batch(eddy_pg *db, const eddy_sql *statements, size_t count,
                          eddy_pg_rows *results)
{
    if (count == 0)
        return EDDY_OK;
    return run(db, statements, &(struct gathering){results, count, results ? SIZE_MAX : 0});
}

eddy_status eddy_pg_query(eddy_pg *db, eddy_sql sql, eddy_pg_rows *rows)
{
    return eddy_pg_batch(db, &sql, 1, rows);
}

eddy_status eddy_pg_query_row(eddy_pg *db, eddy_sql sql, const eddy_pg_row **row)
{
    *row = NULL;
    eddy_pg_rows rows;
    EDDY_TRY(run(db, &sql, &(struct gathering){&rows, 1, .max_rows = 2}));
    if (rows.count > 1)
        return eddy_fail(EDDY_EROWS, "the statement gave more than one row");
    *row = rows.count ? rows.items[0] : NULL;
    return EDDY_OK;
}

eddy_status eddy_pg_execute(eddy_pg *db, eddy_sql sql, int64_t *affected)
{
    eddy_pg_rows rows;
    eddy_status status = run(db, &sql, &(struct gathering){&rows, 1, .max_rows = 0});
    if (affected != NULL)
        *affected = rows.affected;
    return status;
}

eddy_status eddy_pg_script(eddy_pg *db, eddy_sql script)
{
    eddy__pg_call call;
    EDDY_TRY(eddy__pg_call_script(db, &script, EDDY__PG_FOR_QUERIES, &call));
    eddy_span *span = eddy__span_for_query(script.text);
    return eddy__pg_call_end_traced(&call, span, eddy__pg_call_skip_reply(&call));
}
