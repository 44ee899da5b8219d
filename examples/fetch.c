/* Posts a JSON document to a URL and prints the answer. */
#include <eddy/eddy.h>

#include <stdio.h>

static eddy_status post_order(void *url)
{
    eddy_client_request request = {
        .url = url,
        .headers = EDDY_HEADERS({"Content-Type", "application/json"}),
        .body = EDDY_LITERAL("{\"item\": 7}"),
        .timeout = EDDY_SECONDS(20),
    };
    eddy_client_reply reply;
    EDDY_TRY(eddy_fetch(&request, &reply));
    printf("%d %s\n", reply.status, reply.body.data);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s URL\n", argv[0]);
        return 2;
    }
    if (eddy_run(post_order, argv[1]) == EDDY_OK)
        return 0;
    fprintf(stderr, "%s\n", eddy_last_error());
    return 1;
}
