/* One end of a connection, which records what happens to it. */
#ifndef TESTS_NET_PEER_H
#define TESTS_NET_PEER_H

#include "loop/harness.h"

#include "net/connect.h"
#include "net/listener.h"

#include <stdio.h>

typedef struct {
    eddy__conn *conn;
    eddy_buffer got;
    size_t unit;       /* it consumes only multiples of this */
    size_t take_limit; /* and at most this much at a time */
    int drains, secured;
    eddy_status end;
    char error[512];
} peer;

static inline size_t peer_on_data(void *owner, eddy_slice bytes)
{
    peer *self = owner;
    bytes.len -= self->unit ? bytes.len % self->unit : 0;
    bytes = eddy_slice_first(bytes, self->take_limit ? self->take_limit : bytes.len);
    eddy_buffer_append(&self->got, bytes);
    return bytes.len;
}

static inline void peer_on_drain(void *owner)
{
    ((peer *)owner)->drains++;
}

static inline void peer_on_end(void *owner, eddy_status why)
{
    peer *self = owner;
    self->end = why;
    snprintf(self->error, sizeof(self->error), "%s", eddy_last_error());
}

static const eddy__conn_handler peer_handler = {peer_on_data, peer_on_drain, peer_on_end};

static inline void peer_adopt(peer *self, eddy__conn *conn)
{
    self->conn = conn;
    eddy__conn_set_handler(conn, &peer_handler, self);
}

static inline void peer_on_accept(void *arg, eddy__conn *conn, const eddy__address *address)
{
    (void)address;
    peer_adopt(arg, conn);
}

static inline void peer_on_connect(void *arg, eddy_status status, eddy__conn *conn)
{
    if (status == EDDY_OK)
        peer_adopt(arg, conn);
    else
        peer_on_end(arg, status);
}

static inline eddy__listener *listen_on(const char *host)
{
    eddy__address address;
    eddy__listener *listener;
    assert_int_equal(eddy__address_parse(host, 0, &address), EDDY_OK);
    assert_int_equal(eddy__listener_open(&address, &(eddy__listener_options){0}, &listener),
                     EDDY_OK);
    return listener;
}

static inline void peer_connect(peer *self, const eddy__address *address)
{
    *self = (peer){0};
    eddy__connect(loop, address, NULL, EDDY_NEVER, peer_on_connect, self);
    RUN_UNTIL(self->conn || self->end);
}

/* Joins the two by TCP. */
static inline void peers_join(peer *client, peer *server)
{
    *server = (peer){0};
    eddy__listener *listener = listen_on("127.0.0.1");
    eddy__listener_start(listener, NULL, peer_on_accept, server);
    peer_connect(client, eddy__listener_address(listener));
    RUN_UNTIL(server->conn);
    eddy__listener_close(listener);
}

static inline void peer_free(peer *self)
{
    if (self->conn)
        eddy__conn_abort(self->conn);
    eddy_buffer_free(&self->got);
}

static inline bool peer_got(const peer *self, const char *text)
{
    return eddy_slice_is(eddy_buffer_slice(&self->got), text);
}

/* Appends `count` bytes of a pattern that does not repeat at any power of two. */
static inline void append_pattern(eddy_buffer *out, size_t from, size_t count)
{
    char *room = eddy_buffer_reserve(out, count);
    for (size_t i = 0; i < count; i++)
        room[i] = (char)((from + i) % 251);
    out->len += count;
}

static inline void assert_got_pattern(const peer *self, size_t count)
{
    eddy_buffer expected = {0};
    append_pattern(&expected, 0, count);
    assert_true(eddy_slice_equal(eddy_buffer_slice(&self->got), eddy_buffer_slice(&expected)));
    eddy_buffer_free(&expected);
}

#endif
