"""The poolers that are compared, and how each is started and put under load."""

import re
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Optional

from bench.driver import Driver
from bench.frame import CPU, Bench, CpuMeter, Measure
from bench.pgbench import Workload, run_pgbench, warm_up
from bench.tables import Figures
from tests.support.endpoint import Endpoint
from tests.support.paths import program
from tests.support.pooler import PGBOUNCER, Pooler
from tests.support.postgres import Database
from tests.support.process import run

SCALE = 5
ACCOUNTS = 100000 * SCALE
POINT_READ = "SELECT abalance FROM pgbench_accounts WHERE aid = $1"
SETTINGS: dict[str, Any] = {"default_pool_size": 20, "max_client_conn": 11000,
                            "listen_backlog": 1024, "log_connections": 0, "log_disconnections": 0}


@dataclass(frozen=True)
class Contender:
    name: str
    program: Optional[Path] = None  # none for direct connections
    settings: dict[str, Any] = field(default_factory=dict)
    pools_prepared: bool = True
    keeps_settings: bool = True
    processes: int = 1  # on one port

    def given(self, **settings: Any) -> "Contender":
        return replace(self, settings=self.settings | settings)

    def in_session_mode(self, clients: int) -> "Contender":
        return self.given(pool_mode="session", default_pool_size=clients)

    @contextmanager
    def start(self, server: Endpoint) -> Iterator[list[Pooler]]:
        assert self.program
        with ExitStack() as running:
            poolers: list[Pooler] = []
            for _ in range(self.processes):
                pooler = running.enter_context(
                    Pooler(self.program, server, **(SETTINGS | self.settings)))
                if poolers:
                    pooler.port = pooler.settings["listen_port"] = poolers[0].port
                    pooler.write_files()
                poolers.append(pooler.start())
                if self.processes > 1:
                    pooler.process.wait_for_log("listening on")
            yield poolers


def eddypool(io: str, share_reads: int = 1) -> Contender:
    return Contender(f"eddypool, {io}" + ("" if share_reads else ", sharing off"),
                     program("eddypool"), {"env": {"EDDY_IO": io}, "share_reads": share_reads})


def other_pooler(path: Path) -> Contender:
    name = run(path, "--version").stdout.splitlines()[0]
    version = re.match(r"PgBouncer 1\.(\d+)", name)
    pools_prepared = not version or int(version[1]) >= 21
    if version and pools_prepared:
        return Contender(name, path, {"max_prepared_statements": 200}, keeps_settings=False)
    return Contender(name, path, pools_prepared=pools_prepared, keeps_settings=not version)


def client_tls(bench: Bench) -> dict[str, Any]:
    return {"client_tls_sslmode": "require", "client_tls_key_file": bench.authority.server.key,
            "client_tls_cert_file": bench.authority.server.cert}


class Stage:
    """pgbench's tables, and the loads that run on them."""

    def __init__(self, bench: Bench, scale: int = SCALE) -> None:
        self.bench = bench
        self.database = Database(bench.cluster, "postgres")
        self.database.tool("pgbench", "--initialize", "--init-steps=dtGvp", f"--scale={scale}")
        self.peers = [other_pooler(path) for path in [PGBOUNCER, *bench.other_poolers]]
        self.everyone = [*self.peers, eddypool("epoll"), eddypool("io_uring")]

    def each(self, load: Callable[..., ContextManager[Measure]], *arguments: Any,
             fit: Callable[[Contender], Contender] = lambda contender: contender,
             **options: Any) -> dict[str, ContextManager[Measure]]:
        """One load for the peers and for eddypool on both back ends."""
        return {each.name: load(fit(each), *arguments, **options) for each in self.everyone}

    @contextmanager
    def pgbench(self, contender: Contender, workload: Workload,
                server: Optional[Endpoint] = None) -> Iterator[Measure]:
        target = server or self.database
        if not contender.program:
            yield lambda: self._run_pgbench(target, workload, [])
            return
        with contender.start(target) as poolers:
            warm_up(poolers[0], workload)
            yield lambda: self._run_pgbench(poolers[0], workload, poolers)

    @contextmanager
    def clients(self, contender: Contender,
                aside: Callable[[Pooler], ContextManager[object]] = lambda _: ExitStack(),
                **env: object) -> Iterator[Measure]:
        """`env` is for peers/pg_clients.c. What is `aside` goes on during each round."""
        def measure() -> Figures:
            with aside(poolers[0]):
                figures = driver.work(self.bench.short_seconds, *processes)
            return figures | {"resident MiB": sum(p.resident_bytes() for p in processes) / 2**20}

        env = {"SQL": POINT_READ, "KEYS": ACCOUNTS, "CLIENTS": 100, **env}
        with (contender.start(self.database) as poolers,
              Driver(program("bench_pg_clients"), env={**poolers[0].env, **env}) as driver):
            processes = [pooler.process for pooler in poolers]
            driver.work(0.15)
            yield measure

    def _run_pgbench(self, endpoint: Endpoint, workload: Workload,
                     poolers: list[Pooler]) -> Figures:
        meters = {}
        if poolers:  # without one, PostgreSQL's share would include starting the backends
            meters = {CPU: CpuMeter(*(pooler.process for pooler in poolers)),
                      "PostgreSQL CPU µs": CpuMeter(self.bench.cluster.process)}
        # pgbench's clock runs while it connects, and starting backends takes a while.
        outcome = run_pgbench(endpoint, workload, self.bench.seconds + (0 if poolers else 2))
        figures = {"transactions/s": outcome.per_second, "p50 ms": outcome.p50_ms,
                   "p99 ms": outcome.p99_ms,
                   **{column: meter.microseconds_each(outcome.transactions)
                      for column, meter in meters.items()}}
        if poolers and poolers[0].settings.get("share_reads"):
            requests = max(1, poolers[0].total("SHARING", "requests"))
            for column in ("qualified", "shared"):
                figures[f"{column} %"] = 100 * poolers[0].total("SHARING", column) / requests
        return figures
