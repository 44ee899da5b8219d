/* examples/hello.c without telemetry: no metrics, trace context, watchdog or heap sampling. */
#include <eddy/eddy.h>

#include "http/router.h"
#include "http/server.h"
#include "net/listener.h"

#include <stdio.h>

static eddy_status hello(eddy_request *request, void *greeting)
{
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "message", greeting);
    eddy_json_end_object(json);
    return EDDY_OK;
}

static eddy__http_server server = {.limits = {EDDY_SECONDS(10), EDDY_SECONDS(30), EDDY_SECONDS(72),
                                              EDDY_SECONDS(30), 16384, 1000}};

static eddy_status start(eddy_loop *loop, unsigned index, void *arg)
{
    (void)loop, (void)index, (void)arg;
    eddy__http_start(&server);
    return EDDY_OK;
}

static eddy_status serve(void *arg)
{
    (void)arg;
    int64_t port = 0;
    const eddy_setting settings[] = {{"PORT", .required = true, .integer = &port}, {0}};
    EDDY_TRY(eddy_env_read(eddy_task_arena(), settings));
    server.router = eddy__router_new();
    eddy_route(server.router, "GET /", hello, "Hello, world");
    EDDY_TRY(eddy__router_seal(server.router));

    eddy__address address;
    eddy__listener *listener;
    eddy_threads *threads;
    EDDY_TRY(eddy__address_parse("127.0.0.1", (uint16_t)port, &address));
    EDDY_TRY(eddy__listener_open(&address, &(eddy__listener_options){0}, &listener));
    EDDY_TRY(eddy_threads_start(&(eddy_threads_options){.count = 1, .start = start}, &threads));
    eddy__listener_start(listener, threads, eddy__http_accept, NULL);
    return eddy_task_sleep(EDDY_SECONDS(86400));
}

int main(void)
{
    if (eddy_run(serve, NULL) != EDDY_OK)
        fprintf(stderr, "%s\n", eddy_last_error());
    return 1;
}
