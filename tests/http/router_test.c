#include "http/router.h"

#include <eddy/middleware.h>

#include "base/memory.h"
#include "unit.h"

static eddy_router *router;
static eddy_slice params[EDDY__ROUTE_PARAM_LIMIT];

static eddy_status handler(eddy_request *request, void *arg)
{
    (void)request;
    (void)arg;
    return EDDY_OK;
}

static int renew(void **state)
{
    (void)state;
    if (router != NULL)
        eddy__router_free(router);
    router = eddy__router_new();
    return 0;
}

static const eddy__route *find(const char *method, const char *path)
{
    return eddy__router_find(router, eddy__router_arena(router), eddy_slice_of(method),
                             eddy_slice_of(path), params);
}

static void assert_mistake(const char *cause)
{
    assert_int_equal(eddy__router_seal(router), EDDY_EINVAL);
    if (strstr(eddy_last_error(), cause) == NULL)
        fail_msg("\"%s\" lacks \"%s\"", eddy_last_error(), cause);
    renew(NULL);
}

static void text_wins_and_a_dead_end_backs_up(void **state)
{
    (void)state;
    const char *routes[] = {"GET /a/*rest", "GET /a/:x/c", "GET /a/b", "PUT /a/:y", "GET /a/b/d"};
    for (size_t i = 0; i < EDDY__COUNT(routes); i++)
        eddy_route(router, routes[i], handler, NULL);
    assert_int_equal(eddy__router_seal(router), EDDY_OK);
    assert_string_equal(find("HEAD", "/a/b")->pattern, "/a/b");
    assert_string_equal(find("PUT", "/a/b")->pattern, "/a/:y");
    assert_string_equal(find("GET", "/a/b/c")->pattern, "/a/:x/c");
    assert_true(eddy_slice_is(params[0], "b"));
    assert_string_equal(find("GET", "/a/b/d/e")->pattern, "/a/*rest");
    assert_true(eddy_slice_is(params[0], "b/d/e"));
    assert_string_equal(find("GET", "/a//c")->pattern, "/a/*rest");
    assert_null(find("GET", "/a"));
    assert_null(find("GET", "/a%2Fb"));
    assert_null(find("get", "/a/b"));

    eddy_buffer allowed = {0};
    eddy__router_allowed(router, eddy__router_arena(router), EDDY_LITERAL("/a/b"), &allowed);
    assert_string_equal(eddy_buffer_text(&allowed), "GET, HEAD, PUT");
    eddy_buffer_free(&allowed);
}

static void options_come_from_the_nearest_group(void **state)
{
    (void)state;
    eddy_router *outer = eddy_router_group(router, "/a", &(eddy_route_options){1, .timeout = 2});
    eddy_router *inner = eddy_router_group(outer, "/b", &(eddy_route_options){.timeout = 3});
    eddy_route_with(inner, "GET /", handler, NULL, &(eddy_route_options){.max_in_flight = 4});
    assert_int_equal(eddy__router_seal(router), EDDY_OK);
    const eddy_route_options *options = &find("GET", "/a/b")->options;
    assert_int_equal(options->body_limit, 1);
    assert_int_equal(options->timeout, 3);
    assert_int_equal(options->max_in_flight, 4);
}

static void mistakes_are_reported_at_the_seal(void **state)
{
    (void)state;
    const char *routes[][2] = {
        {"GET /:b", "twice"},    {"get /x", "not like"},      {"GET x", "not like"},
        {"GET /?a", "not like"}, {"GET /*a/b", "goes on"},    {"GET /x/:", "names"},
        {"GET /:a/:a", "twice"}, {"GET /x/:a.json", "names"},
    };
    for (size_t i = 0; i < EDDY__COUNT(routes); i++) {
        eddy_route(router, "GET /:a", handler, NULL);
        eddy_route(router, routes[i][0], handler, NULL);
        assert_mistake(routes[i][1]);
    }
    eddy_router_group(router, "/a/", NULL);
    assert_mistake("slash");
    eddy_router_allow_cors(router,
                           &(eddy_cors_options){(const char *[]){"*", NULL}, .credentials = true});
    assert_mistake("credentials");
    eddy_router_allow_cors(router,
                           &(eddy_cors_options){.origins = (const char *[]){"https://a/", NULL}});
    assert_mistake("https://a/");
    eddy_router_add_security_headers(router, "a\r\nb: c");
    assert_mistake("control character");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(text_wins_and_a_dead_end_backs_up, renew),
        cmocka_unit_test_setup(options_come_from_the_nearest_group, renew),
        cmocka_unit_test_setup(mistakes_are_reported_at_the_seal, renew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
