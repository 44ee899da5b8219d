"""What telemetry adds to the cheapest possible request, which is where it weighs most."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.request import urlopen

from bench.frame import CPU, Bench
from bench.http_load import measure_http
from bench.tables import Figures
from tests.support.paths import program
from tests.support.ports import free_port
from tests.support.process import Process


class Collector(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def measure(seconds: int, name: str = "example_hello", profiled: bool = False,
            **env: object) -> Figures:
    port, admin_port = free_port(), free_port()
    env = {"PORT": port, "ADMIN_PORT": admin_port, "THREADS": 1, **env}
    with Process(program(name), env=env, stop_status=None) as server, ThreadPoolExecutor() as aside:
        server.wait_for_port(port)
        if profiled:
            # It outlasts the load, so that only sampling is measured and not the report.
            aside.submit(urlopen, f"http://127.0.0.1:{admin_port}/debug/profile?seconds=60", b"")
        figures = measure_http(server, f"http://127.0.0.1:{port}/", seconds)
        server.stop()
        return figures


def run(bench: Bench) -> None:
    collector = bench.keep(HTTPServer(("127.0.0.1", 0), Collector))
    Thread(target=collector.serve_forever, daemon=True).start()
    bench.callback(collector.shutdown)
    hello = partial(measure, bench.seconds)
    traced = partial(hello, OTEL_TRACES_SAMPLER="traceidratio",
                     OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{collector.server_port}")
    table = bench.compare("Telemetry", {
        "none": partial(hello, "bench_bare_hello", MALLOC_CONF="prof:false"),
        "default": hello,
        "CPU profile running": partial(hello, profiled=True),
        "1% of traces exported": partial(traced, OTEL_TRACES_SAMPLER_ARG=0.01),
        "all traces exported": traced,
    })
    if table:
        bench.table("Telemetry: CPU added to each request",
                    {name: {"%": 100 * (row[CPU] / table["none"][CPU] - 1)}
                     for name, row in table.items() if name != "none"})
