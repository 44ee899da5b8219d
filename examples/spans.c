/* A handler that adds a span and a counter of its own. Set ADMIN_PORT to see the counter, and
 * OTEL_EXPORTER_OTLP_ENDPOINT to have the span sent. */
#include <eddy/eddy.h>

static eddy_metric quotes = {EDDY_COUNTER, "quotes_total", .help = "Prices quoted."};

static eddy_status quote(eddy_request *request, void *arg)
{
    (void)arg;
    eddy_span *span = eddy_span_start("price basket");
    eddy_span_int(span, "items", 3);
    EDDY_TRY(eddy_span_end(span, eddy_task_sleep(EDDY_MILLISECONDS(5))));

    eddy_series_add(eddy_metric_series(&quotes, NULL), 1);
    return eddy_reply(request, 200, "text/plain", EDDY_LITERAL("42\n"));
}

int main(int argc, char **argv)
{
    eddy_service *service = eddy_service_new(argc, argv, NULL);
    eddy_route(eddy_service_router(service), "GET /quote", quote, NULL);
    return eddy_service_run(service);
}
