"""eddypool beside PgBouncer on writes, pipelines, TLS and bulk data, one thread each."""

from bench.frame import Bench, Contenders
from bench.pgbench import Workload
from bench.poolers import ACCOUNTS, Stage, client_tls

PIPELINE = "\n".join([
    "\\startpipeline",
    *10 * [f"\\set aid random(1, {ACCOUNTS})",
           "SELECT abalance FROM pgbench_accounts WHERE aid = :aid;"],
    "\\endpipeline\n"])

# As an ORM writes it for a wide table, or for several that it joins: about 4 KB.
COLUMNS = ", ".join(f'"pgbench_accounts"."abalance" AS "account_field_{number}"'
                    for number in range(75))
WIDE_READ = f'SELECT {COLUMNS} FROM "pgbench_accounts" WHERE "aid" = $1'
WIDE_SCRIPT = f"\\set aid random(1, {ACCOUNTS})\n{WIDE_READ.replace('$1', ':aid')} FOR SHARE;\n"

BULK_TABLES = """
CREATE TABLE blobs (size int PRIMARY KEY, body text);
ALTER TABLE blobs ALTER body SET STORAGE EXTERNAL;
INSERT INTO blobs SELECT size, repeat('x', size) FROM unnest('{100,10000,10000000}'::int[]) size;
CREATE TABLE numbers AS SELECT generate_series(1, 1000000) AS number;
CREATE TABLE lines AS SELECT repeat('x', 99) AS line FROM generate_series(1, 100000);
CREATE TABLE sink (line text);
"""


def transactions(stage: Stage) -> dict[str, Contenders]:
    writes = {"pgbench -N": stage.each(stage.pgbench, Workload("simple", builtin="simple-update"))}
    if stage.bench.quick:
        return {**writes}
    tls = client_tls(stage.bench)
    return {
        **writes,
        "pgbench's default": stage.each(stage.pgbench, Workload("simple", builtin="tpcb-like")),
        "Reads in session mode": stage.each(stage.clients, PREPARED=1,
                                            fit=lambda each: each.in_session_mode(100)),
        "Pipelines of 10 reads": stage.each(stage.pgbench,
                                            Workload("extended", scripts={PIPELINE: 1})),
        "A statement of 4 KB": stage.each(stage.clients, SQL=WIDE_READ),
        "The same with FOR SHARE, so unshared": stage.each(stage.clients,
                                                           SQL=f"{WIDE_READ} FOR SHARE"),
        "That, as a simple query with literals": stage.each(
            stage.pgbench, Workload("simple", scripts={WIDE_SCRIPT: 1})),
        "Reads with TLS to clients": stage.each(stage.clients, PGSSLMODE="require",
                                                fit=lambda each: each.given(**tls)),
        "Reads with TLS on both sides": stage.each(
            stage.clients, PGSSLMODE="require",
            fit=lambda each: each.given(**tls, server_tls_sslmode="require")),
    }


def bulk_data(stage: Stage) -> dict[str, Contenders]:
    """PgBouncer's default buffer of 4 KiB would make it an easy peer."""
    stage.database.sql(BULK_TABLES)
    return {case: stage.each(stage.clients, SQL=sql, KEYS=0, CLIENTS=clients,
                             fit=lambda each: each.given(pkt_buf=65536))
            for case, sql, clients in [
                ("A row of 100 B", "SELECT body FROM blobs WHERE size = 100", 100),
                ("A row of 10 KB", "SELECT body FROM blobs WHERE size = 10000", 100),
                ("A row of 10 MB", "SELECT body FROM blobs WHERE size = 10000000", 2),
                ("A million small rows", "SELECT number FROM numbers", 1),
                ("COPY out, 10 MB", "COPY lines TO STDOUT", 1),
                ("COPY in, 10 MB", "COPY sink FROM STDIN WHERE false", 1)]}


def run(bench: Bench) -> None:
    stage = Stage(bench, scale=20)  # a branch for each server, or they only wait for its lock
    tables = bench.survey("Transactions from 100 clients", transactions(stage))
    bench.summary("Throughput of writes", "transactions/s",
                  {case: table for case, table in tables.items() if case.startswith("pgbench")})
    if not bench.quick:
        bench.survey("Bulk data, with pkt_buf = 65536", bulk_data(stage))
