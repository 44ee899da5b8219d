"""Servers that log the pooler in, or refuse to, in unusual ways."""

import socket
import ssl
import struct

import pytest

from tests.support import wire
from tests.support.endpoint import Endpoint
from tests.support.ports import HOST
from tests.support.wait import PATIENCE


def request(code, data=b""):
    return wire.message("R", struct.pack("!I", code) + data)


def status(name, value):
    return wire.message("S", wire.string(name) + wire.string(value))


READY = wire.message("Z", b"I")
WELCOME = (request(0) + status("server_version", "15.0") + status("client_encoding", "UTF8")
           + wire.message("K", bytes(8)) + READY)


@pytest.fixture
def meet(eddypool, keep):
    """meet(**settings) gives a client that is logging in, and the server's end of the pooler's
    connection, at which the test plays the server."""
    def start(tls=None, **settings):
        listener = keep(socket.create_server((HOST, 0)))
        listener.settimeout(PATIENCE)
        pooler = eddypool(Endpoint(listener.getsockname()[1], "mock"), **settings)
        client = pooler.socket()
        client.send(wire.startup({"user": "postgres", "database": "mock"}))
        server = keep(listener.accept()[0])
        server.settimeout(PATIENCE)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            assert server.recv(8) == wire.SSL_REQUEST
            server.sendall(b"S")
            server = keep(tls.wrap_socket(server, server_side=True))
        assert server.recv(1000)
        return client, server
    return start


def test_a_login_in_pieces(meet):
    client, server = meet()
    for byte in WELCOME:
        server.sendall(bytes([byte]))
        client.has_input(within=0.001)
    assert not client.read_until().error


def test_a_very_long_scram_nonce(meet):
    client, server = meet()
    server.sendall(request(10, b"SCRAM-SHA-256\0\0"))
    nonce = server.recv(1000).split(b",r=")[1]
    server.sendall(request(11, b"r=" + nonce + b"x" * 20000 + b",s=c2FsdA==,i=1"))
    assert "oversized SCRAM challenge" in client.read_to_end().error["M"]


def test_an_error_without_sqlstate(meet):
    client, server = meet()
    server.sendall(wire.message("E", b"Mgo away\0\0"))
    error = client.read_to_end().error
    assert "go away" in error["M"] and len(error["C"]) == 5


def test_a_server_that_declines_required_tls(meet):
    client, server = meet(server_tls_sslmode="require")
    server.sendall(b"N")
    assert client.read_to_end().error
    assert server.recv(1000) == b"", "nothing is sent in the clear"


def test_tls_records_leave_nothing_behind(meet, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates.server.cert, certificates.server.key)
    client, server = meet(context, server_tls_sslmode="require", pool_mode="session")
    server.sendall(WELCOME)
    client.read_until()
    for size in [*range(3990, 4100), *range(16280, 16390)]:
        client.send(wire.query("SELECT"))
        assert server.recv(1000) == wire.query("SELECT")
        server.sendall(wire.message("C", wire.string("x" * size)) + status("note", f"{size:80}")
                       + READY)
        assert client.read_until().kinds == "CSZ"
