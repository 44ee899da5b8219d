#include "service/remote.h"

#include "base/error.h"
#include "task/task.h"

#include <stdio.h>

enum {
    CALL_LIMIT = 1024
};

struct call {
    const char *name;
    eddy_task_fn run;
    void *arg;
    eddy_instant deadline;
    eddy_loop *home;
    eddy_status status;
    eddy__error_slot error;
    bool returned, abandoned; /* for the caller's loop alone */
};

static size_t unreturned;
static eddy__list waiting;

static void come_home(void *arg)
{
    struct call *call = arg;
    call->returned = true;
    unreturned--;
    eddy__task_wake_all(&waiting);
    if (call->abandoned)
        free(call);
}

static void send_home(void *arg)
{
    struct call *call = arg;
    eddy_loop_post(call->home, come_home, call);
}

static eddy_status run_call(void *arg)
{
    struct call *call = arg;
    call->status = call->run(call->arg);
    snprintf(call->error.text, sizeof(call->error.text), "%s",
             *eddy_last_error() ? eddy_last_error() : eddy_status_text(call->status));
    return EDDY_OK;
}

static void arrive(void *arg)
{
    struct call *call = arg;
    eddy_task *task = eddy__task_new(call->name, call->deadline);
    eddy_arena_defer(eddy__task_arena(task), send_home, call);
    eddy__task_run(task, run_call, call);
}

eddy_status eddy__run_on(eddy_loop *loop, const char *name, eddy_task_fn run, void *arg)
{
    if (unreturned >= CALL_LIMIT)
        return eddy_fail(EDDY_EBUSY, "the loops do not answer");
    struct call *call = eddy__alloc(sizeof(*call));
    *call = (struct call){name,
                          run,
                          arg,
                          eddy_task_deadline(),
                          eddy_loop_current(),
                          EDDY_EBUSY,
                          .error = {"the task could not start"}};
    unreturned++;
    eddy_loop_post(loop, arrive, call);
    eddy_status status = EDDY_OK;
    while (status == EDDY_OK && !call->returned)
        status = eddy__task_park_in(&waiting, "another loop", NULL);
    if (!call->returned) {
        call->abandoned = true;
        return status;
    }
    status = call->status == EDDY_OK ? EDDY_OK : eddy_fail(call->status, "%s", call->error.text);
    free(call);
    return status;
}

eddy_status eddy__remote_settle(void)
{
    while (unreturned > 0)
        EDDY_TRY(eddy__task_park_in(&waiting, "other loops", NULL));
    return EDDY_OK;
}
