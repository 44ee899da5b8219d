"""TaskFlow beside the same service on Node.js, one thread each, on the same SQL."""

import itertools
import json
from contextlib import contextmanager
from functools import partial
from typing import Any, Callable, Iterator, Optional

from bench.frame import CPU, Bench, Contenders, CpuMeter, Measure
from bench.http_load import measure_http, measure_in_turn, run_wrk
from bench.library import sending, warm_up_seconds
from bench.tables import Figures
from tests.support import node
from tests.support.paths import ROOT, program
from tests.support.ports import HOST, free_port
from tests.support.process import Process, run as run_program
from tests.support.web import Port, Reply

BASELINE = ROOT / "bench/taskflow-node"
MIB = 2**20
DEMO = {"email": "demo@example.com", "password": "demo-password"}
NEW_TASK = {"projectId": 1, "title": "Revisar la migración 🚀", "tags": ["bug", "ops"],
            "description": "Made by the benchmark", "dueAt": "2030-01-01T09:00:00Z"}
HEADLINES = ["/live", "cached project", "one task", "list of 50", "create"]


class Service(Process):
    def __init__(self, bench: Bench, command: list[object], **env: object) -> None:
        self.bench = bench
        self.port = Port(free_port())
        self.origin = f"http://{HOST}:{self.port.number}"
        self.warm_up = warm_up_seconds(command[0])
        super().__init__(*command, env={
            "PORT": self.port.number, "THREADS": 1, "JWT_SECRET": "b" * 32,
            "DATA_DIR": bench.folder, "DATABASE_URL": bench.cluster.url + "?sslmode=disable",
            **env})
        bench.keep(self)
        self.wait_for_port(self.port.number)
        self.wait_until(lambda: self.port.get("/ready").status == 200, "readiness")
        self.idle_bytes = self.resident_bytes()
        self.connection = bench.keep(self.port.connect())
        self.bearer = ""
        self.bearer = f"Bearer {self.ask('POST', '/api/login', DEMO).json['token']}"

    def ask(self, method: str, path: str, body: Any = None,
            media_type: str = "application/json") -> Reply:
        headers = {"Authorization": self.bearer}
        if body is not None:
            headers["Content-Type"] = media_type
        encoded: Optional[bytes] = json.dumps(body).encode() if isinstance(body, dict) else body
        return self.connection.request(method, path, encoded, headers)

    @contextmanager
    def crowded(self, path: str, *options: str, connections: int = 64) -> Iterator[Measure]:
        def measure() -> Figures:
            postgres = CpuMeter(self.bench.cluster.process)
            figures = measure_http(self, url, seconds, *options, connections=connections)
            count = int(figures["requests/s"] * seconds)
            return figures | {"PostgreSQL CPU µs": postgres.microseconds_each(count)}

        url, seconds = self.origin + path, self.bench.short_seconds
        options += (f"--header=Authorization: {self.bearer}",)
        run_wrk(url, self.warm_up, *options, connections=connections)
        yield measure

    def in_turn(self, ask: Callable[["Service"], Reply]) -> Measure:
        return partial(measure_in_turn, self, partial(ask, self), self.bench.short_seconds / 2)

    def export(self) -> Figures:
        figures = measure_in_turn(self, lambda: self.ask("GET", "/api/projects/1/export.csv"), 0)
        return {"seconds": 1 / figures["requests/s"], "CPU s": figures[CPU] / 1e6,
                "idle MiB": self.idle_bytes / MIB, "peak MiB": self.peak_resident_bytes() / MIB}


def load_sample(bench: Bench, tasks: int) -> None:
    run_program(program("taskflow"), "migrate", env={"DATABASE_URL": bench.cluster.url})
    # Replica mode skips the foreign keys' checks, which are most of the time.
    bench.cluster.tool("psql", "-v", f"tasks={tasks}", "-f", ROOT / "apps/taskflow/sample-data.sql",
                       env={"PGOPTIONS": "-c session_replication_role=replica"}, timeout=600)


def routes(bench: Bench, services: dict[str, Service]) -> dict[str, Contenders]:
    def crowded(path: str, method: str = "", body: object = None, **options: int) -> Contenders:
        script = [sending(bench.folder, method, json.dumps(body))] if method else []
        return {name: each.crowded(path, *script, **options) for name, each in services.items()}

    def in_turn(ask: Callable[[Service], Reply]) -> Contenders:
        return {name: each.in_turn(ask) for name, each in services.items()}

    def attach(service: Service) -> Reply:
        return service.ask("PUT", "/api/tasks/7/attachment", image, "image/png")

    image = (ROOT / "docs/status-page.png").read_bytes()
    attach(services["TaskFlow"])
    doomed, users = itertools.count(1001, 2), itertools.count()
    return {
        "/live": crowded("/live"),
        "cached project": crowded("/api/projects/1"),
        "one task": crowded("/api/tasks/7"),
        "list of 50": crowded("/api/tasks?limit=50"),
        "create": crowded("/api/tasks", "POST", NEW_TASK),
        # These two lock one row, so more connections would only queue.
        "patch": crowded("/api/tasks/9", "PATCH", {"title": "New", "tags": ["ops"]}, connections=2),
        "assign": crowded("/api/tasks/11/assign", "POST", {"assigneeId": 2}, connections=2),
        "dashboard": crowded("/api/dashboard", connections=8),
        "delete": in_turn(lambda each: each.ask("DELETE", f"/api/tasks/{next(doomed)}")),
        "attachment": in_turn(attach),
        "thumbnail": in_turn(lambda each: each.ask("GET", "/api/tasks/7/thumbnail")),
        "report": in_turn(lambda each: each.ask("GET", "/api/projects/2/report")),
        "login": in_turn(lambda each: each.ask("POST", "/api/login", DEMO)),
        "register": in_turn(lambda each: each.ask("POST", "/api/users", DEMO | {
            "email": f"new{next(users)}@example.com", "name": "New"})),
    }


def run(bench: Bench) -> None:
    node.install(BASELINE)
    rows = 50_000 if bench.quick else 500_000
    load_sample(bench, 2 * rows)
    upstream = free_port()
    bench.keep(Process(program("bench_h2o_server"), env={"PORT": upstream},
                       stop_status=None)).wait_for_port(upstream)
    start = partial(Service, bench, UPSTREAM_URLS=",".join(5 * [f"http://{HOST}:{upstream}/"]))
    # Each at its best pool size: postgres.js pipelines, and so gains from few connections.
    services = {"Node.js": start(["node", BASELINE / "main.js"], DB_POOL_MAX=2),
                "TaskFlow": start([program("taskflow")], DB_POOL_MAX=4)}

    # First, so that the peak of memory is its own.
    bench.compare(f"TaskFlow's export of {rows:,} rows",
                  {name: service.export for name, service in services.items()})
    tables = bench.survey("TaskFlow's routes", {
        case: contenders for case, contenders in routes(bench, services).items()
        if case in HEADLINES or not bench.quick})
    bench.summary("TaskFlow's throughput", "requests/s", {case: tables[case] for case in HEADLINES})
    bench.chart("taskflow", CPU, {case: tables[case] for case in HEADLINES})
