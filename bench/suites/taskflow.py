"""TaskFlow beside the same service on Node.js, one thread each, on the same SQL."""

import json
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Callable, Iterator

from bench.frame import Bench, CpuMeter, Figures
from bench.wrk import measure_http
from tests.support import node
from tests.support.paths import ROOT, program
from tests.support.ports import HOST, free_port
from tests.support.postgres import Database
from tests.support.process import Process, run as run_program
from tests.support.web import Port

BASELINE = ROOT / "bench/taskflow-node"
MIB = 2**20
ROUTES = {
    "/live": ["/live"],
    "cached project": ["/api/projects/1"],
    "one task": ["/api/tasks/7"],
    "list of 50": ["/api/tasks?limit=50"],
    "create": ["/api/tasks", f"--script={BASELINE / 'create.lua'}"],
}


@dataclass
class Running:
    process: Process
    origin: str
    authorization: str
    idle_bytes: int
    warm: set[object] = field(default_factory=set)


@contextmanager
def serve(command: list[object], pool_size: int, db: Database) -> Iterator[Running]:
    port = free_port()
    env = {"PORT": port, "THREADS": 1, "DB_POOL_MAX": pool_size, "JWT_SECRET": "b" * 32,
           "DATABASE_URL": db.url + "?sslmode=disable"}
    with Process(*command, env=env) as process:
        process.wait_for_port(port)
        process.wait_until(lambda: Port(port).get("/ready").status == 200, "readiness")
        idle_bytes = process.resident_bytes()
        login = json.dumps({"email": "demo@example.com", "password": "demo-password"}).encode()
        token = Port(port).request("POST", "/api/login", login,
                                   {"Content-Type": "application/json"})
        yield Running(process, f"http://{HOST}:{port}",
                      f"Authorization: Bearer {token.json['token']}", idle_bytes)


def load(bench: Bench, service: Running, path: str, *options: str) -> Figures:
    measure = partial(measure_http, service.process, service.origin + path)
    arguments = ["--header", service.authorization, *options]
    if (path, options) not in service.warm:
        measure(2, *arguments)  # for Node's compiler, and for both sides' statement caches
        service.warm.add((path, options))
    postgres = CpuMeter(bench.cluster.process)
    figures = measure(bench.seconds, *arguments)
    count = int(figures["requests/s"] * bench.seconds)
    return figures | {"PostgreSQL CPU µs": postgres.microseconds_each(count)}


def export(command: list[object], pool_size: int, db: Callable[[], Database]) -> Figures:
    with serve(command, pool_size, db()) as service:
        cpu, began = service.process.cpu_seconds(), time.monotonic()
        run_program("curl", "--silent", "--fail", "--output", "/dev/null", "--header",
                    service.authorization, service.origin + "/api/projects/1/export.csv")
        return {"seconds": time.monotonic() - began,
                "server CPU s": service.process.cpu_seconds() - cpu,
                "idle MiB": service.idle_bytes / MIB,
                "peak MiB": service.process.peak_resident_bytes() / MIB}


def sample_database(bench: Bench, tasks: int) -> Database:
    db = bench.keep(bench.cluster.create_database())
    run_program(program("taskflow"), "migrate", env={"DATABASE_URL": db.url})
    # Replica mode skips the foreign keys' checks, which are most of the time.
    db.tool("psql", "-v", f"tasks={tasks}", "-f", ROOT / "apps/taskflow/sample-data.sql",
            env={"PGOPTIONS": "-c session_replication_role=replica"}, timeout=600)
    return db


def run(bench: Bench) -> None:
    node.install(BASELINE)
    version = run_program("node", "--version").stdout.strip()
    # Each at its best pool size: postgres.js pipelines, and so gains from few connections.
    contenders: dict[str, tuple[list[object], int]] = {
        "TaskFlow": ([program("taskflow")], 10),
        f"Node {version}": (["node", BASELINE / "main.js"], 2),
    }
    db = sample_database(bench, 100_000)
    services = {name: bench.keep(serve(*how, db)) for name, how in contenders.items()}
    tables = {title: bench.compare(f"TaskFlow: {title}", {
        name: partial(load, bench, service, *route) for name, service in services.items()})
        for title, route in ROUTES.items()}
    bench.chart("taskflow", "server CPU µs", tables)

    rows = 50_000 if bench.quick else 500_000
    large = cache(lambda: sample_database(bench, 2 * rows))
    bench.compare(f"TaskFlow: export of {rows:,} rows", {
        name: partial(export, *how, large) for name, how in contenders.items()})
