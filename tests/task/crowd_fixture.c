/* Has 20,000 tasks wait at the same time. */
#include <eddy/eddy.h>

static eddy_status take_two_turns(void *arg)
{
    (void)arg;
    return eddy_task_yield();
}

static eddy_status crowd(void *arg)
{
    eddy_group *group = eddy_group_new();
    for (int i = 0; i < 20000; i++)
        eddy_group_start(group, NULL, take_two_turns, arg);
    return eddy_group_wait(group);
}

int main(void)
{
    return eddy_main(crowd, NULL);
}
