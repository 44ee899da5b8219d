/* One loop's part of a server. */
#ifndef EDDY_HTTP_WORKER_H
#define EDDY_HTTP_WORKER_H

#include <eddy/metrics.h>

#include "base/list.h"
#include "http/server.h"
#include "task/task.h"

typedef struct {
    uint32_t in_flight;
    /* The series of the route's last answer, which are most likely those of the next. */
    int status;
    const char *method;
    eddy_series *count, *duration;
} eddy__route_load;

typedef struct {
    eddy__http_server *server;
    eddy_loop *loop;
    eddy__list connections;
    size_t request_count; /* a request may outlive its connection */
    eddy__route_load *routes;
    eddy_buffer spare_body, spare_headers; /* memory for the next reply */
    uint64_t last_id;
    eddy_instant next_warning;
    bool draining;
    eddy_task *drainer;

    /* The lines "Date" and "Keep-Alive", good until the next second begins. */
    eddy_buffer common_lines;
    size_t date_len;
    eddy_instant date_expires;
} eddy__http_worker;

/* The header lines that every reply has. */
eddy_slice eddy__worker_common_lines(eddy__http_worker *worker, bool keep_alive);

/* Call it after a connection or request has ended. */
static inline void eddy__worker_note_end(eddy__http_worker *worker)
{
    if (worker->drainer != NULL)
        eddy__task_wake(worker->drainer);
}

#endif
