#include "net/peer.h"

#include "net/conn_state.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    LARGE = 8 * 1000 * 1000
};

static peer client, server;

static int join(void **state)
{
    int result = make_loop(state);
    peers_join(&client, &server);
    return result;
}

static int part(void **state)
{
    peer_free(&client);
    peer_free(&server);
    return free_loop(state);
}

LOOP_TEST(unconsumed_input_is_offered_again_and_idle_holds_no_buffer)
{
    server.unit = 4;
    eddy__conn_write(client.conn, EDDY_LITERAL("abcdef"));
    RUN_UNTIL(peer_got(&server, "abcd"));
    assert_true(eddy_slice_is(eddy__conn_unread(server.conn), "ef"));
    eddy__conn_write(client.conn, EDDY_LITERAL("gh"));
    RUN_UNTIL(peer_got(&server, "abcdefgh") && eddy__conn_unsent(client.conn) == 0);
    assert_true(!server.conn->input.data && !client.conn->output.data &&
                !client.conn->sending.data);
    assert_true(sizeof(eddy__conn) <= 232);
}

LOOP_TEST(paused_reader_congests_the_writer_until_it_resumes)
{
    eddy__conn_pause(server.conn);
    append_pattern(eddy__conn_output(client.conn), 0, LARGE);
    RUN_UNTIL(eddy__conn_unread(server.conn).len >= EDDY__CONN_READ_AHEAD);
    run_for(EDDY_MILLISECONDS(5));
    assert_true(eddy__conn_is_congested(client.conn) && server.got.len == 0 && client.drains == 0);
    assert_true(eddy__conn_unread(server.conn).len < 700 * 1000);
    eddy__conn_resume(server.conn);
    RUN_UNTIL(server.got.len == LARGE && client.drains == 1);
    assert_got_pattern(&server, LARGE);
    eddy__conn_await_flush(client.conn);
    RUN_UNTIL(client.drains == 2);
    assert_int_equal(eddy__conn_sent(client.conn), LARGE);
}

LOOP_TEST(half_close_is_told_while_paused_and_leaves_the_rest_working)
{
    eddy__conn_pause(server.conn);
    eddy__conn_write(client.conn, EDDY_LITERAL("question"));
    eddy__conn_shutdown(client.conn);
    RUN_UNTIL(server.end == EDDY_EEOF);
    eddy__conn_resume(server.conn);
    eddy__conn_write(server.conn, EDDY_LITERAL("answer"));
    RUN_UNTIL(peer_got(&server, "question") && peer_got(&client, "answer"));
}

LOOP_TEST(close_delivers_everything_to_a_peer_that_is_still_sending)
{
    eddy__conn_pause(server.conn);
    eddy__conn_pause(client.conn);
    append_pattern(eddy__conn_output(client.conn), 0, LARGE);
    RUN_UNTIL(eddy__conn_unread(server.conn).len > 0);
    append_pattern(eddy__conn_output(server.conn), 0, LARGE);
    eddy__conn_close(server.conn);
    server.conn = NULL;
    RUN_UNTIL(eddy__conn_unsent(client.conn) == 0);
    eddy__conn_resume(client.conn);
    RUN_UNTIL(client.end != EDDY_OK);
    assert_int_equal(client.end, EDDY_EEOF);
    assert_got_pattern(&client, LARGE);
}

LOOP_TEST(writing_to_a_dead_peer_breaks_after_its_last_words)
{
    eddy__conn_write(server.conn, EDDY_LITERAL("goodbye"));
    RUN_UNTIL(eddy__conn_unsent(server.conn) == 0);
    eddy__conn_abort(server.conn);
    server.conn = NULL;
    RUN_UNTIL((eddy__conn_write(client.conn, EDDY_LITERAL("x")), client.end == EDDY_ECLOSED));
    assert_true(peer_got(&client, "goodbye"));
    RUN_UNTIL(eddy__conn_unsent(client.conn) == 0);
}

static size_t hand_over_after_one_byte(void *owner, eddy_slice bytes)
{
    (void)bytes;
    peer_adopt(owner, ((peer *)owner)->conn);
    return 1;
}

LOOP_TEST(new_handler_gets_the_rest_before_the_end)
{
    static const eddy__conn_handler first = {hand_over_after_one_byte, NULL, NULL};
    eddy__conn_set_handler(server.conn, &first, &server);
    eddy__conn_write(client.conn, EDDY_LITERAL("abc"));
    eddy__conn_shutdown(client.conn);
    RUN_UNTIL(server.end == EDDY_EEOF);
    assert_true(peer_got(&server, "bc"));
}

static eddy_loop *homes[2];
static atomic_int moves;
static atomic_bool echo_ended;

static void attach_echo(void *conn);

static void send_on(void *conn)
{
    eddy_loop_post(homes[++moves % 2], attach_echo, conn);
}

/* Moves after each small bite, so with input held and output unsent. */
static size_t echo_and_move(void *conn, eddy_slice bytes)
{
    bytes = eddy_slice_first(bytes, 9973);
    eddy__conn_write(conn, bytes);
    eddy__conn_detach(conn, send_on, conn);
    return bytes.len;
}

static void end_echo(void *conn, eddy_status why)
{
    (void)why;
    eddy__conn_close(conn);
    echo_ended = true;
}

static void attach_echo(void *conn)
{
    static const eddy__conn_handler echo = {echo_and_move, NULL, end_echo};
    eddy__conn_attach(conn, eddy_loop_current());
    eddy__conn_set_handler(conn, &echo, conn);
}

LOOP_TEST(moving_between_loops_loses_nothing)
{
    eddy_threads *threads;
    assert_int_equal(eddy_threads_start(&(eddy_threads_options){.count = 2}, &threads), EDDY_OK);
    homes[0] = eddy_threads_loop(threads, 0);
    homes[1] = eddy_threads_loop(threads, 1);
    eddy__conn_detach(server.conn, send_on, server.conn);
    server.conn = NULL;
    append_pattern(eddy__conn_output(client.conn), 0, LARGE / 2);
    eddy__conn_shutdown(client.conn);
    RUN_UNTIL(client.end == EDDY_EEOF && echo_ended);
    assert_got_pattern(&client, LARGE / 2);
    assert_true(moves > 400);
    eddy_threads_stop(threads);
    eddy_threads_join(threads);
}

LOOP_TEST(pipe_carries_bytes_and_its_end)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    peer reader = {0}, writer = {0};
    peer_adopt(&reader, eddy__conn_wrap(loop, ends[0]));
    peer_adopt(&writer, eddy__conn_wrap(loop, ends[1]));
    append_pattern(eddy__conn_output(writer.conn), 0, LARGE / 8);
    eddy__conn_close(writer.conn);
    RUN_UNTIL(reader.end == EDDY_EEOF);
    assert_got_pattern(&reader, LARGE / 8);
    peer_free(&reader);
}

LOOP_TEST(more_connections_than_buffers_may_be_ready_at_once)
{
    static peer readers[400];
    for (size_t i = 0; i < EDDY__COUNT(readers); i++) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        assert_int_equal(write(ends[1], "hello", 5), 5);
        close(ends[1]);
        peer_adopt(&readers[i], eddy__conn_wrap(loop, ends[0]));
    }
    for (size_t i = 0; i < EDDY__COUNT(readers); i++) {
        RUN_UNTIL(readers[i].end == EDDY_EEOF);
        assert_true(peer_got(&readers[i], "hello"));
        peer_free(&readers[i]);
    }
}

#define JOINED(name) cmocka_unit_test_setup_teardown(name, join, part)

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOINED(unconsumed_input_is_offered_again_and_idle_holds_no_buffer),
        JOINED(paused_reader_congests_the_writer_until_it_resumes),
        JOINED(half_close_is_told_while_paused_and_leaves_the_rest_working),
        JOINED(close_delivers_everything_to_a_peer_that_is_still_sending),
        JOINED(writing_to_a_dead_peer_breaks_after_its_last_words),
        JOINED(new_handler_gets_the_rest_before_the_end),
        JOINED(moving_between_loops_loses_nothing),
        WITH_LOOP(pipe_carries_bytes_and_its_end),
        WITH_LOOP(more_connections_than_buffers_may_be_ready_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
