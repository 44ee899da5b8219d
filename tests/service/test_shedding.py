from contextlib import ExitStack

import pytest

from tests.support.wait import wait_until


def assert_sheds(service, cause):
    reply = service.get("/")
    reply.problem(503)
    assert reply.headers["Retry-After"] == "2"
    assert service.get("/live").status == service.get("/ready").status == 200
    assert service.metric("http_requests_shed_total", cause=cause) > 0


def test_too_many_requests_in_flight(serve):
    service = serve(MAX_IN_FLIGHT=3, THREADS=2)
    held = [service.connect().begin("GET", "/follow") for _ in range(3)]
    service.wait_for_in_flight(3)
    assert_sheds(service, "MAX_IN_FLIGHT")
    for connection in held:
        connection.reset()
    wait_until(lambda: service.get("/").status == 200)


@pytest.mark.release
def test_too_much_memory(serve):
    service = serve(MAX_MEMORY="50M")
    assert service.get("/do/hoard?n=80000000").status == 200
    wait_until(lambda: service.get("/").status == 503)
    assert_sheds(service, "MAX_MEMORY")
    assert service.admin.get("/do/hoard?n=0").status == 200
    wait_until(lambda: service.get("/").status == 200)


def test_requests_that_waited_too_long_are_shed_and_the_rest_served(serve):
    service = serve(MAX_LOOP_DELAY="200ms")
    with ExitStack() as stack:
        work = [stack.enter_context(service.connect()) for _ in range(100)]
        health = stack.enter_context(service.connect())
        health.request("GET", "/live")
        for connection in work:
            connection.begin("GET", "/do/block?n=50")
        assert health.request("GET", "/ready").status == 200
        statuses = [connection.read().status for connection in work]
    assert set(statuses) == {200, 503}
    assert service.metric("http_requests_shed_total") == statuses.count(503)
    wait_until(lambda: service.get("/").status == 200)


def test_one_stall_sheds_nothing(serve):
    service = serve(MAX_LOOP_DELAY="600ms")
    with service.connect() as first, service.connect() as second:
        first.begin("GET", "/do/block?n=800")
        assert second.request("GET", "/").status == first.read().status == 200


def test_a_request_that_came_in_time_is_not_timed_out_by_a_long_queue(serve):
    service = serve(HEADER_TIMEOUT="500ms")
    with ExitStack() as stack:
        queued = [stack.enter_context(service.connect()).begin("GET", "/do/block?n=1")
                  for _ in range(1500)]
        assert all(connection.read().status == 200 for connection in queued)
