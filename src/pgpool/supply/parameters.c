#include "pgpool/supply/parameters.h"

static eddy__reported *find(const eddy__parameters *parameters, eddy_slice name)
{
    for (size_t i = 0; i < parameters->count; i++) {
        if (eddy_slice_equal_nocase(parameters->items[i].name, name))
            return &parameters->items[i];
    }
    return NULL;
}

eddy_slice eddy__parameters_get(const eddy__parameters *parameters, eddy_slice name)
{
    const eddy__reported *item = find(parameters, name);
    return item ? item->value : (eddy_slice){0};
}

bool eddy__parameters_is_on(const eddy__parameters *parameters, const char *name)
{
    return eddy_slice_is(eddy__parameters_get(parameters, eddy_slice_of(name)), "on");
}

void eddy__parameters_set(eddy__parameters *parameters, eddy_slice name, eddy_slice value)
{
    eddy__reported *item = find(parameters, name);
    if (item == NULL) {
        if (parameters->count == EDDY__PARAMETER_LIMIT)
            return;
        parameters->items = eddy__realloc(parameters->items, parameters->count + 1, sizeof(*item));
        item = &parameters->items[parameters->count++];
        *item = (eddy__reported){.name = {eddy__copy(name), name.len}};
    }
    char *copy = eddy__copy(value);
    free((char *)item->value.data);
    item->value = (eddy_slice){copy, value.len};
}

void eddy__parameters_copy(eddy__parameters *to, const eddy__parameters *from)
{
    eddy__parameters_free(to);
    for (size_t i = 0; i < from->count; i++)
        eddy__parameters_set(to, from->items[i].name, from->items[i].value);
}

void eddy__parameters_free(eddy__parameters *parameters)
{
    for (size_t i = 0; i < parameters->count; i++) {
        free((char *)parameters->items[i].name.data);
        free((char *)parameters->items[i].value.data);
    }
    free(parameters->items);
    *parameters = (eddy__parameters){0};
}
