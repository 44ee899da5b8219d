/* Running a task's function on a lane. */
#include <eddy/lane.h>

#include "task/state.h"

#include <stdio.h>

static const char awaited[] = "a job on a lane";

struct offload {
    eddy_task_fn run;
    void *arg;
    void (*discard)(void *arg);
    eddy_task *task; /* NULL once it has left the job behind */
    bool done;
    eddy_status status;
    eddy__error_slot error;
};

static void work(void *arg)
{
    struct offload *offload = arg;
    offload->error.text[0] = '\0';
    eddy__error_slot *before = eddy__error_use(&offload->error);
    offload->status = offload->run(offload->arg);
    eddy__error_use(before);
}

static void on_done(void *arg)
{
    struct offload *offload = arg;
    offload->done = true;
    if (offload->task != NULL) {
        eddy__task_wake(offload->task);
        return;
    }
    offload->discard(offload->arg);
    free(offload);
}

static eddy_status result_of(const struct offload *offload)
{
    return offload->status == EDDY_OK ? EDDY_OK
                                      : eddy_fail(offload->status, "%s", offload->error.text);
}

/* `*running` says that the wait failed too late to withdraw the job. */
static eddy_status await_job(eddy_lane *lane, struct offload *offload, bool *running)
{
    eddy_lane_job *job;
    *running = false;
    EDDY_TRY(eddy__task_may_wait(awaited));
    EDDY_TRY(eddy_lane_submit(lane, work, on_done, offload, &job));
    while (!offload->done) {
        eddy_status status = eddy__task_park(awaited);
        if (status != EDDY_OK) {
            *running = !eddy_lane_cancel(job);
            return status;
        }
    }
    return result_of(offload);
}

static eddy_status submit_and_wait(eddy_lane *lane, struct offload *offload, bool *running)
{
    const eddy__span_maker *maker = offload->task->context.trace.maker;
    if (maker == NULL)
        return await_job(lane, offload, running);
    char name[96];
    snprintf(name, sizeof(name), "lane %s", eddy_lane_measure(lane).name);
    struct eddy_span *span = maker->start(name);
    return maker->end(span, await_job(lane, offload, running));
}

eddy_status eddy_lane_run(eddy_lane *lane, eddy_task_fn run, void *arg)
{
    struct offload offload = {.run = run, .arg = arg, .task = eddy__task_running()};
    bool running;
    eddy_status status = submit_and_wait(lane, &offload, &running);
    if (!running)
        return status;
    while (!offload.done)
        eddy__task_park_regardless(awaited);
    return result_of(&offload);
}

eddy_status eddy_lane_run_owned(eddy_lane *lane, eddy_task_fn run, void *arg,
                                void (*discard)(void *arg))
{
    struct offload *offload = eddy__alloc(sizeof(*offload));
    *offload = (struct offload){run, arg, discard, .task = eddy__task_running()};
    bool running;
    eddy_status status = submit_and_wait(lane, offload, &running);
    if (running) {
        offload->task = NULL;
        return status;
    }
    free(offload);
    if (status != EDDY_OK)
        discard(arg);
    return status;
}
