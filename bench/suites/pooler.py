"""eddypool beside other poolers and direct connections, one thread each, on pgbench's tables."""

from dataclasses import replace
from typing import Optional

from bench.frame import Bench
from bench.pgbench import Workload
from bench.poolers import ACCOUNTS, Contender, Stage, eddypool
from bench.tables import Table
from tests.support.endpoint import Endpoint
from tests.support.paths import program
from tests.support.ports import free_port
from tests.support.process import Process

PICK = f"\\set aid random(1, {ACCOUNTS})\n"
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
\\set last CASE WHEN :first = 1 THEN {ACCOUNTS} ELSE :aid END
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


def fitted(contender: Contender, workload: Workload) -> Contender:
    """Session mode stands in where transaction mode would give wrong answers."""
    if (workload.mode == "prepared" and not contender.pools_prepared
            or TENANT_READ in workload.scripts and not contender.keeps_settings):
        return replace(contender.in_session_mode(workload.clients),
                       name=f"{contender.name}, session mode")
    return contender


def distant_database(stage: Stage) -> Endpoint:
    port = free_port()
    stage.bench.keep(Process(program("bench_delay_relay"), port, stage.database.port, 500,
                             stop_status=None)).wait_for_port(port)
    return Endpoint(port, stage.database.dbname)


def run(bench: Bench) -> None:
    stage = Stage(bench)

    def compare(title: str, contenders: list[Contender], workload: Workload,
                server: Optional[Endpoint] = None) -> Table:
        return bench.compare(title, {each.name: stage.pgbench(each, workload, server)
                                     for each in (fitted(c, workload) for c in contenders)})

    sharing, unshared = eddypool("io_uring"), eddypool("io_uring", 0)
    few = [*stage.peers, unshared, sharing]
    everyone = [Contender("No pooler"), *stage.peers, eddypool("epoll", 0), unshared,
                eddypool("epoll"), sharing]

    titles = {mode: f"pgbench -S, {mode}, 100 clients" for mode in ["prepared", "simple"]}
    bench.chart("pooler", "transactions/s", {
        title: compare(title, everyone, Workload(mode)) for mode, title in titles.items()})
    if bench.quick:
        return

    compare("pgbench -S, extended, 100 clients", few, Workload("extended"))
    compare("pgbench -S, simple, 1,000 clients", [*stage.peers, sharing], Workload("simple", 1000))
    compare("pgbench -S, prepared, 1,000 clients",
            [*(peer for peer in stage.peers if peer.pools_prepared), unshared, sharing],
            Workload("prepared", 1000))
    compare("pgbench -S, simple, one client", few, Workload("simple", 1))
    compare("pgbench -S, simple, fixed at 8,000 a second", [*stage.peers, sharing],
            Workload("simple", rate=8000))
    for title, scripts, contenders in [
        ("Joins and ORM-shaped reads", dict.fromkeys(ORM_READS, 1), [sharing]),
        ("90% reads, 10% write transactions", {READ: 9, WRITE: 1}, [unshared, sharing]),
        ("One read in 1,000 takes 50 ms", {READ: 999, SLOW_READ: 1}, [unshared, sharing]),
        ("One read in 1,000 is slow by its parameters", {SOMETIMES_WIDE_READ: 1},
         [unshared, sharing]),
        ("100 tenants, each with its own setting", {TENANT_READ: 1}, [sharing]),
    ]:
        compare(f"{title}, extended", [*stage.peers, *contenders],
                Workload("extended", scripts=scripts))
    compare("PostgreSQL 1 ms away, pool_size = 10, simple",
            [each.given(default_pool_size=10) for each in [*stage.peers, sharing]],
            Workload("simple"), distant_database(stage))
