/* Waits for a job that never ends. */
#include <eddy/eddy.h>

#include <stdio.h>
#include <unistd.h>

static eddy_status stick(eddy_slice input, eddy_buffer *output)
{
    (void)output;
    fputs(input.data, stderr);
    return pause() ? EDDY_ESYSTEM : EDDY_OK;
}

static eddy_status wait_for_job(void *arg)
{
    (void)arg;
    eddy_workers *workers;
    eddy_slice output;
    EDDY_TRY(eddy_workers_new(&(eddy_workers_options){.timeout = EDDY_NEVER}, &workers));
    return eddy_workers_run(workers, "stick", EDDY_LITERAL("stuck\n"), eddy_task_arena(), &output);
}

int main(int argc, char **argv)
{
    eddy_workers_main(argc, argv, (const eddy_worker_job[]){{"stick", stick}, {NULL, NULL}});
    return eddy_main(wait_for_job, NULL);
}
