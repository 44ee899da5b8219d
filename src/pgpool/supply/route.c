#include "pgpool/supply/route.h"

#include "base/arena.h"
#include "pgpool/supply/host.h"
#include "pgpool/supply/replica.h"

enum {
    USUAL_TEXT_SIZE = 128 /* of the names and queries that a route or a host keeps */
};

static const char *copy_text(eddy_arena *arena, const char *text)
{
    return text ? eddy_arena_copy(arena, eddy_slice_of(text)) : NULL;
}

static const char *copy_unless_empty(eddy_arena *arena, const char *text)
{
    return text && *text ? copy_text(arena, text) : NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static eddy__endpoint endpoint_at(const eddy__database_options *options, size_t index)
{
    return index < options->host_count ? options->hosts[index]
                                       : options->replicas[index - options->host_count];
}

static eddy__topology *topology_new(eddy__database *database, const eddy__database_options *options)
{
    size_t count = options->host_count + options->replica_count;
    eddy_arena *arena = eddy__arena_new_sized(sizeof(eddy__topology) +
                                              count * (sizeof(eddy__host) + USUAL_TEXT_SIZE));
    eddy__topology *topology = eddy_arena_zalloc(arena, 1, sizeof(*topology));
    topology->arena = arena;
    topology->database = database;
    topology->hosts = eddy_arena_zalloc(arena, count, sizeof(eddy__host));
    topology->host_count = options->host_count;
    topology->replicas = topology->hosts + options->host_count;
    topology->replica_count = options->replica_count;
    if (options->replica_count > 0)
        topology->samples = eddy__log_samples_new(arena);
    for (size_t i = 0; i < count; i++) {
        eddy__endpoint endpoint = endpoint_at(options, i);
        endpoint.name = copy_text(arena, endpoint.name);
        eddy__host_init(&topology->hosts[i], topology, endpoint);
    }
    return topology;
}

static bool topology_matches(const eddy__topology *topology, const eddy__database_options *options)
{
    if (topology->host_count != options->host_count ||
        topology->replica_count != options->replica_count)
        return false;
    for (size_t i = 0; i < options->host_count + options->replica_count; i++) {
        eddy__endpoint ours = topology->hosts[i].endpoint;
        eddy__endpoint theirs = endpoint_at(options, i);
        if (ours.port != theirs.port || !same_text(ours.name, theirs.name))
            return false;
    }
    return true;
}

const eddy__pg_parameter *
eddy__startup_parameters_copy(eddy_arena *arena, const eddy__pg_parameter *parameters, size_t count)
{
    eddy__pg_parameter *copy = eddy_arena_zalloc(arena, count, sizeof(*copy));
    for (size_t i = 0; i < count; i++) {
        copy[i].name = copy_text(arena, parameters[i].name);
        copy[i].value = copy_text(arena, parameters[i].value);
    }
    return copy;
}

eddy__route *eddy__route_new(eddy__database *database, const eddy__database_options *options,
                             const eddy__route *previous)
{
    EDDY__ASSERT(options->host_count >= 1 && options->host_count <= EDDY__HOST_LIMIT);
    EDDY__ASSERT(options->replica_count <= EDDY__REPLICA_LIMIT);

    eddy_arena *arena = eddy__arena_new_sized(sizeof(eddy__route) + USUAL_TEXT_SIZE);
    eddy__route *route = eddy_arena_zalloc(arena, 1, sizeof(*route));
    route->references = 1;
    route->arena = arena;

    eddy__database_options *own = &route->options;
    *own = *options;
    own->name = NULL;
    own->hosts = own->replicas = NULL;
    own->dbname = copy_text(arena, options->dbname);
    own->parameters =
        eddy__startup_parameters_copy(arena, options->parameters, options->parameter_count);
    own->connect_query = copy_unless_empty(arena, options->connect_query);
    own->reset_query = copy_unless_empty(arena, options->reset_query);
    own->check_query = copy_text(arena, options->check_query);
    own->tls = eddy__tls_context_ref(options->tls);

    bool same_hosts = previous && topology_matches(previous->topology, options);
    route->topology = same_hosts ? previous->topology : topology_new(database, options);
    route->topology->references++;
    for (size_t i = 0; i < options->host_count + options->replica_count; i++)
        eddy_breaker_configure(route->topology->hosts[i].breaker, &options->breaker);
    return route;
}

eddy__route *eddy__route_ref(eddy__route *route)
{
    route->references++;
    return route;
}

void eddy__route_unref(eddy__route *route)
{
    if (route == NULL || --route->references > 0)
        return;
    if (--route->topology->references == 0)
        eddy_arena_free(route->topology->arena);
    eddy__tls_context_unref(route->options.tls);
    eddy_arena_free(route->arena);
}

bool eddy__route_leads_alike(const eddy__route *a, const eddy__route *b)
{
    const eddy__database_options *x = &a->options;
    const eddy__database_options *y = &b->options;
    if (a->topology != b->topology || x->stick_to_host != y->stick_to_host ||
        !same_text(x->dbname, y->dbname) || !same_text(x->connect_query, y->connect_query) ||
        x->tls_mode != y->tls_mode || !eddy__tls_context_equal(x->tls, y->tls) ||
        x->parameter_count != y->parameter_count)
        return false;
    for (size_t i = 0; i < x->parameter_count; i++) {
        if (!same_text(x->parameters[i].name, y->parameters[i].name) ||
            !same_text(x->parameters[i].value, y->parameters[i].value))
            return false;
    }
    return true;
}
