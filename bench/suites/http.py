"""The HTTP server beside libh2o and Fastify, one thread each."""

import json
import socket
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Iterator

from bench.frame import CPU, Bench, Contenders, Measure
from bench.http_load import measure_http, measure_in_turn, run_wrk
from bench.library import ITEM_TABLES, PEERS, sending, warm_up_seconds
from bench.open_loop import offer_load
from bench.tables import Figures, is_ours
from tests.support import node
from tests.support.paths import program
from tests.support.ports import HOST, free_port, is_listening
from tests.support.process import Process
from tests.support.web import Port

IDLE_CONNECTIONS = 5000
WORK_SECONDS = 0.002


@dataclass
class Server:
    command: list[object]
    env: dict[str, object] = field(default_factory=dict)
    port: int = field(default_factory=free_port)

    def spawn(self) -> Process:
        return Process(*self.command, env={"PORT": self.port, "THREADS": 1, **self.env},
                       stop_status=None)

    def start(self) -> Process:
        process = self.spawn()
        process.wait_for_port(self.port)
        return process

    def greet(self) -> socket.socket:
        connection = socket.create_connection((HOST, self.port))
        connection.sendall(b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        return connection


def servers(eddy: str = "bench_http_server", h2o: bool = True, **env: object) -> dict[str, Server]:
    return {"Fastify": Server(["node", PEERS / "fastify_server.js"], env),
            **({"libh2o": Server([program("bench_h2o_server")], env)} if h2o else {}),
            **{f"Eddy, {io}": Server([program(eddy)], {"EDDY_IO": io, **env})
               for io in (["epoll", "io_uring"] if eddy == "example_hello" else ["io_uring"])}}


@contextmanager
def loaded(server: Server, seconds: float, path: str, *options: str,
           connections: int = 64) -> Iterator[Measure]:
    url = f"{'https' if 'TLS_CERT' in server.env else 'http'}://{HOST}:{server.port}{path}"
    with server.start() as process:
        run_wrk(url, warm_up_seconds(server.command[0]), *options, connections=connections)
        yield partial(measure_http, process, url, seconds, *options, connections=connections)


@contextmanager
def downloading(server: Server, seconds: float, path: str) -> Iterator[Measure]:
    with server.start() as process, Port(server.port).connect() as connection:
        connection.request("GET", path)
        yield lambda: measure_in_turn(process, lambda: connection.request("GET", path), seconds)


def order(size: int) -> str:
    """JSON of about this size."""
    return json.dumps({"items": [
        {"id": 1 + number, "name": f"Café table, model {number:05}", "price": number % 500 + 0.95,
         "tags": ["oak", "round"]} for number in range(size // 100)]}, ensure_ascii=False)


def requests(bench: Bench) -> dict[str, Contenders]:
    def case(among: dict[str, Server], path: str, *options: str,
             connections: int = 64) -> Contenders:
        return {name: loaded(server, bench.short_seconds, path, *options, connections=connections)
                for name, server in among.items()}

    def download(our_path: str) -> Contenders:
        return {name: downloading(server, bench.short_seconds,
                                  our_path if is_ours(name) else "/bytes/100000000")
                for name, server in servers().items()}

    post = partial(sending, bench.folder, "POST")
    tls = partial(servers, TLS_CERT=bench.authority.server.cert, TLS_KEY=bench.authority.server.key)
    upstream = Server([program("bench_h2o_server")])
    bench.keep(upstream.start())
    bench.cluster.sql(ITEM_TABLES)
    backed = partial(servers, h2o=False, DATABASE_URL=bench.cluster.url + "?sslmode=disable",
                     UPSTREAM_URL=f"http://{HOST}:{upstream.port}/")
    return {
        "A reply of 100 B": case(servers(), "/bytes/100"),
        "A reply of 10 KB": case(servers(), "/bytes/10000"),
        "A reply of 1 MB": case(servers(), "/bytes/1000000", connections=8),
        "A reply of 100 MB": download("/bytes/100000000"),
        "The same, which Eddy streams": download("/stream"),
        "An upload of 1 MB": case(servers(), "/upload",
                                  post("x" * 10**6, "application/octet-stream"), connections=8),
        **{f"JSON of {name}, parsed and checked": case(servers(h2o=False), "/order",
                                                       post(order(size)), connections=connections)
           for name, size, connections in [("100 B", 100, 64), ("10 KB", 10**4, 64),
                                           ("1 MB", 10**6, 2)]},
        "A small reply over TLS": case(tls(), "/", connections=16),
        "A new connection for each request": case(servers(), "/", "--header=Connection: close"),
        "Fan-out to five upstreams": case(backed(), "/fan-out", connections=16),
        "1 query a request": case(backed(), "/queries/1"),
        "20 queries a request": case(backed(), "/queries/20"),
    }


def footprint(server: Server) -> Figures:
    """Start-up runs from the spawn to the first reply, and includes the launcher's own."""
    began = time.monotonic()
    with server.spawn() as process, ExitStack() as connections:
        while process.running and not is_listening(server.port):
            time.sleep(0.0002)
        server.greet().close()
        start_up = time.monotonic() - began
        for _ in range(IDLE_CONNECTIONS // 10):
            connections.enter_context(server.greet())
        before = process.resident_bytes()
        for _ in range(IDLE_CONNECTIONS):
            connections.enter_context(server.greet())
        growth = process.resident_bytes() - before
    return {"start-up ms": 1000 * start_up, "resident MiB": before / 2**20,
            "bytes per idle connection": growth / IDLE_CONNECTIONS}


def overload(times_capacity: float, seconds: int) -> Figures:
    server = Server([program("bench_http_server")], {"WORK": WORK_SECONDS})
    with server.start():
        return offer_load(server.port, "/work", times_capacity / WORK_SECONDS, seconds)


def run(bench: Bench) -> None:
    node.install(PEERS)
    title = "A small JSON reply"
    bench.chart("http", CPU, {title: bench.compare(title, {
        name: loaded(server, bench.seconds, "/")
        for name, server in servers("example_hello").items()})})
    if bench.quick:
        return
    bench.survey("HTTP requests", requests(bench))
    bench.compare("Start-up and memory", {name: partial(footprint, server)
                                          for name, server in servers("example_hello").items()})
    bench.compare("Number of routes", {
        f"{count:,}": loaded(Server([program("bench_http_server")], {"ROUTES": count}),
                             bench.short_seconds, f"/r{count - 1}/items/7") for count in (1, 1000)})
    bench.compare("Overload of a handler that takes 2 ms",
                  {"3 times capacity": partial(overload, 3, max(2, bench.seconds))})
