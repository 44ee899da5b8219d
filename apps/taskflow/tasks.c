/* Listing, reading and changing tasks. */
#include "task_sql.h"
#include "taskflow.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_TAGS 10

static const char *const statuses[] = {"todo", "doing", "done", NULL};

static const char *check_tag(const eddy_json_value *value)
{
    const char *tag = eddy_json_get_text(value, NULL, "");
    bool valid =
        tag[0] != '-' && strspn(tag, "abcdefghijklmnopqrstuvwxyz0123456789-") == strlen(tag);
    return valid ? NULL
                 : "must be lower-case letters, digits and hyphens, and start with no hyphen";
}

static const char *check_due(const eddy_json_value *value)
{
    eddy_slice text = eddy_json_get_slice(value, NULL);
    eddy_timestamp time;
    bool valid = eddy_slice_starts(text, "2") && eddy_timestamp_parse(text, &time);
    return valid ? NULL : "must be an RFC 3339 time in the years 2000 to 2999";
}

static const eddy_json_field tag = {
    .type = EDDY_JSON_STRING, .min = 1, .max = 32, .check = check_tag};

/* clang-format off */
#define OPTIONAL_FIELDS                                                                            \
    {"description", EDDY_JSON_STRING, .optional = true, .max = 10000},                             \
    {"status", EDDY_JSON_STRING, .optional = true, .one_of = statuses},                            \
    {"dueAt", EDDY_JSON_STRING, .optional = true, .nullable = true, .check = check_due},           \
    {"tags", EDDY_JSON_ARRAY, .optional = true, .max = MAX_TAGS, .items = &tag, .distinct = true}
/* clang-format on */

/* Cut to milliseconds here, since the column would round. */
static eddy_pg_param due_time(const eddy_json_value *body)
{
    eddy_timestamp time = 0;
    bool given = eddy_timestamp_parse(eddy_json_get_slice(body, "dueAt"), &time);
    return eddy_pg_null_if(!given, eddy_pg_time(time - time % 1000));
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, so that two requests that create the same tags cannot deadlock. */
static eddy_pg_param sorted_tags(const eddy_json_value *body)
{
    const eddy_json_value *given = eddy_json_get(body, "tags");
    size_t count = eddy_json_count(given);
    const char **tags = eddy_arena_zalloc(eddy_task_arena(), MAX_TAGS, sizeof(*tags));
    for (size_t i = 0; i < count; i++)
        tags[i] = eddy_json_get_text(eddy_json_at(given, i), NULL, "");
    qsort(tags, count, sizeof(*tags), compare_texts);
    return eddy_pg_text_array(tags, count);
}

static eddy_status list_tasks(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    int64_t user, limit = 20, after = 0, project = 0;
    const char *status = NULL;
    EDDY_TRY(identify(request, &user, NULL));
    EDDY_TRY(eddy_request_query_int(request, "limit", 1, 100, &limit));
    EDDY_TRY(eddy_request_query_int(request, "after", 0, MAX_ID, &after));
    EDDY_TRY(eddy_request_query_int(request, "project", 1, MAX_ID, &project));
    EDDY_TRY(eddy_request_query_choice(request, "status", statuses, &status));

    /* One more than a page tells whether another follows. */
    int64_t last_project = project ? project : MAX_ID;
    eddy_sql all = EDDY_SQL(list_sql, user, after, limit + 1, project, last_project);
    eddy_sql some =
        EDDY_SQL(list_by_status_sql, user, after, limit + 1, project, last_project, status);
    eddy_pg_rows tasks;
    EDDY_TRY(eddy_pg_query(app->reader, status ? some : all, &tasks));
    int64_t next = 0;
    if (tasks.count > (size_t)limit) {
        tasks.count--;
        EDDY_TRY(EDDY_PG_SCAN(tasks.items[tasks.count - 1], &next));
    }

    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_rows(json, "items", tasks);
    if (next > 0)
        eddy_json_int(json, "next", next);
    else
        eddy_json_null(json, "next");
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_status get_task(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    int64_t user, id;
    const eddy_pg_row *task;
    EDDY_TRY(identify(request, &user, &id));
    EDDY_TRY(find(request, "task", app->db, EDDY_SQL(get_sql, id, user), &task));
    return reply_row(request, 200, task);
}

static eddy_status create_task(eddy_request *request, void *arg)
{
    static const eddy_json_field fields[] = {
        {"projectId", EDDY_JSON_INT, .min = 1, .max = MAX_ID},
        {"title", EDDY_JSON_STRING, .min = 1, .max = 200},
        OPTIONAL_FIELDS,
        {0},
    };
    const struct app *app = arg;
    int64_t user, id;
    const eddy_json_value *body;
    EDDY_TRY(identify(request, &user, NULL));
    EDDY_TRY(eddy_request_json(request, fields, &body));

    eddy_sql insert =
        EDDY_SQL(create_sql, user, eddy_pg_field(body, "projectId"), eddy_pg_field(body, "title"),
                 eddy_json_get_text(body, "description", ""),
                 eddy_json_get_text(body, "status", "todo"), due_time(body), sorted_tags(body));
    const eddy_pg_row *task;
    EDDY_TRY(find(request, "project", app->db, insert, &task));
    EDDY_TRY(EDDY_PG_SCAN(task, &id));
    EDDY_TRY(eddy_reply_headerf(request, "Location", "/api/tasks/%" PRId64, id));
    return reply_row(request, 201, task);
}

static eddy_status patch_task(eddy_request *request, void *arg)
{
    static const eddy_json_field fields[] = {
        {"title", EDDY_JSON_STRING, .optional = true, .min = 1, .max = 200},
        OPTIONAL_FIELDS,
        {0},
    };
    const struct app *app = arg;
    int64_t user, id;
    const eddy_json_value *body;
    EDDY_TRY(identify(request, &user, &id));
    EDDY_TRY(eddy_request_json(request, fields, &body));
    if (eddy_json_count(body) == 0)
        return eddy_reply_invalid(request, "", "the body must change something");

    eddy_sql update = EDDY_SQL(patch_sql, id, user, eddy_pg_field(body, "title"),
                               eddy_pg_field(body, "description"), eddy_pg_field(body, "status"),
                               eddy_pg_bool(eddy_json_get(body, "dueAt") != NULL), due_time(body));
    eddy_pg *tx;
    const eddy_pg_row *task;
    EDDY_TRY(eddy_pg_begin(app->db, NULL, &tx));
    EDDY_TRY(find(request, "task", tx, update, &task));
    if (eddy_json_get(body, "tags") != NULL) {
        eddy_sql retag[] = {EDDY_SQL(clear_tags_sql, id),
                            EDDY_SQL(add_tags_sql, id, sorted_tags(body))};
        EDDY_TRY(eddy_pg_batch(tx, retag, 2, NULL));
    }
    EDDY_TRY(find(request, "task", tx, EDDY_SQL(get_sql, id, user), &task));
    EDDY_TRY(eddy_pg_commit(tx));
    return reply_row(request, 200, task);
}

static eddy_status assign_task(eddy_request *request, void *arg)
{
    static const eddy_json_field fields[] = {
        {"assigneeId", EDDY_JSON_INT, .nullable = true, .min = 1, .max = MAX_ID},
        {0},
    };
    const struct app *app = arg;
    int64_t user, id;
    const eddy_json_value *body;
    EDDY_TRY(identify(request, &user, &id));
    EDDY_TRY(eddy_request_json(request, fields, &body));
    eddy_pg_param assignee = eddy_pg_field(body, "assigneeId");

    /* Any return before the commit rolls the transaction back. */
    eddy_pg *tx;
    const eddy_pg_row *task;
    const char *previous;
    bool is_member;
    EDDY_TRY(eddy_pg_begin(app->db, NULL, &tx));
    EDDY_TRY(find(request, "task", tx, EDDY_SQL(lock_sql, id, user, assignee), &task));
    EDDY_TRY(EDDY_PG_SCAN(task, &previous, &is_member));
    if (!is_member)
        return eddy_reply_error(request, 409, "The assignee is not a member of the project");
    EDDY_TRY(eddy_pg_query_row(tx, EDDY_SQL(assign_sql, id, user, assignee, previous), &task));
    EDDY_TRY(eddy_pg_commit(tx));
    return reply_row(request, 200, task);
}

static eddy_status delete_task(eddy_request *request, void *arg)
{
    const struct app *app = arg;
    int64_t user, id;
    const eddy_pg_row *task;
    EDDY_TRY(identify(request, &user, &id));
    EDDY_TRY(eddy_task_see_through(SEE_THROUGH_TIME)); /* or the file could outlive its row */
    EDDY_TRY(find(request, "task", app->db, EDDY_SQL(delete_sql, id, user), &task));
    EDDY_TRY(remove_attachment(app, id));
    return eddy_reply_empty(request, 204);
}

void add_task_routes(eddy_router *api, struct app *app)
{
    eddy_route(api, "GET /tasks", list_tasks, app);
    eddy_route(api, "POST /tasks", create_task, app);
    eddy_route(api, "GET /tasks/:id", get_task, app);
    eddy_route(api, "PATCH /tasks/:id", patch_task, app);
    eddy_route(api, "DELETE /tasks/:id", delete_task, app);
    eddy_route(api, "POST /tasks/:id/assign", assign_task, app);
}
