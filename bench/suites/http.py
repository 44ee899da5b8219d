"""The HTTP server beside libh2o and Fastify, one thread each."""

import socket
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from bench.frame import Bench, Figures
from bench.open_loop import offer_load
from bench.wrk import measure_http
from tests.support import node
from tests.support.paths import ROOT, program
from tests.support.ports import HOST, free_port, is_listening
from tests.support.process import Process

FOLDER = ROOT / "bench/http"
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


def throughput(server: Server, seconds: int, path: str = "/") -> Figures:
    url = f"http://{HOST}:{server.port}{path}"
    with server.start() as process:
        if server.command[0] == "node":
            measure_http(process, url, 1)  # lets its compiler warm up
        return measure_http(process, url, seconds)


def footprint(server: Server) -> Figures:
    """Start-up runs from the spawn to the first reply, and includes the launcher's own."""
    starts = []
    for _ in range(3):
        began = time.monotonic()
        with server.spawn() as process:
            while process.running and not is_listening(server.port):
                time.sleep(0.0002)
            server.greet().close()
            starts.append(time.monotonic() - began)
    with server.start() as process, ExitStack() as connections:
        for _ in range(IDLE_CONNECTIONS // 10):
            connections.enter_context(server.greet())
        before = process.resident_bytes()
        for _ in range(IDLE_CONNECTIONS):
            connections.enter_context(server.greet())
        growth = process.resident_bytes() - before
    return {"start-up ms": 1000 * statistics.median(starts), "resident MiB": before / 2**20,
            "bytes per idle connection": growth / IDLE_CONNECTIONS}


def overload(times_capacity: float, seconds: int) -> Figures:
    server = Server([program("bench_http_server")], {"WORK": WORK_SECONDS})
    with server.start():
        return offer_load(server.port, "/work", times_capacity / WORK_SECONDS, seconds)


def run(bench: Bench) -> None:
    node.install(FOLDER)
    seconds = min(bench.seconds, 2)
    servers = {
        "Eddy, io_uring": Server([program("example_hello")], {"EDDY_IO": "io_uring"}),
        "Eddy, epoll": Server([program("example_hello")], {"EDDY_IO": "epoll"}),
        "libh2o": Server([program("bench_h2o_hello")]),
        "Fastify": Server(["node", FOLDER / "fastify_hello.js"]),
    }
    title = "A small JSON reply"
    table = bench.compare(title, {name: partial(throughput, server, seconds)
                                  for name, server in servers.items()})
    bench.chart("http", "server CPU µs", {title: table})
    if bench.quick:
        return
    bench.compare("Start-up and memory", {name: partial(footprint, server)
                                          for name, server in servers.items()})
    bench.compare("Number of routes", {
        f"{count:,}": partial(throughput, Server([program("bench_http_server")], {"ROUTES": count}),
                              seconds, f"/r{count - 1}/items/7") for count in (1, 1000)})
    bench.compare("Overload of a handler that takes 2 ms", {
        "At capacity": partial(overload, 1, seconds),
        "3 times capacity": partial(overload, 3, seconds),
    })
