"""What handlers read and answer, and how their failures look."""

import json

import pytest

from tests.support.web import encode_request

JSON = {"Content-Type": "Application/JSON; charset=utf-8"}


def test_parameters_are_decoded(web):
    seen = web.get("/d%65scribe/a%2Fb+%C3%A9?n=-5&te%78t=a+b%26&colour=blue&tag=1&x=%&tag=").json
    assert (seen["name"], seen["n"], seen["text"]) == ("a/b+é", -5, "a b&")
    assert (seen["colour"], seen["tags"]) == ("blue", ["1", ""])
    seen = web.get("http://other/describe/x").json
    assert (seen["n"], seen["text"], seen["tags"]) == (7, None, [])


@pytest.mark.parametrize("rest", [
    "%", "%4", "%zz", "%00", "%ff", "x?n", "x?n=", "x?n=101", "x?n=01", "x?n=-0", "x?n=%2B1",
    "x?n=1.0", "x?n=1&n=1", "x?n=99999999999999999999", "x?text=%00", "x?text=%c3", "x?colour=Red",
    "x?tag=%"])
def test_bad_parameters_are_refused(web, rest):
    web.get(f"/describe/{rest}").problem(400)


def test_repeated_headers_are_joined(web):
    assert web.get("/describe/x", {"X-Note": " a\t", "x-NOTE": "b"}).json["note"] == "a, b"


def test_unknown_paths_and_methods(web):
    web.get("/describe/").problem(404)
    web.get("/describe/x/").problem(404)
    reply = web.request("PATCH", "/")
    reply.problem(405)
    assert reply.headers["Allow"] == "GET, HEAD, POST, DELETE"


def test_json_is_taken_with_an_emoji_split_across_writes(web):
    request = encode_request("PUT", "/items/7", '{"name":"🙂","count":null}'.encode(), JSON)
    middle = request.index("🙂".encode()) + 2
    with web.connect() as connection:
        connection.send(request[:middle])
        web.wait_for_in_flight(1)
        reply = connection.send(request[middle:]).read()
    assert (reply.status, reply.headers["Location"]) == (201, "/items/7")
    assert reply.json == {"name": "🙂", "count": None}


@pytest.mark.parametrize("status, body, headers", [
    (400, b"", JSON), (400, b"{", JSON), (400, b'{"name":"\xff"}', JSON),
    (422, b"[]", JSON), (422, b"[" * 100 + b"]" * 100, JSON),
    (422, rb'{"name":"a\u0000"}', JSON), (422, rb'{"name":"\ud800"}', JSON),
    (413, b" " * 201, JSON), (415, b"{}", {}), (415, b"{}", {"Content-Type": "application/jsonp"}),
    (415, b"{}", {**JSON, "Content-Encoding": "gzip"}),
], ids=range(11))
def test_bad_json_is_refused(web, status, body, headers):
    problem = web.request("PUT", "/items/7", body, headers).problem(status)
    assert ("errors" in problem) == (status == 422)


def test_field_errors_name_their_fields(web):
    body = json.dumps({"count": "1", "other": 1}).encode()
    errors = web.request("PUT", "/items/7", body, JSON).problem(422)["errors"]
    assert {error["field"] for error in errors} == {"name", "count", "other"}


@pytest.mark.parametrize("how, status", [
    ("sql", 500), ("busy", 503), ("silent", 500), ("status", 500), ("unfinished", 500)])
def test_a_failure_goes_to_the_log_and_not_to_the_client(web, how, status):
    reply = web.get(f"/misbehave/{how}", {"X-Request-Id": f"failure-{how}"})
    reply.problem(status)
    assert b"SELECT" not in reply.body
    assert reply.headers["Retry-After"] == ("2" if status == 503 else None)
    line = web.process.wait_for_log(f".*failure-{how}.*")[0]
    if how in ("sql", "busy"):
        assert "SELECT secret" in line and "X-Handler" not in reply.headers


def test_a_refusal_keeps_its_detail_and_headers(web):
    reply = web.get("/misbehave/conflict")
    assert reply.problem(409) == {"type": "about:blank", "title": "Conflict", "status": 409,
                                  "detail": 'it is "taken"'}
    assert reply.headers["X-Handler"] == "yes"


@pytest.mark.parametrize("query", [
    "value=a%0D%0AInjected:+1", "value=a%0AInjected:+1", "name=Injected:+1%0D%0AX", "name=",
    "name=content-length&value=0", "type=a%0D%0AInjected:+1"])
def test_a_header_cannot_break_out_of_its_line(web, query):
    reply = web.get(f"/header?{query}")
    reply.problem(500)
    assert "Injected" not in reply.headers


def test_a_route_has_a_deadline(web):
    web.get("/hurried?ms=600000").problem(503)


def test_a_route_limits_its_handlers_in_flight(web):
    first = web.connect().begin("GET", "/single?ms=600000")
    web.wait_for_in_flight(1)
    assert web.get("/single").headers["Retry-After"] == "2"
    first.reset()
    web.wait_for_in_flight(0)
    assert web.get("/single").status == 200


def test_request_ids(web):
    given = ["", "", "a b", 'a"b', "x" * 65]
    made = {web.get("/", {"X-Request-Id": text}).headers["X-Request-Id"] for text in given}
    assert len(made) == len(given) and all(len(text) == 16 for text in made)
    assert web.get("/", {"X-Request-Id": "Root=1-a.b"}).headers["X-Request-Id"] == "Root=1-a.b"


def test_metric_labels_do_not_grow_with_what_clients_send(own_web):
    web = own_web()

    def series_after(numbers):
        with web.connect() as connection:
            for start in numbers:
                connection.send(b"".join(
                    encode_request("GET", f"/describe/{n}") + encode_request("GET", f"/{n}")
                    + encode_request(f"M{n}", "/") for n in range(start, start + 100)))
                assert [connection.read().status for _ in range(300)] == [200, 404, 405] * 100
        return web.admin.get("/metrics").body.count(b"\nhttp_request")

    assert series_after([0]) == series_after(range(100, 1000, 100))
    assert web.metric("http_requests_total", route="/describe/:name", status=200) == 1000
    assert web.metric("http_requests_total", method="OTHER", route="unmatched") == 1000
    assert web.metric("http_request_duration_seconds_count", method="GET") == 2000
