/* TaskFlow: tasks in projects, over HTTP. docs/taskflow.md describes its routes. */
#ifndef TASKFLOW_H
#define TASKFLOW_H

#include <eddy/eddy.h>

#define MAX_ID INT32_MAX
#define SEE_THROUGH_TIME EDDY_SECONDS(15)
#define EXPORTS_PER_LOOP 2

/* Set up before the service runs, and then shared by all threads. */
struct app {
    eddy_pg *db;
    eddy_pg *reader;   /* may lag behind `db` */
    eddy_pg *exporter; /* apart, so that slow downloads cannot starve the other routes */
    eddy_jwt *jwt;
    eddy_cache *projects;
    const char *data_dir;
    const char *const *upstreams;
};

extern const char openapi_document[];
extern const char migration_001[];

void add_user_routes(eddy_router *api, struct app *app);
void add_task_routes(eddy_router *api, struct app *app);
void add_attachment_routes(eddy_router *api, struct app *app);
void add_project_routes(eddy_router *api, struct app *app);
void add_dashboard_route(eddy_router *api, struct app *app);

/* `taskflow migrate`. Returns the exit code. */
int migrate(void);

/* Succeeds if the task has none. */
eddy_status remove_attachment(const struct app *app, int64_t task_id);

/* The caller, and unless `id` is NULL the id in the path. */
static inline eddy_status identify(eddy_request *request, int64_t *user, int64_t *id)
{
    EDDY_TRY(eddy_request_subject_int(request, 1, MAX_ID, user));
    return id ? eddy_request_param_int(request, "id", 1, MAX_ID, id) : EDDY_OK;
}

/* Runs a statement that finds one `thing`. Without a row the answer is 404. */
static inline eddy_status find(eddy_request *request, const char *thing, eddy_pg *db, eddy_sql sql,
                               const eddy_pg_row **row)
{
    EDDY_TRY(eddy_pg_query_row(db, sql, row));
    return *row ? EDDY_OK : eddy_reply_error(request, 404, "No such %s", thing);
}

static inline eddy_status reply_row(eddy_request *request, int status, const eddy_pg_row *row)
{
    eddy_json_row(eddy_reply_json(request, status), NULL, row);
    return EDDY_OK;
}

#endif
