#include "task/in_task.h"

struct server {
    eddy_listener_options options;
    eddy_status (*handle)(eddy_socket socket, void *server);
    uint16_t port;
    size_t written;
    int served;
    eddy_status result;
};

static eddy_status serve(void *arg)
{
    struct server *server = arg;
    eddy_listener *listener;
    EDDY_TRY(eddy_listener_open(&server->options, &listener));
    server->port = eddy_listener_port(listener);
    return eddy_listener_serve(listener, server->handle, server);
}

static struct server *start_server(eddy_status (*handle)(eddy_socket, void *), unsigned most)
{
    struct server *server = eddy_arena_alloc(eddy_task_arena(), sizeof(*server));
    *server = (struct server){.options.max_connections = most, .handle = handle};
    eddy_group_start(eddy_group_new(), NULL, serve, server);
    return eddy_task_yield() == EDDY_OK ? server : NULL;
}

static eddy_status echo(eddy_socket socket, void *server)
{
    ((struct server *)server)->served++;
    return eddy_stream_pipe(socket.reader, socket.writer);
}

static eddy_status send_noise(void *writer)
{
    return eddy_stream_pipe(eddy_reader_of(noise(3000000)), writer);
}

static eddy_status bytes_cross_in_both_directions_at_once(UNUSED void *arg)
{
    eddy_socket socket;
    eddy_slice back;
    CHECK_OK(eddy_socket_connect("127.0.0.1", start_server(echo, 0)->port, NULL, &socket));
    eddy_group *group = eddy_group_new();
    eddy_group_start(group, NULL, send_noise, socket.writer);
    CHECK_OK(eddy_reader_all(socket.reader, eddy_task_arena(), 0, &back));
    CHECK(eddy_group_wait(group) == EDDY_OK && eddy_slice_equal(back, noise(3000000)));
    return EDDY_OK;
}

static eddy_status flood(eddy_socket socket, void *arg)
{
    struct server *server = arg;
    eddy_slice piece = noise(65536);
    while ((server->result = eddy_writer_write(socket.writer, piece)) == EDDY_OK)
        server->written += piece.len;
    return server->result;
}

static eddy_status a_write_waits_for_its_reader_or_its_loss(UNUSED void *arg)
{
    struct server *server = start_server(flood, 0);
    eddy_socket socket;
    CHECK_OK(eddy_socket_connect("127.0.0.1", server->port, NULL, &socket));
    for (size_t before = SIZE_MAX; server->written == 0 || server->written != before;) {
        before = server->written;
        CHECK_OK(eddy_task_sleep(EDDY_MILLISECONDS(20)));
        CHECK(server->written < 64 << 20);
    }
    eddy_writer_abort(socket.writer);
    AWAIT(server->result == EDDY_ECLOSED);
    return EDDY_OK;
}

static eddy_status break_off(eddy_socket socket, UNUSED void *server)
{
    eddy_slice request;
    EDDY_TRY(eddy_reader_line(socket.reader, 0, &request));
    EDDY_TRY(eddy_writer_write(socket.writer, EDDY_LITERAL("half")));
    return eddy_task_sleep(EDDY_MILLISECONDS(1));
}

static eddy_status unfinished_output_does_not_look_complete(UNUSED void *arg)
{
    eddy_socket socket;
    eddy_slice all;
    CHECK_OK(eddy_socket_connect("127.0.0.1", start_server(break_off, 0)->port, NULL, &socket));
    CHECK_OK(eddy_writer_printf(socket.writer, "go\n"));
    CHECK(eddy_reader_all(socket.reader, eddy_task_arena(), 0, &all) == EDDY_ECLOSED);
    return EDDY_OK;
}

static eddy_status connections_past_the_limit_wait(UNUSED void *arg)
{
    struct server *server = start_server(echo, 1);
    eddy_socket first, second;
    eddy_slice line;
    CHECK_OK(eddy_socket_connect("127.0.0.1", server->port, NULL, &first));
    CHECK_OK(eddy_socket_connect("127.0.0.1", server->port, NULL, &second));
    CHECK_OK(eddy_writer_printf(second.writer, "second\n"));
    eddy_instant before = eddy_task_tighten_deadline(EDDY_MILLISECONDS(20));
    CHECK_FAILS(eddy_reader_line(second.reader, 0, &line), EDDY_ETIMEDOUT, "a socket");
    eddy_task_restore_deadline(before);
    CHECK(server->served <= 1);
    CHECK_OK(eddy_writer_finish(first.writer));
    CHECK(eddy_reader_line(second.reader, 0, &line) == EDDY_OK && eddy_slice_is(line, "second"));
    return EDDY_OK;
}

static eddy_status failures_name_their_cause(UNUSED void *arg)
{
    eddy_listener *listener, *other;
    eddy_socket socket;
    CHECK_FAILS(eddy_listener_open(&(eddy_listener_options){.host = "a name"}, &other), EDDY_EINVAL,
                "a name");
    CHECK_OK(eddy_listener_open(&(eddy_listener_options){0}, &listener));
    uint16_t port = eddy_listener_port(listener);
    CHECK(eddy_listener_open(&(eddy_listener_options){.port = port}, &other) == EDDY_EEXISTS);
    eddy_listener_close(listener);
    CHECK_FAILS(eddy_socket_connect("127.0.0.1", port, NULL, &socket), EDDY_ECONNECT, "refused");
    return EDDY_OK;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TASK_TEST(bytes_cross_in_both_directions_at_once),
        TASK_TEST(a_write_waits_for_its_reader_or_its_loss),
        TASK_TEST(unfinished_output_does_not_look_complete),
        TASK_TEST(connections_past_the_limit_wait),
        TASK_TEST(failures_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
