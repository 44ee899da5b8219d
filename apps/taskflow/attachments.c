/* A task's image: streamed to disk, and shrunk by ImageMagick. */
#include "sql.h"
#include "taskflow.h"

#include <inttypes.h>

static const char check_sql[] = "SELECT FROM tasks t WHERE " IS_CALLERS_TASK;
static const char lock_sql[] = "SELECT FROM tasks t WHERE " IS_CALLERS_TASK " FOR NO KEY UPDATE";

static const char attach_sql[] =
    "INSERT INTO attachments VALUES ($1, $2, $3, $4) "
    "ON CONFLICT (task_id) DO UPDATE SET content_type = $2, size = $3, sha256 = $4 "
    "RETURNING task_id AS \"taskId\", content_type AS \"contentType\", size, sha256";

static const char format_sql[] = "SELECT split_part(content_type, '/', 2) FROM attachments "
                                 "JOIN tasks t ON t.id = task_id WHERE " IS_CALLERS_TASK;

static const struct image_type {
    const char *name, *signature;
} png = {"image/png", "\x89PNG\r\n\x1a\n"}, jpeg = {"image/jpeg", "\xff\xd8\xff"};

static const char *folder_of(const struct app *app)
{
    return eddy_arena_printf(eddy_task_arena(), "%s/attachments", app->data_dir);
}

static const char *path_of(const struct app *app, int64_t task_id)
{
    return eddy_arena_printf(eddy_task_arena(), "%s/%" PRId64, folder_of(app), task_id);
}

eddy_status remove_attachment(const struct app *app, int64_t task_id)
{
    eddy_status status = eddy_path_remove(path_of(app, task_id));
    return status == EDDY_ENOTFOUND ? EDDY_OK : status;
}

static eddy_status receive_image(eddy_request *request, const struct image_type *type,
                                 eddy_writer *file, eddy_digest *digest)
{
    eddy_reader *body = eddy_hash_reader(eddy_request_reader(request), EDDY_SHA256, digest);
    char start[8];
    eddy_slice signature = {start, strlen(type->signature)};
    eddy_status status = eddy_reader_exact(body, start, signature.len);
    if (status == EDDY_EEOF || status == EDDY_EPROTOCOL ||
        (status == EDDY_OK && !eddy_slice_is(signature, type->signature)))
        return eddy_reply_error(request, 422, "The body is not %s", type->name);
    EDDY_TRY(status);
    EDDY_TRY(eddy_writer_write(file, signature));
    return eddy_stream_copy(body, file);
}

static eddy_status put_attachment(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    int64_t user, id;
    const eddy_pg_row *row;
    EDDY_TRY(identify(request, &user, &id));
    const struct image_type *type = eddy_request_has_type(request, png.name) ? &png : &jpeg;
    if (!eddy_request_has_type(request, type->name))
        return eddy_reply_error(request, 415, "The body must be image/png or image/jpeg");
    EDDY_TRY(find(request, "task", app->db, EDDY_SQL(check_sql, id, user), &row));

    /* Until the writer is finished, the bytes are in a temporary file that any return removes. */
    eddy_writer *file;
    eddy_digest *digest = eddy_arena_alloc(eddy_task_arena(), sizeof(*digest));
    EDDY_TRY(eddy_directory_make(folder_of(app)));
    EDDY_TRY(eddy_file_replace(path_of(app, id), &file));
    EDDY_TRY(receive_image(request, type, file, digest));

    /* The lock keeps the file and its row in step, and a client that leaves cannot part them. */
    eddy_pg *tx;
    EDDY_TRY(eddy_pg_begin(app->db, NULL, &tx));
    EDDY_TRY(find(request, "task", tx, EDDY_SQL(lock_sql, id, user), &row));
    EDDY_TRY(eddy_pg_query_row(tx, EDDY_SQL(attach_sql, id, type->name, digest->size, digest->hex),
                               &row));
    EDDY_TRY(eddy_task_see_through(SEE_THROUGH_TIME));
    EDDY_TRY(eddy_writer_finish(file));
    EDDY_TRY(eddy_pg_commit(tx));
    return reply_row(request, 200, row);
}

static eddy_status get_thumbnail(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    int64_t user, id;
    const eddy_pg_row *row;
    const char *format;
    EDDY_TRY(identify(request, &user, &id));
    EDDY_TRY(find(request, "attachment", app->db, EDDY_SQL(format_sql, id, user), &row));
    EDDY_TRY(EDDY_PG_SCAN(row, &format));

    /* Naming the format keeps ImageMagick from guessing one of its many others. */
    const char *source = eddy_arena_printf(eddy_task_arena(), "%s:%s", format, path_of(app, id));
    const eddy_process_options convert = {
        .argv = EDDY_ARGV("convert", source, "-resize", "200x200>", "png:-"),
        .timeout = EDDY_SECONDS(15),
    };
    eddy_process_result result;
    eddy_status status = eddy_process_run(&convert, (eddy_slice){0}, eddy_task_arena(), &result);
    if (status == EDDY_ETIMEDOUT)
        return eddy_reply_error(request, 504, "The conversion took too long");
    EDDY_TRY(status);
    if (result.exit.code != 0)
        return eddy_reply_error(request, 422, "The attachment cannot be decoded");
    return eddy_reply(request, 200, png.name, result.output);
}

void add_attachment_routes(eddy_router *api, struct app *app)
{
    eddy_route_with(api, "PUT /tasks/:id/attachment", put_attachment, app,
                    &(eddy_route_options){.body_limit = 10 << 20});
    eddy_route_with(api, "GET /tasks/:id/thumbnail", get_thumbnail, app,
                    &(eddy_route_options){.max_in_flight = 4});
}
