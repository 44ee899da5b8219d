/* Starting and stopping a service's components, in order and on the right loops. */
#include <eddy/log.h>

#include "base/memory.h"
#include "service/remote.h"
#include "service/service.h"

void eddy_service_add(eddy_service *service, const eddy_service_hooks *hooks, void *arg)
{
    EDDY__ASSERT(service->threads == NULL);
    service->components =
        eddy__realloc(service->components, service->component_count + 1, sizeof(eddy__component));
    eddy__component *added = &service->components[service->component_count++];
    *added = (eddy__component){.hooks = *hooks, .arg = arg};
    added->hooks.name =
        eddy_arena_copy(service->arena, eddy_slice_of(hooks->name ?: "a component"));
}

struct errand {
    eddy_loop *loop;
    const char *name;
    eddy_task_fn run;
    void *arg;
    eddy_arena *arena;
    eddy_status status;
    const char *error;
};

/* It keeps its failure to itself, which would otherwise cancel the wait for the other loops. */
static eddy_status run_errand(void *arg)
{
    struct errand *errand = arg;
    errand->status = eddy__run_on(errand->loop, errand->name, errand->run, errand->arg);
    errand->error = eddy_arena_copy(errand->arena, eddy_slice_of(eddy_last_error()));
    return EDDY_OK;
}

eddy_status eddy__service_on_loops(eddy_service *service, const char *name, eddy_task_fn run,
                                   void *arg, bool *chosen)
{
    if (run == NULL)
        return EDDY_OK;
    unsigned count = eddy_threads_count(service->threads);
    struct errand *errands = eddy_arena_zalloc(eddy_task_arena(), count, sizeof(*errands));
    eddy_group *group = eddy_group_new();
    for (unsigned i = 0; i < count; i++) {
        errands[i] = (struct errand){eddy_threads_loop(service->threads, i), name, run, arg,
                                     .arena = eddy_task_arena()};
        if (chosen == NULL || chosen[i])
            eddy_group_start(group, NULL, run_errand, &errands[i]);
    }
    eddy_status status = eddy_group_wait(group);
    for (unsigned i = 0; i < count; i++) {
        if (errands[i].status == EDDY_OK)
            continue;
        status = eddy_fail(errands[i].status, "%s", errands[i].error);
        if (chosen != NULL)
            chosen[i] = false;
    }
    return status;
}

static eddy_status run_once(eddy_service *service, const eddy__component *component,
                            eddy_task_fn hook)
{
    eddy_loop *first = eddy_threads_loop(service->threads, 0);
    return hook ? eddy__run_on(first, component->hooks.name, hook, component->arg) : EDDY_OK;
}

static eddy_status start(eddy_service *service, eddy__component *component)
{
    EDDY_TRY(run_once(service, component, component->hooks.start));
    component->started = true;
    memset(component->started_on, true, sizeof(component->started_on));
    return eddy__service_on_loops(service, component->hooks.name, component->hooks.start_loop,
                                  component->arg, component->started_on);
}

eddy_status eddy__components_start(eddy_service *service)
{
    for (size_t i = 0; i < service->component_count && service->phase == EDDY__STARTING; i++) {
        eddy__component *component = &service->components[i];
        eddy_status status = start(service, component);
        if (status == EDDY_ECANCELED && service->phase != EDDY__STARTING)
            break;
        if (status != EDDY_OK) {
            eddy_log(EDDY_LOG_FATAL, "cannot start %s: %s", component->hooks.name,
                     eddy_last_error());
            return status;
        }
    }
    return EDDY_OK;
}

static void note_stop(const eddy__component *component, eddy_status status, eddy_status *worst)
{
    if (status == EDDY_OK)
        return;
    eddy_log(EDDY_LOG_ERROR, "cannot stop %s: %s", component->hooks.name, eddy_last_error());
    *worst = status;
}

eddy_status eddy__components_stop(eddy_service *service)
{
    eddy_status worst = eddy__remote_settle();
    for (size_t i = service->component_count; i > 0; i--) {
        eddy__component *component = &service->components[i - 1];
        const eddy_service_hooks *hooks = &component->hooks;
        if (!component->started)
            continue;
        note_stop(component,
                  eddy__service_on_loops(service, hooks->name, hooks->drain_loop, component->arg,
                                         component->started_on),
                  &worst);
        note_stop(component, run_once(service, component, hooks->stop), &worst);
    }
    return worst;
}
