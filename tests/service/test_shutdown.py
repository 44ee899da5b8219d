import signal

import pytest

from tests.service.load import under_load
from tests.support.ports import HOST, free_port, is_listening
from tests.support.wait import wait_until
from tests.support.web import Port


def hold_request(service):
    """A request that stays in flight until one more byte is sent."""
    connection = service.connect().begin("POST", "/", None, {"Content-Length": 1})
    service.wait_for_in_flight(1)
    return connection


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_idle_connections_close_and_the_live_request_finishes(serve, number):
    service = serve(THREADS=2, HEADER_TIMEOUT="10m")
    with service.connect() as silent, service.connect() as idle, hold_request(service) as live:
        idle.request("GET", "/")
        service.process.signal(number)
        assert idle.ends() and silent.ends()
        wait_until(lambda: not is_listening(service.number))
        service.admin.get("/ready").problem(503)
        assert service.admin.get("/live").status == 200
        assert "hook drain_loop" not in service.process.log
        reply = live.send(b"x").read()
        assert (reply.status, reply.headers["Connection"]) == (200, "close")
        service.process.wait()


def test_it_serves_on_through_the_delay_and_a_second_signal_ends_it(serve):
    service = serve(SHUTDOWN_DELAY="10m", SHUTDOWN_TIMEOUT="20m")
    service.process.signal(signal.SIGTERM)
    wait_until(lambda: service.get("/ready").status == 503)
    reply = service.get("/")
    assert (reply.status, reply.headers["Connection"]) == (200, "close")
    service.process.signal(signal.SIGINT)
    service.process.wait(expect=1)


def test_a_request_that_outlasts_the_timeout_is_canceled(serve):
    service = serve(SHUTDOWN_TIMEOUT="200ms", REQUEST_TIMEOUT="10m")
    with hold_request(service):
        service.process.signal(signal.SIGTERM)
        service.process.wait(expect=1)


def test_a_stuck_loop_cannot_hold_up_the_exit(serve):
    service = serve(SHUTDOWN_TIMEOUT="100ms")
    with service.connect().begin("GET", "/do/block?n=600000"):
        assert service.admin.get("/live").status == 200
        service.process.signal(signal.SIGTERM)
        service.process.wait(expect=1)


def test_an_event_stream_is_ended_properly(serve):
    service = serve()
    with service.connect().begin("GET", "/follow") as connection:
        connection.read_head()
        service.process.signal(signal.SIGTERM)
        assert connection.read_chunk() == b""
        service.process.wait()


HAPROXY = """\
global
    nbthread 1
    maxconn 100
defaults
    mode http
    retries 0
    timeout connect 60s
    timeout client 60s
    timeout server 60s
listen service
    bind {host}:{port}
    option httpchk GET /ready
    timeout check 60s
    default-server check inter 50ms fall 1 rise 1
    server a {host}:{a}
    server b {host}:{b}
"""


@pytest.mark.slow
def test_a_rolling_restart_behind_haproxy_loses_no_request(serve, spawn, tmp_path):
    services = [serve(SHUTDOWN_DELAY="1s") for _ in range(2)]
    front = Port(free_port())
    (tmp_path / "haproxy.cfg").write_text(HAPROXY.format(
        host=HOST, port=front.number, a=services[0].number, b=services[1].number))
    spawn("/usr/sbin/haproxy", "-f", tmp_path / "haproxy.cfg", port=front.number, stop_status=None)
    with under_load(front, [1, 1, 1000, 1000, 1000, 1000]) as load:
        for index in [0, 1, 0, 1]:
            services[index].process.stop()
            services[index] = serve(SHUTDOWN_DELAY="1s", PORT=services[index].number)
            wait_until(lambda: services[index].process.pid in load.answers[-50:])
