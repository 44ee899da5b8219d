"""What a peer can cost before it has logged in."""

import select
import socket
import struct
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.login.logins import begin_login, last_words, sasl_start, tls_settings
from tests.support import wire
from tests.support.paths import program
from tests.support.web import Service, encode_request

KIB = 1024
CROWD = 200
FLOOD = 2048 << 20


def opening(parameters=b""):
    body = struct.pack("!I", wire.PROTOCOL_3_0) + b"user\0postgres\0" + parameters + b"\0"
    return struct.pack("!I", 4 + len(body)) + body


def unread_bytes(port):
    """That the kernel holds for the server at `port`, on either side of its connections."""
    total = 0
    with open("/proc/net/tcp") as table:
        for _, local, remote, state, queues, *_ in map(str.split, list(table)[1:]):
            unsent, unread = (int(size, 16) for size in queues.split(":"))
            if state in ("01", "0A"):
                total += unread * local.endswith(f":{port:04X}")
                total += unsent * remote.endswith(f":{port:04X}")
    return total


def cost_of_each(process, port, data):
    """The resident bytes for each of a crowd that has sent `data` and then waits."""
    with ExitStack() as crowd:
        def resident_after(count):
            for _ in range(count):
                crowd.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(data)
            process.wait_until(lambda: unread_bytes(port) == 0, "reading it all")
            return process.resident_bytes()

        before = resident_after(CROWD // 2)
        cost = (resident_after(CROWD) - before) / CROWD
        assert len(psutil.Process(process.pid).connections()) > CROWD, "they were not kept"
        return cost


def is_cut_off(connected, first, more):
    """Whether the server closes its side before the flood ends."""
    poller = select.poll()
    poller.register(connected, select.POLLRDHUP)
    more *= 64 * KIB // len(more)
    with suppress(ConnectionError):
        connected.sendall(first)
        for _ in range(FLOOD // len(more)):
            if poller.poll(0):
                return True
            connected.sendall(more)
        return False
    return True


@pytest.mark.release
@pytest.mark.parametrize("data, most", [
    pytest.param(b"\0", 4 * KIB, id="one byte"),
    pytest.param(opening() + b"p\0\0\xff\xff", 12 * KIB, id="announced password"),
    pytest.param(opening(b"a\0" + b"x" * 9900 + b"\0")[:-1], 32 * KIB, id="unfinished opening"),
    pytest.param(opening(b"a\0\0" * 3300), 48 * KIB, id="many parameters"),
    pytest.param(opening() + sasl_start(b"n,,n=,r=" + b"x" * 980), 24 * KIB, id="long nonce"),
    pytest.param(opening(b"a\0\0" * 3300) + wire.message("p", b"x" * 65531)[:-1], 160 * KIB,
                 id="unfinished password"),
    pytest.param(b"\x16\3\1\x40\0" + b"\1\1\xff\xff" + b"\0" * 16380, 160 * KIB,
                 id="unfinished TLS handshake"),
])
def test_memory_of_a_pooler_stranger(eddypool, certificates, cap, data, most):
    pooler = eddypool(auth_type="scram-sha-256", max_client_conn=1000, log_connections=0,
                      **tls_settings(certificates, "allow"))
    cap(pooler.process, 256)
    assert cost_of_each(pooler.process, pooler.port, data) < most
    assert pooler.value("SELECT 1") == 1


def test_the_largest_login_passes_and_one_more_byte_does_not(eddypool):
    password = "p" * 65530
    pooler = eddypool(auth_type="plain", userlist={"postgres": password},
                      ignore_startup_parameters="padding")
    parameters = {"user": "postgres", "database": pooler.dbname, "padding": ""}
    parameters["padding"] = "x" * (10000 - len(wire.startup(parameters)))
    assert pooler.socket().login(parameters, password).value("SELECT 1") == "1"
    assert pooler.raw(password, **{f"a.b{n}": "c" for n in range(256)}).value("SHOW a.b255") == "c"
    client, _ = begin_login(pooler, "postgres")
    assert last_words(client, b"p" + struct.pack("!I", 65536)).startswith("bad packet header")


def test_a_long_scram_message_is_not_kept_or_echoed(eddypool):
    pooler = eddypool(auth_type="scram-sha-256")
    client, _ = begin_login(pooler, "postgres")
    client.send(sasl_start(b"n,,n=,r=" + b"x" * 998))
    assert client.read().kind == "R"
    client, _ = begin_login(pooler, "postgres")
    assert last_words(client, sasl_start(b"n,,n=,r=" + b"x" * 999)) == "SASL authentication failed"


@pytest.mark.parametrize("first, more", [
    (struct.pack("!I", 2**31 - 1), b"x"),
    (opening() + b"p\x7f\xff\xff\xff", b"x"),
    (opening(), sasl_start()),
    (b"", wire.SSL_REQUEST),
    (wire.cancel_request(b"\0" * 8), b"x"),
], ids=["opening", "password", "SCRAM messages", "TLS requests", "behind a cancel"])
def test_a_flood_at_the_pooler_is_cut_off(eddypool, cap, first, more):
    pooler = eddypool(auth_type="scram-sha-256")
    cap(pooler.process, 64)
    assert is_cut_off(pooler.socket().socket, first, more)
    assert pooler.value("SELECT 1") == 1


def test_unfinished_logins_are_limited_but_keep_no_administrator_out(eddypool):
    pooler = eddypool(max_client_conn=6, log_pooler_errors=0)
    served = pooler.raw()
    pooler.process.wait_for_log("process up")
    hello = wire.startup({"user": "postgres", "database": pooler.dbname})
    crowd = [pooler.socket() for _ in range(6 + 1024)]
    for stranger in crowd:
        stranger.send(hello[:1])
    pooler.process.wait_until(lambda: unread_bytes(pooler.port) == 0, "reading it all")
    assert last_words(pooler.socket(), hello[:1]) == "too many logins in progress"
    assert served.value("SELECT 1") == "1"
    with wire.Client(str(pooler.folder), pooler.port) as administrator:
        administrator.login({"user": "postgres", "database": "pgbouncer"}).must("SHOW VERSION")
    assert crowd[0].exchange(hello[1:]).status == "I"


@pytest.fixture
def web(keep):
    service = Service(program("http_routes_fixture"), HEADER_TIMEOUT="10m", REQUEST_TIMEOUT="10m")
    keep(service.process)
    return service.started()


def head(method, target, fields):
    return encode_request(method, target, None, fields)


@pytest.mark.release
@pytest.mark.parametrize("data, most", [
    pytest.param(b"", 4 * KIB, id="silent"),
    pytest.param(head("GET", "/", {"A": "x" * 16000})[:-1], 40 * KIB, id="unfinished head"),
    pytest.param(head("POST", "/echo", {"Content-Length": 1 << 20}), 48 * KIB, id="announced body"),
    pytest.param(head("POST", "/echo", {"Content-Length": 1})[:-2] + b"a:\r\n" * 4000 + b"\r\n",
                 192 * KIB, id="many headers"),
    pytest.param(head("PUT", "/api/me", {"Authorization": "Bearer " + "x" * 16000}),
                 48 * KIB, id="bad token"),
])
def test_memory_of_an_http_stranger(web, cap, data, most):
    cap(web.process, 512)
    assert cost_of_each(web.process, web.number, data) < most
    assert web.get("/").status == 200


CHUNKED = head("POST", "/echo", {"Transfer-Encoding": "chunked"})


@pytest.mark.parametrize("first, more", [
    (b"", b"\r\n"),
    (b"GET /", b"x"),
    (b"GET / HTTP/1.1\r\n", b"a: b\r\n"),
    (head("POST", "/echo", {"Content-Length": 2**62}), b"x"),
    (head("PUT", "/api/me", {"Content-Length": 2**30}), b"x"),
    (CHUNKED, b"1\r\nx\r\n"),
    (CHUNKED + b"1;", b"x"),
    (CHUNKED, b"1;" + b"x" * 16000 + b"\r\nx\r\n"),
    (CHUNKED + b"0\r\n", b"a: b\r\n"),
], ids=["blank lines", "target", "headers", "body", "body without a token", "small chunks",
        "one extension", "an extension on each byte", "trailers"])
def test_a_flood_of_http_is_cut_off(web, cap, first, more):
    cap(web.process, 64)
    with web.connect() as connection:
        assert is_cut_off(connection.socket, first, more)
    assert web.get("/").status == 200
