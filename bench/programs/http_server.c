/* examples/hello.c with any number of routes, and one that costs a known amount of CPU. */
#include <eddy/eddy.h>

#include <time.h>

static int64_t routes;
static eddy_duration work;

static const eddy_setting settings[] = {
    {"ROUTES", "routes like /r7/items/:id", "1", .integer = &routes, .min = 1},
    {"WORK", "CPU time of /work", "2ms", .duration = &work},
    {0},
};

static eddy_status hello(eddy_request *request, void *greeting)
{
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "message", greeting);
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy_duration cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return EDDY_SECONDS(used.tv_sec) + used.tv_nsec;
}

static eddy_status compute(eddy_request *request, void *greeting)
{
    for (eddy_duration end = cpu_time() + work; cpu_time() < end;)
        continue;
    return hello(request, greeting);
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, settings);
    eddy_router *router = eddy_service_router(service);
    eddy_route(router, "GET /work", compute, "Hello, world");
    eddy_buffer route = {0};
    for (int64_t i = 0; i < routes; i++, route.len = 0) {
        eddy_buffer_printf(&route, "GET /r%lld/items/:id", (long long)i);
        eddy_route(router, eddy_buffer_text(&route), hello, "Hello, world");
    }
    eddy_buffer_free(&route);
    return eddy_service_run(service);
}
