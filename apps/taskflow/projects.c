/* A project from the cache, its report, and its export. */
#include "similar.h"
#include "sql.h"
#include "taskflow.h"

#include <inttypes.h>

/* clang-format off */
static const char project_sql[] =
    "SELECT id, name, description, created_at AS \"createdAt\" FROM projects "
    "WHERE id = $1 AND " IS_MEMBER("$1", "$2");

static const char members_sql[] =
    "SELECT user_id AS id, " USER_NAME("user_id") " FROM project_members "
    "WHERE project_id = $1 ORDER BY user_id";

static const char membership_sql[] = "SELECT WHERE " IS_MEMBER("$1", "$2");

static const char counts_sql[] =
    "SELECT $1 AS \"projectId\", count(*) AS total,"
    "  count(*) FILTER (WHERE status = 'todo') AS \"byStatus.todo\","
    "  count(*) FILTER (WHERE status = 'doing') AS \"byStatus.doing\","
    "  count(*) FILTER (WHERE status = 'done') AS \"byStatus.done\" "
    "FROM tasks WHERE project_id = $1";

static const char newest_sql[] =
    "SELECT * FROM (SELECT id, title FROM tasks WHERE project_id = $1 ORDER BY id DESC LIMIT 500) t "
    "ORDER BY id";

static const char export_sql[] =
    "SELECT t.id, t.title, t.status, t.due_at AS \"dueAt\", " USER_NAME("t.author_id") " AS author,"
    USER_NAME("t.assignee_id") " AS assignee, array_to_string(" TAGS ", ' ') AS tags "
    "FROM tasks t WHERE t.project_id = $1 ORDER BY t.id";
/* clang-format on */

/* The caller is part of the key, so that a hit is also the access check. */
struct project_key {
    int64_t id, user;
};

static eddy_status load_project(void *db, eddy_slice key_bytes, eddy_buffer *body)
{
    struct project_key key;
    memcpy(&key, key_bytes.data, sizeof(key));
    eddy_sql statements[] = {EDDY_SQL(project_sql, key.id, key.user),
                             EDDY_SQL(members_sql, key.id)};
    eddy_pg_rows results[2];
    EDDY_TRY(eddy_pg_batch(db, statements, 2, results));
    if (results[0].count == 0)
        return EDDY_ENOTFOUND;

    eddy_json json = {.out = body};
    eddy_json_object(&json, NULL);
    eddy_json_columns(&json, results[0].items[0]);
    eddy_json_rows(&json, "members", results[1]);
    eddy_json_end_object(&json);
    return EDDY_OK;
}

static eddy_status get_project(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    struct project_key key;
    EDDY_TRY(identify(request, &key.user, &key.id));
    eddy_slice body;
    eddy_status status = eddy_cache_fetch(app->projects, (eddy_slice){(char *)&key, sizeof(key)},
                                          load_project, app->db, eddy_task_arena(), &body);
    if (status == EDDY_ENOTFOUND)
        return eddy_reply_error(request, 404, "No such project");
    EDDY_TRY(status);
    return eddy_reply(request, 200, "application/json", body);
}

/* Asks the primary: a replica may not know yet that a member has been removed. */
static eddy_status identify_project(eddy_request *request, const struct app *app, int64_t *id)
{
    int64_t user;
    const eddy_pg_row *row;
    EDDY_TRY(identify(request, &user, id));
    return find(request, "project", app->db, EDDY_SQL(membership_sql, *id, user), &row);
}

static eddy_status compare_titles(eddy_pg_rows tasks, struct similar *similar)
{
    struct title *titles = eddy_arena_zalloc(eddy_task_arena(), tasks.count, sizeof(*titles));
    for (size_t i = 0; i < tasks.count; i++)
        EDDY_TRY(EDDY_PG_SCAN(tasks.items[i], &titles[i].task_id, &titles[i].text));
    *similar = (struct similar){.titles = titles, .title_count = tasks.count};
    return eddy_lane_run(eddy_lane_cpu(), find_similar, similar);
}

static eddy_status get_report(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    int64_t id;
    EDDY_TRY(identify_project(request, app, &id));
    eddy_sql statements[] = {EDDY_SQL(counts_sql, id), EDDY_SQL(newest_sql, id)};
    eddy_pg_rows results[2];
    EDDY_TRY(eddy_pg_batch(app->reader, statements, 2, results));
    struct similar similar;
    EDDY_TRY(compare_titles(results[1], &similar));

    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_columns(json, results[0].items[0]);
    eddy_json_array(json, "similar");
    for (size_t i = 0; i < similar.pair_count; i++) {
        eddy_json_object(json, NULL);
        eddy_json_int(json, "a", similar.pairs[i].a);
        eddy_json_int(json, "b", similar.pairs[i].b);
        eddy_json_int(json, "distance", similar.pairs[i].distance);
        eddy_json_end_object(json);
    }
    eddy_json_end_array(json);
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_status get_export(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    int64_t id;
    eddy_reader *csv;
    EDDY_TRY(identify_project(request, app, &id));
    EDDY_TRY(eddy_pg_stream_csv(app->exporter, EDDY_SQL(export_sql, id), &csv));
    EDDY_TRY(eddy_reply_headerf(request, "Content-Disposition",
                                "attachment; filename=\"project-%" PRId64 ".csv\"", id));
    return eddy_stream_pipe(csv, eddy_reply_stream(request, 200, "text/csv; charset=utf-8"));
}

void add_project_routes(eddy_router *api, struct app *app)
{
    eddy_route(api, "GET /projects/:id", get_project, app);
    eddy_route_with(api, "GET /projects/:id/report", get_report, app,
                    &(eddy_route_options){.max_in_flight = 2});
    eddy_route_with(api, "GET /projects/:id/export.csv", get_export, app,
                    &(eddy_route_options){.max_in_flight = EXPORTS_PER_LOOP, .compress = true});
}
