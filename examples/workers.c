/* A job that crashes takes down only its worker. */
#include <eddy/eddy.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static eddy_status shout(eddy_slice input, eddy_buffer *output)
{
    if (input.len == 0)
        abort(); /* as a fragile library might */
    for (size_t i = 0; i < input.len; i++)
        eddy_buffer_append_byte(output, (char)toupper((unsigned char)input.data[i]));
    return EDDY_OK;
}

static eddy_status use_workers(void *arg)
{
    (void)arg;
    static const char *const words[] = {"before", "", "after"};
    eddy_workers *workers;
    EDDY_TRY(eddy_workers_new(NULL, &workers));
    for (size_t i = 0; i < 3; i++) {
        eddy_slice loud;
        eddy_status status =
            eddy_workers_run(workers, "shout", eddy_slice_of(words[i]), eddy_task_arena(), &loud);
        puts(status == EDDY_OK ? loud.data : eddy_last_error());
    }
    eddy_workers_free(workers);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    static const eddy_worker_job jobs[] = {{"shout", shout}, {NULL, NULL}};
    eddy_workers_main(argc, argv, jobs);
    return eddy_main(use_workers, NULL);
}
