"""Slow clients, many clients, and what they may cost."""

import resource
import select
import time
from contextlib import ExitStack

import pytest

from tests.support.wait import wait_until
from tests.support.web import encode_request

MIB = 2**20


def drip(connection, byte):
    """Keeps sending until the server answers."""
    wait_until(lambda: select.select([connection.send(byte).socket], [], [], 0)[0])


def test_a_slow_head_times_out(own_web):
    web = own_web(HEADER_TIMEOUT="1s")
    with web.connect() as silent, web.connect() as slow:
        drip(slow.send(b"GET / HTTP/1.1\r\nSlow: "), b"x")
        slow.read().problem(408)
        assert slow.ends() and silent.ends()


def test_a_slow_body_times_out_unless_its_route_allows_more(own_web):
    web = own_web(REQUEST_TIMEOUT="200ms")
    with web.connect() as allowed, web.connect() as slow, web.connect() as skipped:
        allowed.begin("POST", "/pipe", None, {"Content-Length": 1})
        assert skipped.request("POST", "/", None, {"Content-Length": 9}).status == 200
        drip(slow.begin("POST", "/echo", None, {"Content-Length": 100000}), b"x")
        slow.read().problem(408)
        assert slow.ends() and skipped.ends()
        assert allowed.send(b"x").read().body == b"x"
    assert web.get("/count?ms=300").status == 200


def test_an_idle_connection_outlasts_what_is_advertised_and_its_timer_stops_at_a_byte(own_web):
    web = own_web(IDLE_TIMEOUT="1s", HEADER_TIMEOUT="10m", REQUEST_TIMEOUT="10m")
    with web.connect() as begun, web.connect() as idle:
        request = encode_request("GET", "/")
        assert begun.send(request + request[:1]).read().headers["Keep-Alive"] == "timeout=1"
        asked = time.monotonic()
        idle.request("GET", "/")
        assert idle.ends()
        assert time.monotonic() - asked > 1.5
        assert begun.send(request[1:]).read().status == 200


@pytest.mark.parametrize("path", ["/export/1000000", "/fill/30000000"])
def test_a_client_that_stops_reading_is_dropped(own_web, path):
    web = own_web(WRITE_TIMEOUT="300ms")
    with web.connect() as connection:
        connection.begin("GET", path).read_head()
        assert web.get("/").status == 200
        wait_until(lambda: web.metric("http_connections") == 0)
        web.wait_for_in_flight(0)


def test_a_large_reply_reaches_a_late_reader_before_the_close(web):
    with web.connect() as connection:
        connection.begin("GET", "/fill/20000000").begin("GET", "/fill/20000000", None,
                                                        {"Connection": "close"})
        assert [len(connection.read().body) for _ in range(2)] == [20000000] * 2
        assert connection.ends()


def test_connections_past_the_limit_are_refused_but_not_health_checks(own_web):
    web = own_web(MAX_CONNECTIONS=2)
    with web.connect() as first, web.connect() as second:
        assert first.request("GET", "/").status == second.request("GET", "/").status == 200
        reply = web.get("/")
        reply.problem(503)
        assert (reply.headers["Retry-After"], reply.headers["Connection"]) == ("2", "close")
        assert web.get("/live").status == 200
    wait_until(lambda: web.get("/").status == 200)


def test_running_out_of_descriptors_backs_off_and_recovers(own_web):
    web = own_web()
    room = web.process.descriptors() + 5
    resource.prlimit(web.process.pid, resource.RLIMIT_NOFILE, (room, room))
    connections = [web.connect().begin("GET", "/") for _ in range(15)]
    web.process.wait_for_log("cannot accept")
    for connection in connections:
        with connection:
            assert connection.read().status == 200


@pytest.mark.release
def test_slow_peers_do_not_fill_memory(own_web):
    web = own_web()
    before = web.process.resident_bytes()
    with web.connect() as reader, web.connect() as uploader, web.connect() as pipeliner:
        reader.begin("GET", "/export/1000000").read_head()
        uploader.begin("POST", "/pipe", None, {"Content-Length": 2**30})
        for connection, data in [(uploader, b"x" * MIB),
                                 (pipeliner, encode_request("GET", "/fill/10000") * 10000)]:
            connection.socket.settimeout(0.5)
            with pytest.raises(TimeoutError):
                for _ in range(1000):
                    connection.send(data)
        for _ in range(50000):
            reader.read_chunk()
        assert web.process.peak_resident_bytes() - before < 8 * MIB


@pytest.mark.release
def test_an_idle_connection_costs_under_a_kibibyte(own_web):
    web = own_web()
    with ExitStack() as connections:
        def resident_after(count):
            for _ in range(count):
                connections.enter_context(web.connect()).request("GET", "/")
            return web.process.resident_bytes()

        before = resident_after(600)
        assert resident_after(2000) - before < 2000 * 1024
