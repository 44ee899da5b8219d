/* /live, /ready and /metrics. */
#include <eddy/log.h>
#include <eddy/metrics.h>
#include <eddy/reply.h>

#include "http/router.h"
#include "service/peers.h"
#include "service/remote.h"

static eddy_status live(eddy_request *request, void *arg)
{
    (void)arg;
    return eddy_reply(request, 200, "application/json", EDDY_LITERAL("{\"ok\":true}"));
}

static eddy_status run_checks(void *arg)
{
    const eddy_service *service = arg;
    for (size_t i = 0; i < service->component_count; i++) {
        const eddy__component *component = &service->components[i];
        if (component->hooks.ready != NULL && component->hooks.ready(component->arg) != EDDY_OK) {
            eddy_log(EDDY_LOG_WARNING, "%s is not ready: %s", component->hooks.name,
                     eddy_last_error());
            return eddy_fail(EDDY_ECLOSED, "%s is not ready", component->hooks.name);
        }
    }
    return EDDY_OK;
}

/* The admin port asks the serving loops in turn, so it also notices one that is stuck. */
static eddy_status check(eddy_service *service)
{
    static unsigned turn;
    if (eddy_loop_current() != service->main_loop)
        return run_checks(service);
    turn = (turn + 1) % eddy_threads_count(service->threads);
    return eddy__run_on(eddy_threads_loop(service->threads, turn), "ready", run_checks, service);
}

static eddy_status ready(eddy_request *request, void *arg)
{
    eddy_service *service = arg;
    if (service->phase == EDDY__STARTING)
        return eddy_reply_error(request, 503, "the service is starting");
    if (service->phase != EDDY__STOPPING && check(service) != EDDY_OK)
        return eddy_reply_error(request, 503, "%s", eddy_last_error());
    if (service->phase == EDDY__STOPPING)
        return eddy_reply_error(request, 503, "the service is shutting down");
    return live(request, NULL);
}

static eddy_status metrics(eddy_request *request, void *arg)
{
    const eddy_service *service = arg;
    eddy_buffer *body = eddy_reply_buffer(request, 200, EDDY_METRICS_CONTENT_TYPE);
    if (service->inherited.link != 0)
        return eddy__peers_gather(service, body);
    eddy_metrics_write(body);
    return EDDY_OK;
}

static void add_health(eddy_service *service, eddy_router *router)
{
    const eddy_route_options options = {.timeout = EDDY_SECONDS(5), .never_shed = true};
    eddy_router *bare = eddy__router_bare_group(router);
    eddy_route_with(bare, "GET /live", live, NULL, &options);
    eddy_route_with(bare, "GET /ready", ready, service, &options);
}

void eddy__health_add_routes(eddy_service *service)
{
    add_health(service, eddy_service_router(service));
    add_health(service, eddy_service_admin_router(service));
    eddy_route(eddy_service_admin_router(service), "GET /metrics", metrics, service);
}
