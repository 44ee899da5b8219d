#include "http/router.h"

#include "base/table.h"
#include "http/syntax.h"

enum {
    DEFAULT_BODY_LIMIT = 1024 * 1024
};

struct node {
    eddy__entry entry;
    eddy__table children;
    struct node *param; /* for ":name" */
    struct node *rest;  /* for "*name" */
    eddy__route *routes;
};

/* What a router shares with its groups. */
struct tree {
    eddy_arena *arena;
    struct node root;
    eddy__route fallback; /* heads the list of all routes */
    size_t size;
    const char *mistake;
    bool sealed;
};

struct use {
    eddy__step step;
    struct use *earlier;
};

struct eddy_router {
    struct tree *tree;
    eddy_router *parent;
    const char *prefix;
    eddy_route_options defaults;
    struct use *last_use;
    eddy__step cors;
};

static void free_children(void *node)
{
    eddy__table_free(&((struct node *)node)->children);
}

static eddy_router *new_group(struct tree *tree, eddy_router *parent, const char *prefix)
{
    EDDY__ASSERT(!tree->sealed);
    eddy_router *group = eddy_arena_alloc(tree->arena, sizeof(*group));
    *group = (eddy_router){.tree = tree, .parent = parent, .prefix = prefix};
    return group;
}

eddy_router *eddy__router_new(void)
{
    eddy_arena *arena = eddy_arena_new();
    struct tree *tree = eddy_arena_alloc(arena, sizeof(*tree));
    *tree = (struct tree){.arena = arena, .fallback.pattern = "unmatched", .size = 1};
    eddy_arena_defer(arena, free_children, &tree->root);
    tree->fallback.group = new_group(tree, NULL, "");
    return tree->fallback.group;
}

void eddy__router_free(eddy_router *router)
{
    eddy_arena_free(router->tree->arena);
}

eddy_arena *eddy__router_arena(eddy_router *router)
{
    return router->tree->arena;
}

void eddy__router_fail(eddy_router *router, const char *format, ...)
{
    eddy_buffer text = {0};
    va_list args;
    va_start(args, format);
    eddy_buffer_vprintf(&text, format, args);
    va_end(args);
    if (router->tree->mistake == NULL)
        router->tree->mistake = eddy_arena_copy(router->tree->arena, eddy_buffer_slice(&text));
    eddy_buffer_free(&text);
}

const char *eddy__router_keep_value(eddy_router *router, const char *value)
{
    if (!eddy__http_is_value(eddy_slice_of(value)))
        eddy__router_fail(router, "a header for middleware holds a control character");
    return value ? eddy_arena_copy(router->tree->arena, eddy_slice_of(value)) : NULL;
}

eddy_router *eddy__router_bare_group(eddy_router *router)
{
    return new_group(router->tree, NULL, router->prefix);
}

eddy_router *eddy_router_group(eddy_router *router, const char *prefix,
                               const eddy_route_options *defaults)
{
    if (prefix[0] != '\0' && (prefix[0] != '/' || prefix[strlen(prefix) - 1] == '/'))
        eddy__router_fail(router, "group \"%s\" must begin with a slash and not end in one",
                          prefix);
    struct tree *tree = router->tree;
    eddy_router *group =
        new_group(tree, router, eddy_arena_printf(tree->arena, "%s%s", router->prefix, prefix));
    if (defaults != NULL)
        group->defaults = *defaults;
    return group;
}

void eddy_router_use(eddy_router *router, eddy_handler middleware, void *arg)
{
    EDDY__ASSERT(!router->tree->sealed);
    struct use *use = eddy_arena_alloc(router->tree->arena, sizeof(*use));
    *use = (struct use){{middleware, arg}, router->last_use};
    router->last_use = use;
}

void eddy__router_set_cors(eddy_router *router, eddy_handler cors, void *arg)
{
    if (router->cors.run != NULL)
        eddy__router_fail(router, "CORS is allowed twice for \"%s/\"", router->prefix);
    router->cors = (eddy__step){cors, arg};
}

static struct node *new_node(eddy_arena *arena)
{
    struct node *node = eddy_arena_zalloc(arena, 1, sizeof(*node));
    eddy_arena_defer(arena, free_children, node);
    return node;
}

static struct node *text_child(eddy_arena *arena, struct node *node, eddy_slice text)
{
    struct node *child = EDDY__TABLE_FIND(&node->children, text, struct node, entry);
    if (child == NULL) {
        child = new_node(arena);
        eddy__table_add(&node->children, &child->entry, text);
    }
    return child;
}

static eddy_status add_param(eddy_arena *arena, eddy__route *route, eddy_slice name)
{
    if (name.len == 0 || !eddy__http_is_word(name, "_"))
        return eddy_fail(EDDY_EINVAL, "needs parameter names of letters, digits and underscores");
    if (route->param_count == EDDY__ROUTE_PARAM_LIMIT)
        return eddy_fail(EDDY_EINVAL, "has over %d parameters", EDDY__ROUTE_PARAM_LIMIT);
    for (size_t i = 0; i < route->param_count; i++) {
        if (eddy_slice_is(name, route->param_names[i]))
            return eddy_fail(EDDY_EINVAL, "names a parameter twice");
    }
    route->param_names[route->param_count++] = eddy_arena_copy(arena, name);
    return EDDY_OK;
}

static eddy_status insert(struct tree *tree, eddy__route *route)
{
    struct node *node = &tree->root;
    eddy_slice rest = eddy_slice_of(route->pattern + 1);
    for (eddy_slice segment; eddy_slice_split(&rest, '/', &segment);) {
        bool takes_rest = eddy_slice_starts(segment, "*");
        if (!takes_rest && !eddy_slice_starts(segment, ":")) {
            node = text_child(tree->arena, node, segment);
            continue;
        }
        if (takes_rest && rest.data != NULL)
            return eddy_fail(EDDY_EINVAL, "goes on after its *name");
        EDDY_TRY(add_param(tree->arena, route, eddy_slice_skip(segment, 1)));
        struct node **child = takes_rest ? &node->rest : &node->param;
        if (*child == NULL)
            *child = new_node(tree->arena);
        node = *child;
    }
    eddy__route **end = &node->routes;
    for (; *end != NULL; end = &(*end)->sibling) {
        if (eddy_slice_equal((*end)->method, route->method))
            return eddy_fail(EDDY_EEXISTS, "is registered twice");
    }
    *end = route;
    return EDDY_OK;
}

void eddy_route_with(eddy_router *router, const char *route, eddy_handler handler, void *arg,
                     const eddy_route_options *options)
{
    struct tree *tree = router->tree;
    EDDY__ASSERT(!tree->sealed && handler != NULL);
    eddy_slice method = {route, strspn(route, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")};
    const char *path = route + method.len + strspn(route + method.len, " ");
    if (method.len == 0 || route[method.len] != ' ' || *path != '/' || strpbrk(path, "?#")) {
        eddy__router_fail(router, "route \"%s\" is not like \"GET /path\"", route);
        return;
    }
    /* In a group, "/" is the prefix itself. */
    if (*router->prefix != '\0' && strcmp(path, "/") == 0)
        path = "";
    eddy__route *added = eddy_arena_alloc(tree->arena, sizeof(*added));
    *added = (eddy__route){
        .method = eddy_slice_of(eddy_arena_copy(tree->arena, method)),
        .pattern = eddy_arena_printf(tree->arena, "%s%s", router->prefix, path),
        .handler = {handler, arg},
        .options = options ? *options : (eddy_route_options){0},
        .index = tree->size++,
        .group = router,
        .next = tree->fallback.next,
    };
    tree->fallback.next = added;
    if (insert(tree, added) != EDDY_OK)
        eddy__router_fail(router, "route %s %s %s", added->method.data, added->pattern,
                          eddy_last_error());
}

void eddy_route(eddy_router *router, const char *route, eddy_handler handler, void *arg)
{
    eddy_route_with(router, route, handler, arg, NULL);
}

static void inherit(eddy_route_options *options, const eddy_route_options *defaults)
{
    options->body_limit = options->body_limit ?: defaults->body_limit;
    options->body_timeout = options->body_timeout ?: defaults->body_timeout;
    options->timeout = options->timeout ?: defaults->timeout;
    options->max_in_flight = options->max_in_flight ?: defaults->max_in_flight;
    options->compress |= defaults->compress;
    options->never_shed |= defaults->never_shed;
}

static void seal_route(eddy_arena *arena, eddy__route *route)
{
    eddy__step cors = {0};
    size_t count = 0;
    for (const eddy_router *group = route->group; group != NULL; group = group->parent) {
        inherit(&route->options, &group->defaults);
        if (cors.run == NULL)
            cors = group->cors;
        for (const struct use *use = group->last_use; use != NULL; use = use->earlier)
            count++;
    }
    inherit(&route->options, &(eddy_route_options){.body_limit = DEFAULT_BODY_LIMIT});
    route->has_cors = cors.run != NULL;
    route->middleware_count = count + route->has_cors;
    eddy__step *steps = eddy_arena_zalloc(arena, count + 1, sizeof(*steps));
    route->middleware = steps;
    steps[0] = cors;
    eddy__step *end = steps + route->middleware_count;
    for (const eddy_router *group = route->group; group != NULL; group = group->parent) {
        for (const struct use *use = group->last_use; use != NULL; use = use->earlier)
            *--end = use->step;
    }
}

eddy_status eddy__router_seal(eddy_router *router)
{
    struct tree *tree = router->tree;
    if (tree->mistake != NULL)
        return eddy_fail(EDDY_EINVAL, "%s", tree->mistake);
    for (eddy__route *route = &tree->fallback; route != NULL; route = route->next)
        seal_route(tree->arena, route);
    tree->sealed = true;
    return EDDY_OK;
}

size_t eddy__router_size(const eddy_router *router)
{
    return router->tree->size;
}

const eddy__route *eddy__router_fallback(const eddy_router *router)
{
    return &router->tree->fallback;
}

struct search {
    eddy_arena *arena;
    eddy_slice method;
    eddy_buffer *allowed; /* if set, collects methods and nothing matches */
};

static void list_method(eddy_buffer *methods, const char *method)
{
    if (!eddy__http_list_has(eddy_buffer_slice(methods), method))
        eddy_buffer_printf(methods, "%s%s", methods->len ? ", " : "", method);
}

static const eddy__route *pick_method(const struct search *search, const struct node *node)
{
    const eddy__route *get = NULL;
    for (const eddy__route *route = node->routes; route != NULL; route = route->sibling) {
        if (eddy_slice_equal(route->method, search->method))
            return route;
        if (eddy_slice_is(route->method, "GET"))
            get = route;
        if (search->allowed != NULL) {
            list_method(search->allowed, route->method.data);
            if (route == get)
                list_method(search->allowed, "HEAD");
        }
    }
    return eddy_slice_is(search->method, "HEAD") ? get : NULL;
}

/* It visits a node at most once, and goes no deeper than the longest pattern. */
static const eddy__route *descend(const struct search *search, const struct node *node,
                                  eddy_slice path, eddy_slice *params)
{
    eddy_slice rest = path;
    eddy_slice segment;
    if (!eddy_slice_split(&rest, '/', &segment))
        return pick_method(search, node);
    eddy_slice text = segment;
    if (memchr(segment.data, '%', segment.len) != NULL)
        text = eddy_slice_of(eddy__url_decode(search->arena, segment, false));
    const struct node *child =
        text.data ? EDDY__TABLE_FIND(&node->children, text, struct node, entry) : NULL;
    const eddy__route *route = child ? descend(search, child, rest, params) : NULL;
    if (route == NULL && node->param != NULL && segment.len > 0) {
        *params = segment;
        route = descend(search, node->param, rest, params + 1);
    }
    if (route == NULL && node->rest != NULL) {
        *params = path;
        route = pick_method(search, node->rest);
    }
    return route;
}

static const eddy__route *search_tree(const eddy_router *router, const struct search *search,
                                      eddy_slice path, eddy_slice *params)
{
    if (!eddy_slice_starts(path, "/"))
        return NULL;
    return descend(search, &router->tree->root, eddy_slice_skip(path, 1), params);
}

const eddy__route *eddy__router_find(const eddy_router *router, eddy_arena *arena,
                                     eddy_slice method, eddy_slice path,
                                     eddy_slice params[EDDY__ROUTE_PARAM_LIMIT])
{
    return search_tree(router, &(struct search){.arena = arena, .method = method}, path, params);
}

void eddy__router_allowed(const eddy_router *router, eddy_arena *arena, eddy_slice path,
                          eddy_buffer *methods)
{
    eddy_slice params[EDDY__ROUTE_PARAM_LIMIT];
    search_tree(router, &(struct search){.arena = arena, .allowed = methods}, path, params);
}
