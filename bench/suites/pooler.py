"""eddypool beside other poolers and direct connections, one thread each, on pgbench's tables."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Optional

from bench.frame import Bench, CpuMeter, Figures, Table
from bench.pgbench import Workload, run_pgbench
from tests.support.endpoint import Endpoint
from tests.support.paths import program
from tests.support.pooler import PGBOUNCER, Pooler
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.process import run as run_command

SCALE = 5
SETTINGS: dict[str, Any] = {"default_pool_size": 20, "max_client_conn": 2000,
                            "listen_backlog": 1024, "log_connections": 0, "log_disconnections": 0}
MOST_DIRECT_CLIENTS = 100

PICK = f"\\set aid random(1, {100000 * SCALE})\n"
READ = PICK + "SELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n"
WRITE = PICK + """\
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = :aid;
INSERT INTO pgbench_history (aid, delta, mtime) VALUES (:aid, 1, now());
COMMIT;
"""
SLOW_READ = "SELECT pg_sleep(0.05);\n"
SOMETIMES_WIDE_READ = PICK + f"""\
\\set first CASE WHEN random(1, 1000) = 1 THEN 1 ELSE :aid END
\\set last CASE WHEN :first = 1 THEN {100000 * SCALE} ELSE :aid END
SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN :first AND :last;
"""
ORM_READS = [
    PICK + 'SELECT "a"."aid", "a"."abalance", "b"."bbalance" FROM "pgbench_accounts" "a" '
    'INNER JOIN "pgbench_branches" "b" ON ("a"."bid" = "b"."bid") WHERE "a"."aid" = :aid LIMIT 21;',
    PICK + 'SELECT COUNT(*) AS "__count" FROM "pgbench_accounts" '
    'WHERE "aid" BETWEEN :aid AND :aid + 20;',
    PICK + "SELECT t0.aid, COALESCE(t0.abalance, 0), lower(t0.filler) FROM pgbench_accounts t0 "
    "WHERE t0.aid > :aid ORDER BY t0.aid ASC LIMIT 10;",
    PICK + "SELECT json_agg(json_build_object('id', t.tid, 'balance', t.tbalance)) "
    "FROM pgbench_tellers t WHERE EXISTS "
    "(SELECT 1 AS one FROM pgbench_accounts a WHERE a.aid = :aid AND a.bid = t.bid);",
]
# Each client sets its tenant once, in its first transaction.
TENANT_READ = """\
\\if :scale >= 0
SELECT set_config('app.tenant', (:client_id)::text, false);
\\set scale -1
\\endif
""" + READ


@dataclass(frozen=True)
class Contender:
    name: str
    program: Optional[Path] = None  # none for direct connections
    settings: dict[str, Any] = field(default_factory=dict)
    pools_prepared: bool = True
    keeps_settings: bool = True

    def fitted_to(self, workload: Workload) -> Optional["Contender"]:
        """Session mode stands in where transaction mode would give wrong answers."""
        needs_session = (workload.mode == "prepared" and not self.pools_prepared
                         or TENANT_READ in workload.scripts and not self.keeps_settings)
        if (needs_session or not self.program) and workload.clients > MOST_DIRECT_CLIENTS:
            return None
        if not needs_session:
            return self
        return replace(self, name=f"{self.name}, session mode",
                       settings={"pool_mode": "session", "default_pool_size": workload.clients})


def eddypool(io: str, share_reads: int) -> Contender:
    return Contender(f"eddypool, {io}" + ("" if share_reads else ", sharing off"),
                     program("eddypool"), {"env": {"EDDY_IO": io}, "share_reads": share_reads})


def other_pooler(path: Path) -> Contender:
    name = run_command(path, "--version").stdout.splitlines()[0]
    version = re.match(r"PgBouncer 1\.(\d+)", name)
    pools_prepared = not version or int(version[1]) >= 21
    if version and pools_prepared:
        return Contender(name, path, {"max_prepared_statements": 200}, keeps_settings=False)
    return Contender(name, path, pools_prepared=pools_prepared, keeps_settings=not version)


class Suite:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.database = bench.keep(bench.cluster.create_database())
        self.database.tool("pgbench", "--initialize", f"--scale={SCALE}")

    def compare(self, title: str, contenders: list[Contender], workload: Workload,
                server: Optional[Endpoint] = None) -> Table:
        fitted = filter(None, (contender.fitted_to(workload) for contender in contenders))
        return self.bench.compare(title, {
            contender.name: partial(self.measure, contender, workload, server or self.database)
            for contender in fitted})

    def measure(self, contender: Contender, workload: Workload, server: Endpoint) -> Figures:
        if not contender.program:
            return self.load(server, workload)
        with Pooler(contender.program, server, **(SETTINGS | contender.settings)) as pooler:
            figures = self.load(pooler.start(), workload)
            if contender.settings.get("share_reads"):
                requests = max(1, pooler.total("SHARING", "requests"))
                for column in ("qualified", "shared"):
                    figures[f"{column} %"] = 100 * pooler.total("SHARING", column) / requests
            return figures

    def load(self, endpoint: Endpoint, workload: Workload) -> Figures:
        run_pgbench(endpoint, replace(workload, rate=0), 1)  # opens servers and fills caches
        meters = {}
        if isinstance(endpoint, Pooler):  # without one, it would include starting the backends
            meters = {"pooler CPU µs": CpuMeter(endpoint.process),
                      "PostgreSQL CPU µs": CpuMeter(self.bench.cluster.process)}
        outcome = run_pgbench(endpoint, workload, self.bench.seconds)
        return {"transactions/s": outcome.per_second, "p50 ms": outcome.p50_ms,
                "p99 ms": outcome.p99_ms,
                **{column: meter.microseconds_each(outcome.transactions)
                   for column, meter in meters.items()}}

    def distant_database(self) -> Endpoint:
        port = free_port()
        self.bench.keep(Process(program("bench_delay_relay"), port, self.database.port, 500,
                                stop_status=None)).wait_for_port(port)
        return Endpoint(port, self.database.dbname)


def run(bench: Bench) -> None:
    suite = Suite(bench)
    others = [other_pooler(path) for path in [PGBOUNCER, *bench.other_poolers]]
    sharing, unshared = eddypool("io_uring", 1), eddypool("io_uring", 0)
    few = [*others, unshared, sharing]
    everyone = [Contender("No pooler"), *others, eddypool("epoll", 0), unshared,
                eddypool("epoll", 1), sharing]

    titles = {mode: f"pgbench -S, {mode}, 100 clients"
              for mode in ["prepared", "simple", *([] if bench.quick else ["extended"])]}
    bench.chart("pooler", "transactions/s", {
        title: suite.compare(title, everyone, Workload(mode)) for mode, title in titles.items()})
    if bench.quick:
        return

    for mode in titles:
        suite.compare(f"pgbench -S, {mode}, 1,000 clients", few, Workload(mode, 1000))
    suite.compare("pgbench -S, simple, one client", few, Workload("simple", 1))
    suite.compare("pgbench -S, simple, fixed at 8,000 a second", few, Workload("simple", rate=8000))
    for title, scripts in {
        "Joins and ORM-shaped reads": dict.fromkeys(ORM_READS, 1),
        "90% reads, 10% write transactions": {READ: 9, WRITE: 1},
        "One read in 1,000 takes 50 ms": {READ: 999, SLOW_READ: 1},
        "One read in 1,000 is slow by its parameters": {SOMETIMES_WIDE_READ: 1},
        "100 tenants, each with its own setting": {TENANT_READ: 1},
    }.items():
        suite.compare(f"{title}, extended", few, Workload("extended", scripts=scripts))
    suite.compare("PostgreSQL 1 ms away, pool_size = 10, simple",
                  [replace(each, settings={**each.settings, "default_pool_size": 10})
                   for each in few], Workload("simple"), suite.distant_database())
