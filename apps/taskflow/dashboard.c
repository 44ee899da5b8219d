/* Several upstreams at once, keeping what came in time. */
#include "taskflow.h"

/* NULL if the reply is a success with JSON in it. */
static const char *fault_of(const eddy_client_reply *reply)
{
    const eddy_json_value *data;
    if (reply->status != 0 && reply->status / 100 != 2)
        return "status";
    if (reply->outcome == EDDY_ETIMEDOUT)
        return "timeout";
    if (reply->status == 0)
        return "unreachable";
    return eddy_json_parse(eddy_task_arena(), reply->body, &data) == EDDY_OK ? NULL : "body";
}

static eddy_status get_dashboard(eddy_request *request, void *arg)
{
    /* Upstreams may share a host, and one that hangs must not shut the others out. */
    static const eddy_client_options client = {.no_breaker = true};
    const struct app *app = arg;
    int64_t user;
    EDDY_TRY(identify(request, &user, NULL));

    size_t count = 0;
    while (app->upstreams != NULL && app->upstreams[count] != NULL)
        count++;
    const eddy_client_header *headers = EDDY_HEADERS({"Accept", "application/json"});
    eddy_client_request *calls = eddy_arena_zalloc(eddy_task_arena(), count, sizeof(*calls));
    eddy_client_reply *replies = eddy_arena_zalloc(eddy_task_arena(), count, sizeof(*replies));
    for (size_t i = 0; i < count; i++)
        calls[i] =
            (eddy_client_request){app->upstreams[i], .headers = headers, .timeout = EDDY_SECONDS(2),
                                  .reply_limit = 1 << 20, .client = &client};
    eddy_fetch_all(calls, count, replies);

    bool partial = false;
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_array(json, "upstreams");
    for (size_t i = 0; i < count; i++) {
        const char *fault = fault_of(&replies[i]);
        partial |= fault != NULL;
        eddy_json_object(json, NULL);
        eddy_json_int(json, "index", (int64_t)i);
        eddy_json_bool(json, "ok", fault == NULL);
        if (fault == NULL)
            eddy_json_raw(json, "data", replies[i].body);
        else
            eddy_json_text(json, "error", fault);
        eddy_json_end_object(json);
    }
    eddy_json_end_array(json);
    eddy_json_bool(json, "partial", partial);
    eddy_json_end_object(json);
    return EDDY_OK;
}

void add_dashboard_route(eddy_router *api, struct app *app)
{
    eddy_route(api, "GET /dashboard", get_dashboard, app);
}
