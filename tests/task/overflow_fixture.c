/* A task that overflows its stack, or with an argument one that crashes in another way. */
#include <eddy/eddy.h>

#include <signal.h>

static eddy_status recurse(void *arg)
{
    if (arg != NULL)
        raise(SIGSEGV);
    static eddy_task_fn volatile again = recurse;
    char frame[200];
    eddy_status status = again(arg);
    explicit_bzero(frame, sizeof(frame));
    return status;
}

static eddy_status start(void *arg)
{
    return eddy_task_call(&(eddy_task_options){.name = "bottomless"}, recurse, arg);
}

int main(int argc, char **argv)
{
    return eddy_main(start, argc > 1 ? argv[1] : NULL);
}
