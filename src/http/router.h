/* The router as the server uses it: a tree with one hash look-up for each segment of a path. Once
 * sealed it never changes, so all loops share it. */
#ifndef EDDY_HTTP_ROUTER_H
#define EDDY_HTTP_ROUTER_H

#include <eddy/arena.h>
#include <eddy/buffer.h>
#include <eddy/router.h>

enum {
    EDDY__ROUTE_PARAM_LIMIT = 16
};

typedef struct {
    eddy_handler run;
    void *arg;
} eddy__step;

typedef struct eddy__route {
    eddy_slice method;
    const char *pattern;
    const char *param_names[EDDY__ROUTE_PARAM_LIMIT];
    size_t param_count;
    eddy__step handler;
    eddy_route_options options;
    const eddy__step *middleware;
    size_t middleware_count;
    bool has_cors; /* as its first middleware */
    size_t index;  /* below eddy__router_size() */

    eddy_router *group;
    struct eddy__route *next;    /* of all routes */
    struct eddy__route *sibling; /* with the same pattern */
} eddy__route;

eddy_router *eddy__router_new(void);
void eddy__router_free(eddy_router *router);

/* Memory that lasts as long as the router. */
eddy_arena *eddy__router_arena(eddy_router *router);

/* A copy there of a header's value, which may be NULL. A line break in it is a mistake. */
const char *eddy__router_keep_value(eddy_router *router, const char *value);

/* A group that has none of the middleware around it. */
eddy_router *eddy__router_bare_group(eddy_router *router);

/* Middleware that runs first, and in place of any that an outer group set in this way. */
void eddy__router_set_cors(eddy_router *router, eddy_handler cors, void *arg);

/* Keeps a mistake for eddy__router_seal() to report. */
void eddy__router_fail(eddy_router *router, const char *format, ...) EDDY_PRINTF(2, 3);

/* Gives each route its middleware and options. EDDY_EINVAL: the first mistake in setting it up. */
EDDY_MUST_CHECK eddy_status eddy__router_seal(eddy_router *router);

size_t eddy__router_size(const eddy_router *router);

/* Stands in for a route where none matches. It has the top router's middleware and no handler. */
const eddy__route *eddy__router_fallback(const eddy_router *router);

/* The route for a request, or NULL. `params` gets the parts of `path` that its names matched, not
 * yet decoded. `arena` is for scratch. */
const eddy__route *eddy__router_find(const eddy_router *router, eddy_arena *arena,
                                     eddy_slice method, eddy_slice path,
                                     eddy_slice params[EDDY__ROUTE_PARAM_LIMIT]);

/* Appends the methods that `path` has routes for, as the header Allow lists them. */
void eddy__router_allowed(const eddy_router *router, eddy_arena *arena, eddy_slice path,
                          eddy_buffer *methods);

#endif
