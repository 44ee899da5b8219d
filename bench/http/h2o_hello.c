/* The reply of examples/hello.c from libh2o, on its own event loop and with a constant body. */
#define H2O_USE_LIBUV 0
#include <h2o.h>

#include <signal.h>

static h2o_globalconf_t config;
static h2o_context_t context;
static h2o_accept_ctx_t acceptor = {.ctx = &context};

static int hello(h2o_handler_t *handler, h2o_req_t *request)
{
    (void)handler;
    static h2o_generator_t generator;
    h2o_iovec_t body = h2o_iovec_init(H2O_STRLIT("{\"message\":\"Hello, world\"}"));
    request->res.status = 200;
    request->res.reason = "OK";
    request->res.content_length = body.len;
    h2o_add_header(&request->pool, &request->res.headers, H2O_TOKEN_CONTENT_TYPE, NULL,
                   H2O_STRLIT("application/json"));
    h2o_start_response(request, &generator);
    h2o_send(request, &body, 1, H2O_SEND_STATE_FINAL);
    return 0;
}

static void on_client(h2o_socket_t *listener, const char *error)
{
    h2o_socket_t *client = error ? NULL : h2o_evloop_socket_accept(listener);
    if (client != NULL)
        h2o_accept(&acceptor, client);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    h2o_config_init(&config);
    config.http1.req_timeout = 72000;
    h2o_hostconf_t *host = h2o_config_register_host(&config, h2o_iovec_init("*", 1), UINT16_MAX);
    h2o_create_handler(h2o_config_register_path(host, "/", 0), sizeof(h2o_handler_t))->on_req =
        hello;
    h2o_context_init(&context, h2o_evloop_create(), &config);
    acceptor.hosts = config.hosts;

    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(getenv("PORT"), NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 || listen(fd, SOMAXCONN) != 0) {
        perror("cannot listen");
        return EXIT_FAILURE;
    }
    h2o_socket_read_start(h2o_evloop_socket_create(context.loop, fd, H2O_SOCKET_FLAG_DONT_READ),
                          on_client);
    while (h2o_evloop_run(context.loop, INT32_MAX) == 0)
        continue;
    return EXIT_FAILURE;
}
