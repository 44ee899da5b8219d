import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.diagnose.shop import Shop, fetch
from tests.support.paths import program
from tests.support.ports import free_port
from tests.support.process import run
from tests.support.wait import wait_until

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


class Collector(BaseHTTPRequestHandler):
    """Takes spans by POST, and plays an upstream for GET."""

    def do_GET(self):
        self.server.calls.append(self.headers)
        self.send_response(204)
        self.end_headers()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        resource, = json.loads(body)["resourceSpans"]
        self.server.posts.append((self.path, self.headers, resource["resource"]))
        self.server.spans += resource["scopeSpans"][0]["spans"]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.calls, server.posts, server.spans = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def attributes(item):
    return {each["key"]: next(iter(each["value"].values())) for each in item["attributes"]}


def test_request_is_traced_from_caller_to_upstream(db, collector, spawn):
    shop = Shop(spawn, DATABASE_URL=db.url, UPSTREAM_URL=collector.url + "/?key=hush",
                OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_SERVICE_NAME="shop",
                OTEL_EXPORTER_OTLP_HEADERS="api-key=a%20b", OTEL_RESOURCE_ATTRIBUTES="zone=a",
                OTEL_BSP_SCHEDULE_DELAY=20)
    assert shop.get("/checkout", traceparent=f"00-{TRACE}-{CALLER}-01", tracestate="a=1") == 204
    wait_until(lambda: any(span["name"] == "GET /checkout" for span in collector.spans))

    spans = {span["name"]: span for span in collector.spans if span["traceId"] == TRACE}
    names = {CALLER: "caller", **{span["spanId"]: name for name, span in spans.items()}}
    assert {name: names[span["parentSpanId"]] for name, span in spans.items()} == {
        "GET /checkout": "caller", "price basket": "GET /checkout", "SELECT": "price basket",
        "pool wait": "SELECT", "lane thumbnails": "GET /checkout", "GET": "GET /checkout"}
    assert attributes(spans["GET /checkout"])["http.response.status_code"] == "204"
    assert attributes(spans["SELECT"])["db.query.text"] == "SELECT $1::bigint, ?"
    values = str([attributes(span) for span in spans.values()])
    assert "hush" not in values and "424242" not in values
    lane = spans["lane thumbnails"]
    assert int(lane["endTimeUnixNano"]) > int(lane["startTimeUnixNano"])

    call, = collector.calls
    assert call["traceparent"] == f"00-{TRACE}-{spans['GET']['spanId']}-01"
    assert call["tracestate"] == "a=1"
    path, headers, resource = collector.posts[0]
    assert (path, headers["api-key"]) == ("/v1/traces", "a b")
    assert attributes(resource) == {"service.name": "shop", "zone": "a"}
    shop.process.wait_for_log(f'checked out.*"trace_id":"{TRACE}"')


def test_trace_passes_through_a_service_that_exports_nothing(collector, spawn):
    shop = Shop(spawn, UPSTREAM_URL=collector.url)
    good = f"00-{TRACE}-{CALLER}-01"
    for given, passed in [(good, good), (f"01-{good[3:]}-more", good), (good + "-more", None),
                          (good.upper(), None), (good[:-1], None), (f"ff-{good[3:]}", None),
                          (f"00-{'0' * 32}-{CALLER}-01", None)]:
        assert shop.get("/checkout?count=0", traceparent=given) == 204
        assert collector.calls.pop()["traceparent"] == passed, given


def test_sampling_follows_the_caller_or_else_the_ratio(collector, spawn):
    shop = Shop(spawn, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=collector.url,
                OTEL_TRACES_SAMPLER="parentbased_traceidratio", OTEL_TRACES_SAMPLER_ARG=0.25,
                OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1)
    for flags in ["00", "01"] * 5:
        shop.get("/", traceparent=f"00-{TRACE}-{CALLER}-{flags}")
    for _ in range(200):
        shop.get("/")
    shop.get("/last", traceparent=f"00-{TRACE}-{CALLER}-01")
    wait_until(lambda: any(span["name"] == "GET unmatched" for span in collector.spans))
    followed = sum(span["traceId"] == TRACE for span in collector.spans)
    assert followed == 6 and 10 < len(collector.spans) - followed < 100


def test_silent_collector_costs_spans_and_not_requests(spawn):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        shop = Shop(spawn, OTEL_EXPORTER_OTLP_ENDPOINT="http://%s:%d" % silent.getsockname(),
                    OTEL_BSP_MAX_QUEUE_SIZE=4, OTEL_EXPORTER_OTLP_TIMEOUT=600000)
        assert [shop.get("/") for _ in range(20)] == [204] * 20
        assert 'trace_spans_total{outcome="dropped"}' in shop.admin("/metrics").text
        shop.process.stop()


@pytest.mark.parametrize("name, value", [("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
                                         ("OTEL_TRACES_SAMPLER_ARG", "2"),
                                         ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318")])
def test_bad_setting_is_named(name, value):
    result = run(program("example_hello"), env={name: value, "PORT": free_port()}, expect=2)
    assert name in result.stderr


def test_example_adds_a_span_and_a_counter_and_shutdown_sends_the_last_spans(collector, spawn):
    port, admin_port = free_port(), free_port()
    example = spawn("example_spans", ready="listening on", env={
        "PORT": port, "ADMIN_PORT": admin_port, "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url})
    assert fetch(port, "/quote").text == "42\n"
    assert "\nquotes_total 1\n" in fetch(admin_port, "/metrics").text
    example.stop()
    wait_until(lambda: [span["name"] for span in collector.spans] == ["price basket", "GET /quote"])
