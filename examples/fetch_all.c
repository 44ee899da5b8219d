/* Calls every URL on the command line at once, and keeps whatever has come within two seconds. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status call_upstreams(void *arg)
{
    char **urls = arg;
    size_t count = 0;
    while (urls[count] != NULL)
        count++;

    eddy_client_request *requests = eddy_arena_zalloc(eddy_task_arena(), count, sizeof(*requests));
    eddy_client_reply *replies = eddy_arena_zalloc(eddy_task_arena(), count, sizeof(*replies));
    for (size_t i = 0; i < count; i++)
        requests[i] = (eddy_client_request){.url = urls[i], .timeout = EDDY_SECONDS(2)};
    eddy_fetch_all(requests, count, replies);

    for (size_t i = 0; i < count; i++) {
        if (replies[i].outcome == EDDY_OK)
            printf("%d, %zu bytes\n", replies[i].status, replies[i].body.len);
        else
            printf("failed: %s\n", replies[i].error);
    }
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s URL...\n", argv[0]);
        return 2;
    }
    return eddy_run(call_upstreams, argv + 1) != EDDY_OK;
}
