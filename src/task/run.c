#include "task/state.h"

#include <errno.h>
#include <stdio.h>

struct program {
    eddy_task_fn run;
    void *arg;
    eddy_status status;
    eddy__error_slot error;
};

static void stop_loop(void *loop)
{
    eddy_loop_stop(loop);
}

static eddy_status run_program(void *arg)
{
    struct program *program = arg;
    program->status = program->run(program->arg);
    program->error = eddy__task_running()->error;
    return EDDY_OK;
}

eddy_status eddy_run(eddy_task_fn run, void *arg)
{
    eddy_loop *loop;
    EDDY_TRY(eddy_loop_new(&loop));
    struct program program = {run, arg, EDDY_EBUSY, {"the main task could not start"}};
    eddy_task *task = eddy_task_start(&(eddy_task_options){.name = "main"}, run_program, &program);
    eddy_arena_defer(task->arena, stop_loop, loop);
    eddy_loop_run(loop);
    eddy__task_finish_all();
    eddy_loop_run(loop); /* for output, children and lane jobs that the tasks left behind */
    eddy_loop_free(loop);
    return program.status == EDDY_OK ? EDDY_OK
                                     : eddy_fail(program.status, "%s", program.error.text);
}

int eddy_main(eddy_task_fn run, void *arg)
{
    eddy_status status = eddy_run(run, arg);
    if (status == EDDY_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s: %s\n", program_invocation_short_name,
            eddy_last_error()[0] ? eddy_last_error() : eddy_status_text(status));
    return EXIT_FAILURE;
}
