/* The routes of programs/http_server.c that libh2o can serve, on its own event loop. */
#define H2O_USE_LIBUV 0
#include <h2o.h>

#include <err.h>
#include <malloc.h>
#include <signal.h>

static h2o_globalconf_t config;
static h2o_context_t context;
static h2o_accept_ctx_t acceptor = {.ctx = &context};

static int reply(h2o_req_t *request, const char *type, h2o_iovec_t body)
{
    static h2o_generator_t generator;
    request->res.status = 200;
    request->res.reason = "OK";
    request->res.content_length = body.len;
    h2o_add_header(&request->pool, &request->res.headers, H2O_TOKEN_CONTENT_TYPE, NULL, type,
                   strlen(type));
    h2o_start_response(request, &generator);
    h2o_send(request, &body, 1, H2O_SEND_STATE_FINAL);
    return 0;
}

static int hello(h2o_handler_t *handler, h2o_req_t *request)
{
    (void)handler;
    return reply(request, "application/json",
                 h2o_iovec_init(H2O_STRLIT("{\"message\":\"Hello, world\"}")));
}

static int send_bytes(h2o_handler_t *handler, h2o_req_t *request)
{
    (void)handler;
    static char bytes[100000000];
    size_t size = strtoul(request->path.base + strlen("/bytes/"), NULL, 10);
    if (size > sizeof(bytes))
        return -1;
    if (size > 0 && bytes[size - 1] == '\0')
        memset(bytes, 'x', size);
    return reply(request, "application/octet-stream", h2o_iovec_init(bytes, size));
}

static int take_upload(h2o_handler_t *handler, h2o_req_t *request)
{
    (void)handler;
    char *size = h2o_mem_alloc_pool(&request->pool, 24);
    int length = snprintf(size, 24, "%zu", request->entity.len);
    return reply(request, "application/json", h2o_iovec_init(size, (size_t)length));
}

static void route(h2o_hostconf_t *host, const char *path, int (*run)(h2o_handler_t *, h2o_req_t *))
{
    h2o_create_handler(h2o_config_register_path(host, path, 0), sizeof(h2o_handler_t))->on_req =
        run;
}

static SSL_CTX *tls_context(const char *cert, const char *key)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    if (SSL_CTX_use_certificate_chain_file(tls, cert) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) != 1)
        errx(1, "cannot use %s and %s", cert, key);
    return tls;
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
    /* Else each upload may get fresh pages from the kernel, at ten times the cost. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    h2o_config_init(&config);
    config.http1.req_timeout = 72000;
    h2o_hostconf_t *host = h2o_config_register_host(&config, h2o_iovec_init("*", 1), UINT16_MAX);
    route(host, "/bytes", send_bytes);
    route(host, "/upload", take_upload);
    route(host, "/", hello);
    if (getenv("TLS_CERT") != NULL)
        acceptor.ssl_ctx = tls_context(getenv("TLS_CERT"), getenv("TLS_KEY"));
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
