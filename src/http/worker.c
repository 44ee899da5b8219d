#include "http/worker.h"

#include "http/connection.h"
#include "http/router.h"
#include "http/syntax.h"

static void destroy(void *state)
{
    eddy__http_worker *worker = state;
    free(worker->routes);
    eddy_buffer_free(&worker->spare_body);
    eddy_buffer_free(&worker->spare_headers);
    eddy_buffer_free(&worker->common_lines);
}

static eddy__http_worker *this_worker(void)
{
    static eddy__local_key key = {.size = sizeof(eddy__http_worker), .destroy = destroy};
    return eddy__loop_local(eddy_loop_current(), &key);
}

void eddy__http_start(eddy__http_server *server)
{
    eddy__http_worker *worker = this_worker();
    EDDY__ASSERT(worker->server == NULL);
    worker->server = server;
    worker->loop = eddy_loop_current();
    worker->routes = eddy__zalloc(eddy__router_size(server->router), sizeof(*worker->routes));
    eddy__random(&worker->last_id, sizeof(worker->last_id));
}

void eddy__http_accept(void *arg, eddy__conn *conn, const eddy__address *peer)
{
    (void)arg;
    eddy__connection_open(this_worker(), conn, peer);
}

static void each_connection(eddy__http_worker *worker, void (*visit)(eddy__connection *connection))
{
    EDDY__LIST_EACH(&worker->connections, eddy__connection, link, connection)
        visit(connection);
}

eddy_status eddy__http_drain(void)
{
    eddy__http_worker *worker = this_worker();
    worker->draining = true;
    worker->drainer = eddy_task_current();
    each_connection(worker, eddy__connection_drain);
    eddy_status status = EDDY_OK;
    while (status == EDDY_OK &&
           (worker->request_count > 0 || !eddy__list_is_empty(&worker->connections)))
        status = eddy__task_park("requests to finish");
    worker->drainer = NULL;
    each_connection(worker, eddy__connection_drop);
    return status;
}

static void renew_common_lines(eddy__http_worker *worker)
{
    const eddy_duration second = EDDY_SECONDS(1);
    int64_t wall = eddy_clock_wall();
    worker->date_expires = eddy_clock_now() + second - wall % second;
    eddy_buffer *lines = &worker->common_lines;
    lines->len = 0;
    eddy_buffer_printf(lines, "Date: %s\r\n", eddy__http_date_of(wall / second).text);
    worker->date_len = lines->len;
    eddy_buffer_printf(lines, "Keep-Alive: timeout=%lld\r\n",
                       (long long)(worker->server->limits.idle_timeout / second));
}

eddy_slice eddy__worker_common_lines(eddy__http_worker *worker, bool keep_alive)
{
    if (eddy_loop_now(worker->loop) >= worker->date_expires)
        renew_common_lines(worker);
    eddy_slice lines = eddy_buffer_slice(&worker->common_lines);
    return keep_alive ? lines : eddy_slice_first(lines, worker->date_len);
}
