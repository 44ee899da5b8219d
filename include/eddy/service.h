/* A network service from start to exit: settings, logs, loops, listeners, health, load shedding and
 * shutdown. A process has one. Set it up on the main thread, before eddy_service_run(). */
#ifndef EDDY_SERVICE_H
#define EDDY_SERVICE_H

#include <eddy/env.h>
#include <eddy/pg.h>
#include <eddy/router.h>
#include <eddy/task.h>

typedef struct eddy_service eddy_service;

/* Reads the built-in settings and the program's own `settings`, which may be NULL, and sets up the
 * log. Texts last until eddy_service_run() returns. With --help it lists the settings and exits
 * with 0. With any other argument, or a bad setting, it prints one line and exits with 2. */
eddy_service *eddy_service_new(int argc, char **argv, const eddy_setting *settings);

/* Prints one line and exits with 2, for a mistake in the settings that only the program can see. */
_Noreturn void eddy_service_refuse(eddy_service *service, const char *format, ...)
    EDDY_PRINTF(2, 3);

/* The routes of PORT and of ADMIN_PORT. Both have /live and /ready, which no middleware sees, and
 * the second has /metrics and is guarded by ADMIN_TOKEN. Its handlers run on the main thread's
 * loop, where no hook does. They belong to the service. */
eddy_router *eddy_service_router(eddy_service *service);
eddy_router *eddy_service_admin_router(eddy_service *service);

/* The number of loops, each with its own thread. */
size_t eddy_service_threads(const eddy_service *service);

/* The part that a component, such as a database pool, takes in the life cycle. Each hook runs as a
 * task and may be NULL. Components start in the order they were added and stop in reverse; one
 * whose start has not succeeded is not stopped. A failure to start or stop makes the exit code 1.
 */
typedef struct {
    const char *name;
    eddy_task_fn start;      /* once, on the first loop */
    eddy_task_fn start_loop; /* then on every loop, before it takes connections */
    eddy_task_fn ready;      /* for each /ready, on its loop, within 5 s; a failure gives 503 */
    eddy_task_fn drain_loop; /* on every loop, once all loops have finished their requests */
    eddy_task_fn stop;       /* once, on the first loop, after that and while all loops still run */
} eddy_service_hooks;

/* `hooks` is copied. `arg` is passed to each, and borrowed until eddy_service_run() returns. */
void eddy_service_add(eddy_service *service, const eddy_service_hooks *hooks, void *arg);

typedef enum {
    EDDY_PG_REQUIRED, /* /ready fails unless it answers SELECT 1 */
    EDDY_PG_OPTIONAL,
} eddy_pg_need;

/* Adds a database pool as a component: it connects in the background at the start, and drains once
 * the last request has ended. The caller frees it after eddy_service_run(). */
void eddy_service_add_pg(eddy_service *service, eddy_pg *pool, eddy_pg_need need);

/* Serves until SIGTERM, SIGINT or eddy_service_stop(), frees the service and returns the exit code:
 * 0 after a clean shutdown, 2 for a mistake in the routes, and otherwise 1. With PROCESSES set, the
 * first process supervises here, and each of the others runs main() afresh. */
int eddy_service_run(eddy_service *service);

/* Begins the shutdown, as SIGTERM does. For handlers and hooks, on any loop. */
void eddy_service_stop(eddy_service *service);

#endif
