/* A service that logs its life cycle, and goes wrong on request. */
#include <eddy/eddy.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static const char *hold_start, *fail_start, *extra_route;
static atomic_bool unready;
static _Atomic(char *) hoard;

static const eddy_setting settings[] = {
    {"HOLD_START", "the start waits while this file exists", "", .text = &hold_start},
    {"FAIL_START", "the start fails if this file exists", "", .text = &fail_start},
    {"EXTRA_ROUTE", "one more route", .text = &extra_route},
    {0},
};

#define LOGGING_HOOK(hook)                                                                         \
    static eddy_status hook(void *name)                                                            \
    {                                                                                              \
        eddy_log(EDDY_LOG_INFO, "hook " #hook " %s", (const char *)name);                          \
        return EDDY_OK;                                                                            \
    }

LOGGING_HOOK(start)
LOGGING_HOOK(start_loop)
LOGGING_HOOK(drain_loop)
LOGGING_HOOK(stop)

static eddy_status start_as_told(void *name)
{
    EDDY_TRY(start(name));
    while (access(hold_start, F_OK) == 0)
        EDDY_TRY(eddy_task_sleep(EDDY_MILLISECONDS(10)));
    return access(fail_start, F_OK) == 0 ? eddy_fail(EDDY_ECONNECT, "told to fail") : EDDY_OK;
}

static eddy_status ready(void *name)
{
    (void)name;
    return unready ? eddy_fail(EDDY_ECONNECT, "password=secret") : EDDY_OK;
}

static eddy_status who(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_int(json, "process", getpid());
    eddy_json_int(json, "thread", gettid());
    eddy_json_int(json, "user", geteuid());
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_status await_body(eddy_request *request, void *arg)
{
    eddy_slice body;
    EDDY_TRY(eddy_request_body(request, &body));
    return who(request, arg);
}

static eddy_status follow(eddy_request *request, void *arg)
{
    (void)arg;
    EDDY_TRY(eddy_reply_event(request, NULL));
    return eddy_task_sleep(EDDY_SECONDS(3600));
}

__attribute__((noinline)) static void lose_the_plot(void)
{
    __builtin_trap();
}

__attribute__((noinline)) static int dig(volatile const char *above)
{
    volatile char frame[512] = {above[0]};
    return above[1] ? 0 : dig(frame) + frame[0];
}

static eddy_status act(eddy_request *request, void *service)
{
    eddy_slice action = eddy_slice_of(eddy_request_param(request, "action"));
    int64_t amount = 0;
    const char *text = "";
    EDDY_TRY(eddy_request_query_int(request, "n", 0, INT32_MAX, &amount));
    EDDY_TRY(eddy_request_query(request, "text", &text));
    if (eddy_slice_is(action, "block"))
        usleep((useconds_t)amount * 1000);
    else if (eddy_slice_is(action, "unready"))
        unready = amount;
    else if (eddy_slice_is(action, "hoard"))
        free(atomic_exchange(&hoard, memset(malloc((size_t)amount + 1), 1, (size_t)amount)));
    else if (eddy_slice_is(action, "trap"))
        lose_the_plot();
    else if (eddy_slice_is(action, "abort"))
        abort();
    else if (eddy_slice_is(action, "dig"))
        dig("a");
    else if (eddy_slice_is(action, "stop"))
        eddy_service_stop(service);
    for (int64_t i = 0; eddy_slice_is(action, "log") && i < amount; i++)
        eddy_log(EDDY_LOG_INFO, "%s", text);
    return who(request, NULL);
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, settings);
    eddy_service_add(service,
                     &(eddy_service_hooks){"first", start, start_loop, NULL, drain_loop, stop},
                     "first");
    eddy_service_add(
        service,
        &(eddy_service_hooks){"second", start_as_told, start_loop, ready, drain_loop, stop},
        "second");
    eddy_router *router = eddy_service_router(service);
    eddy_route(router, "GET /", who, NULL);
    eddy_route(router, "POST /", await_body, NULL);
    eddy_route(router, "GET /follow", follow, NULL);
    eddy_route(router, "GET /do/:action", act, service);
    eddy_route(eddy_service_admin_router(service), "GET /do/:action", act, service);
    if (extra_route != NULL)
        eddy_route(router, extra_route, who, NULL);
    return eddy_service_run(service);
}
