#include "net/peer.h"

#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

LOOP_TEST(addresses_read_and_print)
{
    static const char *const cases[][2] = {
        {"10.1.2.3", "10.1.2.3:80"}, {"::1", "[::1]:80"}, {"/run/a", "/run/a"}, {"@a", "@a"}};
    eddy__address address;
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(eddy__address_parse(cases[i][0], 80, &address), EDDY_OK);
        assert_string_equal(eddy__address_text(&address).text, cases[i][1]);
        assert_int_equal(eddy__address_is_loopback(&address), i > 0);
    }
    assert_int_equal(eddy__address_parse("db.test", 80, &address), EDDY_ENOTFOUND);

    eddy_slice host;
    uint16_t port;
    assert_int_equal(eddy__address_split(EDDY_LITERAL("[::1]:99"), &host, &port), EDDY_OK);
    assert_true(eddy_slice_is(host, "::1") && port == 99);
    static const char *const malformed[] = {"", "host", "::1", "a:65536", "a:-1", "a:"};
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(eddy__address_split(eddy_slice_of(malformed[i]), &host, &port),
                         EDDY_EINVAL);
}

LOOP_TEST(unix_socket_replaces_only_a_stale_file)
{
    char folder[] = "/tmp/eddy-XXXXXX", path[64];
    snprintf(path, sizeof(path), "%s/socket", mkdtemp(folder));
    eddy__address address;
    assert_int_equal(eddy__address_parse(path, 0, &address), EDDY_OK);
    int stale = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(stale, &address.any, address.len), 0);
    close(stale);

    eddy__listener *listener = listen_on(path), *second;
    peer client, server = {0};
    eddy__listener_start(listener, NULL, peer_on_accept, &server);
    peer_connect(&client, &address);
    RUN_UNTIL(server.conn);
    struct ucred credentials;
    assert_true(eddy__conn_peer_credentials(server.conn, &credentials));
    assert_int_equal(credentials.pid, getpid());
    assert_int_equal(eddy__listener_open(&address, &(eddy__listener_options){0}, &second),
                     EDDY_EEXISTS);
    eddy__listener_close(listener);
    assert_int_equal(rmdir(folder), 0);
    peer_free(&client);
    peer_free(&server);
}

static atomic_int arrivals[EDDY_LOOP_LIMIT];

static void count_arrival(void *arg, eddy__conn *conn, const eddy__address *address)
{
    (void)arg;
    int nodelay = 0;
    getsockopt(eddy__conn_fd(conn), IPPROTO_TCP, TCP_NODELAY, &nodelay, &(socklen_t){sizeof(int)});
    arrivals[eddy_loop_index(eddy_loop_current())] += nodelay && eddy__address_is_loopback(address);
    eddy__conn_close(conn);
}

LOOP_TEST(connections_spread_evenly_with_their_options)
{
    eddy_threads *threads;
    assert_int_equal(eddy_threads_start(&(eddy_threads_options){.count = 3}, &threads), EDDY_OK);
    eddy__listener *listener = listen_on("127.0.0.1");
    eddy__listener_start(listener, threads, count_arrival, NULL);
    for (int i = 0; i < 12; i++) {
        peer client;
        peer_connect(&client, eddy__listener_address(listener));
        RUN_UNTIL(client.end == EDDY_EEOF);
        peer_free(&client);
    }
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(arrivals[eddy_loop_index(eddy_threads_loop(threads, i))], 4);
    eddy__listener_close(listener);
    eddy_threads_stop(threads);
    eddy_threads_join(threads);
}

LOOP_TEST(running_out_of_descriptors_backs_off_and_recovers)
{
    eddy__listener *listener = listen_on("127.0.0.1");
    peer client, server = {0};
    peer_connect(&client, eddy__listener_address(listener));
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max});
    eddy__listener_start(listener, NULL, peer_on_accept, &server);
    uint64_t passes = eddy_loop_measure(loop).passes;
    run_for(EDDY_MILLISECONDS(30));
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_true(server.conn == NULL && eddy_loop_measure(loop).passes - passes < 20);
    RUN_UNTIL(server.conn);
    eddy__listener_close(listener);
    peer_free(&client);
    peer_free(&server);
}

LOOP_TEST(connect_is_refused_timed_out_or_canceled)
{
    eddy__address address;
    eddy__listener *listener;
    assert_int_equal(eddy__address_parse("127.0.0.1", 0, &address), EDDY_OK);
    assert_int_equal(
        eddy__listener_open(&address, &(eddy__listener_options){.backlog = 1}, &listener), EDDY_OK);
    address = *eddy__listener_address(listener);
    peer fillers[2], late = {0}, canceled = {0}, refused;
    peer_connect(&fillers[0], &address);
    peer_connect(&fillers[1], &address);

    eddy__connecting *attempt =
        eddy__connect(loop, &address, NULL, EDDY_NEVER, peer_on_connect, &canceled);
    eddy__connect(loop, &address, NULL, eddy_clock_now() + EDDY_MILLISECONDS(20), peer_on_connect,
                  &late);
    RUN_UNTIL(late.end == EDDY_ETIMEDOUT);
    eddy__connect_cancel(attempt);
    eddy__listener_close(listener);
    peer_connect(&refused, &address);
    assert_int_equal(refused.end, EDDY_ECONNECT);
    assert_non_null(strstr(refused.error, eddy__address_text(&address).text));
    assert_int_equal(canceled.end, EDDY_OK);
    peer_free(&fillers[0]);
    peer_free(&fillers[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_read_and_print),
        WITH_LOOP(unix_socket_replaces_only_a_stale_file),
        WITH_LOOP(connections_spread_evenly_with_their_options),
        WITH_LOOP(running_out_of_descriptors_backs_off_and_recovers),
        WITH_LOOP(connect_is_refused_timed_out_or_canceled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
