/* A service's state. The main thread's loop accepts connections, takes signals and serves the admin
 * port; the other loops serve the public one. */
#ifndef EDDY_SERVICE_SERVICE_H
#define EDDY_SERVICE_SERVICE_H

#include <eddy/service.h>
#include <eddy/threads.h>

#include "net/listener.h"
#include "service/settings.h"

typedef enum {
    EDDY__STARTING,
    EDDY__SERVING,
    EDDY__RETIRING, /* a successor shares the ports, so the service as a whole stays ready */
    EDDY__STOPPING,
} eddy__service_phase;

typedef struct {
    eddy_service_hooks hooks;
    void *arg;
    bool started;
    bool started_on[EDDY_LOOP_LIMIT]; /* by thread */
} eddy__component;

typedef struct {
    eddy__http_server server;
    eddy__listener *listener; /* NULL while closed */
} eddy__port;

/* What a supervised process has from its supervisor. */
typedef struct {
    int slot;
    int link; /* a socket to the supervisor; 0 in any other process */
    int public_fd, admin_fd;
    int peers_fd; /* where the other processes ask for this one's metrics */
    int family;   /* tells this service's sockets of that kind from another's */
} eddy__inheritance;

struct eddy_service {
    eddy_arena *arena;
    char **argv;
    eddy__settings settings;
    eddy__inheritance inherited;
    eddy__port public, admin;
    eddy__component *components;
    size_t component_count;

    eddy_loop *main_loop;
    eddy_threads *threads;
    _Atomic eddy__service_phase phase;
    atomic_bool short_of_memory;
};

/* In life.c: runs the service in this process, on its open ports, and gives the exit code. */
int eddy__service_serve(eddy_service *service);

/* In service.c. */
void eddy__port_close(eddy__port *port);

/* Signals to stop are held back from before the ports open until somebody watches for them. */
void eddy__service_hold_signals(bool hold);

/* In components.c, for the main loop's task. Both wait, and log what fails. */
EDDY_MUST_CHECK eddy_status eddy__components_start(eddy_service *service);
EDDY_MUST_CHECK eddy_status eddy__components_stop(eddy_service *service);

/* Runs `run(arg)` on every loop at once, waits for all, and returns a failure if there is one. Only
 * loops marked in `chosen` take part, unless it is NULL; those that fail are then unmarked. */
EDDY_MUST_CHECK eddy_status eddy__service_on_loops(eddy_service *service, const char *name,
                                                   eddy_task_fn run, void *arg, bool *chosen);

/* In health.c: adds /live and /ready to both ports, and /metrics to the admin's. */
void eddy__health_add_routes(eddy_service *service);

/* In shedding.c: the public server's `shed`. */
const char *eddy__shed_reason(void *service, const eddy__conn *conn);

/* In vitals.c: a component that watches memory and the loops' lag. */
void eddy__vitals_add(eddy_service *service);

/* In crash.c: from here on a fatal signal is logged with its stack. */
void eddy__crash_watch(void);

#endif
