#include <eddy/eddy.h>

static eddy_status hello(eddy_request *request, void *greeting)
{
    eddy_json *json = eddy_reply_json(request, 200);
    eddy_json_object(json, NULL);
    eddy_json_text(json, "message", greeting);
    eddy_json_end_object(json);
    return EDDY_OK;
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, NULL);
    eddy_route(eddy_service_router(service), "GET /", hello, "Hello, world");
    return eddy_service_run(service);
}
