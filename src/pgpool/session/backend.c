#include "pgpool/session/backend.h"

static void backend_free(void *state)
{
    eddy__backend *backend = state;
    eddy__cache_clear(&backend->cache);
    eddy__atom_release(backend->settings);
    eddy__atom_release(backend->baseline);
    eddy__atom_release(backend->dressed_for);
    eddy__atom_release(backend->reported);
    eddy__inquiry_clear(&backend->inquiry);
    eddy_buffer_free(&backend->shape);
    eddy_buffer_free(&backend->errand_error);
    free(backend);
}

/* No client has this value, so the next one's is set whatever the server's is. */
#define DOUBTFUL "\x01?"

void eddy__backend_doubt(eddy__backend *backend, const char *name)
{
    eddy__atom_move(&backend->settings, eddy__settings_with(backend->settings, name, DOUBTFUL));
}

/* The operator's reset query may have dropped all or nothing, so each value is doubtful, and each
 * statement is closed in case it is still there. */
static void doubt_everything(eddy__backend *backend)
{
    eddy_buffer pairs = {0};
    eddy_slice rest = eddy__atom_bytes(backend->settings);
    for (const char *name, *value; eddy__settings_next(&rest, &name, &value);)
        eddy__settings_put(&pairs, name, DOUBTFUL);
    eddy__atom_move(&backend->settings, eddy__settings_finish(&pairs));
    backend->dressed = false;
    backend->unnamed = EDDY__UNNAMED_OTHER;
    eddy__cache_trim(&backend->cache, 0);
}

eddy__backend *eddy__backend_of(eddy__server *server)
{
    eddy__backend *backend = server->borrower.state;
    if (backend == NULL) {
        backend = EDDY__NEW(eddy__backend);
        backend->server = server;
        backend->baseline_known = server->connect_query == NULL;
        server->borrower = (eddy__slot){backend, backend_free};
    }
    if (server->was_reset)
        doubt_everything(backend);
    else if (server->was_checked)
        backend->unnamed = EDDY__UNNAMED_NONE;
    server->was_reset = server->was_checked = false;
    return backend;
}

eddy__settings *eddy__settings_of_parameters(const eddy__parameters *parameters)
{
    eddy_buffer pairs = {0};
    for (size_t i = 0; i < parameters->count; i++)
        eddy__settings_put(&pairs, parameters->items[i].name.data, parameters->items[i].value.data);
    return eddy__settings_finish(&pairs);
}

eddy__sql_dialect eddy__dialect_of_settings(const eddy__settings *reported)
{
    return eddy__sql_dialect_of(
        eddy_slice_of(eddy__settings_get(reported, "client_encoding")),
        eddy_slice_of(eddy__settings_get(reported, "standard_conforming_strings")));
}

eddy__settings *eddy__backend_reported(eddy__backend *backend)
{
    const eddy__server *server = backend->server;
    if (backend->reported == NULL || backend->reported_version != server->parameters_version) {
        eddy__atom_move(&backend->reported, eddy__settings_of_parameters(&server->parameters));
        backend->reported_version = server->parameters_version;
        backend->dialect = eddy__dialect_of_settings(backend->reported);
    }
    return backend->reported;
}

const char *eddy__backend_take_parameter(eddy__backend *backend, eddy_slice body)
{
    eddy_slice name, value;
    if (!eddy__pg_decode_parameter_status(body, &name, &value))
        return NULL;
    eddy__server_set_parameter(backend->server, name, value);
    return name.data;
}

void eddy__backend_assume(eddy__backend *backend, eddy__settings *client)
{
    eddy__atom_move(&backend->settings, eddy__settings_overlay(backend->baseline, client));
    eddy__atom_assign(&backend->dressed_for, client);
    backend->dressed = true;
    backend->server->key = (uintptr_t)client;
}

bool eddy__backend_fits(eddy__backend *backend, eddy__settings *client)
{
    if (eddy__backend_is_dressed(backend, client))
        return true;
    eddy__settings *wanted = eddy__settings_overlay(backend->baseline, client);
    bool fits = backend->baseline_known && wanted == backend->settings;
    eddy__atom_release(wanted);
    if (fits)
        eddy__backend_assume(backend, client);
    return fits;
}
